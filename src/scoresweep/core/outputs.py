"""Output files that appear whole or not at all, and replace only an output of their own kind."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, Any

from scoresweep.core.errors import InputError, ResourceError
from scoresweep.core.output_kinds import NEW_FILE, OutputKind
from scoresweep.core.uris import Uri, is_remote, local_path, without_secrets

StrPath = str | os.PathLike[str]

DRAFTS = ".scoresweep-*.tmp"
"""The names of drafts, which only a process that is killed leaves behind."""
_BAD_PATH_ERRORS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENAMETOOLONG, errno.ENOTDIR)


def as_path(path: object, role: str) -> str:
    """Return a path as text, and refuse anything else."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{role} must be a path, not {type(path).__name__}.")
    return os.fsdecode(path)


def check_output(path: StrPath, inputs: Iterable[StrPath], kind: OutputKind) -> None:
    """Refuse an output that cannot be written, or would replace an input or a user's file."""
    typed = as_path(path, "An output")
    if is_remote(typed):
        _connect(Uri(typed), inputs, kind)
        return
    target = Path(os.path.realpath(local_path(typed)))
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only. Choose another folder.")
    if not os.path.exists(target):
        return
    if not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    if any(os.path.exists(other) and target.samefile(other) for other in inputs):
        raise InputError(f"Cannot write {path}: it is also an input. Choose another name.")
    if target.stat().st_size:
        try:
            with target.open("rb") as file:
                _check_kind(file, kind, path)
        except OSError as error:
            raise _unreadable(path, error.strerror or "it is damaged") from None


def _check_kind(file: IO[bytes], kind: OutputKind, shown: StrPath) -> None:
    if not kind.recognises(file):
        raise InputError(
            f"Cannot write {shown}: it would replace a file that is not {kind.name} of "
            "scoresweep's. Choose another name, or remove the file first."
        )


def _unreadable(shown: StrPath, reason: str) -> InputError:
    return InputError(
        f"Cannot write {shown}: it would replace a file that cannot be read ({reason}), and so "
        "may not be an earlier output. Choose another name, or remove the file first."
    )


def copy_access(replaced: Path, draft: Path) -> None:
    """Give a draft the mode of the file that it will replace, and its group if that is allowed."""
    with suppress(OSError):  # There may be no such file, and some filesystems have no modes.
        shutil.copymode(replaced, draft)
        if os.name == "posix":
            os.chown(draft, -1, replaced.stat().st_gid)


def check_outside_inputs(path: str, inputs: Iterable[str]) -> None:
    """Refuse an output that the next run would read, through a folder or a glob among `inputs`."""
    target = Path(real_place(path))
    for source in inputs:
        if _covers(source, target):
            raise InputError(
                f"Cannot write {without_secrets(path)}: it lies within the input "
                f"{without_secrets(source)}, so the next run would read it. Choose a place outside "
                "the input."
            )


def real_place(path: str) -> str:
    """Return one spelling for all the paths, or all the URIs, that name the same file."""
    return Uri(path).place if is_remote(path) else os.path.realpath(local_path(path))


def _covers(source: str, target: Path) -> bool:
    """Say whether a folder holds the target, or a glob matches it or a folder that holds it."""
    pattern = real_place(source)
    if os.path.exists(pattern):
        return Path(pattern) in target.parents
    if "**" in pattern:
        return fnmatch(str(target), pattern.replace(f"**{os.sep}", "*"))
    return any(place.match(pattern) for place in (target, *target.parents))


