"""NumPy's functions and array methods. `jax.numpy` has the same."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from .. import node
from ..arrays import indexing, products, reductions, shapes
from ..arrays.axes import Rows, places
from ..arrays.broadcast import apply, as_kind, broadcast_to, cast, common_axes, roll, unroll, where
from ..arrays.traced import Traced, lift
from ..errors import TraceError
from ..recording import recording
from .numpy_reductions import REDUCTIONS
from .python import Always, single
from .ufuncs import UFUNCS, elementwise, is_nan


def copy(value: Any, dtype: Any = None, **layout: Any) -> Traced:
    x = cast(value, dtype)
    return at_least(layout.get("ndmin", 0), as_kind(x, x.kind))


def as_array(value: Any, dtype: Any = None, **layout: Any) -> Traced:
    return copy(value, dtype) if layout.get("copy") else cast(value, dtype)


def at_least(ndim: int, value: Any) -> Traced:
    x = lift(value)
    return x if x.ndim >= ndim else shapes.expand_dims(x, list(range(ndim - x.ndim)))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Traced:
    return cast(shapes.full(shape, fill_value), dtype)


def full_like(like: Any, fill_value: Any, dtype: Any = None) -> Traced:
    x = lift(like)
    filled = broadcast_to(lift(fill_value), x.axes)
    return as_kind(filled, x.kind) if dtype is None else cast(filled, dtype)


def arange(*ends: Any, dtype: Any = None) -> Traced:
    start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
    if not isinstance(start, Traced) and not isinstance(step, Traced) and step == 1:
        return cast(shapes.arange(stop - start) + start if start else shapes.arange(stop), dtype)
    return cast(np.arange(float(start), float(stop), float(step)), dtype)


def clip(
    x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None, out: Any = None
) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    if low is not None and high is not None:
        return elementwise("clip")(x, low, high, out=out)
    return (
        elementwise("maximum")(x, low, out=out) if high is None else elementwise("minimum")(x, high, out=out)
    )


def _where(condition: Any, *choices: Any) -> Any:
    return where(condition, *choices) if choices else indexing.nonzero(condition)


def _select(condlist: list[Any], choicelist: list[Any], default: Any = 0) -> Traced:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return lift(default)


def _piecewise(x: Any, condlist: Any, funclist: list[Any]) -> Traced:
    conditions = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    pieces = [piece(x) if callable(piece) and not isinstance(piece, Traced) else piece for piece in funclist]
    default = pieces.pop() if len(pieces) > len(conditions) else 0.0
    return _select(conditions[::-1], pieces[::-1], default)


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Traced:
    knots, values = lift(xp), lift(fp)
    if period is not None or places(knots.axes + values.axes, Rows):
        raise TraceError("`np.interp` can be traced for a table of numbers, and without `period`")
    table = roll(knots, 0).only, roll(values, 0).only
    inside = lift(x).map(lambda cell: node.call("interp", cell, *table, is_vector=cell.is_vector), "f")
    inside = inside if left is None else where(x < knots[0], left, inside)
    return inside if right is None else where(x > knots[-1], right, inside)


def _digitize(x: Any, bins: Any, right: bool = False) -> Traced:
    return sum((x > edge if right else x >= edge for edge in lift(bins)), lift(0))


def is_in(element: Any, test_elements: Any, invert: bool = False) -> Traced:
    found = reduce(operator.or_, (element == each for each in test_elements))
    return ~found if invert else found


def is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Traced:
    return abs(lift(a) - b) <= atol + rtol * abs(lift(b))


def nan_to_num(value: Any, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Traced:
    x = lift(value)
    for infinity, instead in ((math.inf, posinf), (-math.inf, neginf)):
        x = x if instead is None else where(x == infinity, instead, x)
    return where(is_nan(x), nan, x)


def round_to(x: Any, decimals: Any = 0) -> Traced:
    scale = 10.0 ** operator.index(decimals)
    return np.rint(lift(x) * scale) / scale


def _polyval(p: Any, x: Any) -> Traced:
    return lift(reduce(lambda value, coefficient: value * x + coefficient, lift(p)))


def _cumprod(a: Any, axis: Any = None) -> Traced:
    multiply = np.frompyfunc(partial(node.infix, "*"), 2, 1)
    return shapes.rearrange(
        multiply.accumulate, shapes.flatten(a) if axis is None else a, [axis or 0], "cumprod"
    )


def diff(a: Any, n: Any = 1, axis: Any = -1) -> Traced:
    x = shapes.move_axis(a, axis, 0) if lift(a).ndim > 1 else lift(a)
    for _ in range(n):
        x = x[1:] - x[:-1]
    return shapes.move_axis(x, 0, axis) if x.ndim > 1 else x


def _argsort(a: Any, axis: Any = -1, **method: Any) -> Traced:
    return as_kind(shapes.by_row_order(lift(a), "`argsort`"), "i")


def flip(m: Any, axis: Any = None) -> Traced:
    x = lift(m)
    chosen = range(x.ndim) if axis is None else [shapes.place(x, at) for at in np.atleast_1d(axis)]
    return x[tuple(slice(None, None, -1 if at in chosen else None) for at in range(x.ndim))]


def _roll(a: Any, shift: Any, axis: Any = None) -> Traced:
    x = lift(a)
    if isinstance(x.axes[axis or 0], Rows):
        return shapes.by_row_order(x, "`roll` over the rows")
    return shapes.rearrange(
        lambda cells, at: np.roll(cells, operator.index(shift), at), x, [axis or 0], "roll"
    )


def repeat(a: Any, repeats: Any, axis: Any = None) -> Traced:
    x = shapes.flatten(a) if axis is None else lift(a)
    if x.axes[at := shapes.place(x, axis or 0)] == 1:
        return broadcast_to(
            x, shapes.axes_of([repeats if k == at else size for k, size in enumerate(x.shape)])
        )
    return shapes.rearrange(lambda cells, at: cells.repeat(operator.index(repeats), at), x, [at], "repeat")


def tile(a: Any, reps: Any) -> Traced:
    times = list(reps) if isinstance(reps, tuple | list) else [reps]
    x = at_least(len(times), a)
    for at, count in enumerate(times, x.ndim - len(times)):
        if isinstance(count, Traced) or count != 1:
            x = (
                repeat(x, count, at)
                if x.axes[at] == 1
                else shapes.concatenate([x] * operator.index(count), at)
            )
    return x


def _split(function: Any, ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Traced]:
    return shapes.rearrange(lambda cells, at: function(cells, indices_or_sections, at), ary, [axis], "split")


def _column_stack(tup: Any) -> Traced:
    if recording().by_row:
        return shapes.concatenate(tup)
    return shapes.concatenate([shapes.expand_dims(x, 1) if x.ndim == 1 else x for x in map(lift, tup)], 1)


def triangle(is_upper: bool, m: Any, k: Any = 0) -> Traced:
    x = unroll(lift(m))
    if places(x.axes[-2:], Rows):
        raise TraceError(
            "a triangle of pairs depends on the order of the rows. Choose pairs by their values, as in "
            "`y[:, None] > y[None, :]`, or take half the sum over all pairs"
        )
    return where((np.triu if is_upper else np.tril)(np.ones(x.cells.shape[-2:]), k), x, full_like(x, 0))


def fill_diagonal(a: Traced, val: Any) -> None:
    a[...] = where(shapes.eye(a.shape[0]), val, a)


def _assign_where(dst: Traced, src: Any, *, where: Any = True) -> None:
    dst[...] = _where(where, src, dst)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Traced:
    if (
        ord is not None
        and not isinstance(ord, str)
        and (isinstance(axis, tuple) or (axis is None and x.ndim > 1))
    ):
        raise TraceError("of the norms of a matrix, only the Frobenius norm can be traced: pass an `axis`")
    return products.norm(x, ord, axis, keepdims)


def take(a: Any, indices: Any, axis: Any = None) -> Traced:
    x = shapes.flatten(a) if axis is None else lift(a)
    return x[(*[slice(None)] * shapes.place(x, axis or 0), indices)]


def spread(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method that takes a shape either as a tuple or as several arguments."""
    return lambda x, *sizes: function(x, sizes[0] if sizes and isinstance(sizes[0], tuple | list) else sizes)


