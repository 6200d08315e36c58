"""A loss as the custom objective of XGBoost and of LightGBM."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._table import Columns, label_table

if TYPE_CHECKING:
    from .loss import Loss

Slopes = tuple[np.ndarray, np.ndarray]

# Cross-validation calls one objective on each of its folds in turn.
_MOST_TABLES = 32
# The fields of a `DMatrix` that follow its rows into a fold, and that only XGBoost's own survival loss reads.
# They are floats, so each holds one digit of a row's number in this base.
_NUMBER_FIELDS, _NUMBER_BASE = ("label_lower_bound", "label_upper_bound"), 2**24


def flat_scores(scores: np.ndarray) -> np.ndarray:
    """Rows by outputs as the compiled core takes them: output after output."""
    return np.require(scores.T, np.float64, ["C", "A"]).reshape(-1)


class _Workers:
    """The workers of a distributed XGBoost, as the compiled core's exchange."""

    def __init__(self, collective: Any) -> None:
        self._collective = collective
        self.rank, self.count = collective.get_rank(), collective.get_world_size()

    @classmethod
    def current(cls) -> _Workers | None:
        collective = sys.modules.get("xgboost.collective")
        return cls(collective) if collective and collective.get_world_size() > 1 else None

    def greatest(self, *numbers: int) -> list[int]:
        return self._collective.allreduce(np.array(numbers, np.int64), self._collective.Op.MAX).tolist()

    def gather(self, mine: bytes) -> list[bytes]:
        return [self._collective.broadcast(mine, root) for root in range(self.count)]


