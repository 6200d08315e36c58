"""Finds the shapes that a function is written for, given the kind of table."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .arguments import Arguments
from .compare import FailsOnArrays, Mismatch, means_another_loss_on_arrays, verify
from .errors import ShapeError, TraceError, failed_line, progress
from .form import Form
from .readings import FLAT, Label, Labels, Reading, Widths, readings, widths
from .recording import NeedsBuffers, NeedsLibrary, NeedsNumbers, NeedsSlopes, NeedsWidths
from .run import Known, Run, Unwritable


class Refusal(Exception):
    """Why one reading gives no formula."""

    def __init__(self, error: BaseException, run: Run) -> None:
        active, is_ours = run.recording, isinstance(error, TraceError)
        self.library, self.has_data_beside_rows = active.library, active.has_data_beside_rows
        # Whether the function ran to its end on the placeholders.
        self.has_returned = isinstance(error, Unwritable | Mismatch | FailsOnArrays)
        # An error of Python's own, such as an `assert` on a shape, may not arise for other shapes. Nor may
        # one that comes of taking the rows for the last axis, of pairs that the reading's shapes made, or of
        # taking the function for one of a single row.
        self.is_final = (
            is_ours
            and not isinstance(error, ShapeError)
            and not run.reading.by_row
            and not (isinstance(error, Unwritable) and active.has_rows_as_last_axis)
            and not (active.line_of_implicit_pairs is not None and run.reading.has_outputs)
        )
        self.progress = (self.has_returned, progress(error) or [sys.maxsize])

        text = str(error) if is_ours else f"the loss raised {type(error).__name__}: {error}"
        if run.reading.by_row:
            text = f"taken as a function of one row, in which `f[0]` is the first output: {text}"
        self.error = TraceError(text if self.has_returned else text + failed_line(error))
        self.error.__cause__ = error.__cause__ if is_ours else error


def furthest(refusals: list[Refusal]) -> Refusal:
    """The reading in which the function got furthest is the one that it was written for."""
    return max(refusals, key=lambda refusal: refusal.progress)


class Search:
    """Tries the readings for one kind of table."""

    def __init__(
        self, function: Callable[..., Any], arguments: Arguments, known: Known, labels: Labels
    ) -> None:
        self.function, self.arguments, self.known, self.labels = function, arguments, known, labels

    def form(self) -> Form:
        refusals: list[Refusal] = []
        # A formula that stands unless a later reading suits the table better.
        held: Form | None = None
        for reading in readings(self.labels):
            try:
                form = self._verified(reading, held)
            except Refusal as refusal:
                refusals.append(refusal)
                if refusal.is_final:
                    break
                continue
            if form is not None and reading.by_row and not form.recording.uses_row_vectors:
                # An array that is as long as the table would fit one row too, as one number for each output.
                form = None if any(each.has_data_beside_rows for each in refusals) else form
            if form is not None and not self._is_doubtful(form):
                return form
            held = held or form
        if held is not None and not any(isinstance(each, _Ambiguity) for each in refusals):
            return held
        if not refusals:
            run = Run(self.arguments, FLAT, Widths(), self.known)
            raise Refusal(ShapeError("cannot tell which shapes the loss is for: `assert` on `f.shape`"), run)
        raise furthest(refusals)

    def _is_doubtful(self, form: Form) -> bool:
        """Whether a later reading may be the one that is meant."""
        active, classes = form.recording, self.labels.classes
        if form.line_of_implicit_pairs is not None:
            return True
        if form.reading.label is Label.COLUMN and _may_be_one_hot(form) and not active.uses_row_vectors:
            return classes is not None or form.needs_classes
        if classes is None or form.has_several_outputs:
            return False
        return active.has_rows_as_last_axis or (form.reading != FLAT and classes > 2)

    def _verified(self, reading: Reading, held: Form | None) -> Form | None:
        """The formula of one reading, or `None` if that is not what the function means."""
        form = self._of_any_width(reading)
        if not self._is_meant(form, held):
            return None
        try:
            if means_another_loss_on_arrays(self.function, form):
                return None
            verify(self.function, form)
        except ValueError as error:
            refusal = Refusal(error, form.run)
            if isinstance(error, Mismatch | FailsOnArrays) and self._gives_up_names(form.run):
                return self._verified(reading, held)
            raise refusal from None
        return form

    def _is_meant(self, form: Form, held: Form | None) -> bool:
        label = form.reading.label
        has_own_column = label is Label.COLUMN or (form.reading.has_outputs and form.run.outputs == 1)
        if form.line_of_implicit_pairs is not None and has_own_column:
            # The axis of length 1 that made these pairs is the reading's, not the function's.
            return False
        if held is not None and held.line_of_implicit_pairs is not None:
            if form.calls("pairs") or form.reading.by_row or label is Label.ONE_HOT:
                return False
            if form.reading.has_outputs and not form.has_several_outputs:
                raise _Ambiguity(held.line_of_implicit_pairs, form.run)
        elif held is not None and not form.has_several_outputs:
            return False
        if label is Label.COLUMN:
            return not (_may_be_one_hot(form) and form.is_specific)
        if label is Label.ONE_HOT:
            return _may_be_one_hot(form) or (
                (self.labels.classes or 0) > 2 and "y" not in form.recording.indices
            )
        return True

    def _of_any_width(self, reading: Reading) -> Form:
        with suppress(NeedsWidths):
            return self.traced(reading, Widths(), may_widen=True)
        refusals = []
        for each in widths(reading, self.labels):
            try:
                return self.traced(reading, each)
            except Refusal as refusal:
                refusals.append(refusal)
                if refusal.has_returned:
                    break
        raise furthest(refusals)

    def traced(self, reading: Reading, widths: Widths, may_widen: bool = False) -> Form:
        """Runs the function, and again whenever that shows something which it should have known."""
        while True:
            known = self.known
            run = Run(self.arguments, reading, widths, known)
            try:
                return Form(run, run.trace(self.function), self.labels)
            except NeedsLibrary as restart:
                self.known = known._replace(library=restart.args[0])
            except NeedsNumbers as restart:
                self.known = known.with_numbers(restart.args[0])
            except NeedsSlopes:
                self.known = known._replace(obeys_detach=False)
            except NeedsBuffers as restart:
                if known.traces_buffers:
                    error = TraceError(
                        "a traced value cannot be assigned into this array: start from `np.zeros`"
                    )
                    raise Refusal(error.with_traceback(restart.__traceback__), run) from None
                self.known = known._replace(traces_buffers=True)
            except NeedsWidths as restart:
                if may_widen:
                    raise
                error = ShapeError("the length of this vector is not known here: write it as a number")
                raise Refusal(error.with_traceback(restart.__traceback__), run) from None
            except Exception as error:
                if isinstance(error, ShapeError) or not run.named:
                    raise Refusal(error, run) from None
                return self._without_names(reading, widths, may_widen, run)

    def _without_names(self, reading: Reading, widths: Widths, may_widen: bool, run: Run) -> Form:
        """Parameters keep their names in the formula, unless the function takes them only as numbers."""
        known = self.known.with_numbers(run.named)
        form = Search(self.function, self.arguments, known, self.labels).traced(reading, widths, may_widen)
        self.known = form.run.known
        return form

    def _gives_up_names(self, run: Run) -> bool:
        lists = {name for name in run.named if isinstance(self.arguments.values[name], list | tuple)}
        self.known = self.known.with_numbers(lists)
        return bool(lists)


def _may_be_one_hot(form: Form) -> bool:
    """Whether the label stands beside a softmax over the outputs, and is not used as an index."""
    return form.recording.has_softmax_of_outputs and "y" not in form.recording.indices


class _Ambiguity(Refusal):
    def __init__(self, line: str, run: Run) -> None:
        message = (
            "an array of rows is combined with a column of rows, which NumPy reads as all pairs of rows. If "
            "that is meant, give both a new axis, as in `f[None, :] - y[:, None]`; if not, give neither one"
        )
        super().__init__(Unwritable(message + line), run)
        self.is_final = True
