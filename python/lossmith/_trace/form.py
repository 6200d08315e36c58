"""The formula of one run, completed so that the language gives it the shapes that were traced."""

from collections.abc import Mapping
from contextlib import suppress

from .. import _core
from . import node
from .arrays.axes import Axis, Vector
from .errors import ShapeError
from .node import Node
from .readings import EXAMPLE_WIDTH, Label, Labels, Widths
from .recording import NeedsWidths, record
from .run import Outcome, Run
from .text import Statement, formula


def _size(axis: Axis) -> int | None:
    return axis.size if isinstance(axis, Vector) else 1


def _size_near(axis: Axis, wanted: int) -> int:
    if not isinstance(axis, Vector):
        return 1
    return axis.size or max(wanted, *(tied.least - longer_by for tied, longer_by in axis.ties().items()))


class Form:
    """A formula, with the numbers of labels, classes and outputs at which it is compared."""

    def __init__(self, run: Run, outcome: Outcome, labels: Labels) -> None:
        self.run, self.outcome, self.reading, self.recording = run, outcome, run.reading, run.recording
        self.nodes = node.operands_first([outcome.value, *(value for _, value in outcome.declarations)])
        is_several = run.reading.label is Label.SEVERAL
        self.labels, self.classes = self._counts_near(EXAMPLE_WIDTH)
        if is_several and labels.columns and _size(run.labels) not in (None, labels.columns):
            raise ShapeError(f"the loss takes {self.labels} labels a row, but there are {labels.columns}")
        # Whether the formula holds only for these numbers of labels and outputs.
        self.is_specific = run.widths != Widths() or (is_several and _size(run.labels) is not None)

        self._instead: dict[Node, str] = {}
        with record(self.recording):
            self._shape: list[Statement] = []
            self._lengths: list[Statement] = []
            self._settle_outputs(labels)
            if is_several and _size(run.labels):
                self._require_length("y", self.labels)
            if self.needs_classes:
                self._instead[node.truncated(node.source("y"))] = "y"
        # Lengths are checked last, since the language finds the number of outputs as it goes.
        statements = [*(("domain", guard) for guard in outcome.guards), *self._statements(), *self._lengths]
        self.core = self._parsed(statements, self._instead)

    def _counts_near(self, width: int) -> tuple[int, int]:
        """The labels and the classes, as close to `width` as the function allows."""
        run = self.run
        labels = _size_near(run.labels, width) if run.reading.label is Label.SEVERAL else 1
        classes = (run.reading.has_outputs and _size(run.outputs)) or self.recording.indices.get("y") or 0
        return labels, classes if classes > 1 else max(_size_near(run.outputs, width), width)

    def shape_near(self, width: int) -> tuple[int, int, int]:
        """Numbers of labels, classes and outputs that the formula takes."""
        if (counts := self._counts_near(width)) != (self.labels, self.classes):
            with suppress(ValueError):
                return *counts, self.core.outputs(*counts)
        return self.labels, self.classes, self.outputs

    def _settle_outputs(self, labels: Labels) -> None:
        """States the number of outputs where the language's own rules would find another."""
        outputs, wanted = self.run.outputs, _size(self.run.outputs)
        if wanted is None and self.reading.label is Label.SEVERAL:
            assert isinstance(outputs, Vector) and isinstance(self.run.labels, Vector)
            if (more := self.run.labels.ties().get(outputs)) is not None:
                return self._follow_labels(more)
        try:
            self._lower()
        except ValueError as error:
            if wanted is None:
                raise NeedsWidths from error
            self.outputs = 0
        if wanted is None:
            is_one_for_many = self.outputs == 1 and not self.needs_classes and (labels.classes or 0) > 2
            if is_one_for_many and self.reading.label is Label.ONE and not self.reading.by_row:
                self._shape.append(("outputs", node.call("classes")))
                self._lower()
        elif self.outputs != wanted:
            self._shape.append(("outputs", node.constant(wanted)))
            self._lower()
        elif wanted > 1 and (self.needs_classes or self.run.widths.outputs):
            self._require_length("f", wanted)

    def _follow_labels(self, more: int) -> None:
        """Gives the loss `more` outputs than labels."""
        counts = (self.labels, self.labels + 1)
        with suppress(ValueError):
            core = self._lower()
            if all(core.outputs(count, self.classes) == count + more for count in counts):
                return
        self._shape.append(("outputs", node.infix("+", node.length(node.source("y")), node.constant(more))))
        self._lower()

    def _require_length(self, name: str, length: int) -> None:
        self._lengths.append(
            ("domain", node.infix("==", node.length(node.source(name)), node.constant(length)))
        )

    def _lower(self) -> _core.Loss:
        core = self._parsed(self._statements(), {})
        self.outputs, self.needs_classes = core.outputs(self.labels, self.classes), core.needs_classes
        return core

    def _parsed(self, statements: list[Statement], instead: Mapping[Node, str]) -> _core.Loss:
        # The number of outputs comes before any definition that reads `f`.
        return _core.Loss.from_formula(f"{formula(self._shape)}\n{formula(statements, instead)}".lstrip())

    def _statements(self) -> list[Statement]:
        return [*self.outcome.declarations, (None, self.outcome.value)]

    def for_comparison(self, instead: Mapping[Node, str]) -> _core.Loss:
        """The formula without its domain, and with other templates for some nodes."""
        statements = [each for each in self._statements() if each[0] != "domain"]
        return self._parsed(statements, {**self._instead, **instead})

    def calls(self, *functions: str) -> bool:
        return any(each.template.partition("(")[0] in functions for each in self.nodes)

    @property
    def line_of_implicit_pairs(self) -> str | None:
        return self.recording.line_of_implicit_pairs if self.calls("pairs") else None

    @property
    def is_coupled(self) -> bool:
        return any(each.reads & node.TABLE for each in self.nodes)

    @property
    def has_several_outputs(self) -> bool:
        return self.needs_classes or self.outputs > 1
