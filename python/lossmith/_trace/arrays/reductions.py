"""Operations along an axis: sums, extremes, quantiles, running totals and softmax."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from .. import node
from ..errors import TraceError, present_line
from ..node import Node
from ..recording import recording
from .axes import Rows, Vector, places
from .broadcast import apply, as_kind, call, condition, replaced, roll, unroll, where
from .shapes import arange, both, by_row_order, flatten, move_axis, place, with_axes
from .traced import Size, Traced, lift

Step = Callable[[Traced, int], Traced]


def _total(vector: Node, axis: Vector) -> Node:
    if vector.is_vector:
        return node.call("total", vector, is_vector=False)
    return node.infix("*", vector, axis.length)


def _only_where(mask: Node | None, x: Node) -> Node:
    if mask is None:
        return x
    return mask if x.number == 1 and node.is_condition(mask) else node.where(mask, x, node.constant(0))


def _over_partners(pair: Node, with_itself: bool = True, by: Node | None = None) -> Node:
    others = node.off_diagonal(pair)
    others = others if others.number == 0 else node.aggregate("pairs", others, by=by)
    return node.infix("+", others, node.diagonal(pair)) if with_itself else others


def _over_rows(x: Node, axis: Rows) -> Node:
    x = _only_where(axis.mask, x)
    if axis.inner is not None:
        x = _total(x, axis.inner)
    return node.aggregate("sum", _over_partners(x) if axis.is_paired else x)


def count(axis: Rows | Vector) -> Node:
    """The number of elements along an axis. A row counts as often as its weight says."""
    if isinstance(axis, Vector):
        return axis.length
    if axis.mask is not None:
        return _over_rows(node.constant(1), axis)
    rows = node.aggregate("sum", node.constant(1))
    rows = node.infix("*", rows, rows) if axis.is_paired else rows
    return rows if axis.inner is None else node.infix("*", rows, axis.inner.length)


def sum_of_pairs(x: Traced, at: int, with_itself: bool = True, by: Node | None = None) -> Traced:
    """The sum along one of two axes of rows."""
    x = unroll(x)
    first, second = places(x.axes, Rows)
    summed, kept = x.axes[at], x.axes[first + second - at]
    assert isinstance(summed, Rows) and isinstance(kept, Rows)
    mask = both(kept.mask, summed.mask and node.other(summed.mask))

    def add_up(pair: Node) -> Node:
        return _over_partners(_only_where(mask, node.swapped(pair) if at == first else pair), with_itself, by)

    return with_axes(x.map(add_up), replaced(x.axes, at, 1))


def _sum(x: Traced, at: int) -> Traced:
    axis, axes = x.axes[at], replaced(x.axes, at, 1)
    if isinstance(axis, int):
        return _folded(x, at, partial(node.infix, "+"))
    if isinstance(axis, Vector):
        return with_axes(x.map(lambda cell: _total(cell, axis)), axes)
    if len(places(x.axes, Rows)) == 2:
        return sum_of_pairs(x, at)
    # The formula language sums one number a row.
    x = unroll(x)
    return with_axes(x.map(lambda cell: _over_rows(cell, axis)), replaced(x.axes, at, 1))


def _folded(x: Traced, at: int, combine: Callable[[Node, Node], Node]) -> Traced:
    cells = np.frompyfunc(combine, 2, 1).reduce(x.cells, at, keepdims=True)
    return Traced(replaced(x.axes, at, 1), cells, x.kind)


def _mean(x: Traced, at: int) -> Traced:
    axis = x.axes[at]
    if isinstance(axis, Rows) and axis.inner is not None and axis.mask is None and not axis.is_paired:
        return with_axes(mean(with_axes(x, (Rows(), axis.inner))), replaced(x.axes, at, 1))
    return _sum(x, at) / (axis if isinstance(axis, int) else Size(axis))


def _chosen_axes(value: Any, axis: Any) -> tuple[Traced, list[int]]:
    """The array to reduce and the positions of the axes, in the order that gives the shortest formula."""
    x, active = lift(value), recording()
    if active.by_row and not x.ndim:
        # In a function of one row, a reduction of one number can only be over the rows.
        is_over_rows = axis in (None, 0) and x.only.reads & node.ROW
        return with_axes(x, (Rows() if is_over_rows else 1,)), [0]
    active.reduces_whole_vector |= active.by_row and axis in (None, 0)
    if axis is None:
        chosen = list(range(x.ndim))
    else:
        chosen = [place(x, at) for at in (axis if isinstance(axis, tuple | list) else [axis])]
    return x, sorted(chosen, key=lambda at: (isinstance(x.axes[at], Rows), -at))


def _reduced(step: Step, value: Any, axis: Any, keepdims: bool) -> Traced:
    x, chosen = _chosen_axes(value, axis)
    x = reduce(step, chosen, x.map(lambda cell: cell))
    return x if keepdims else with_axes(x, tuple(each for at, each in enumerate(x.axes) if at not in chosen))


def _as_number(value: Any) -> Traced:
    x = lift(value)
    return as_kind(x, "i") if x.kind == "b" else x


def total(value: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    return _reduced(_sum, _as_number(value), axis, keepdims)


def mean(value: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    return _reduced(_mean, as_kind(lift(value), "f"), axis, keepdims)


def variance(value: Any, axis: Any = None, keepdims: bool = False, ddof: Any = 0) -> Traced:
    x = lift(value)
    squares = (x - mean(x, axis, True)) ** 2
    if not isinstance(ddof, Traced) and ddof == 0:
        return mean(squares, axis, keepdims)
    return total(squares, axis, keepdims) / (total(x.map(lambda _: node.constant(1)), axis, keepdims) - ddof)


def product(value: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    def step(x: Traced, at: int) -> Traced:
        if isinstance(x.axes[at], Rows):
            raise TraceError(
                "a product over the rows overflows: add up logarithms, as in `np.sum(np.log(p))`"
            )
        return _folded(unroll(x), at, partial(node.infix, "*"))

    return _reduced(step, _as_number(value), axis, keepdims)


def any_of(value: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    return total(condition(value), axis, keepdims) > 0


def all_of(value: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    return total(~condition(value), axis, keepdims) == 0


def extreme(function: str, value: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    """`max` or `min`."""

    def step(x: Traced, at: int) -> Traced:
        if isinstance(own := x.axes[at], int):
            return _folded(x, at, partial(node.call, function))
        if isinstance(own, Vector):
            x = x.map(lambda cell: node.call(function, cell, is_vector=False) if cell.is_vector else cell)
            return with_axes(x, replaced(x.axes, at, 1))
        return with_axes(x.map(partial(_extreme_of_rows, function, x, own)), replaced(x.axes, at, 1))

    return _reduced(step, value, axis, keepdims)


def _extreme_of_rows(function: str, x: Traced, axis: Rows, cell: Node) -> Node:
    why = (
        f"the `{function}` over rows has no useful derivative. Write `np.{function}imum(a, b)` for two "
        "values, `axis=1` for a row's outputs, or `np.quantile` for a round statistic"
    )
    if axis.is_paired or len(places(x.axes, Rows)) == 2:
        return node.refused(why, cell.is_vector)
    if axis.mask is not None:
        cell = node.where(axis.mask, cell, node.constant(-math.inf if function == "max" else math.inf))
    if axis.inner is not None and cell.is_vector:
        cell = node.call(function, cell, is_vector=False)
    found = node.quantile(cell, node.constant(function == "max"))
    if cell.reads & node.SLOPE:
        # It counts as having a slope, so that it shows whether the function holds it constant.
        found = node.intern(replace(found, reads=found.reads | node.SLOPE), key=function)
        recording().extremes[found] = why + present_line()
    return found


def position_of_extreme(function: str, value: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    """`argmax` or `argmin`: the first position of the extreme."""
    x = flatten(value) if axis is None else lift(value)
    at = place(x, axis or 0)
    if isinstance(own := x.axes[at], Rows):
        positions = by_row_order(with_axes(x, replaced(x.axes, at, 1)), f"`arg{function}` over the rows")
        return as_kind(total(positions, at, keepdims), "i")
    x, size = move_axis(x, at, -1), own if isinstance(own, int) else Size(own)
    candidates = where(x == extreme(function, x, -1, True), arange(size), size)
    return extreme("min", move_axis(candidates, -1, at), at, keepdims)


def quantile(value: Any, level: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    x, chosen = _chosen_axes(value, axis)
    long = [at for at in chosen if x.axes[at] != 1]
    if len(long) > 1 or (long and isinstance(x.axes[long[0]], Rows) and x.axes[long[0]] != Rows()):
        raise TraceError("a quantile is taken over all rows of one column, or over one row's outputs")
    if (levels := lift(level)).ndim:
        return lift([quantile(value, each, axis, keepdims) for each in levels])

    def step(x: Traced, at: int) -> Traced:
        if x.axes[at] == 1:
            return x
        if not isinstance(x.axes[at], Rows):
            ordered = move_axis(unroll(sort(x, at)), at, 0)
            below, part = divmod(float(levels) * (len(ordered) - 1), 1)
            low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
            return move_axis((low + part * (high - low) if part else low)[None], 0, at)
        if len(places(x.axes, Rows)) == 2:
            raise TraceError("a quantile cannot be taken over pairs of rows")
        recording().has_quantile |= levels.only.number != 0.5
        return with_axes(apply(node.quantile, x, levels, kind="f"), replaced(x.axes, at, 1))

    return _reduced(step, value, axis, keepdims)


def along_vector(function: str, x: Traced, at: int) -> Traced:
    """One of the formula language's functions from a vector to another of the same length."""
    return roll(x, at).map(partial(node.call, function))


