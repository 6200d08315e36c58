"""A loss as the custom objective of XGBoost and of LightGBM."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._table import Columns, label_table

if TYPE_CHECKING:
    from .loss import Loss

Slopes = tuple[np.ndarray, np.ndarray]

# Cross-validation calls one objective on each of its folds in turn.
_MOST_TABLES = 32


def flat_scores(scores: np.ndarray) -> np.ndarray:
    """Rows by outputs as the compiled core takes them: output after output."""
    return np.require(scores.T, np.float64, ["C", "A"]).reshape(-1)


class _Objective:
    def __init__(self, loss: Loss, hessian: str, columns: Columns | None) -> None:
        if hessian not in ("auto", "exact", "safe"):
            raise ValueError(f"hessian must be 'auto', 'exact' or 'safe', not {hessian!r}")
        self.loss, self.hessian, self.columns = loss, hessian, columns
        self.__name__ = loss.name or "lossmith"
        self._guides: dict[int, _core.Guide] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.loss, self.hessian, self.columns)

    def _slopes(self, f: Any, y: Any, weights: Any, group_sizes: Any) -> Slopes:
        scores = np.asarray(f)
        rows, outputs = len(scores), scores.size // max(len(scores), 1)
        labels = np.asarray(y).reshape(rows, -1)
        weights, group_sizes = (
            None if each is None or not len(each) else each for each in (weights, group_sizes)
        )
        group = None if group_sizes is None else np.repeat(np.arange(len(group_sizes)), group_sizes)
        if group is not None and weights is not None and len(weights) != rows:
            # XGBoost weighs whole groups.
            weights = np.asarray(weights)[group]
        table = label_table(rows, labels, weights, group, self.columns)

        key = hash(
            (outputs, *(np.asarray(each).tobytes() for each in (labels, weights, group) if each is not None))
        )
        if (guide := self._guides.get(key)) is None:
            if len(self._guides) >= _MOST_TABLES:
                self._guides.clear()
            core = self.loss._core_for_scores(table, outputs)
            guide = self._guides[key] = _core.Guide(core, table, outputs, self.hessian)
        gradient, curvature = guide.slopes(table, flat_scores(scores))
        return gradient.reshape(scores.shape[::-1]).T, curvature.reshape(scores.shape[::-1]).T


class XGBoostObjective(_Objective):
    """Gives the weighted gradient and Hessian. See `Loss.xgboost_objective`."""

    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> Slopes:
        """`xgboost.train` passes the scores and a `DMatrix`; its estimators, the labels and scores."""
        if not hasattr(second, "get_label"):
            return self._slopes(second, first, sample_weight, None)
        sizes = np.diff(second.get_uint_info("group_ptr")) if hasattr(second, "get_uint_info") else None
        return self._slopes(first, second.get_label(), second.get_weight(), sizes)


class LightGBMObjective(_Objective):
    """Gives the weighted gradient and Hessian. See `Loss.lightgbm_objective`."""

    def __call__(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> Slopes:
        """`lightgbm.train` passes the scores and a `Dataset`; its estimators, the labels and scores."""
        if not hasattr(second, "get_label"):
            return self._slopes(second, first, weight, group)
        sizes = second.get_group() if "group" in self.loss.columns else None
        return self._slopes(first, second.get_label(), second.get_weight(), sizes)