def broadcast_arrays(*values: Any) -> list[Traced]:
    axes = common_axes([lift(value).axes for value in values])
    return [broadcast_to(lift(value), axes) for value in values]


def _as(dtype: type) -> Callable[[Any], Traced]:
    return lambda x: copy(x, dtype)


_ALIASES = {"abs": "absolute", "mod": "remainder", "true_divide": "divide", "pow": "power", "fix": "trunc"}
_ALIASES |= {"atan": "arctan", "atan2": "arctan2", "asin": "arcsin", "acos": "arccos", "asinh": "arcsinh"}
_ALIASES |= {"acosh": "arccosh", "atanh": "arctanh", "bitwise_not": "invert"}
ELEMENTWISE = {name: elementwise(_ALIASES.get(name, name)) for name in [*UFUNCS, *_ALIASES]}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **ELEMENTWISE,
    # Arrays and their types
    **dict.fromkeys(["asarray", "asanyarray", "ascontiguousarray"], as_array),
    **dict.fromkeys(["array", "copy", "astype"], copy),
    **{dtype.__name__: _as(dtype) for dtype in (np.float64, np.float32, np.int64, np.int32)},
    "zeros": lambda shape, dtype=None: full(shape, 0.0, dtype),
    "empty": lambda shape, dtype=None: full(shape, 0.0, dtype),
    "ones": lambda shape, dtype=None: full(shape, 1.0, dtype),
    "full": full,
    "zeros_like": lambda a, dtype=None: full_like(a, 0, dtype),
    "empty_like": lambda a, dtype=None: full_like(a, 0, dtype),
    "ones_like": lambda a, dtype=None: full_like(a, 1, dtype),
    "full_like": full_like,
    "arange": arange,
    **dict.fromkeys(["eye", "identity"], lambda n, dtype=None: cast(shapes.eye(n), dtype)),
    "shape": lambda a: lift(a).shape,
    "ndim": lambda a: lift(a).ndim,
    "size": lambda a, axis=None: (shapes.flatten(a) if axis is None else lift(a)).shape[axis or 0],
    "isscalar": lambda a: isinstance(a, Traced) and not a.ndim,
    "real": lift,
    "result_type": lambda *given: np.result_type(*(x.dtype if isinstance(x, Traced) else x for x in given)),
    # Shapes
    "reshape": shapes.reshape,
    "ravel": shapes.flatten,
    "squeeze": shapes.squeeze,
    "expand_dims": shapes.expand_dims,
    "transpose": lambda a, axes=None: shapes.transpose(a, axes),
    "swapaxes": shapes.swap_axes,
    "moveaxis": shapes.move_axis,
    "atleast_1d": partial(at_least, 1),
    "atleast_2d": partial(at_least, 2),
    "broadcast_to": lambda array, shape: shapes.full(shape, array),
    "broadcast_arrays": broadcast_arrays,
    "stack": shapes.stack,
    **dict.fromkeys(["concatenate", "concat"], shapes.concatenate),
    "column_stack": _column_stack,
    "hstack": lambda tup: shapes.concatenate([at_least(1, x) for x in tup], int(lift(tup[0]).ndim > 1)),
    "vstack": lambda tup: shapes.concatenate([at_least(2, x) for x in tup]),
    "append": lambda arr, values, axis=None: shapes.concatenate([arr, values], axis),
    "split": partial(_split, np.split),
    "array_split": partial(_split, np.array_split),
    "hsplit": lambda ary, sections: _split(np.split, ary, sections, 1),
    "repeat": repeat,
    "tile": tile,
    "flip": flip,
    "roll": _roll,
    "triu": partial(triangle, True),
    "tril": partial(triangle, False),
    **dict.fromkeys(["diag", "diagonal"], products.diagonal),
    "fill_diagonal": fill_diagonal,
    "c_": lambda *columns: _column_stack(columns),
    # Choices and lookups
    "where": _where,
    "nonzero": indexing.nonzero,
    "flatnonzero": lambda a: indexing.nonzero(a)[0],
    "select": _select,
    "putmask": lambda a, mask, values: _assign_where(a, values, where=mask),
    "copyto": _assign_where,
    "vectorize": Always(lambda pyfunc, otypes=None: pyfunc),
    "piecewise": _piecewise,
    "clip": clip,
    "take": take,
    "take_along_axis": lambda arr, indices, axis=-1: indexing.take_along_axis(arr, indices, axis),
    "interp": _interp,
    "digitize": _digitize,
    "searchsorted": lambda a, v, side="left": _digitize(v, a, right=side == "left"),
    "isin": is_in,
    "isclose": is_close,
    "allclose": lambda *arguments, **tolerances: reductions.all_of(is_close(*arguments, **tolerances)),
    "nan_to_num": lambda x, copy=True, **instead: nan_to_num(x, **instead),
    **dict.fromkeys(["round", "around"], round_to),
    "sinc": lambda x: apply(node.where, x == 0, 1.0, np.sin(math.pi * x) / (math.pi * x)),
    "polyval": _polyval,
    # Along an axis
    **REDUCTIONS,
    "cumsum": reductions.running_total,
    "cumprod": _cumprod,
    "diff": diff,
    "sort": reductions.sort,
    "argsort": _argsort,
    # Products
    "dot": products.dot,
    "vdot": lambda a, b: products.dot(shapes.flatten(a), shapes.flatten(b)),
    "inner": products.inner,
    "outer": products.outer,
    "einsum": products.einsum,
    "trace": lambda a: reductions.total(products.diagonal(a)),
    "cov": products.covariance,
    "corrcoef": products.correlation,
}

_SAME_AS_METHODS = (
    "all any argmax argmin argsort astype clip copy cumprod cumsum diagonal dot max mean min nonzero prod "
    "ravel repeat round squeeze std sum swapaxes take trace var"
)
METHODS: dict[str, Callable[..., Any]] = {
    **{name: FUNCTIONS[name] for name in _SAME_AS_METHODS.split()},
    "reshape": spread(shapes.reshape),
    "transpose": spread(lambda x, order: shapes.transpose(x, order or None)),
    "flatten": lambda x: copy(shapes.flatten(x)),
    "item": single,
    "fill": lambda x, value: operator.setitem(x, ..., value),
    "sort": lambda x, axis=...: operator.setitem(x, ..., reductions.sort(x, axis)),
}

LINALG: dict[str, Callable[..., Any]] = {
    "norm": _norm,
    "vector_norm": lambda x, *, axis=None, keepdims=False, ord=2: products.norm(x, ord, axis, keepdims),
}

TABLES = {"numpy": FUNCTIONS, "numpy.linalg": LINALG}
