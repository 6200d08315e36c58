"""Reads parts of an array: by position, by slice, by mask, and by a label."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from .. import node
from ..errors import ShapeError, TraceError
from ..recording import recording
from .axes import Axis, Rows, Vector, common, places
from .broadcast import apply, common_axes, condition, replaced, roll, unroll
from .shapes import ROW_ORDER, arange, both, expand_dims, flatten, move_axis, transpose, with_axes
from .traced import Size, Traced, as_numpy, each_cell, lift, size_of

_WHOLE = slice(None)


class Selected(Traced):
    """`np.nonzero(mask)[0]`, which is of use only as an index."""

    mask: Traced


def nonzero(value: Any) -> tuple[Traced]:
    mask = condition(value)
    if mask.ndim != 1 or not isinstance(rows := mask.axes[0], Rows):
        raise TraceError("the positions of elements cannot be traced: index with the mask itself")
    axis = replace(rows, mask=both(rows.mask, mask.only))
    selected = Selected((axis,), node.refused(f"a row's number {ROW_ORDER}"), "i")
    selected.mask = mask
    return (selected,)


def is_whole(index: Any) -> bool:
    return isinstance(index, slice) and all(end is None for end in (index.start, index.stop, index.step))


def is_mask(index: Any) -> bool:
    return isinstance(index, Traced) and index.kind == "b"


def _entry(index: Any) -> Any:
    """An index as `None`, `...`, a slice, an `int` or a traced array."""
    if index is None or index is Ellipsis or isinstance(index, slice):
        return index
    if isinstance(index, Selected):
        return index.mask
    if not isinstance(index, Traced) and np.asarray(index := as_numpy(index)).dtype == bool:
        return lift(np.flatnonzero(index) if np.ndim(index) == 1 else index)
    index = lift(index)
    if not index.ndim and not index.only.reads & node.DATA:
        return operator.index(index)
    return index


def parsed(x: Traced, key: Any) -> list[Any]:
    """An index for each axis, or for each run of axes that a mask covers, and a `None` for each new one."""
    entries = list(map(_entry, key if isinstance(key, tuple) else [key]))

    def covered() -> int:
        return sum(e.ndim if is_mask(e) else e is not None and e is not Ellipsis for e in entries)

    if recording().by_row and covered() > x.ndim and is_whole(entries[0]):
        del entries[0]
    if covered() > x.ndim:
        raise ShapeError(f"there are too many indices for an array of shape {x.axes}")
    at = next((at for at, entry in enumerate(entries) if entry is Ellipsis), len(entries))
    entries[at : at + 1] = [_WHOLE] * (x.ndim - covered())
    first = entries[0] if entries else None
    if x.axes[:1] == (Rows(),) and isinstance(first, Traced) and first.axes == (Rows(),):
        # A column that indexes the rows can only be a mask, as in `f[event]`.
        entries[0] = first if first.only.source in (None, "f", "y") else condition(first)
    return entries


def read(x: Traced, key: Any) -> Traced:
    entries = parsed(x, key)
    arrays = [entry for entry in entries if isinstance(entry, Traced)]
    if len(arrays) > 1 and any(map(is_mask, arrays)):
        raise TraceError("a mask cannot be combined with another array index: apply them one after the other")
    at, lookups = 0, {}
    for entry in entries:
        if entry is None:
            x = with_axes(x, (*x.axes[:at], 1, *x.axes[at:]))
        elif is_mask(entry):
            x = _masked(x, at, entry)
        elif isinstance(entry, int | slice):
            part = part_of(x, at, entry)
            if isinstance(x.axes[at], Vector) and part.ndim and part is not x:
                recording().views.append((x, at, entry, part))
            x, at = part, at - isinstance(entry, int)
        else:
            lookups[at] = entry
        at += 1
    return _gathered(x, lookups) if lookups else x


def along(at: int, index: Any) -> tuple[Any, ...]:
    return (*[_WHOLE] * at, index, ...)


def part_of(x: Traced, at: int, index: int | slice) -> Traced:
    return _element(x, at, index) if isinstance(index, int) else _sliced(x, at, index)


def _element(x: Traced, at: int, index: int) -> Traced:
    axis, rest = x.axes[at], replaced(x.axes, at)
    if isinstance(axis, Rows):
        raise ShapeError(f"taking a row by its number {ROW_ORDER}")
    size = axis if isinstance(axis, int) else axis.size
    if size is not None and not -size <= index < size:
        raise ShapeError(f"the index {index} is out of range for an array of shape {x.axes}")
    if isinstance(axis, int):
        element = Traced(rest, x.cells[along(at, index)], x.kind)
        # NumPy gives a view of an array, but a copy of a single number.
        return element if rest else element.map(lambda cell: cell)
    axis.least = max(axis.least, index + 1, -index)
    return with_axes(x.map(lambda cell: node.element(cell, node.constant(index))), rest)


def _sliced(x: Traced, at: int, part: slice) -> Traced:
    if is_whole(part):
        return x
    if isinstance(axis := x.axes[at], Rows):
        refusal = node.refused(f"a slice of the rows {ROW_ORDER}")
        return Traced(replaced(x.axes, at, Rows()), refusal, x.kind)
    start, stop, step = (
        end if end is None else operator.index(end) for end in (part.start, part.stop, part.step)
    )
    if isinstance(axis, Vector) and axis.size is None and step in (None, 1) and (start or 0) >= 0:
        start = start or 0
        if stop is not None and stop > start:
            axis.least = max(axis.least, stop)
            positions = lift(np.arange(start, stop).reshape(-1, *[1] * (x.ndim - at - 1)))
            cells = each_cell(node.element, x.cells, positions.cells)
            return Traced(replaced(x.axes, at, stop - start), cells, x.kind)
        if stop is None or stop < 0:
            return _shortened(x, at, axis, start, -(stop or 0))
    x = unroll(x) if isinstance(axis, Vector) else x
    cells = x.cells[along(at, slice(start, stop, step))]
    if not cells.size:
        raise ShapeError(f"a slice of an array of shape {x.axes} is empty")
    return Traced(replaced(x.axes, at, cells.shape[at]), cells, x.kind)


def _shortened(x: Traced, at: int, axis: Vector, front: int, back: int) -> Traced:
    """Leaves out elements at the ends of a vector of any length."""
    template = f"{{}}[{front or ''}:{-back or ''}]"
    part = x.map(lambda cell: node.make(template, axis.spread(cell), needs=(node.Binding.ATOM,)))
    shorter = Vector.along(part.cells.flat[0])
    shorter.tie(axis, front + back)
    axis.least = max(axis.least, front + back + 1)
    return with_axes(part, replaced(x.axes, at, shorter))


def _masked(x: Traced, at: int, mask: Traced) -> Traced:
    covered = x.axes[at : at + mask.ndim]
    if any(common(a, b) is None or (a == 1) != (b == 1) for a, b in zip(covered, mask.axes, strict=True)):
        raise ShapeError(f"a mask of shape {mask.axes} does not fit an array of shape {x.axes}")
    if not places(covered, Rows) or (mask.ndim > 1 and mask.ndim != x.ndim):
        raise TraceError("a mask can select rows, or elements of a whole array: write `np.where(mask, x, 0)`")
    if mask.ndim > 1:
        x, mask = flatten(x), flatten(mask)
    rows = x.axes[at]
    assert isinstance(rows, Rows)
    return Traced(
        replaced(x.axes, at, replace(rows, mask=both(rows.mask, mask.only))), x.cells.copy(), x.kind
    )


def _note_index(index: Traced, axis: Axis) -> None:
    """Notes the labels and columns that must be whole numbers to index `axis`."""
    indices, size = recording().indices, size_of(axis)
    for each in node.operands_first(index.cells.flat, lambda cell: not node.is_condition(cell)):
        if each.source not in (None, "f") and not each.name:
            bounds = [bound for bound in (indices.get(each.source), size) if isinstance(bound, int)]
            indices[each.source] = min(bounds, default=None)


def look_up(x: Traced, at: int, index: Traced) -> Traced:
    """Takes an element along the axis `at`, by an `index` that broadcasts with the other axes."""
    if isinstance(x.axes[at], Rows):
        if refusals := [each for each in node.operands_first(index.cells.flat) if each.refusal]:
            return apply(lambda *_: refusals[0], with_axes(x, replaced(x.axes, at)), index, kind=x.kind)
        raise ShapeError(f"taking rows by their numbers {ROW_ORDER}")
    _note_index(index, x.axes[at])
    vectors, index = roll(x, at), unroll(index)
    return apply(node.element, with_axes(vectors, replaced(vectors.axes, at)), index, kind=x.kind)


def _gathered(x: Traced, lookups: dict[int, Traced]) -> Traced:
    """NumPy's indexing by arrays of integers, which broadcast with each other."""
    shape = common_axes([index.axes for index in lookups.values()])
    rest = [at for at in range(x.ndim) if at not in lookups]
    own_rows = [at for at, index in lookups.items() if _numbers_rows(index) and x.axes[at] == Rows()]
    looked_up = [at for at in lookups if at not in own_rows]
    x = transpose(x, [*looked_up, *own_rows, *rest])
    middle: list[Axis] = [1] * len(shape)
    for at in own_rows:
        middle[places(lookups[at].axes, Rows)[0] - lookups[at].ndim] = Rows()
    if len(places(tuple(middle), Rows)) < len(own_rows):
        x = x.map(node.diagonal)
    x = with_axes(x, (*x.axes[: len(looked_up)], *middle, *x.axes[x.ndim - len(rest) :]))
    for at in reversed(looked_up):
        index = lookups[at]
        x = look_up(x, looked_up.index(at), with_axes(index, index.axes + (1,) * len(rest)))
    first = min(lookups)
    if max(lookups) - first >= len(lookups):
        return x
    kept = range(len(shape), x.ndim)
    return transpose(x, [*kept[:first], *range(len(shape)), *kept[first:]])


