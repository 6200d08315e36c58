"""Functions of each element, by the names of NumPy's and SciPy's ufuncs."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import node
from ..arrays import products, reductions
from ..arrays.broadcast import apply, as_kind, call, cast, condition, where
from ..arrays.shapes import expand_dims
from ..arrays.traced import Traced, lift
from ..errors import TraceError, unknown
from ..recording import recording


def _arithmetic(symbol: str, on_booleans: str | None = None) -> Callable[[Traced, Traced], Traced]:
    def rule(a: Traced, b: Traced) -> Traced:
        if a.kind == b.kind == "b" and symbol == "-":
            raise TraceError("NumPy does not subtract booleans: write `a.astype(float) - b`")
        if a.kind == b.kind == "b" and on_booleans:
            return apply(partial(node.infix, on_booleans), a, b)
        return apply(partial(node.infix, symbol), a, b, kind="f" if symbol == "/" else None)

    return rule


def _comparison(symbol: str) -> Callable[[Traced, Traced], Traced]:
    return lambda a, b: apply(partial(node.infix, symbol), a, b, kind="b")


def _logical(symbol: str) -> Callable[[Traced, Traced], Traced]:
    return lambda a, b: _comparison(symbol)(condition(a), condition(b))


def _exclusive_or(a: Traced, b: Traced) -> Traced:
    if not all(x.kind == "b" or all(cell.source not in (None, "f") for cell in x.cells.flat) for x in (a, b)):
        raise TraceError("`^` is not a power in Python: write `x ** 2`, or `a != b` for exclusive or")
    return condition(a) != condition(b)


def _keeping_kind(function: str) -> Callable[..., Traced]:
    return lambda *operands: apply(partial(node.call, function), *operands)


def is_nan(x: Traced) -> Traced:
    return x.map(
        lambda cell: node.infix("!=", cell, cell) if cell.reads & node.NAN else node.constant(0), "b"
    )


def _skipping_nan(function: str) -> Callable[[Traced, Traced], Traced]:
    return lambda a, b: where(is_nan(a), b, where(is_nan(b), a, _keeping_kind(function)(a, b)))


def _rounded(x: Traced) -> Traced:
    """To the nearest whole number, and from a half to the even one."""
    up = call("floor", x + 0.5)
    return where((up - x == 0.5) & (up % 2 == 1), up - 1, up)


def _floor_divide(a: Traced, b: Traced) -> Traced:
    quotient = call("floor", a / b)
    return quotient if "f" in (a.kind, b.kind) else Traced(quotient.axes, quotient.cells, "i")


def log_beta(a: Any, b: Any) -> Traced:
    return call("lgamma", a) + call("lgamma", b) - call("lgamma", a + b)


def _relative_entropy(x: Traced, y: Traced) -> Traced:
    return call("xlogy", x, x) - call("xlogy", x, y)


def huber(delta: Any, r: Any) -> Traced:
    return where(abs(r) <= delta, r**2 / 2, delta * (abs(r) - delta / 2))


def _gamma(x: Traced) -> Traced:
    return where(x > 0, call("exp", call("lgamma", x)), math.nan)


def _beta(a: Traced, b: Traced) -> Traced:
    return where((a > 0) & (b > 0), call("exp", log_beta(a, b)), math.nan)


def _box_cox(x: Traced, power: Traced) -> Traced:
    return where(power == 0, call("log", x), (x**power - 1) / power)


_SAME_NAME = (
    "ceil cos cosh erf erfc exp expm1 floor hypot i0 i0e i1 i1e log log10 log1p log2 logaddexp logit sin "
    "sinh sqrt tan tanh xlog1py xlogy"
)
_RENAMED = {
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "expit": "sigmoid",
    "fabs": "abs",
    "gammaln": "lgamma",
    "log_expit": "log_sigmoid",
    "log_ndtr": "log_normal_cdf",
    "loggamma": "lgamma",
    "ndtr": "normal_cdf",
    "psi": "digamma",
}
_KEEP_KIND = {"absolute": "abs", "sign": "sign", "maximum": "max", "minimum": "min", "remainder": "mod"}
_COMPARISONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}

# Each rule gets traced operands.
UFUNCS: dict[str, Callable[..., Traced]] = {
    **{name: partial(call, name) for name in _SAME_NAME.split()},
    **{name: partial(call, function) for name, function in _RENAMED.items()},
    **{name: _keeping_kind(function) for name, function in _KEEP_KIND.items()},
    **{name: _comparison(symbol) for name, symbol in _COMPARISONS.items()},
    "equal": _comparison("=="),
    "not_equal": _comparison("!="),
    "add": _arithmetic("+", on_booleans="or"),
    "subtract": _arithmetic("-"),
    "multiply": _arithmetic("*", on_booleans="and"),
    "divide": _arithmetic("/"),
    "power": _arithmetic("^"),
    "float_power": lambda a, b: as_kind(a, "f") ** b,
    "floor_divide": _floor_divide,
    "fmod": lambda a, b: np.sign(a) * (abs(a) % abs(b)),
    "negative": lambda x: x.map(node.negative),
    "positive": lambda x: x.map(lambda cell: cell),
    "matmul": products.matmul,
    "vecdot": lambda a, b: reductions.total(a * b, -1),
    "logical_and": _logical("and"),
    "bitwise_and": _logical("and"),
    "logical_or": _logical("or"),
    "bitwise_or": _logical("or"),
    "logical_xor": _logical("!="),
    "bitwise_xor": _exclusive_or,
    "logical_not": lambda x: condition(x).map(node.negation),
    "invert": lambda x: condition(x).map(node.negation),
    "isnan": is_nan,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "signbit": lambda x: x < 0,
    "fmax": _skipping_nan("max"),
    "fmin": _skipping_nan("min"),
    "clip": _keeping_kind("clip"),
    "rint": _rounded,
    "trunc": lambda x: x.map(node.truncated),
    "square": lambda x: x**2,
    "reciprocal": lambda x: 1 / x,
    "cbrt": lambda x: call("sign", x) * abs(x) ** (1 / 3),
    "exp2": lambda x: 2.0**x,
    "exp10": lambda x: 10.0**x,
    "logaddexp2": lambda a, b: call("logaddexp", a * math.log(2), b * math.log(2)) / math.log(2),
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
    "arcsin": lambda x: 2 * call("atan", x / (1 + call("sqrt", 1 - x**2))),
    "arccos": lambda x: 2 * call("atan", call("sqrt", (1 - x) / (1 + x))),
    "arctanh": lambda x: (call("log1p", x) - call("log1p", -x)) / 2,
    "arccosh": lambda x: call("log", x + call("sqrt", x**2 - 1)),
    "heaviside": lambda x, at_zero: where(x == 0, at_zero, as_kind(x > 0, "f")),
    "copysign": lambda x, sign: where(sign < 0, -abs(x), abs(x)),
    "gamma": _gamma,
    "betaln": log_beta,
    "beta": _beta,
    "binom": lambda n, k: 1 / ((n + 1) * _beta(n - k + 1, k + 1)),
    "entr": lambda x: -call("xlogy", x, x),
    "rel_entr": _relative_entropy,
    "kl_div": lambda x, y: _relative_entropy(x, y) - x + y,
    "huber": huber,
    "pseudo_huber": lambda delta, r: delta**2 * (call("sqrt", 1 + (r / delta) ** 2) - 1),
    "boxcox": _box_cox,
    "boxcox1p": lambda x, power: _box_cox(1 + x, power),
    "iv": lambda order, x: call(_bessel("iv", order), x),
    "ive": lambda order, x: call(_bessel("ive", order) + "e", x),
}


def _bessel(name: str, order: Traced) -> str:
    if float(order) not in (0, 1):
        raise TraceError(f"`{name}` can be traced for the orders 0 and 1")
    return f"i{int(order)}"


_REDUCTIONS: dict[str, Callable[..., Traced]] = {
    "add": reductions.total,
    "multiply": reductions.product,
    "maximum": partial(reductions.extreme, "max"),
    "minimum": partial(reductions.extreme, "min"),
    "logaddexp": reductions.logsumexp,
    "logical_and": reductions.all_of,
    "logical_or": reductions.any_of,
}


def is_level(value: Any, level: str) -> Traced:
    """Whether a column of text has this level."""

    def compare(column: node.Node) -> node.Node:
        if column.source in (None, "f", "y") or column.name:
            raise TraceError(
                f"only a column can be compared with the text {level!r}. Classes reach a loss as 0, 1, …"
            )
        quoted = node.literal(level).replace('"', '""')
        test = node.make(f'{{}} == "{quoted}"', column, binding=node.Binding.COMPARISON)
        recording().levels[test] = (column.source, level)
        return test

    return lift(value).map(compare, "b")


def apply_ufunc(name: str, method: str, *inputs: Any, **options: Any) -> Traced:
    if method == "reduce" and name in _REDUCTIONS and options.keys() <= {"axis", "keepdims"}:
        return _REDUCTIONS[name](*inputs, **({"axis": 0, **options} if len(inputs) == 1 else options))
    if (name, method) == ("add", "accumulate"):
        return reductions.running_total(inputs[0], options.get("axis", 0))
    if name not in UFUNCS or method not in ("__call__", "outer"):
        raise unknown(name if method == "__call__" else f"{name}.{method}")
    if any(isinstance(each, str) for each in inputs):
        if name not in ("equal", "not_equal"):
            raise TraceError("a level can only be compared with `==`, `!=` or `np.isin(column, levels)`")
        test = is_level(*sorted(inputs, key=lambda each: isinstance(each, str)))
        return test if name == "equal" else ~test
    operands = list(map(lift, inputs))
    if method == "outer":
        operands[0] = expand_dims(operands[0], [-1 - at for at in range(operands[1].ndim)])
    return _delivered(name, UFUNCS[name](*operands), **options)


def _delivered(name: str, result: Traced, out: Any = None, dtype: Any = None, **options: Any) -> Traced:
    """Applies `dtype`, `where` and `out`, through which `+=` and its like come too."""
    chosen = options.pop("where", True)
    if options:
        raise TraceError(f"`{name}` cannot be traced with `{next(iter(options))}=`: leave it out")
    result, target = cast(result, dtype), out[0] if isinstance(out, tuple) else out
    if target is None:
        return result if chosen is True else where(chosen, result, math.nan)
    result = result if chosen is True else where(chosen, result, target)
    # JAX's arrays and NumPy's single numbers never change, so there `a += b` is `a = a + b`.
    if not isinstance(target, Traced) or not target.ndim or recording().library == "jax":
        if isinstance(target, np.ndarray):
            recording().suspect("a change in place to an array of numbers")
        return result
    target[...] = result
    return target


def elementwise(name: str) -> Callable[..., Traced]:
    """A ufunc as a plain function, for the libraries that have it under this or another name."""
    return partial(apply_ufunc, name, "__call__")
