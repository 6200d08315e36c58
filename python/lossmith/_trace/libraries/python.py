"""The built-in functions, and those of `math`, that ask a value for a Python number."""

import sys
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ..arrays import reductions, shapes
from ..arrays.broadcast import as_kind
from ..arrays.traced import NO_NUMBER, Size, Traced, lift, size_of
from ..errors import TraceError
from ..recording import recording
from .ufuncs import UFUNCS


class Always(partial[Any]):
    """A rule that applies to plain arguments too, since its result is later given traced ones."""


def single(value: Any) -> Traced:
    """An array of one element as that number, which stays traced."""
    x = lift(value)
    if any(axis != 1 for axis in x.axes):
        raise TraceError(NO_NUMBER)
    return shapes.with_axes(x, ())


def _length(x: Any) -> Any:
    return size_of(x.axes[0]) if isinstance(x, Traced) and x.ndim else len(x)


def _range(*ends: Any) -> Any:
    if (
        len(ends) == 1
        and isinstance(ends[0], Size)
        and isinstance(rows := shapes.arange(*ends), shapes.RowNumbers)
    ):
        return rows
    return range(*ends)


def _sum(values: Any, start: Any = 0) -> Any:
    return start + reductions.total(values, 0) if isinstance(values, Traced) else sum(values, start)


def _extreme(function: str, *values: Any) -> Traced:
    if len(values) == 1 and isinstance(values[0], Traced):
        return reductions.extreme(function, values[0], 0)
    numbers = list(map(lift, values[0] if len(values) == 1 else values))
    if any(number.ndim for number in numbers):
        raise TraceError(f"Python's `{function}` cannot compare arrays: write `np.{function}imum(a, b)`")
    return reduce(UFUNCS[f"{function}imum"], numbers)


def _real_array() -> Any:
    library = recording().library
    return (sys.modules.get("jax.numpy" if library == "jax" else library) or np).zeros(1)


def _is_instance(value: Any, kinds: Any) -> bool:
    """Answers as for the real value that a traced one stands for."""
    if not isinstance(value, Traced):
        return isinstance(value, kinds)
    value.require_numbers()
    active = recording()
    active.suspect("`isinstance`, which sees a placeholder")
    if not value.ndim and active.library == "numpy":
        return isinstance(np.float64(), kinds)
    return isinstance(_real_array(), kinds)


def _has_attribute(value: Any, name: str) -> bool:
    return hasattr(_real_array() if isinstance(value, Traced) else value, name)


def _on_numbers(rule: Callable[..., Traced]) -> Callable[..., Traced]:
    return lambda *values: rule(*map(single, values))


def _logarithm(x: Traced, base: Traced | None = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


_SAME_NAME = "ceil cos cosh erf erfc exp expm1 fabs floor gamma hypot isinf isnan log10 log1p log2 sin sinh"
_RENAMED = {"atan": "arctan", "atan2": "arctan2", "lgamma": "gammaln", "pow": "power"}
_MATH = {**{name: name for name in [*_SAME_NAME.split(), "isfinite", "sqrt", "tan", "tanh"]}, **_RENAMED}

TABLES: dict[str, dict[str, Callable[..., Any]]] = {
    "builtins": {
        "len": _length,
        "float": lambda x: as_kind(single(x), "f"),
        "int": lambda x: x if isinstance(x, Size) else as_kind(single(x), "i"),
        "range": _range,
        "sum": _sum,
        "max": partial(_extreme, "max"),
        "min": partial(_extreme, "min"),
        "any": lambda x: reductions.any_of(x, 0),
        "all": lambda x: reductions.all_of(x, 0),
        "isinstance": _is_instance,
        "hasattr": _has_attribute,
    },
    "math": {
        **{name: _on_numbers(UFUNCS[ufunc]) for name, ufunc in _MATH.items()},
        "log": _on_numbers(_logarithm),
    },
}
