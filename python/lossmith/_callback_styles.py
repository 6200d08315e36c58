"""Calls a user's derivatives the way that they were written to be called."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from ._trace import Function, label_is_first

if TYPE_CHECKING:
    from .loss import Loss

Style = Literal["plain", "xgboost", "lightgbm", "sklearn"]

_TABLE_NAMES = {"dtrain", "dmatrix", "dmat", "data", "dataset", "train_data", "train_set", "lgb_train"}
_WEIGHT_NAMES = {"w", "weight", "weights", "sample_weight"}
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class _Table(np.ndarray):
    """The labels, which also answer as XGBoost's `DMatrix` and LightGBM's `Dataset` do."""

    used_as_table = False
    _weights: np.ndarray
    _group_sizes: np.ndarray | None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def get_label(self) -> np.ndarray:
        self.used_as_table = True
        return np.array(self)

    def get_weight(self) -> np.ndarray:
        return self._weights

    def get_group(self) -> np.ndarray | None:
        return self._group_sizes

    def get_field(self, name: str) -> np.ndarray | None:
        if name in ("label_lower_bound", "label_upper_bound"):
            return self.get_label().reshape(len(self), -1)[:, 0 if name == "label_lower_bound" else -1]
        if name == "group_ptr":
            sizes = self._group_sizes
            return np.zeros(0, int) if sizes is None else np.concatenate([[0], np.cumsum(sizes)])
        return {"label": self.get_label, "weight": self.get_weight, "group": self.get_group}[name]()

    def num_row(self) -> int:
        return len(self)

    get_float_info = get_uint_info = get_field
    num_data = num_row
    label = property(get_label)
    weight = property(get_weight)


class Callback:
    """One function for both derivatives, or one for each, as the compiled checker calls it."""

    def __init__(
        self,
        gradient: Callable[..., Any],
        hessian: Callable[..., Any] | None,
        loss: Loss,
        style: Style | None,
        traced: Function | None,
    ) -> None:
        """`traced` is the function that the loss was written as, if any."""
        if style is not None and style not in get_args(Style):
            raise ValueError(f"style must be one of {', '.join(get_args(Style))}, not {style!r}")
        self._functions = [gradient] if hessian is None else [gradient, hessian]
        self._style, self._traced = style, traced
        arguments = [_arguments(function) for function in self._functions]
        self.parameters = [name for name in loss.parameters if all(name in each for each in arguments)]
        self.must_weigh = style in ("xgboost", "lightgbm")

    def __call__(
        self,
        scores: list[float],
        labels: list[list[float]],
        weights: list[float],
        columns: dict[str, list[float]],
        parameters: dict[str, Any],
    ) -> tuple[list[float], list[float] | None]:
        shape = (
            (len(weights),) if len(scores) == len(weights) else (len(weights), len(scores) // len(weights))
        )
        named = {name: np.array(values) for name, values in columns.items()}
        named |= {name: np.array(it) if isinstance(it, list) else it for name, it in parameters.items()}
        y = np.array(labels[0] if len(labels) == 1 else np.transpose(labels))
        with np.errstate(all="ignore"):
            results = [
                self._call(function, np.reshape(scores, shape), y.copy(), np.array(weights), named)
                for function in self._functions
            ]
        if len(results) == 1 and isinstance(results[0], tuple | list) and len(results[0]) == 2:
            pair = isinstance(results[0], tuple) or np.ndim(results[0][0]) > 0
            results = list(results[0]) if pair else results
        gradient, *hessian = (self._flat(result, shape) for result in results if result is not None)
        return gradient, hessian[0] if hessian else None

    def _call(
        self, function: Callable[..., Any], f: np.ndarray, y: np.ndarray, w: np.ndarray, named: dict[str, Any]
    ) -> Any:
        arguments = _arguments(function)
        first, second = [*(name for name, it in arguments.items() if it.kind in _POSITIONAL), "", ""][:2]
        sizes = None
        if "group" in named:
            sizes = np.diff(np.flatnonzero(np.diff(named["group"], prepend=np.nan, append=np.nan)))
        keywords = {name: value for name, value in named.items() if name in arguments}
        for name in _WEIGHT_NAMES.intersection(arguments).difference(keywords, (first, second)):
            keywords[name], self.must_weigh = w, True
        if self._style == "sklearn" or (self._style is None and self._label_is_first(first, second)):
            return function(y, f, **keywords | ({"group": sizes} if "group" in arguments else {}))

        table = y.view(_Table)
        table._weights, table._group_sizes = w, sizes
        try:
            result = function(f, y if self._style == "plain" else table, **keywords)
        except (TypeError, ValueError, OverflowError):
            if f.ndim > 1 or table.used_as_table or second in _TABLE_NAMES:
                raise
            return _row_by_row(function, f, y, keywords)
        self.must_weigh |= table.used_as_table
        return result

    def _label_is_first(self, first: str, second: str) -> bool:
        """Names that the loss's own function has mean what they do there."""
        names = self._traced and self._traced.label_and_score_names()
        if names in ((first, second), (second, first)):
            return names == (first, second)
        told = label_is_first(first, second)
        return first.lower() == "y" if told is None else told

    def _flat(self, result: Any, shape: tuple[int, ...]) -> list[float]:
        """Row by row. A matrix of another shape keeps its own order, for the checker to name."""
        array = np.asarray(result, dtype=np.float64)
        if array.ndim == 0:
            array = np.broadcast_to(array, shape)
        elif self._style == "lightgbm" and array.shape == (np.prod(shape),):
            array = array.reshape(shape, order="F")
        return array.ravel().tolist()


def _arguments(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:
        return {}


def _row_by_row(function: Callable[..., Any], f: np.ndarray, y: np.ndarray, keywords: dict[str, Any]) -> Any:
    """For a function of plain numbers, with `if` or `math.exp`."""

    def at(row: int) -> Any:
        own = {name: it[row] if np.shape(it) == f.shape else it for name, it in keywords.items()}
        try:
            return function(f[row], y[row], **own)
        except OverflowError:
            return np.nan

    results = np.array(np.broadcast_arrays(*(at(row) for row in range(len(f)))))
    return tuple(results.T) if results.ndim == 2 else results
