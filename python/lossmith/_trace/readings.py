"""The shapes that a function may be written for, in the order in which they are tried."""

from enum import Enum
from typing import NamedTuple


class Labels(NamedTuple):
    """What a function's formula may depend on in a table."""

    # The labels a row; 0 for several, if their number is not known.
    columns: int = 1
    # The number of classes: `None` for quantities, and 0 if it is not known which they are.
    classes: int | None = None


class Label(Enum):
    ONE = "(rows,)"
    COLUMN = "(rows, 1)"
    ONE_HOT = "(rows, classes)"
    SEVERAL = "(rows, labels)"


class Reading(NamedTuple):
    # Whether `f` has an axis of outputs.
    has_outputs: bool
    label: Label
    # Whether the function takes one row, so that no array has an axis of rows.
    by_row: bool = False


class Widths(NamedTuple):
    """The numbers of outputs and of labels, where a trace cannot leave them open."""

    outputs: int | None = None
    labels: int | None = None


FLAT = Reading(False, Label.ONE)
MATRICES = Reading(True, Label.SEVERAL)

_ONE_LABEL = [
    FLAT,
    Reading(True, Label.ONE),
    Reading(True, Label.COLUMN),
    Reading(True, Label.ONE_HOT),
    Reading(True, Label.ONE, by_row=True),
]
_SEVERAL_LABELS = [MATRICES, Reading(False, Label.SEVERAL), Reading(True, Label.SEVERAL, by_row=True)]

# A function that needs a width which the table does not give gets the first of these that it takes.
_USUAL_WIDTHS = range(1, 13)
EXAMPLE_WIDTH = 3


def readings(labels: Labels) -> list[Reading]:
    return _ONE_LABEL if labels.columns == 1 else _SEVERAL_LABELS


def widths(reading: Reading, labels: Labels) -> list[Widths]:
    """The widths to try for a function that cannot be traced for all at once."""
    if reading.label is Label.ONE_HOT:
        return [Widths(labels.classes or EXAMPLE_WIDTH)]
    if labels.columns == 1:
        likely = [] if labels.classes is None else [labels.classes or EXAMPLE_WIDTH]
        return [Widths(outputs) for outputs in dict.fromkeys([*likely, *_USUAL_WIDTHS])]
    return [
        Widths(outputs, count)
        for count in ([labels.columns] if labels.columns else [EXAMPLE_WIDTH, 2, 4, 5, 6])
        for outputs in (dict.fromkeys([count, 2 * count, *_USUAL_WIDTHS]) if reading.has_outputs else [1])
    ]
