"""What NumPy's and SciPy's functions mean in a formula."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .value import Traced, TraceError, call, lift

Rule = Callable[..., Traced]

_SAME_NAME = (
    "ceil cos cosh erf erfc exp expm1 floor hypot log log10 log1p log2 logaddexp logit sign sin sinh sqrt "
    "tan tanh xlog1py xlogy"
)
_RENAMED = {
    "absolute": "abs",
    "arcsinh": "asinh",
    "arctan": "atan",
    "expit": "sigmoid",
    "fabs": "abs",
    "fmax": "max",
    "fmin": "min",
    "gammaln": "lgamma",
    "log_expit": "log_sigmoid",
    "log_ndtr": "log_normal_cdf",
    "loggamma": "lgamma",
    "maximum": "max",
    "minimum": "min",
    "ndtr": "normal_cdf",
    "psi": "digamma",
    "remainder": "mod",
}


def _log_beta(a: Traced, b: Traced) -> Traced:
    return call("lgamma", a) + call("lgamma", b) - call("lgamma", a + b)


def _relative_entropy(x: Traced, y: Traced) -> Traced:
    return call("xlogy", x, x) - call("xlogy", x, y)


# By the ufunc's name, so that SciPy need not be imported. Each rule gets traced operands.
_UFUNCS: dict[str, Rule] = {
    **{name: partial(call, name) for name in _SAME_NAME.split()},
    **{name: partial(call, function) for name, function in _RENAMED.items()},
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "power": operator.pow,
    "float_power": operator.pow,
    "negative": operator.neg,
    "positive": operator.pos,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "logical_and": operator.and_,
    "bitwise_and": operator.and_,
    "logical_or": operator.or_,
    "bitwise_or": operator.or_,
    "logical_not": operator.invert,
    "invert": operator.invert,
    "logical_xor": lambda a, b: (a != 0) != (b != 0),
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "square": lambda x: x**2,
    "reciprocal": lambda x: 1 / x,
    "cbrt": lambda x: call("sign", x) * abs(x) ** (1 / 3),
    "exp2": lambda x: 2**x,
    "exp10": lambda x: 10**x,
    "arcsin": lambda x: 2 * call("atan", x / (1 + call("sqrt", 1 - x**2))),
    "arccos": lambda x: 2 * call("atan", call("sqrt", (1 - x) / (1 + x))),
    "arctanh": lambda x: (call("log1p", x) - call("log1p", -x)) / 2,
    "arccosh": lambda x: call("log", x + call("sqrt", x**2 - 1)),
    "heaviside": lambda x, at_zero: call("where", x == 0, at_zero, x > 0),
    "copysign": lambda x, sign: call("where", sign < 0, -abs(x), abs(x)),
    "clip": partial(call, "clip"),
    "gamma": lambda x: call("where", x > 0, call("exp", call("lgamma", x)), math.nan),
    "betaln": _log_beta,
    "beta": lambda a, b: call("exp", _log_beta(a, b)),
    "entr": lambda x: -call("xlogy", x, x),
    "rel_entr": _relative_entropy,
    "kl_div": lambda x, y: _relative_entropy(x, y) - x + y,
    "huber": lambda delta, r: call("where", abs(r) <= delta, r**2 / 2, delta * (abs(r) - delta / 2)),
    "pseudo_huber": lambda delta, r: delta**2 * (call("sqrt", 1 + (r / delta) ** 2) - 1),
    "boxcox": lambda x, power: call("where", power == 0, call("log", x), (x**power - 1) / power),
}


def dot(a: Any, b: Any) -> Traced:
    """The product of two vectors, or of a vector and a matrix of numbers."""
    if not isinstance(a, Traced) and np.ndim(a) == 2:
        return lift([dot(row, b) for row in a])
    if not isinstance(b, Traced) and np.ndim(b) == 2:
        return lift([dot(a, column) for column in np.transpose(b)])
    return call("total", lift(a) * b)


def _along_row(axis: int | None) -> bool:
    """NumPy code sees rows by outputs, so the last axis is a row's vector."""
    return axis in (1, -1)


