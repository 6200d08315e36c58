"""Brings arrays to common axes, and applies an operation to each cell."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import node
from ..errors import ShapeError, TraceError, present_line
from ..node import Node
from ..recording import recording
from .axes import Axes, Axis, Rows, Vector, common, extent, is_data, places
from .traced import USE_A_COLUMN, Traced, each_cell, lift


def replaced(axes: Axes, at: int, *new: Axis) -> Axes:
    return (*axes[:at], *new, *axes[at + 1 :])


def unroll(x: Traced) -> Traced:
    """`x`, with a cell for each element of its vector."""
    for at, axis in enumerate(x.axes):
        if isinstance(axis, Vector):
            size = axis.known_size()
            recording().lengths.update(dict.fromkeys(x.cells.flat, size))
            positions = lift(np.arange(size).reshape(-1, *[1] * (x.ndim - at - 1)))
            return Traced(
                replaced(x.axes, at, size), each_cell(node.element, x.cells, positions.cells), x.kind
            )
    return x


def roll(x: Traced, at: int, axis: Vector | None = None) -> Traced:
    """`x`, with one vector in each cell for its axis `at`, which is not the rows."""
    if isinstance(own := x.axes[at], Vector):
        return x.map(own.spread)
    if any(isinstance(each, Rows) and each.inner for each in x.axes):
        raise TraceError("a flattened array cannot be given another axis: leave out `ravel` or `reshape`")
    x = unroll(x)
    lines = np.moveaxis(x.cells, at, -1)
    if not lines.size:
        raise ShapeError("an array of the loss is empty")
    cells = np.empty(lines.shape[:-1], dtype=object)
    for index in np.ndindex(cells.shape):
        cells[index] = node.pack(lines[index].tolist())
    if axis is None:
        axis = Vector.along(max(cells.flat, key=lambda cell: cell.reads & node.LEARNED), lines.shape[-1])
    return Traced(replaced(x.axes, at, axis), np.expand_dims(cells, at), x.kind)


def _padded(x: Traced, ndim: int) -> Traced:
    missing = (1,) * (ndim - x.ndim)
    return Traced(missing + x.axes, x.cells.reshape(missing + x.cells.shape), x.kind) if missing else x


def common_axes(shapes: Sequence[Axes]) -> Axes:
    """The axes that arrays of these shapes broadcast to."""
    ndim = max(map(len, shapes))
    axes: list[Axis] = [1] * ndim
    for shape in shapes:
        for at, axis in enumerate(shape, ndim - len(shape)):
            if (joined := common(axes[at], axis)) is None:
                has_rows = isinstance(axes[at], Rows) or isinstance(axis, Rows)
                is_constant = isinstance(axes[at], int) or isinstance(axis, int)
                advice = f". {USE_A_COLUMN}" if has_rows and is_constant else ""
                raise ShapeError(f"the shapes {' and '.join(map(str, shapes))} cannot be combined{advice}")
            axes[at] = joined
    return checked(tuple(axes))


def checked(axes: Axes) -> Axes:
    """Axes that an array can have: all vectors but the last are written out."""
    rows = [axis for axis in axes if isinstance(axis, Rows)]
    vectors = places(axes, Vector)
    if len(rows) > 2 or (any(axis.is_flattened for axis in rows) and len(rows) + len(vectors) > 1):
        raise ShapeError("a loss can combine two rows at a time, but not three. Reduce over the pairs first")
    return tuple(
        axis.known_size() if isinstance(axis, Vector) and at != vectors[-1] else axis
        for at, axis in enumerate(axes)
    )


def cells_along(x: Traced, axes: Axes) -> np.ndarray:
    """The cells of `x` in an array with these axes, to which it broadcasts."""
    if x.axes == axes or not x.axes:
        return x.cells
    x = _padded(x, len(axes))
    if any(isinstance(axes[at], int) for at in places(x.axes, Vector)):
        x = unroll(x)
    for at, axis in enumerate(axes):
        if isinstance(axis, Vector) and extent(x.axes[at]) > 1:
            x = roll(x, at, axis)
    if places(x.axes, Rows) == places(axes, Rows)[1:] != []:
        x = x.map(node.other)
    return x.cells


def broadcast_to(x: Traced, axes: Axes) -> Traced:
    joined = common_axes([axes, x.axes])
    if len(joined) != len(axes) or any(a == 1 != b for a, b in zip(axes, joined, strict=True)):
        raise ShapeError(f"the shape {x.axes} cannot be broadcast to {axes}")
    return Traced(axes, np.broadcast_to(cells_along(x, axes), tuple(map(extent, axes))).copy(), x.kind)


def _data_beside_rows(values: list[Traced]) -> Traced | None:
    """The result of combining the rows with an array that the function holds, such as its weights."""
    axes = [axis for value in values for axis in value.axes]
    if Rows() not in axes or any(value.ndim > 1 for value in values) or not any(map(is_data, axes)):
        return None
    why = f"the loss uses an array of {next(filter(is_data, axes))} values. {USE_A_COLUMN}"
    return Traced((Rows(),), node.refused(why))


def _pairs_by_accident(values: list[Traced], ndim: int) -> bool:
    """Whether rows may be paired only because one operand lacks an axis, as in `f - y[:, None]`."""
    counts = [(len(places(value.axes, Rows)), value.ndim) for value in values]
    return all(rows < 2 for rows, _ in counts) and any(rows and own < ndim for rows, own in counts)


def apply(function: Callable[..., Node], *operands: Any, kind: str | None = None) -> Traced:
    """`function` of each element. The result is of the operands' widest kind, unless `kind` says."""
    values = list(map(lift, operands))
    if (refusal := _data_beside_rows(values)) is not None:
        return refusal
    axes = common_axes([value.axes for value in values])
    if len(places(axes, Rows)) == 2 and _pairs_by_accident(values, len(axes)):
        recording().line_of_implicit_pairs = present_line()
    cells = each_cell(function, *(cells_along(value, axes) for value in values))
    return Traced(axes, cells, kind or widest_kind(values))