@contextmanager
def whole_file(
    path: StrPath, inputs: Iterable[StrPath] = (), kind: OutputKind = NEW_FILE
) -> Iterator[Path]:
    """Yield a hidden draft to write, and rename it to `path` once the block has succeeded."""
    typed = as_path(path, "An output")
    if is_remote(typed):
        with _whole_object(Uri(typed), inputs, kind) as draft:
            yield draft
        return
    check_output(path, inputs, kind)
    target = Path(os.path.realpath(local_path(typed)))
    draft = target.with_name(_draft_name())
    try:
        with writing(path):
            if target.exists():  # That file may be private, so its draft is too.
                draft.touch(0o600)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            copy_access(target, draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _draft_name() -> str:
    return DRAFTS.replace("*", os.urandom(8).hex())


def _connect(uri: Uri, inputs: Iterable[StrPath], kind: OutputKind) -> tuple[Any, str]:
    """Check an output in an object store, and return Arrow's filesystem and the path in it."""
    from pyarrow.fs import FileType

    remote_inputs = filter(is_remote, map(os.fsdecode, inputs))
    if any(Uri(source).place == uri.place for source in remote_inputs):
        raise InputError(f"Cannot write {uri.shown}: it is also an input. Choose another name.")
    store, path = uri.connect("write")
    target = _look_up(uri, store, path)
    if uri.shown.endswith("/") or (target and target.type == FileType.Directory):
        raise InputError(f"Cannot write {uri.shown}: it is a folder. Give a file name.")
    if target and target.type == FileType.File:
        if target.size != 0:
            _check_object(uri, store, path, kind)
        return store, path
    bucket = _look_up(uri, store, path.partition("/")[0] or "/")
    if bucket and bucket.type == FileType.NotFound:
        raise InputError(f"Cannot write {uri.shown}: its bucket does not exist. Create it first.")
    return store, path


def _look_up(uri: Uri, store: Any, path: str) -> Any:
    """Return Arrow's `FileInfo`, or None where the credentials may allow only writing."""
    try:
        return store.get_file_info(path)
    except OSError as error:
        failure = uri.failure(f"write {uri.shown}", error)
        if isinstance(failure, ResourceError):
            raise failure from None
        return None


def _check_object(uri: Uri, store: Any, path: str, kind: OutputKind) -> None:
    try:
        with store.open_input_file(path) as file:
            _check_kind(file, kind, uri.shown)
    except OSError as error:
        failure = uri.failure(f"write {uri.shown}", error)
        if isinstance(failure, ResourceError):
            raise failure from None
        raise _unreadable(uri.shown, uri.scrub(str(error))) from None


@contextmanager
def _whole_object(uri: Uri, inputs: Iterable[StrPath], kind: OutputKind) -> Iterator[Path]:
    """Yield a local draft, and upload it once the block has succeeded."""
    from concurrent.futures import ThreadPoolExecutor
    from tempfile import TemporaryDirectory

    import pyarrow as pa

    store, path = _connect(uri, inputs, kind)
    with writing(f"the draft of {uri.shown}"), TemporaryDirectory(prefix="scoresweep-") as folder:
        draft = Path(folder, _draft_name())
        yield draft
        # Arrow completes an upload that is cut short, so this runs where no signal can reach it.
        with ThreadPoolExecutor(1) as pool:
            try:
                pool.submit(_upload, draft, store, path).result()
            except (OSError, pa.ArrowException) as error:
                raise uri.failure(f"write {uri.shown}", error) from None


def _upload(draft: Path, store: Any, path: str) -> None:
    from mimetypes import guess_type

    import pyarrow as pa

    # S3 shows an object only once it is complete. Azure empties one as soon as it is opened,
    # so other stores get the upload under the draft's name, and then a copy of it.
    upload_path = path if store.type_name == "s3" else f"{path.rpartition('/')[0]}/{draft.name}"
    metadata = {"Content-Type": guess_type(path)[0] or "application/octet-stream"}
    with (
        pa.memory_map(str(draft)) as written,
        store.open_output_stream(upload_path, compression=None, metadata=metadata) as stream,
    ):
        stream.write(written.read_buffer())
    if upload_path != path:
        try:
            store.copy_file(upload_path, path)
        finally:
            store.delete_file(upload_path)


@contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Turn a failure to write a file into an error that names it."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        if error.errno in _BAD_PATH_ERRORS:
            raise InputError(f"Cannot write {path}: {reason}. Choose another path.") from error
        raise ResourceError(f"Cannot write {path}: {reason}. Check the free space.") from error