def _sum(x: Any, axis: int | None = None, keepdims: bool = False) -> Traced:
    return call("total" if _along_row(axis) else "sum", x)


def _mean(x: Any, axis: int | None = None, keepdims: bool = False) -> Traced:
    return call("total", x) / call("len", x) if _along_row(axis) else call("mean", x)


def _variance(x: Any, axis: int | None = None, keepdims: bool = False) -> Traced:
    return _mean((x - _mean(x, axis)) ** 2, axis)


def _extreme(function: str, x: Any, axis: int | None = None, keepdims: bool = False) -> Traced:
    if not _along_row(axis):
        raise TraceError(
            f"`np.{function}` over rows has no useful derivative. Write `np.{function}imum(a, b)` for two "
            f"values, `axis=-1` for a row's vector, or `np.quantile` for a round statistic"
        )
    return call(function, x)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Traced:
    for function, bound in [("max", a_min), ("max", min), ("min", a_max), ("min", max)]:
        x = x if bound is None else call(function, x, bound)
    return lift(x)


def _select(conditions: list[Any], choices: list[Any], default: Any = 0) -> Traced:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = call("where", condition, choice, default)
    return lift(default)


def _full_like(x: Any, fill_value: Any, dtype: Any = None) -> Traced:
    """A constant with as many elements as `x`."""
    return call("where", lift(x) == x, fill_value, fill_value)


_FUNCTIONS: dict[Any, Rule] = {
    np.where: lambda condition, a, b: call("where", condition, a, b),
    np.clip: _clip,
    np.select: _select,
    np.sum: _sum,
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda x, axis=None, keepdims=False: call("sqrt", _variance(x, axis)),
    np.max: partial(_extreme, "max"),
    np.amax: partial(_extreme, "max"),
    np.min: partial(_extreme, "min"),
    np.amin: partial(_extreme, "min"),
    np.cumsum: lambda x, axis=-1: call("cumsum", x),
    np.sort: lambda x, axis=-1: call("sort", x),
    np.concatenate: lambda parts, axis=-1: call("concat", *parts),
    np.hstack: lambda parts: call("concat", *parts),
    np.median: lambda x: call("median", x),
    np.quantile: lambda x, q: call("quantile", x, q),
    np.percentile: lambda x, q: call("quantile", x, q / 100),
    np.dot: dot,
    np.inner: dot,
    np.stack: lambda values, axis=-1: lift(values),
    np.column_stack: lift,
    np.full_like: _full_like,
    np.zeros_like: lambda x, dtype=None: _full_like(x, 0),
    np.ones_like: lambda x, dtype=None: _full_like(x, 1),
    np.copy: lift,
    np.squeeze: lift,
}


def _unknown(name: str) -> TraceError:
    return TraceError(
        f"`{name}` cannot be traced. Write it with operators, `np.where`, `np.clip`, elementary functions "
        "such as `np.exp`, the common ones of `scipy.special`, or those of `lossmith.ops`"
    )


def trace_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Traced:
    name = ufunc.__name__
    if keywords.keys() & {"out", "where"}:
        raise TraceError(f"`{name}` cannot be traced with `out=` or `where=`: use its result, and `np.where`")
    if (name, method) == ("matmul", "__call__"):
        return dot(*inputs)
    if (name, method) == ("logaddexp", "reduce"):
        return call("logsumexp", *inputs)
    if method != "__call__" or name not in _UFUNCS:
        raise _unknown(name if method == "__call__" else f"{name}.{method}")
    return _UFUNCS[name](*map(lift, inputs))


def trace_function(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Traced:
    name = f"np.{function.__name__}"
    if function not in _FUNCTIONS:
        raise _unknown(name)
    try:
        return _FUNCTIONS[function](*arguments, **keywords)
    except TraceError:
        raise
    except TypeError as cause:
        raise TraceError(f"`{name}` cannot be traced with these arguments: leave out its options") from cause
