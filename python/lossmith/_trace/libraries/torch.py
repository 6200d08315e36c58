"""PyTorch's functions, which are also the methods of its tensors."""

import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import node
from ..arrays import indexing, products, reductions, shapes
from ..arrays.axes import Rows
from ..arrays.broadcast import as_kind, broadcast_to, call, cast, where
from ..arrays.traced import Traced, lift, size_of
from ..errors import TraceError
from ..recording import NeedsBuffers, recording
from . import jax, numpy, scipy
from .activations import ACTIVATIONS, gelu, one_hot
from .python import Always, single

Function = Callable[..., Any]

KEYWORDS = {"dim": "axis", "dims": "axis", "keepdim": "keepdims", "unbiased": "unbiased"}
# Options that say where and how a tensor is kept, but not what it holds.
_OF_STORAGE = {"device", "requires_grad", "memory_format", "non_blocking", "validate_args", "_stacklevel"}


def with_numpy_names(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    kept = {KEYWORDS.get(name, name): value for name, value in keywords.items() if name not in _OF_STORAGE}
    if kept.pop("inplace", False):
        recording().suspect("`inplace=True`")
    for name in ("input", "other"):
        arguments += (kept.pop(name),) if name in kept else ()
    return arguments, kept


class Extreme(NamedTuple):
    values: Traced
    indices: Traced


def _reduction(function: Function) -> Function:
    return lambda x, axis=None, keepdims=False, *, dtype=None: function(cast(x, dtype), axis, keepdims)


def _extreme(function: str, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    if isinstance(axis, np.ndarray) or (isinstance(axis, Traced) and (axis.kind != "i" or axis.ndim)):
        return numpy.ELEMENTWISE[f"{function}imum"](x, axis)
    values = reductions.extreme(function, x, axis, keepdims)
    return (
        values
        if axis is None
        else Extreme(values, reductions.position_of_extreme(function, x, axis, keepdims))
    )


def _var(
    x: Any, axis: Any = None, unbiased: bool = True, keepdims: bool = False, *, correction: Any = None
) -> Any:
    axis, unbiased = (None, axis) if isinstance(axis, bool) else (axis, unbiased)
    return reductions.variance(x, axis, keepdims, int(unbiased) if correction is None else correction)


def _median(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    values = reductions.quantile(x, 0.5, axis, keepdims)
    return values if axis is None else Extreme(values, shapes.by_row_order(values, "a median's index"))


def _sort(x: Any, axis: Any = ..., descending: bool = False, stable: bool = False) -> Extreme:
    values = -reductions.sort(-x, axis) if descending else reductions.sort(x, axis)
    return Extreme(values, numpy.FUNCTIONS["argsort"](x))


def _flatten(x: Traced, start_dim: int = 0, end_dim: int = -1) -> Traced:
    if (first := start_dim % max(x.ndim, 1)) == 0 and end_dim in (-1, x.ndim - 1):
        return shapes.flatten(x)
    return shapes.reshape(x, (*x.shape[:first], -1, *x.shape[end_dim % x.ndim + 1 :]))


def _expand(x: Traced, sizes: Any) -> Traced:
    own = (1,) * (len(sizes) - x.ndim) + x.shape
    is_kept = [isinstance(size, int) and size == -1 for size in sizes]
    return shapes.full([a if kept else b for a, b, kept in zip(own, sizes, is_kept, strict=True)], x)


def _split(x: Any, sizes: Any, axis: Any = 0) -> tuple[Traced, ...]:
    def parts(cells: np.ndarray, at: int) -> list[np.ndarray]:
        if not isinstance(sizes, list | tuple):
            return np.split(cells, range(sizes, cells.shape[at], sizes), at)
        if sum(sizes) != cells.shape[at]:
            raise ValueError(f"the sizes {sizes} do not add up to {cells.shape[at]}")
        return np.split(cells, np.cumsum(sizes)[:-1], at)

    return tuple(shapes.rearrange(parts, x, [axis], "split"))


def _chunk(x: Traced, chunks: int, axis: Any = 0) -> tuple[Traced, ...]:
    axis_of_x = x.axes[shapes.place(x, axis)]
    return _split(
        x, 1 if isinstance(axis_of_x, Rows) else -(-operator.index(size_of(axis_of_x)) // chunks), axis
    )


def _unbind(x: Traced, axis: Any = 0) -> tuple[Traced, ...]:
    return tuple(shapes.squeeze(part, axis) for part in _split(x, 1, axis))


def _scatter(x: Any, axis: Any, index: Traced, src: Any = None, *, value: Any = None) -> Traced:
    x, index = shapes.move_axis(x, axis, -1), shapes.move_axis(index, axis, -1)
    if index.axes[-1] != 1:
        raise TraceError("`scatter` can be traced with one index a row")
    chosen = indexing.is_at(index[..., 0], x.axes[-1])
    return shapes.move_axis(where(chosen, value if src is None else src, x), -1, axis)


def _to(x: Any, *targets: Any, dtype: Any = None) -> Traced:
    """Moves to a device, which changes nothing, or to a type or that of another tensor."""
    for target in targets:
        if isinstance(target, Traced):
            x = as_kind(lift(x), target.kind)
        elif isinstance(target, np.ndarray) or type(target).__name__.lower().endswith("dtype"):
            dtype = getattr(target, "dtype", target)
    return cast(x, dtype)


def _filled(value: float) -> Function:
    return lambda *sizes, dtype=None: numpy.spread(lambda _, shape: numpy.full(shape, value, dtype))(
        None, *sizes
    )


def _norm(x: Any, p: Any = None, axis: Any = None, keepdims: bool = False) -> Traced:
    return products.norm(x, p, axis, keepdims)


def _assign(tensor: Any, key: Any, value: Any) -> None:
    """Only a real tensor gets here."""
    raise NeedsBuffers


def _one_hot(tensor: Any, num_classes: Any = None) -> Traced:
    if num_classes is None or (isinstance(num_classes, int) and num_classes == -1):
        return indexing.one_hot(tensor).map(lambda cell: cell, "i")
    return one_hot(tensor, num_classes)


def _detach(x: Any) -> Traced:
    return lift(x).map(node.detached)


def _as(dtype: type) -> Function:
    return lambda x: cast(x, dtype)


_SAME_AS_NUMPY = (
    "zeros_like ones_like empty_like full_like full arange eye where nonzero clip isin isclose round sinc "
    "inner outer einsum trace diag diagonal stack column_stack hstack vstack broadcast_to swapaxes moveaxis "
    "flip roll diff ravel cumsum cumprod argsort quantile nanmean nansum count_nonzero corrcoef dot"
)
_RENAMED = {
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative", "mm": "matmul"},
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal"},
    **{
        "ne": "not_equal",
        "lgamma": "gammaln",
        "digamma": "psi",
        "sgn": "sign",
        "bmm": "matmul",
        "mv": "matmul",
    },
    **{"truediv": "divide", "floordiv": "floor_divide", "and": "bitwise_and", "or": "bitwise_or"},
    **{"clamp": "clip", "clamp_min": "maximum", "clamp_max": "minimum", "cat": "concatenate"},
    **{"concat": "concatenate", "unsqueeze": "expand_dims", "repeat_interleave": "repeat"},
    **{"clone": "copy", "tensor": "copy", "as_tensor": "asarray", "from_numpy": "asarray", "t": "transpose"},
    **{"movedim": "moveaxis", "transpose": "swapaxes", "numel": "size", "nelement": "size", "dim": "ndim"},
}

FUNCTIONS: dict[str, Function] = {
    **numpy.ELEMENTWISE,
    **ACTIVATIONS,
    **{name: numpy.FUNCTIONS[name] for name in _SAME_AS_NUMPY.split()},
    **{name: numpy.FUNCTIONS[same] for name, same in _RENAMED.items()},
    "add": lambda a, b, *, alpha=1: lift(a) + (b if alpha == 1 else alpha * b),
    "sub": lambda a, b, *, alpha=1: lift(a) - (b if alpha == 1 else alpha * b),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "lerp": lambda start, end, weight: start + weight * (end - start),
    "logit": lambda x, eps=None: call("logit", x if eps is None else np.clip(x, eps, 1 - eps)),
    "nan_to_num": numpy.nan_to_num,
    "equal": lambda a, b: reductions.all_of(lift(a) == b),
    "is_tensor": lambda x: isinstance(x, Traced),
    "is_floating_point": lambda x: x.kind == "f",
    "detach": _detach,
    "zeros": _filled(0.0),
    "empty": _filled(0.0),
    "ones": _filled(1.0),
    "sum": _reduction(reductions.total),
    "mean": _reduction(reductions.mean),
    "prod": _reduction(reductions.product),
    "any": _reduction(reductions.any_of),
    "all": _reduction(reductions.all_of),
    "amax": _reduction(partial(reductions.extreme, "max")),
    "amin": _reduction(partial(reductions.extreme, "min")),
    "argmax": _reduction(partial(reductions.position_of_extreme, "max")),
    "argmin": _reduction(partial(reductions.position_of_extreme, "min")),
    "logsumexp": _reduction(reductions.logsumexp),
    "softmax": lambda x, axis=None, dtype=None: reductions.softmax(x, -1 if axis is None else axis),
    "log_softmax": lambda x, axis=None, dtype=None: reductions.log_softmax(x, -1 if axis is None else axis),
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
    "var": _var,
    "std": lambda *arguments, **options: np.sqrt(_var(*arguments, **options)),
    "cov": lambda x, *, correction=1: products.covariance(x, ddof=correction),
    "median": _median,
    "sort": _sort,
    "norm": _norm,
    "dist": lambda a, b, p=2: products.norm(lift(a) - b, p),
    "cdist": lambda a, b, p=2: products.norm(a[:, None] - b[None], p, -1),
    "reshape": numpy.spread(shapes.reshape),
    "permute": numpy.spread(shapes.transpose),
    "tile": numpy.spread(numpy.tile),
    "flatten": _flatten,
    "squeeze": lambda x, axis=None: shapes.squeeze(x, axis, strict=False),
    "broadcast_tensors": numpy.broadcast_arrays,
    "split": _split,
    "chunk": _chunk,
    "unbind": _unbind,
    "triu": lambda x, diagonal=0: numpy.triangle(True, x, diagonal),
    "tril": lambda x, diagonal=0: numpy.triangle(False, x, diagonal),
    "gather": lambda x, axis, index: indexing.take_along_axis(x, index, axis),
    "take_along_dim": indexing.take_along_axis,
    "index_select": lambda x, axis, index: numpy.take(x, index, axis),
    "select": lambda x, axis, index: numpy.take(x, index, axis),
    "scatter": _scatter,
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    "masked_select": lambda x, mask: x[mask],
    "vmap": Always(jax.vmap),
}

_METHODS: dict[str, Function] = {
    **FUNCTIONS,
    **dict.fromkeys(["contiguous", "cpu", "numpy", "requires_grad_"], lambda x, *_: lift(x)),
    **{name: _as(dtype) for name, dtype in [("float", np.float32), ("double", float), ("bool", bool)]},
    **{name: _as(dtype) for name, dtype in [("long", int), ("int", np.int32)]},
    **dict.fromkeys(["to", "type", "type_as"], _to),
    "item": lambda x: _detach(single(x)),
    "size": lambda x, axis=None: x.shape if axis is None else x.shape[axis],
    "ndimension": FUNCTIONS["dim"],
    "view": FUNCTIONS["reshape"],
    **dict.fromkeys(["view_as", "reshape_as"], lambda x, like: shapes.reshape(x, lift(like).shape)),
    "expand": numpy.spread(_expand),
    "expand_as": lambda x, like: broadcast_to(lift(x), lift(like).axes),
    "repeat": FUNCTIONS["tile"],
    "where": lambda x, condition, otherwise: where(condition, x, otherwise),
    "getitem": lambda x, key: lift(x)[key],
    "setitem": _assign,
    "new_zeros": lambda x, *sizes, **options: FUNCTIONS["zeros"](*sizes, **options),
    "new_ones": lambda x, *sizes, **options: FUNCTIONS["ones"](*sizes, **options),
    "new_full": lambda x, size, fill_value, **options: numpy.full(size, fill_value, **options),
    "new_tensor": lambda x, data, **options: numpy.copy(data, **options),
    "fill": numpy.full_like,
    "zero": FUNCTIONS["zeros_like"],
    "copy": lambda x, source: numpy.full_like(x, source),
    "fill_diagonal": lambda x, value: where(shapes.eye(x.shape[0]), value, x),
}


def _in_place(function: Function, x: Any, *arguments: Any, **keywords: Any) -> Traced:
    result = function(x, *arguments, **keywords)
    if not isinstance(x, Traced) or result.ndim != x.ndim:
        return result
    x[...] = result
    return x


def method(name: str) -> Function | None:
    """A tensor's method, also as an operator such as `__rmul__`, or in place as `clamp_`."""
    if name.startswith("__"):
        plain = name.strip("_")
        if plain not in _METHODS and (function := _METHODS.get(plain[1:])):
            return function if plain[0] == "i" else lambda a, b: function(b, a)
        return _METHODS.get(plain)
    if name not in _METHODS and name.endswith("_") and name[:-1] in _METHODS:
        return partial(_in_place, _METHODS[name[:-1]])
    return _METHODS.get(name)


def _dtype(x: Traced) -> Any:
    name, torch = {"f": "float64", "i": "int64", "b": "bool"}[x.kind], sys.modules.get("torch")
    return getattr(torch, name) if torch else np.dtype(name)


PROPERTIES: dict[str, Function] = {
    "dtype": _dtype,
    "data": _detach,
    "requires_grad": lambda x: False,
    "is_cuda": lambda x: False,
}

FUNCTIONAL: dict[str, Function] = {
    **ACTIVATIONS,
    "softplus": lambda x, beta=1, threshold=20: call("softplus", beta * x) / beta,
    "logsigmoid": partial(call, "log_sigmoid"),
    "gelu": lambda x, approximate="none": gelu(x, approximate == "tanh"),
    "softsign": lambda x: x / (abs(x) + 1),
    "hardtanh": lambda x, min_val=-1.0, max_val=1.0: np.clip(x, min_val, max_val),
    "softmax": FUNCTIONS["softmax"],
    "log_softmax": FUNCTIONS["log_softmax"],
    "one_hot": _one_hot,
    "normalize": lambda x, p=2, axis=1, eps=1e-12, out=None: x / np.maximum(_norm(x, p, axis, True), eps),
}

TABLES: dict[str, dict[str, Function]] = {
    "torch": FUNCTIONS,
    "torch.special": {**scipy.SPECIAL, **FUNCTIONS},
    "torch.linalg": {
        "norm": numpy.LINALG["norm"],
        "vector_norm": lambda x, ord=2, axis=None, keepdims=False: products.norm(x, ord, axis, keepdims),
        "vecdot": lambda a, b, axis=-1: reductions.total(lift(a) * b, axis),
    },
}