def running_total(value: Any, axis: Any = None) -> Traced:
    x = _as_number(flatten(value) if axis is None else value)
    if isinstance(x.axes[at := place(x, axis or 0)], Rows):
        return by_row_order(x, "`cumsum` over the rows")
    return x if x.axes[at] == 1 else along_vector("cumsum", x, at)


def sort(value: Any, axis: Any = ...) -> Traced:
    """Sorts along the last axis, unless `axis` is given."""
    x = flatten(value) if axis is None else lift(value)
    if isinstance(x.axes[at := x.ndim - 1 if axis is ... else place(x, axis or 0)], Rows):
        return by_row_order(x, "`sort` over the rows")
    return x if x.axes[at] == 1 else along_vector("sort", x, at)


def _shifted(value: Any, axis: Any) -> tuple[Traced, Traced]:
    """Values less their largest, so that `exp` cannot overflow, and that largest."""
    x = lift(value)
    if len(places(x.axes, Rows)) == 2 or any(isinstance(each, Rows) and each.is_paired for each in x.axes):
        return x, lift(0.0)
    largest = extreme("max", x.map(node.fixed), axis, True)
    return x - largest, largest


def _vector_axis(value: Any, axis: Any) -> tuple[Traced, int | None]:
    """The array, and the one axis that `axis` names if that is within a row."""
    x, chosen = _chosen_axes(value, axis)
    if len(chosen) == 1 and (isinstance(x.axes[chosen[0]], Vector) or x.axes[chosen[0]] == 1):
        recording().has_softmax_of_outputs = True
    is_within_row = len(chosen) == 1 and not isinstance(x.axes[chosen[0]], Rows) and x.axes[chosen[0]] != 1
    return as_kind(x, "f"), chosen[0] if is_within_row else None


def logsumexp(value: Any, axis: Any = None, keepdims: bool = False) -> Traced:
    x, at = _vector_axis(value, axis)
    if at is not None:
        return _reduced(_logsumexp_of_vector, x, at, keepdims)
    shifted, largest = _shifted(value, axis)
    return total(call("log", total(call("exp", shifted), axis, True)) + largest, axis, keepdims)


def _logsumexp_of_vector(x: Traced, at: int) -> Traced:
    x = roll(x, at).map(lambda cell: node.call("logsumexp", cell, is_vector=False))
    return with_axes(x, replaced(x.axes, at, 1))


def log_softmax(value: Any, axis: Any = None) -> Traced:
    x, at = _vector_axis(value, axis)
    return lift(value) - logsumexp(value, axis, True) if at is None else along_vector("log_softmax", x, at)


def softmax(value: Any, axis: Any = None) -> Traced:
    x, at = _vector_axis(value, axis)
    return call("exp", log_softmax(value, axis)) if at is None else along_vector("softmax", x, at)
