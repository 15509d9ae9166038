"""Tensors of other libraries, and the narrow floats that NumPy and Arrow have no type for."""

import ctypes
from contextlib import suppress
from typing import Any

import numpy as np

from scoresweep.core.errors import InputError

_DLPACK_CPU = 1
_DLPACK_UNSIGNED = 1
_DLPACK_BFLOAT = 4
_TYPE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}
"""Where the code of the type lies in each of DLPack's two structs, by the name of its capsule."""


def widened(array: Any) -> Any:
    """Return an array of `ml_dtypes`, such as bfloat16, as float32, which holds it exactly."""
    if array.dtype.type.__module__ == "ml_dtypes" and np.can_cast(array.dtype, np.float32):
        return array.astype(np.float32)
    return array


def from_dlpack(field: str, tensor: Any) -> Any:
    """View a tensor, or have its library copy it from a GPU."""
    try:
        on_cpu = tensor.__dlpack_device__()[0] == _DLPACK_CPU
        export = _Export(tensor)
        array = np.from_dlpack(export) if on_cpu else np.from_dlpack(export, device="cpu")
    except Exception as error:  # Each library refuses with exceptions of its own.
        with suppress(Exception):  # DLPack has no text, and no array that spans devices.
            return tensor.__array__()
        raise InputError(
            f"{field!r} cannot be read as a column ({error}). Give an array of 32 or 64 bits in "
            "the CPU's memory, such as tensor.detach().cpu().float()."
        ) from None
    if export.is_bfloat16:  # It is the upper half of a float32.
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array


class _Export:
    """A tensor whose bfloat16 values, which NumPy refuses, are exported as their bits."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.is_bfloat16 = False

    def __dlpack__(self, /, **options: Any) -> Any:
        capsule = self._tensor.__dlpack__(**options)
        # The struct is made for this one export, so the tensor itself does not change.
        element_type = element_type_of(capsule)
        if element_type[:2] == [_DLPACK_BFLOAT, 16]:
            element_type[0] = _DLPACK_UNSIGNED
            self.is_bfloat16 = True
        return capsule


def element_type_of(capsule: Any) -> Any:
    """Return the two bytes of an exported tensor that hold its type's code and its bits."""
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return (ctypes.c_uint8 * 2).from_address(address + _TYPE_OFFSETS[name])
