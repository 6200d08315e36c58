"""Runs a function on the placeholders of one reading."""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from . import node
from .arguments import Arguments, is_parameter
from .arrays import reductions
from .arrays.axes import Axis, Rows, Vector
from .arrays.broadcast import roll
from .arrays.traced import Traced, as_numpy, lift
from .errors import ShapeError, TraceError
from .node import Node
from .readings import Label, Reading, Widths
from .recording import NeedsSlopes, Recording, record, recording
from .shares import row_share
from .stand_ins import stand_in
from .text import Statement

_MOST_RUNS = 64


class Known(NamedTuple):
    """What earlier traces have shown of a function."""

    library: str = "numpy"
    # The parameters that must be Python numbers.
    numbers: frozenset[str] = frozenset()
    traces_buffers: bool = False
    obeys_detach: bool = True

    def with_numbers(self, names: Iterable[str]) -> "Known":
        return self._replace(numbers=self.numbers.union(names))


class Outcome(NamedTuple):
    value: Node
    # Whether the function gave a value for each row, and not one for the table.
    is_per_row: bool
    declarations: list[Statement]
    # Conditions on each row, without which the function raises an error.
    guards: list[Node]


class Run:
    """The placeholders of one reading, and what the function makes of them."""

    def __init__(self, arguments: Arguments, reading: Reading, widths: Widths, known: Known) -> None:
        self.arguments, self.reading, self.widths, self.known = arguments, reading, widths, known
        self.recording = Recording(
            known.library, known.traces_buffers, known.obeys_detach, by_row=reading.by_row
        )
        self.named = [
            n for n, value in arguments.values.items() if is_parameter(value) and n not in known.numbers
        ]
        self._runs = 0
        with record(self.recording):
            self._f, self.outputs = self._source("f", widths.outputs if reading.has_outputs else 1)
            self._y, self.labels = self._source("y", widths.labels if reading.label is Label.SEVERAL else 1)
            if reading.label is Label.ONE_HOT:
                self._y, self.labels = node.call("one_hot", self._y, is_vector=True), self.outputs

    @staticmethod
    def _source(name: str, width: int | None) -> tuple[Node, Axis]:
        source = node.source(name, is_vector=width != 1)
        return source, 1 if width == 1 else Vector.along(source, width)

    def trace(self, function: Callable[..., Any]) -> Outcome:
        with record(self.recording):
            outcome = self._explored(stand_in(function), [])
        if isinstance(outcome, Exception):
            raise outcome
        if self.recording.has_detached and not outcome.value.reads & node.SLOPE:
            raise NeedsSlopes
        roots = [outcome.value, *(value for _, value in outcome.declarations)]
        for each in node.operands_first(roots):
            if each.refusal:
                raise Unwritable(each.refusal)
        return outcome

    def _explored(self, function: Callable[..., Any], answers: list[bool]) -> Outcome | Exception:
        """Follows both ways of each `if` on the whole table that comes after these answers."""
        active = self.recording
        active.answers, active.questions, active.declarations, active.learned = list(answers), [], [], 0
        active.views = []
        self._runs += 1
        if self._runs > _MOST_RUNS:
            raise TraceError("the loss has too many `if`s on its values: write `np.where(condition, a, b)`")
        outcome: Outcome | Exception
        try:
            outcome = self._outcome(self._call(function))
        except TraceError:
            raise
        except Exception as error:
            outcome = error
        questions, given = active.questions, active.answers
        for depth in reversed(range(len(answers), len(questions))):
            outcome = _either(questions[depth], outcome, self._explored(function, [*given[:depth], False]))
        return outcome

    def _call(self, function: Callable[..., Any]) -> Any:
        rows = () if self.reading.by_row else (Rows(),)
        f = Traced((*rows, self.outputs) if self.reading.has_outputs else rows, self._f)
        y = Traced(rows if self.reading.label is Label.ONE else (*rows, self.labels), self._y)
        further = {name: stand_in(value) for name, value in self.arguments.values.items()}
        further.update({name: _parameter(name, self.arguments.values[name]) for name in self.named})
        further.update({name: Traced(rows, node.source(name)) for name in self.arguments.columns})
        return self.arguments.call(function, f, y, further)

    def _outcome(self, result: Any) -> Outcome:
        if not isinstance(result := as_numpy(result), Traced | Real | np.ndarray):
            raise TraceError(
                f"the loss returned a {type(result).__name__}. Return only its value, as in `(f - y) ** 2`: "
                "the gradient and the Hessian are derived from that"
            )
        x = lift(result)
        is_per_row = self.reading.by_row or x.axes[:1] == (Rows(),)
        if x.ndim:
            x = reductions.mean(x, tuple(range(is_per_row and not self.reading.by_row, x.ndim)))
        value = x.only if is_per_row and not self.reading.by_row else row_share(x.only)
        return Outcome(value, is_per_row, self.recording.declarations, [])


class Unwritable(TraceError):
    """The loss reads a value that no formula can give. The message has the line already."""


def _parameter(name: str, value: Any) -> Traced:
    given = lift(value)
    given = roll(given, 0) if given.cells.size > 1 else given
    if given.axes == (1,):
        return given
    return given.map(lambda cell: node.named(name, cell, is_parameter=True))


def _either(condition: Node, yes: Outcome | Exception, no: Outcome | Exception) -> Outcome | Exception:
    """The outcome of an `if`. A branch that raises an error is a check of the input."""
    if isinstance(yes, Exception):
        return no if isinstance(no, Exception) else _guarded(no, _for_each_row(condition, False))
    if isinstance(no, Exception):
        return _guarded(yes, _for_each_row(condition, True))
    if yes.declarations != no.declarations:
        raise TraceError("`ops.predict` and `ops.domain` must say the same in both branches of an `if`")
    value = node.where(condition, yes.value, no.value)
    return Outcome(value, yes.is_per_row and no.is_per_row, yes.declarations, [])


def _guarded(outcome: Outcome, guard: Node | None) -> Outcome:
    return outcome if guard is None else outcome._replace(guards=[guard, *outcome.guards])


def _for_each_row(condition: Node, answer: bool) -> Node | None:
    """What `not any(…)` or `all(…)` asks of each row's labels and columns."""
    if condition.template != ("{} == {}" if answer else "{} > {}") or condition.operands[1].number != 0:
        return None
    if (count := condition.operands[0]).template != "sum({})":
        return None
    faults = count.operands[0]
    if faults.reads & (node.SCORE | node.TABLE | node.LEARNED) or not node.is_condition(faults):
        return None
    return node.negation(faults)


def declare(name: str, value: Node) -> None:
    """Adds the statement `name = value` to the loss that is being traced."""
    declarations = recording().declarations
    if name != "domain" and any(earlier == name for earlier, _ in declarations):
        raise TraceError(f"the loss calls `{name}` twice")
    declarations.append((name, value))


def of_one_row(value: Any) -> Node:
    """The number or the vector that an array has for each row."""
    x = lift(value)
    within = [at for at, axis in enumerate(x.axes) if axis != 1 and (at, axis) != (0, Rows())]
    if len(within) > 1 or any(isinstance(x.axes[at], Rows) for at in within):
        raise ShapeError(f"this needs a number or a vector for each row, not the shape {x.axes}")
    return roll(x, within[0]).only if within else x.only
