"""Assigns to parts of an array."""

import operator
from typing import Any

import numpy as np

from .. import node
from ..errors import TraceError
from ..recording import recording
from .axes import Rows, Vector
from .broadcast import as_kind, broadcast_to, replaced, unroll, where
from .indexing import along, is_at, is_mask, is_whole, parsed, part_of, read
from .shapes import ROW_ORDER, RowNumbers, arange, with_axes
from .traced import Size, Traced, lift, size_of

# An array, an axis, an index along it, and the part that this gave.
View = tuple[Traced, int, int | slice, Traced]


def write(x: Traced, key: Any, value: Any) -> None:
    """Assigns as `x = np.where(chosen, value, x)` would, but in place, so that other names see it."""
    views = list(recording().views)
    _store(x, [entry for entry in parsed(x, key) if entry is not None], value)
    _update_views(x, views)
    recording().views = views
    recording().suspect("a change in place, which other names for that array, or for a part of it, may see")


def _update_views(changed: Traced, views: list[View]) -> None:
    """A part of a vector has cells of its own, but in NumPy it shares its elements with the whole."""
    for view in views:
        whole, at, index, part = view
        others = (each for each in views if each is not view)
        if np.shares_memory(part.cells, changed.cells):
            _store(whole, parsed(whole, along(at, index)), part)
            _update_views(whole, list(others))
        elif np.shares_memory(whole.cells, changed.cells):
            part.cells[...] = broadcast_to(part_of(whole, at, index), part.axes).cells
            _update_views(part, list(others))


def _store(x: Traced, entries: list[Any], value: Any) -> None:
    new = as_kind(broadcast_to(lift(value), read(x, tuple(entries)).axes), x.kind)
    chosen, at = lift(True), 0
    for entry in entries:
        covers = entry.ndim if is_mask(entry) else 1
        here = _chosen(x, at, entry, entries)
        if here is not None:
            chosen = chosen & with_axes(here, here.axes + (1,) * (x.ndim - at - covers))
        new = _restored(new, x, at, entry)
        at += covers
    x.cells[...] = broadcast_to(where(chosen, new, x), x.axes).cells


def _chosen(x: Traced, at: int, entry: Any, entries: list[Any]) -> Traced | None:
    """Which elements an index picks along its own axes, or `None` for all."""
    axis = x.axes[at]
    if is_mask(entry):
        return entry
    if is_whole(entry) or (isinstance(entry, RowNumbers) and at == 0):
        return None
    if isinstance(axis, Rows):
        raise TraceError(f"assigning to rows by their numbers {ROW_ORDER}")
    if isinstance(entry, int) and isinstance(axis, Vector) and axis.size is None:
        return arange(Size(axis)) == (entry if entry >= 0 else Size(axis) + entry)
    if isinstance(entry, int | slice):
        picked = np.zeros(operator.index(size_of(axis)), dtype=bool)
        picked[entry] = True
        return lift(picked)
    if entry.ndim == 0 or (entry.axes == (Rows(),) and at == 1 and isinstance(entries[0], RowNumbers)):
        return is_at(entry, axis)
    raise TraceError("this assignment cannot be traced: write `x = np.where(mask, new, x)`")


def _restored(new: Traced, x: Traced, at: int, entry: Any) -> Traced:
    """The assigned values, with the axes of `x` that an index took away or shortened."""
    if is_mask(entry):
        flat = new.axes[at]
        assert isinstance(flat, Rows)
        if entry.ndim == 1:
            return with_axes(new, replaced(new.axes, at, x.axes[at]))
        return with_axes(
            new, tuple(axis if isinstance(axis, Rows) or axis == 1 else flat.inner or axis for axis in x.axes)
        )
    if is_whole(entry) or isinstance(entry, RowNumbers):
        return new
    if not isinstance(entry, slice):
        return with_axes(new, (*new.axes[:at], 1, *new.axes[at:]))
    new = unroll(new) if isinstance(new.axes[at], Vector) else new
    size = operator.index(size_of(x.axes[at]))
    cells = np.full((*new.cells.shape[:at], size, *new.cells.shape[at + 1 :]), node.constant(0), dtype=object)
    cells[along(at, entry)] = new.cells
    return Traced(replaced(new.axes, at, size), cells, new.kind)
