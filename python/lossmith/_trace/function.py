"""A function's formula for each kind of table."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .. import _core
from .._columns import is_instance
from .arguments import Arguments
from .errors import TraceError
from .form import Form
from .readings import EXAMPLE_WIDTH, FLAT, Label, Labels
from .real_arrays import library_settings
from .run import Known
from .search import Refusal, Search, furthest
from .stand_ins import snapshot

# A pickle holds no code. If a function needs the number of labels or classes, it is traced for up to so many.
_WIDEST_PICKLED = 10


def _form_for_any_table(function: Callable[..., Any], arguments: Arguments, library: str) -> Form:
    try:
        return Search(function, arguments, Known(library), Labels(1, classes=0)).form()
    except Refusal as of_one_label:
        if of_one_label.is_final:
            raise
        try:
            return Search(function, arguments, Known(library), Labels(columns=0)).form()
        except Refusal as of_several:
            raise furthest([of_one_label, of_several]) from None


def _first_form(function: Callable[..., Any], arguments: Arguments) -> Form:
    """The formula that a loss shows before it has met a table."""
    annotations = " ".join(str(each.annotation) for each in arguments.parameters[:2])
    is_torch = is_instance(function, "torch.nn", "Module") or "Tensor" in annotations
    # Methods such as `x.max(1)[0]` are NumPy's too, so nothing but a failure shows that they are PyTorch's.
    libraries = ["torch"] if is_torch else ["numpy", "torch"] if sys.modules.get("torch") else ["numpy"]
    refusals: list[Refusal] = []
    for library in libraries:
        try:
            return _form_for_any_table(function, arguments, library)
        except Refusal as refusal:
            refusals.append(refusal)
            if refusal.has_returned or refusal.library != "numpy":
                break
    if arguments.label_first is None and not refusals[0].has_returned:
        with suppress(Refusal):
            _form_for_any_table(function, replace(arguments, label_first=True), libraries[0])
            raise arguments.unclear_order()
    raise furthest(refusals).error


class Function:
    """A function's formulas. `np.mean((f - y) ** 2)` has one for a single label, and one for several."""

    def __init__(
        self, function: Callable[..., Any], overrides: Mapping[str, Any], label_first: bool | None
    ) -> None:
        self.function, self.overrides, self.label_first = function, dict(overrides), label_first
        self._arguments = Arguments.of(function, overrides, label_first)
        # Later traces must see what this one does.
        self._snapshot = snapshot(function)
        with library_settings():
            self._first = _first_form(function, self._arguments)
        self.core = self._first.core
        # Whether a regressor too reads the labels as classes. One-hot labels are only a guess.
        self.takes_classes = self._first.needs_classes and self._first.reading.label is not Label.ONE_HOT
        self._cores: dict[Labels, _core.Loss] = {}
        self._specific: set[Labels] = set()

    def label_and_score_names(self) -> tuple[str, str] | None:
        """`None` if nothing tells them apart, and the loss is the same either way."""
        first, second = (each.name for each in self._arguments.parameters[:2])
        if self._arguments.label_first is None:
            return None
        return (first, second) if self._arguments.label_first else (second, first)

    def _first_serves(self, labels: Labels) -> bool:
        first = self._first
        if first.is_specific or (first.reading.label is Label.SEVERAL) != (labels.columns != 1):
            return False
        if first.reading == FLAT:
            return not first.recording.has_rows_as_last_axis or (labels.classes or 0) <= 2
        if first.reading.label is Label.ONE_HOT:
            return labels.classes is not None and labels.classes > 1
        return first.has_several_outputs or (labels.classes or 0) <= 2

    def core_for(self, labels: Labels) -> _core.Loss:
        if self._first_serves(labels):
            return self.core
        if labels not in self._cores:
            with library_settings():
                self._check_unchanged()
                try:
                    form = Search(self._snapshot, self._arguments, self._first.run.known, labels).form()
                except Refusal as refusal:
                    table = "one label" if labels.columns == 1 else f"{labels.columns} labels"
                    raise TraceError(f"with {table} a row, {refusal.error}") from refusal.error.__cause__
            self._cores[labels] = form.core
            if form.is_specific:
                self._specific.add(labels)
        return self._cores[labels]

    def _check_unchanged(self) -> None:
        first, labels = self._first, Labels(0) if self._first.reading.label is Label.SEVERAL else Labels(1, 0)
        with suppress(Refusal):
            again = Search(self._snapshot, self._arguments, self._first.run.known, labels).traced(
                first.reading, first.run.widths
            )
            if again.core.formula == self.core.formula:
                return
        raise TraceError(
            "the function must be traced again for this table, but a value that it reads has changed since "
            "`Loss` was called. Give the function that value as the default of an argument"
        )

    def depends_on_width(self) -> bool:
        """Whether a pickle has formulas only for some numbers of labels or classes."""
        self.formulas()
        return bool(self._specific) or self._first.is_specific

    def formulas(self) -> Formulas:
        found: dict[Labels, str | TraceError] = {}

        def add(labels: Labels) -> bool:
            """Says whether other widths may give another answer."""
            try:
                found[labels] = self.core_for(labels).formula
            except TraceError as error:
                found[labels] = TraceError(str(error))
                return self._first.is_specific or self._first.reading.label is Label.SEVERAL
            return labels in self._specific

        for labels in (Labels(1), Labels(1, 2), *self._cores):
            add(labels)
        for with_width in (Labels, lambda classes: Labels(1, classes)):
            if add(with_width(EXAMPLE_WIDTH)):
                for width in range(2, _WIDEST_PICKLED + 1):
                    add(with_width(width))
        return Formulas(found, self.takes_classes)


class Formulas:
    """What a pickle keeps of a function: the formula, or the refusal, for each kind of table."""

    def __init__(self, found: dict[Labels, str | TraceError], takes_classes: bool) -> None:
        self._found, self.takes_classes = found, takes_classes
        self._cores: dict[str, _core.Loss] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Formulas, (self._found, self.takes_classes)

    def core_for(self, labels: Labels) -> _core.Loss:
        with_width = (lambda classes: Labels(1, classes)) if labels.columns == 1 else Labels
        like, widest = with_width(EXAMPLE_WIDTH), self._found.get(with_width(_WIDEST_PICKLED))
        if labels not in self._found and isinstance(widest, str) and widest != self._found[like]:
            count = f"{labels.classes} classes" if labels.columns == 1 else f"{labels.columns} labels"
            raise TraceError(
                f"this loss was pickled, as for a parallel search, and has no formula for {count}. "
                "Train once with the same `Loss` before it is pickled, or pass that model's `loss_`"
            )
        if isinstance(found := self._found.get(labels, self._found[like]), TraceError):
            raise TraceError(*found.args)
        if found not in self._cores:
            self._cores[found] = _core.Loss.from_formula(found)
        return self._cores[found]

    def with_parameter(self, name: str, value: Any) -> Formulas:
        def changed(labels: Labels) -> str | TraceError:
            try:
                return self.core_for(labels).with_parameter(name, value).formula
            except ValueError as error:
                return TraceError(str(error))

        return Formulas({labels: changed(labels) for labels in self._found}, self.takes_classes)