class _Objective:
    _HOW_TO_MATCH_ROWS = "Give one value for each row of the training data"

    def __init__(self, loss: Loss, hessian: str, columns: Columns | None) -> None:
        if hessian not in ("auto", "exact", "safe"):
            raise ValueError(f"hessian must be 'auto', 'exact' or 'safe', not {hessian!r}")
        self.loss, self.hessian, self.columns = loss, hessian, columns
        self.__name__ = loss.name or "lossmith"
        self._adapters: dict[int, _core.ObjectiveAdapter] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.loss, self.hessian, self.columns)

    def _slopes(
        self,
        f: Any,
        y: Any,
        weights: Any,
        group_sizes: Any = None,
        row_numbers: Any = None,
        workers: _Workers | None = None,
    ) -> Slopes:
        """`row_numbers` are the places of these rows in the table that `columns` belong to."""
        scores, labels = np.asarray(f), np.asarray(y)
        rows = len(scores)
        widths = [each.size // max(rows, 1) for each in (scores, labels)]
        # A worker without rows cannot tell how many scores and labels a row has.
        outputs, label_count = workers.greatest(*widths) if workers else widths
        labels = labels.reshape(rows, label_count)
        weights, group, query_weights = self._weights_and_groups(rows, weights, group_sizes, workers)
        table = label_table(rows, labels, weights, group, self._columns_of(rows, row_numbers))

        arrays = (
            np.asarray(each).tobytes() for each in (labels, weights, group, row_numbers) if each is not None
        )
        adapter = self._adapter(hash((outputs, workers and workers.rank, *arrays)), table, outputs, workers)
        slopes = adapter.slopes(table, flat_scores(scores), workers)
        gradient, curvature = (flat.reshape(outputs, rows) for flat in slopes)
        if query_weights is not None:
            gradient, curvature = gradient * query_weights, curvature * query_weights
        shape = scores.shape if rows else (0, outputs)
        return gradient.T.reshape(shape), curvature.T.reshape(shape)

    def _weights_and_groups(
        self, rows: int, weights: Any, sizes: Any, workers: _Workers | None
    ) -> tuple[Any, Any, Any]:
        """Each row's weight within the loss, its group, and the weight of its whole query."""
        weights = None if weights is None or not len(weights) else np.asarray(weights)
        if sizes is None or (rows and not len(sizes)):
            return weights, None, None
        sizes = np.asarray(sizes, np.intp)
        query = np.repeat(np.arange(len(sizes)), sizes)
        if weights is not None and len(weights) != rows:
            # XGBoost has one weight for each query.
            weights = weights[query]
        if "group" not in self.loss.columns:
            return weights, None, None
        group = query * workers.count + workers.rank if workers else query
        # As weights of rows, a query's would count twice in each of its pairs.
        if weights is not None and np.array_equal(weights, weights[(np.cumsum(sizes) - sizes)[query]]):
            return None, group, weights
        return weights, group, None

    def _columns_of(self, rows: int, row_numbers: Any) -> Columns:
        columns = dict(self.columns or {})
        for name, values in columns.items():
            if np.ndim(values) == 0 or (row_numbers is None and len(values) == rows):
                continue
            if row_numbers is None or np.max(row_numbers, initial=0) >= len(values):
                raise ValueError(
                    f"the column `{name}` has {len(values)} rows, which are not the {rows} that the "
                    f"objective was called with. {self._HOW_TO_MATCH_ROWS}"
                )
            columns[name] = np.asarray(values)[row_numbers]
        return columns

    def _adapter(
        self, key: int, table: _core.Table, outputs: int, workers: _Workers | None
    ) -> _core.ObjectiveAdapter:
        is_new = key not in self._adapters
        if workers.greatest(is_new)[0] if workers else is_new:
            if len(self._adapters) >= _MOST_TABLES:
                self._adapters.clear()
            core = self.loss._core_for_scores(table, outputs)
            self._adapters[key] = _core.ObjectiveAdapter(core, table, outputs, self.hessian, workers)
        return self._adapters[key]


class XGBoostObjective(_Objective):
    """Gives the weighted gradient and Hessian. See `Loss.xgboost_objective`."""

    _HOW_TO_MATCH_ROWS = (
        "XGBoost does not say which rows a fold or a worker has: give `xgboost.cv` the data as "
        "`objective.number_rows(data)`"
    )

    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> Slopes:
        """`xgboost.train` passes the scores and a `DMatrix`; its estimators, the labels and scores."""
        workers = _Workers.current()
        if not hasattr(second, "get_label"):
            return self._slopes(second, first, sample_weight, workers=workers)
        sizes = np.diff(second.get_uint_info("group_ptr")) if hasattr(second, "get_uint_info") else None
        numbers = _row_numbers(second) if self.columns and hasattr(second, "get_float_info") else None
        return self._slopes(first, second.get_label(), second.get_weight(), sizes, numbers, workers)

    def number_rows(self, data: Any) -> Any:
        """Marks and returns a `DMatrix`, so that `columns` follow its rows into the folds of `xgboost.cv`.

        The marks take the place of `label_lower_bound` and `label_upper_bound`.
        """
        if _row_numbers(data) is None and any(len(data.get_float_info(name)) for name in _NUMBER_FIELDS):
            raise ValueError(
                f"the data has its own {' or '.join(_NUMBER_FIELDS)}, which the marks would replace"
            )
        digits = np.divmod(np.arange(data.num_row()), _NUMBER_BASE)
        for name, digit in zip(_NUMBER_FIELDS, digits, strict=True):
            data.set_float_info(name, -1.0 - digit)
        return data


def _row_numbers(data: Any) -> np.ndarray | None:
    """What `number_rows` wrote. Its marks are negative, as no bound of a survival time is."""
    high, low = (-1 - data.get_float_info(name) for name in _NUMBER_FIELDS)
    if not len(high) or not len(low) or min(high.min(), low.min()) < 0:
        return None
    return high.astype(np.intp) * _NUMBER_BASE + low.astype(np.intp)


class LightGBMObjective(_Objective):
    """Gives the weighted gradient and Hessian. See `Loss.lightgbm_objective`."""

    def __call__(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> Slopes:
        """`lightgbm.train` passes the scores and a `Dataset`; its estimators, the labels and scores."""
        if not hasattr(second, "get_label"):
            return self._slopes(second, first, weight, group)
        sizes = second.get_group() if "group" in self.loss.columns else None
        return self._slopes(first, second.get_label(), second.get_weight(), sizes, self._row_numbers(second))

    def _row_numbers(self, data: Any) -> np.ndarray | None:
        """A fold is a subset, perhaps of another subset. The columns belong to the first that is as long."""
        longest = max((len(values) for values in (self.columns or {}).values() if np.ndim(values)), default=0)
        numbers = None
        while getattr(data, "used_indices", None) is not None and len(data.used_indices) < longest:
            places = np.asarray(data.used_indices)
            numbers, data = places if numbers is None else places[numbers], data.reference
        return numbers if numbers is not None and data.num_data() == longest else None

    def _adapter(
        self, key: int, table: _core.Table, outputs: int, workers: _Workers | None
    ) -> _core.ObjectiveAdapter:
        adapter = super()._adapter(key, table, outputs, workers)
        if adapter.needs_all_rows and _is_under_lightgbm_dask():
            raise ValueError(
                "the derivatives of this loss are scaled by, or read, all rows, and `lightgbm.dask` gives an "
                "objective no way to reach its other workers. Use `xgboost.dask` or `lossmith.dask`"
            )
        return adapter


def _is_under_lightgbm_dask() -> bool:
    if (distributed := sys.modules.get("distributed")) is not None:
        with suppress(ValueError):
            return str(distributed.get_worker().get_current_task()).startswith("_train_part")
    return False
