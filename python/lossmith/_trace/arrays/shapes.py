"""Operations that make arrays, or move their elements without computing."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import node
from ..errors import ShapeError, TraceError
from ..recording import recording
from .axes import Axes, Axis, Rows, Vector, extent, places
from .broadcast import broadcast_to, checked, common_axes, replaced, roll, unroll, widest_kind
from .traced import Size, Traced, each_cell, lift

ROW_ORDER = (
    "depends on the order of the rows, which training does not keep. For running totals in order of time, "
    "write `ops.sum(x, at_least=time)`; for places in an order, `ops.rank(x)`; and for a row's own outputs, "
    "`axis=1`"
)


class RowNumbers(Traced):
    """`np.arange(len(y))`, which is of use only as an index."""


def place(x: Traced, axis: Any) -> int:
    """The position of an axis, from 0."""
    axis, active = operator.index(axis), recording()
    if active.by_row and axis == x.ndim == 1:
        return 0
    if not -x.ndim <= axis < x.ndim:
        raise ShapeError(f"an array of shape {x.axes} has no axis {axis}")
    if axis == -1 and x.ndim == 1 and isinstance(x.axes[0], Rows):
        active.has_rows_as_last_axis = True
    return axis % x.ndim


def by_row_order(x: Traced, operation: str) -> Traced:
    """The result of an operation along the rows. It is refused if the loss reads it."""
    return x.map(lambda cell: node.refused(f"{operation} {ROW_ORDER}", cell.is_vector))


def axis_of(size: Any) -> Axis:
    return size.axis if isinstance(size, Size) else operator.index(size)


def axes_of(shape: Any) -> Axes:
    return checked(tuple(map(axis_of, shape if isinstance(shape, tuple | list) else [shape])))


def full(shape: Any, value: Any) -> Traced:
    return broadcast_to(lift(value), axes_of(shape))


def arange(stop: Any) -> Traced:
    stop = lift(stop)
    if stop.only.reads & node.DATA:
        if not isinstance(stop, Size) or stop.axis != Rows():
            raise TraceError(f"a range of rows {ROW_ORDER}")
        return RowNumbers((Rows(),), node.refused(f"a row's number {ROW_ORDER}"), "i")
    if not isinstance(stop, Size) and any(each.name for each in node.operands_first([stop.only])):
        stop.require_numbers()
    if stop.only.number is not None:
        return lift(np.arange(math.ceil(stop.only.number)))
    axis = stop.axis if isinstance(stop, Size) else Vector(stop.only)
    assert isinstance(axis, Vector)
    return Traced((axis,), axis.positions(), "i")


def eye(size: Any) -> Traced:
    if isinstance(axis := axis_of(size), Rows):
        return Traced(checked((axis, axis)), node.same_row())
    return lift(np.eye(operator.index(size)))


def transpose(value: Any, order: Sequence[Any] | None = None) -> Traced:
    x = lift(value)
    order = range(x.ndim)[::-1] if order is None else [operator.index(at) % x.ndim for at in order]
    moved = Traced(tuple(x.axes[at] for at in order), x.cells.transpose(order), x.kind)
    rows = [at for at in order if isinstance(x.axes[at], Rows)]
    return moved if rows == sorted(rows) else moved.map(node.swapped)


def move_axis(value: Any, source: Any, destination: Any) -> Traced:
    x = lift(value)
    order = list(range(x.ndim))
    order.insert(place(x, destination), order.pop(place(x, source)))
    return transpose(x, order)


def swap_axes(value: Any, a: Any, b: Any) -> Traced:
    x = lift(value)
    exchange = {place(x, a): place(x, b), place(x, b): place(x, a)}
    return transpose(x, [exchange.get(at, at) for at in range(x.ndim)])


def with_axes(x: Traced, axes: Axes) -> Traced:
    """The same cells under other axes."""
    return Traced(axes, x.cells.reshape([extent(axis) for axis in axes]), x.kind)


def expand_dims(value: Any, axis: Any) -> Traced:
    x = lift(value)
    new = [operator.index(at) for at in (axis if isinstance(axis, tuple | list) else [axis])]
    axes, ndim = list(x.axes), x.ndim + len(new)
    if recording().by_row and new == [ndim] == [1]:
        new = [0]
    if not all(-ndim <= at < ndim for at in new):
        raise ShapeError(f"an array of shape {x.axes} cannot be given an axis {axis}")
    for at in sorted(at % ndim for at in new):
        axes.insert(at, 1)
    return with_axes(x, tuple(axes))


def squeeze(value: Any, axis: Any = None, *, strict: bool = True) -> Traced:
    """Drops axes of length 1. Naming another is an error if `strict`."""
    x = lift(value)
    named = None if axis is None else [place(x, at) for at in (axis if isinstance(axis, tuple) else [axis])]
    chosen = range(x.ndim) if named is None else named
    if any(at in chosen for at in places(x.axes, Vector)):
        x = unroll(x)
    if strict and any(x.axes[at] != 1 for at in named or []):
        raise ShapeError(f"the axis {axis} of an array of shape {x.axes} cannot be squeezed")
    return with_axes(x, tuple(each for at, each in enumerate(x.axes) if each != 1 or at not in chosen))


def flatten(value: Any) -> Traced:
    x = lift(value)
    long = tuple(axis for axis in x.axes if axis != 1)
    if len(long) <= 1:
        return with_axes(x, long or (1,))
    x, rows = with_axes(x, long), [axis for axis in long if isinstance(axis, Rows)]
    if not rows:
        x = unroll(x)
        return with_axes(x, (x.cells.size,))
    # Elements are paired up with those of another flattened array, so all must be in one order.
    if list(long[: len(rows)]) != rows:
        raise TraceError("a flattened array must have rows as its first axis: transpose it before `ravel`")
    inner = None
    if len(long) > len(rows):
        if len(long) > len(rows) + 1:
            x = unroll(x)
            x = with_axes(x, (*rows, x.cells.size))
        x = roll(x, len(rows))
        inner = next(axis for axis in x.axes if isinstance(axis, Vector))
    mask = both(rows[0].mask, rows[1].mask and node.other(rows[1].mask)) if len(rows) == 2 else rows[0].mask
    return with_axes(x, (Rows(mask, inner, len(rows) == 2),))


def both(a: node.Node | None, b: node.Node | None) -> node.Node | None:
    """The mask that is two masks together. `None` selects all."""
    mask = node.infix("and", a, b) if a and b and a is not b else a or b
    return None if mask is None or mask.number == 1 else mask


def reshape(value: Any, shape: Any) -> Traced:
    x = lift(value)
    sizes = shape if isinstance(shape, tuple | list) else [shape]
    # A product such as `rows * outputs` can only mean all that is left.
    is_product = [type(size) is Traced and bool(size.only.reads & node.DATA) for size in sizes]
    wanted = [-1 if rest else axis_of(size) for size, rest in zip(sizes, is_product, strict=True)]
    if [axis for axis in wanted if axis != 1] == [-1] or any(getattr(a, "is_flattened", 0) for a in wanted):
        x = flatten(x)
        return with_axes(x, tuple(1 if axis == 1 else x.axes[0] for axis in wanted))
    long = tuple(axis for axis in x.axes if axis != 1)
    if len(long) == 1 and isinstance(flat := long[0], Rows) and flat.is_flattened and flat.mask is None:
        long = (Rows(),) * (1 + flat.is_paired) + ((flat.inner,) if flat.inner else ())
    return _regrouped(with_axes(x, long), wanted)


def _regrouped(x: Traced, wanted: list[Axis]) -> Traced:
    """Reshapes an array that has no axis of length 1. Rows must stay in front, and stay whole."""
    misfit = ShapeError(f"an array of shape {x.axes} cannot be reshaped to {tuple(wanted)}")
    long = [at for at, axis in enumerate(wanted) if axis != 1]
    rows = places(x.axes, Rows)
    if rows != list(range(len(rows))) or len(long) < len(rows):
        raise misfit
    for at, own in zip(long, x.axes[: len(rows)], strict=False):
        if wanted[at] not in (-1, own):
            raise misfit
        wanted[at] = own
    rest, tail = long[len(rows) :], x.axes[len(rows) :]
    if any(isinstance(wanted[at], Rows) for at in rest):
        raise misfit
    if len(rest) == len(tail) == 1 and (wanted[rest[0]] == -1 or isinstance(wanted[rest[0]], Vector)):
        wanted[rest[0]] = tail[0]
        return with_axes(x, tuple(wanted))
    sizes = [axis.known_size() if isinstance(axis := wanted[at], Vector) else extent(axis) for at in rest]
    if len(tail) == 1 and isinstance(tail[0], Vector) and sizes and -1 not in sizes:
        tail[0].settle(math.prod(sizes))
    x = unroll(x)
    for at, size in zip(rest, x.cells.reshape(sizes).shape, strict=True):
        wanted[at] = size
    return with_axes(x, tuple(wanted))


def stack(values: Any, axis: Any = 0) -> Traced:
    parts = list(map(lift, values))
    axes = common_axes([part.axes for part in parts])
    return concatenate([expand_dims(broadcast_to(part, axes), axis) for part in parts], axis)


def concatenate(values: Any, axis: Any = 0) -> Traced:
    parts = [flatten(part) if axis is None else lift(part) for part in values]
    if recording().by_row:
        parts = [part if part.ndim else expand_dims(part, 0) for part in parts]
    at = place(parts[0], axis or 0)
    if any(part.ndim != parts[0].ndim or isinstance(part.axes[at], Rows) for part in parts):
        shapes = " and ".join(str(part.axes) for part in parts)
        raise ShapeError(f"the shapes {shapes} cannot be joined along the rows: add up each part by itself")
    rest = common_axes([replaced(part.axes, at, 1) for part in parts])
    if not any(isinstance(own := part.axes[at], Vector) and own.size is None for part in parts):
        parts = [unroll(part) if isinstance(part.axes[at], Vector) else part for part in parts]
        cells = np.concatenate([broadcast_to(x, replaced(rest, at, x.axes[at])).cells for x in parts], at)
        return Traced(replaced(rest, at, cells.shape[at]), cells, widest_kind(parts))
    parts = [broadcast_to(part, checked(replaced(rest, at, part.axes[at]))) for part in parts]
    pieces = [part.cells if part.axes[at] == 1 else roll(part, at).cells for part in parts]
    cells = each_cell(lambda *each: node.call("concat", *each, is_vector=True), *pieces)
    return Traced(checked(replaced(rest, at, Vector.along(cells.flat[0]))), cells, widest_kind(parts))


def rearrange(function: Any, value: Any, axes: Sequence[Any], operation: str) -> Any:
    """Moves the cells along some axes with `function`, which may give one array of cells or a list."""
    x = lift(value)
    chosen = [place(x, axis) for axis in axes]
    if any(isinstance(x.axes[at], Rows) for at in chosen):
        raise ShapeError(f"`{operation}` along the rows {ROW_ORDER}")
    x = unroll(x) if any(isinstance(x.axes[at], Vector) for at in chosen) else x

    def moved(cells: np.ndarray) -> Traced:
        if not cells.size:
            raise ShapeError("an array of the loss is empty")
        new = (cells.shape[at] if at in chosen else axis for at, axis in enumerate(x.axes))
        return Traced(tuple(new), cells, x.kind)

    result = function(x.cells, *chosen)
    return list(map(moved, result)) if isinstance(result, list) else moved(result)