def widest_kind(values: Sequence[Traced]) -> str:
    return max((value.kind for value in values), key="bif".index)


def call(function: str, *operands: Any) -> Traced:
    """One of the formula language's functions, of each element."""
    return apply(partial(node.call, function), *operands, kind="f")


def condition(value: Any) -> Traced:
    """`value` as booleans. A label or column that is used so is compared on booleans too."""
    x = lift(value)
    if x.kind == "b":
        return x
    recording().conditions.update(cell.source for cell in x.cells.flat if cell.source and not cell.name)
    return x.map(lambda cell: node.infix("!=", cell, node.constant(0)), "b")


def where(chosen: Any, a: Any, b: Any) -> Traced:
    a, b = lift(a), lift(b)
    return apply(node.where, chosen, a, b, kind=widest_kind([a, b]))


def kind_of(dtype: Any) -> str:
    """The kind of a type of NumPy, JAX or PyTorch."""
    name = str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else np.dtype(dtype).name
    if name in ("float32", "float16", "bfloat16"):
        recording().has_single_precision = True
    if name not in ("float64", "int64", "bool"):
        recording().suspect(f"the type `{name}`, since formulas compute in double precision")
    if "float" not in name and "int" not in name and name != "bool":
        raise TraceError(f"a loss computes with real numbers, not with `{name}`")
    return "f" if "float" in name else "i" if "int" in name else "b"


def as_kind(x: Traced, kind: str) -> Traced:
    """A copy of `x`, cast as NumPy does."""
    if kind == "b" and x.kind != "b":
        return x.map(lambda cell: node.infix("!=", cell, node.constant(0)), "b")
    return x.map(node.truncated if (x.kind, kind) == ("f", "i") else lambda cell: cell, kind)


def cast(value: Any, dtype: Any) -> Traced:
    """`value` itself if it is of this type already, or `dtype` is `None`."""
    x = lift(value)
    return x if dtype is None or (kind := kind_of(dtype)) == x.kind else as_kind(x, kind)
