"""Compares a formula with the function that it was traced from, on real arrays."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._table import label_table
from . import node
from .arguments import Arguments
from .errors import ShapeError, TraceError, failed_line
from .form import Form
from .node import Node
from .probes import Probe, levels, probes
from .readings import FLAT, MATRICES, Label, Reading
from .real_arrays import RealCalls


class Mismatch(TraceError):
    """The function and its formula differ. The message has the line already."""


class FailsOnArrays(ShapeError):
    """The function raises an error on real arrays. The message has the line already."""


def verify(function: Callable[..., Any], form: Form) -> None:
    """Refuses a formula that is not the function."""
    arguments, active = form.run.arguments, form.recording
    comparison = _Comparison(function, form, form.reading, arguments)
    comparison.run()
    sloped = node.operands_first([form.outcome.value], lambda each: each.reads & node.SLOPE)
    if extremes := [each for each in sloped if each in active.extremes]:
        # An extreme over rows has no derivative, which is right only where it cancels, as in a softmax.
        moved = {each: f"({each.template} + {1 / (at + 3)})" for at, each in enumerate(extremes)}
        if not _Comparison(function, form, form.reading, arguments, moved).holds():
            raise Mismatch(active.extremes[extremes[0]])
    exchanged = replace(arguments, label_first=True)
    if arguments.label_first is None and not _Comparison(function, form, form.reading, exchanged).holds():
        raise Mismatch(*arguments.unclear_order().args)


def means_another_loss_on_arrays(function: Callable[..., Any], form: Form) -> bool:
    """Whether a function that was read in a later way runs on ordinary arrays of rows, to another result.

    `np.sort(f)` is nothing to a row's one output, but on an array of scores it orders the rows.
    """
    active, is_several = form.recording, form.reading.label is Label.SEVERAL
    is_trivial = form.outputs == form.labels == 1 and not active.uses_row_vectors and not form.needs_classes
    if form.reading == FLAT or not (is_trivial or active.reduces_whole_vector):
        return False
    comparison = _Comparison(function, form, MATRICES if is_several else FLAT, form.run.arguments)
    try:
        if is_trivial:
            comparison.run()
        elif comparison.gives_one_number():
            return form.outputs != form.labels or not comparison.holds()
    except Mismatch:
        return True
    except FailsOnArrays:
        pass
    return False


class _Comparison:
    def __init__(
        self,
        function: Callable[..., Any],
        form: Form,
        reading: Reading,
        arguments: Arguments,
        instead: dict[Node, str] | None = None,
    ) -> None:
        self.form, self.reading, self.real = form, reading, RealCalls(function, form, reading, arguments)
        text, active = levels(form), form.recording
        codes = {
            test: f"({{}} == {text[name].index(level)})" for test, (name, level) in active.levels.items()
        }
        self.core = form.for_comparison({**codes, **(instead or {})})
        # PyTorch falls to single precision at every new tensor.
        self.is_rough = active.has_single_precision or active.library == "torch"

    def holds(self) -> bool:
        try:
            self.run()
        except (Mismatch, FailsOnArrays):
            return False
        return True

    def gives_one_number(self) -> bool:
        for probe in probes(self.form):
            with suppress(Exception):
                return self.real.values(probe).size == 1
        return False

    def run(self) -> None:
        errors, has_run, agreed, lost = [], False, 0, None
        for probe in probes(self.form):
            if probe.is_large and self.is_rough and agreed:
                continue
            try:
                theirs = self.real.values(probe)
            except Exception as error:
                errors.append(error)
                continue
            has_run, ours = (
                True,
                _formula_values(self.core, probe, self.reading.by_row and self.form.is_coupled),
            )
            theirs = self._like_rows(theirs, probe)
            ours = ours if len(theirs) > 1 else ours.mean(keepdims=True)
            # Training refuses a loss that is not finite, and stable forms go on where NumPy overflows.
            counts = np.isfinite(ours) & np.isfinite(theirs)
            if (differs := self._differences(probe, ours, theirs, counts)).any():
                raise self._mismatch(probe, ours[differs][0], theirs[differs][0])
            agreed += int(counts.sum())
            lost = lost or (np.isfinite(theirs).all() and (probe, ours[0], theirs[0]))
        if not has_run:
            cause = errors[0]
            message = (
                f"the loss fails on real arrays, with {type(cause).__name__}: {cause}{failed_line(cause)}"
            )
            raise FailsOnArrays(message) from cause
        if lost and not agreed:
            raise self._mismatch(*lost)

    def _like_rows(self, values: np.ndarray, probe: Probe) -> np.ndarray:
        """One value for each row if the function gives that, and else one for the table."""
        rows = len(probe.f)
        is_per_row = self.form.outcome.is_per_row and values.shape[:1] == (rows,)
        with np.errstate(all="ignore"):
            return (
                values.reshape(rows if is_per_row else 1, -1).mean(axis=1)
                if values.size
                else np.full(1, np.nan)
            )

    def _differences(
        self, probe: Probe, ours: np.ndarray, theirs: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        with np.errstate(all="ignore"):
            gap = np.where(counts, abs(ours - theirs), 0)
            slack = (1e-4 if self.is_rough else 1e-6) * abs(theirs)
            if not (differs := gap > slack).any():
                return differs
            if not np.array_equal(self._like_rows(self.real.values(probe), probe), theirs, equal_nan=True):
                raise Mismatch(
                    "the loss gives another value each time that it is called, so it draws random numbers "
                    "or keeps a state. Pass what varies by row as a column, and what is fixed as a parameter"
                )
            # The function may have lost digits that the formula's stable forms keep. Then it is as unsure of
            # them in lower precision, and at a slightly different score.
            nudged = probe._replace(f=probe.f * (1 + (1e-5 if self.is_rough else 1e-9)))
            for shaken in (lambda: self.real.values(probe, np.float32), lambda: self.real.values(nudged)):
                with suppress(Exception):
                    slack = slack + abs(self._like_rows(shaken(), probe) - theirs)
            return (gap > slack) & (gap > 1e-13 * (theirs == 0))

    def _mismatch(self, probe: Probe, ours: float, theirs: float) -> Mismatch:
        message = (
            f"the loss was traced as another: on {len(probe.f)} rows it gives {theirs:.6g}, "
            f"but its formula gives {ours:.6g}. "
        )
        causes = [f"{operation}{line}" for operation, line in self.form.recording.suspects.items()]
        if not causes:
            return Mismatch(
                f"{message}The likely cause is a test of an argument's type, such as `type(f)`, or an "
                "`except` that caught the refusal of an operation. The formula is:\n"
                f"{self.form.core.formula}"
            )
        return Mismatch(f"{message}The likely cause is " + "\nor ".join(causes))


def _formula_values(core: _core.Loss, probe: Probe, row_by_row: bool) -> np.ndarray:
    rows, outputs = probe.f.shape
    if row_by_row:
        return np.concatenate([_formula_values(core, probe.take([row]), False) for row in range(rows)])
    out = np.empty(rows * (1 + 2 * outputs))
    core.derivatives(
        label_table(rows, probe.y, None, None, probe.columns), probe.f.T.ravel(), outputs, None, out
    )
    return out[:rows]
