"""A loss, written as its value."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from . import _core
from ._arguments import unread_columns, warn_unread
from ._columns import Column, as_array
from ._table import Columns, label_table
from ._trace import Formulas, Function, Labels
from .objectives import LightGBMObjective, XGBoostObjective, flat_scores

if TYPE_CHECKING:
    from ._scorer import LossScorer

LossLike: TypeAlias = "Loss | str | os.PathLike[str] | Callable[..., Any]"
Hessian = Literal["auto", "exact", "safe"]


class Derivatives(NamedTuple):
    """Each row's loss, and its first and second derivative by each of its scores."""

    value: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray


def _is_plain(values: Any) -> bool:
    """Whether the compiled core can read the values as they lie."""
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype == float and values.flags.carray


class Loss:
    """The loss of one row, from which everything else is derived. It is immutable.

    `definition` is a catalogue name, a formula, the path of a `.loss` file, or a function of the raw score
    and the label. The function is traced into a formula, and refused unless the two agree on real arrays. Its
    further arguments are parameters where they have a default, and else columns of the data. Keywords
    override parameters. `label_first` says whether a function takes the label first, where its names do not.

    >>> Loss("quantile", alpha=0.9).parameters
    {'alpha': 0.9}
    >>> print(Loss(lambda f, y: np.where(f < y, 8 * (y - f), (f - y) ** 2)))
    where(f < y, 8*(y - f), (f - y)^2)
    """

    def __init__(
        self, definition: LossLike, /, *, label_first: bool | None = None, **parameters: Any
    ) -> None:
        # A function is kept, since it may use a parameter, or the number of labels, in a way that its formula
        # does not show. A pickle keeps its formulas instead.
        self._traced: Function | Formulas | None = None
        earlier = definition._traced if isinstance(definition, Loss) else None
        if isinstance(earlier, Function) and (parameters or label_first is not None):
            definition, parameters = earlier.function, {**earlier.overrides, **parameters}
            label_first = earlier.label_first if label_first is None else label_first
        if label_first is not None and (
            not callable(definition) or not isinstance(label_first, bool | np.bool_)
        ):
            raise TypeError("`label_first` is `True` or `False`, and is for a loss that is a function")
        if isinstance(definition, Loss):
            core, self._traced = definition._core, definition._traced
        elif isinstance(definition, str | os.PathLike):
            core = _core.Loss(os.fspath(definition))
        elif callable(definition):
            self._traced = Function(definition, parameters, label_first)
            core, parameters = self._traced.core, {}
        else:
            raise TypeError(
                f"a loss is a catalogue name, a formula, a path or a function, not {definition!r}"
            )
        for name, value in parameters.items():
            numbers = np.asarray(value)
            if numbers.dtype.kind not in "biuf" or numbers.ndim > 1:
                raise TypeError(
                    f"the parameter `{name}` must be a number or a list of numbers, not {value!r}"
                )
            core = core.with_parameter(name, numbers.tolist())
            if isinstance(self._traced, Formulas):
                self._traced = self._traced.with_parameter(name, numbers.tolist())
        self._core: _core.Loss = core

    def _core_for(self, table: _core.Table, classify: bool = False, exchange: Any = None) -> _core.Loss:
        """The loss for the labels of this table. `exchange` joins a cluster's workers, which must agree."""
        if self._traced is None:
            return self._core
        parts = [self._core.describe_labels(table, classify or self._traced.takes_classes)]
        if exchange is not None:
            parts = list(map(json.loads, exchange.gather(json.dumps(parts[0]).encode())))
        classes = {name for _, names in parts for name in names or []}
        return self._traced.core_for(Labels(max(count for count, _ in parts), len(classes) or None))

    def _core_for_scores(self, table: _core.Table, outputs: int) -> _core.Loss:
        """The same where the scores a row are known. Several for one label may be those of classes."""
        if self._traced is None:
            return self._core
        count, _ = self._core.describe_labels(table, None)
        return self._traced.core_for(Labels(count, outputs if count == 1 and outputs > 1 else None))

    def _for_labels(self, labels: int, classes: int | None = None) -> Loss:
        """The loss for tables with so many labels a row, or so many classes."""
        if self._traced is None:
            return self
        return Loss._restore(self._traced.core_for(Labels(labels, classes)).formula)

    @staticmethod
    def catalogue() -> dict[str, str]:
        """The name and description of each ready-made loss."""
        return dict(_core.catalogue())

    @property
    def formula(self) -> str:
        """The whole loss as text, which `Loss` reads back."""
        return self._core.formula

    @property
    def name(self) -> str | None:
        """The name in the catalogue, if the loss came from there."""
        return self._core.name

    @property
    def parameters(self) -> dict[str, float | list[float]]:
        """The numbers that can be overridden, with their values."""
        return self._core.parameters

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the loss reads."""
        return self._core.columns

    def derivatives(
        self,
        f: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        group: Any = None,
        columns: Columns | None = None,
        learned: Sequence[float] | None = None,
        **named_columns: Any,
    ) -> Derivatives:
        """Each row's value, gradient and Hessian at the raw scores `f`.

        With several outputs `f` is rows by outputs, and so are the gradient and the Hessian's diagonal.
        Classes are numbered from 0. Results are not multiplied by `sample_weight`, which only weighs the
        statistics and sums within the loss. `learned` gives the values of `learn(…)`, in order.
        """
        alone = sample_weight is None and group is None and columns is None and not named_columns
        if alone and _is_plain(f) and _is_plain(y) and len(f) == len(y):
            # These need no conversion, which would take longer than a thousand rows do.
            table = _core.Table((len(y), []), None, [Column(y)], None, [], [], [])
            return self._flat_derivatives(table, f, len(f), 1, learned)
        scores, labels = np.asarray(f, dtype=np.float64), as_array(y)
        shape = scores.shape or labels.shape[:1]
        if len(shape) > 2:
            raise ValueError(f"f must be one score a row, or rows by outputs, but its shape is {shape}")
        rows, outputs = (*shape, 1, 1)[:2]
        scores = np.broadcast_to(scores, shape or (1,))
        columns = {**(columns or {}), **named_columns}
        warn_unread(unread_columns(columns, self.columns, None))
        table = label_table(rows, labels, sample_weight, group, columns)
        value, *slopes = self._flat_derivatives(table, flat_scores(scores), rows, outputs, learned)
        gradient, hessian = (flat.reshape(shape[::-1]).T for flat in slopes)
        return Derivatives(value.reshape(shape[:1]), gradient, hessian)

    def _flat_derivatives(
        self, table: _core.Table, scores: np.ndarray, rows: int, outputs: int, learned: Sequence[float] | None
    ) -> Derivatives:
        hessian_start = rows + len(scores)
        out = np.empty(hessian_start + len(scores))
        self._core_for_scores(table, outputs).derivatives(table, scores, outputs, learned, out)
        return Derivatives(out[:rows], out[rows:hessian_start], out[hessian_start:])

    def base_score(
        self, y: Any, *, sample_weight: Any = None, group: Any = None, columns: Columns | None = None
    ) -> Any:
        """The constant raw score that minimises the loss: a float, or an array with several outputs."""
        warn_unread(unread_columns(columns, self.columns, None))
        table = label_table(len(y), y, sample_weight, group, columns)
        scores = _core.ObjectiveAdapter(self._core_for(table), table, None, "exact").base_scores
        return scores[0] if len(scores) == 1 else np.array(scores)

    def xgboost_objective(
        self, *, hessian: Hessian = "auto", columns: Columns | None = None
    ) -> XGBoostObjective:
        """This loss for `xgboost.train(obj=…)` or `XGBRegressor(objective=…)`. Start them at `base_score`.

        `hessian` is `"exact"`, or `"safe"`: a positive curvature, with the loss scaled so that its mean is 1.
        `"auto"` is exact where Newton's method suits the loss on these labels, and else safe. `columns` are
        those that the loss reads, for the training rows. Weights and groups come from the library's data.
        """
        warn_unread(unread_columns(columns, self.columns, None))
        return XGBoostObjective(self, hessian, columns)

    def lightgbm_objective(
        self, *, hessian: Hessian = "auto", columns: Columns | None = None
    ) -> LightGBMObjective:
        """This loss for LightGBM's parameter `objective`, with the options of `xgboost_objective`."""
        warn_unread(unread_columns(columns, self.columns, None))
        return LightGBMObjective(self, hessian, columns)

    def scorer(self) -> LossScorer:
        """Minus the mean loss, as `scoring=` of scikit-learn's searches and cross-validation takes it."""
        from ._scorer import LossScorer

        return LossScorer(self)

    @classmethod
    def _restore(cls, formula: str, name: str | None = None, formulas: Formulas | None = None) -> Loss:
        """The loss with this formula, under its catalogue name if it still is that entry."""
        loss = cls.__new__(cls)
        loss._core, loss._traced = _core.Loss.from_formula(formula), formulas
        if name in cls.catalogue() and loss.parameters.keys() == cls(name).parameters.keys():
            entry = cls(name, label_first=None, **loss.parameters)
            return entry if entry == loss else loss
        return loss

    def __reduce__(self) -> tuple[Any, ...]:
        formulas = self._traced.formulas() if isinstance(self._traced, Function) else self._traced
        return Loss._restore, (self.formula, self.name, formulas)

    def __deepcopy__(self, memo: Any) -> Loss:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Loss) and self.formula == other.formula

    def __hash__(self) -> int:
        return hash(self.formula)

    def __str__(self) -> str:
        return self.formula

    def _repr_html_(self) -> str:
        """In a notebook: the formula, its derivatives, and plots of all three."""
        return _core.loss_html(self._core)

    def __repr__(self) -> str:
        if self.name is None:
            return f"Loss({self.formula!r})"
        return f"Loss({', '.join([repr(self.name), *(f'{k}={v!r}' for k, v in self.parameters.items())])})"
