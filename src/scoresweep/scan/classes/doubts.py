"""Signs, once all rows are read, that the labels do not mean what they were taken for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from scoresweep.core.errors import InputError
from scoresweep.scan.classes.codes import ClassCodes, class_key
from scoresweep.scan.classes.counts import ClassCounts, ClassStats
from scoresweep.scan.columns.label_text import canonical, two_spellings

_PADDING = "-100"
"""The label that PyTorch's losses pass over by default."""


def refuse_two_spellings(spellings: Iterable[tuple[str, str]], codes: ClassCodes) -> None:
    if doubt := two_spellings(spellings, codes.key):
        raise InputError(
            f"{doubt} Name the classes (--class), with one of these if they are one, and else with "
            "each."
        )


def refuse_padding(counts: ClassCounts) -> None:
    """Refuse -100 as a label, unless other classes are negative too."""
    keys = [str(class_key(value)) for value in counts.codes.classes]
    negative = [key for key in keys if key.startswith("-")]
    if negative == [_PADDING] and keys.index(_PADDING) in counts.cells.first:
        raise InputError(
            f"Some rows have the label {_PADDING}, which usually marks padding. To leave them out, "
            f"pass ignore={_PADDING} (--ignore {_PADDING}). If it is a class, name the classes "
            "(--class)."
        )


def refuse_one_hot(parts: Sequence[ClassStats]) -> None:
    """Refuse one label in every row, unless the default threshold flags the highest score alone."""
    is_one_hot = all(part.all_have_one_label for part in parts)
    if is_one_hot and not all(part.all_have_one_flag for part in parts):
        raise InputError(
            "Every row has exactly one label, in a form that is for several. To predict the class "
            "with the highest score, give the classes as one column, such as label.argmax(axis=1) "
            "of one-hot labels. To flag each label on its own, give threshold (--threshold)."
        )


def partly_scored(parts: Sequence[ClassStats]) -> list[str]:
    rows = sum(part.partly_scored for part in parts)
    if not rows:
        return []
    return [
        f"{rows:,} of the rows list scores for only some classes. The others are ranked last, so "
        "areas may differ from those of all the model's scores."
    ]


def spelt_alike(counts: ClassCounts) -> list[str]:
    """Check the classes that `evaluate` would take for one label.

    Where the labels have both spellings, they may well be two classes, as among letters.
    """
    classes = counts.codes.classes
    labelled = set(counts.cells.first.tolist())
    numbers_by_key = defaultdict(list)
    for number, value in enumerate(classes):
        numbers_by_key[canonical(value)].append(number)
    warnings = []
    for numbers in numbers_by_key.values():
        if len(numbers) == 1:
            continue
        alike = " and ".join(repr(classes[number]) for number in numbers)
        if labelled.issuperset(numbers):
            warnings.append(
                f"{alike} count as different classes. If they are one, name each class once with "
                "classes (--class)."
            )
        elif labelled.intersection(numbers):
            raise InputError(
                f"The predictions spell a class otherwise than the labels: {alike}. Name the "
                "classes (--class), with one of these if they are one, and else with each."
            )
    return warnings[:1]
