"""NumPy's reductions, with their options."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..arrays import broadcast, reductions, shapes
from ..arrays.broadcast import as_kind, broadcast_to, call, cast
from ..arrays.traced import Traced, lift
from .ufuncs import is_nan


def _sum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None) -> Traced:
    return reductions.total(cast(a if where is None else broadcast.where(where, a, 0), dtype), axis, keepdims)


def _mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
) -> Traced:
    if where is None or all(cell.number == 1 for cell in lift(where).cells.flat):
        return reductions.mean(cast(a, dtype), axis, keepdims)
    count = _sum(broadcast_to(lift(1), lift(a).axes), axis, keepdims=keepdims, where=where)
    return _sum(a, axis, dtype, keepdims=keepdims, where=where) / count


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Traced:
    x = lift(a)
    if weights is None:
        return reductions.mean(x, axis, keepdims)
    weights = lift(weights)
    if weights.ndim == 1 and axis is not None:
        weights = shapes.move_axis(shapes.expand_dims(weights, list(range(x.ndim - 1))), -1, axis)
    weighted = x * weights
    weights = weights + broadcast_to(lift(0), weighted.axes)
    return reductions.total(weighted, axis, keepdims) / reductions.total(weights, axis, keepdims)


def _var(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Traced:
    return reductions.variance(cast(a, dtype), axis, keepdims, ddof)


def _nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Traced:
    return _mean(a, axis, dtype, keepdims=keepdims, where=~is_nan(lift(a)))


def _nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Traced:
    x = lift(a)
    squares, is_number = (x - _nanmean(x, axis, keepdims=True)) ** 2, ~is_nan(x)
    count = reductions.total(is_number, axis, keepdims)
    return _sum(squares, axis, keepdims=keepdims, where=is_number) / (count - ddof)


def _along(function: Callable[..., Traced]) -> Callable[..., Traced]:
    return lambda a, axis=None, *, keepdims=False: function(a, axis, keepdims)


def _nan_extreme(function: str, a: Any, axis: Any, keepdims: bool) -> Traced:
    loser = -math.inf if function == "max" else math.inf
    return reductions.extreme(function, broadcast.where(is_nan(lift(a)), loser, a), axis, keepdims)


def _quantile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return reductions.quantile(a, q, axis, keepdims)


def _percentile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return reductions.quantile(a, lift(q) / 100, axis, keepdims)


def _root(variance: Callable[..., Traced]) -> Callable[..., Traced]:
    return lambda *arguments, **keywords: call("sqrt", variance(*arguments, **keywords))


REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": _sum,
    "mean": _mean,
    "average": _average,
    "var": _var,
    "std": _root(_var),
    "nansum": lambda a, axis=None, **options: _sum(a, axis, where=~is_nan(lift(a)), **options),
    "nanmean": _nanmean,
    "nanvar": _nanvar,
    "nanstd": _root(_nanvar),
    **dict.fromkeys(["max", "amax"], _along(partial(reductions.extreme, "max"))),
    **dict.fromkeys(["min", "amin"], _along(partial(reductions.extreme, "min"))),
    "nanmax": _along(partial(_nan_extreme, "max")),
    "nanmin": _along(partial(_nan_extreme, "min")),
    "argmax": _along(partial(reductions.position_of_extreme, "max")),
    "argmin": _along(partial(reductions.position_of_extreme, "min")),
    "ptp": lambda a, axis=None, **options: np.max(a, axis, **options) - np.min(a, axis, **options),
    "prod": _along(reductions.product),
    "any": _along(reductions.any_of),
    "all": _along(reductions.all_of),
    "count_nonzero": lambda a, axis=None, **options: _sum(as_kind(lift(a), "b"), axis, **options),
    **dict.fromkeys(
        ["median", "nanmedian"], lambda a, axis=None, **options: _quantile(a, 0.5, axis, **options)
    ),
    **dict.fromkeys(["quantile", "nanquantile"], _quantile),
    **dict.fromkeys(["percentile", "nanpercentile"], _percentile),
}