def _numbers_rows(index: Traced) -> bool:
    """Whether this is `np.arange(len(y))`, with or without further axes of length 1."""
    is_numbers = index.cells.size == 1 and (index.only.refusal or "").startswith("a row's number")
    return is_numbers and Rows() in index.axes


def take_along_axis(value: Any, indices: Any, axis: Any = -1) -> Traced:
    x, index = lift(value), lift(indices)
    if x.ndim != index.ndim:
        raise ShapeError(f"indices of shape {index.axes} do not fit an array of shape {x.axes}")
    x, index = move_axis(x, axis, -1), move_axis(index, axis, -1)
    return move_axis(look_up(expand_dims(x, -2), x.ndim, index), -1, axis)


def is_at(index: Traced, axis: Axis) -> Traced:
    """Whether each element along `axis`, which comes last, is the one that `index` names."""
    if isinstance(axis, Rows):
        raise ShapeError("classes lie along a row's outputs, not along the rows")
    _note_index(index, axis)
    return expand_dims(index, -1) == arange(Size(axis) if isinstance(axis, Vector) else axis)


def one_hot(labels: Any, axis: Vector | None = None) -> Traced:
    """1 at each label's class, along a new last axis with one element for each class of the table."""
    x = lift(labels)
    if places(x.axes, Vector):
        raise ShapeError("`one_hot` takes one class a row")
    axis = axis or Vector(node.call("classes"))
    _note_index(x, axis)
    return with_axes(x.map(lambda cell: node.call("one_hot", cell, is_vector=True), "f"), (*x.axes, axis))
