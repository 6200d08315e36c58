"""The axes whose length is not known while a function is traced. Any other axis is an `int`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from .. import node
from ..errors import ShapeError
from ..node import Node
from ..recording import NeedsWidths, recording

# A longer array of numbers beside the rows is taken for data, and a shorter one for constants of the outputs.
_MOST_CONSTANTS = 16


class Vector:
    """An axis along a vector of the formula language, such as a row's outputs."""

    def __init__(self, length: Node, size: int | None = None, is_learned: bool = False) -> None:
        self.length = length
        self.size = size
        # One score beside learned constants stays one score, so their length says nothing of another's.
        self.is_learned = is_learned
        # The least size that the function's indices allow.
        self.least = 1
        # Axes of which the size follows from this one's, each with how much longer it is.
        self._tied: list[tuple[Vector, int]] = []

    @classmethod
    def along(cls, vector: Node, size: int | None = None) -> Vector:
        length = node.length(vector) if size is None else node.constant(size)
        return cls(length, size, bool(vector.reads & node.LEARNED))

    def tie(self, other: Vector, longer_by: int = 0) -> None:
        """Notes that `other` has `longer_by` elements more."""
        if other is self or self.is_learned != other.is_learned or (other, longer_by) in self._tied:
            return
        self._tied.append((other, longer_by))
        other._tied.append((self, -longer_by))
        if self.size is not None:
            other.settle(self.size + longer_by)
        elif other.size is not None:
            self.settle(other.size - longer_by)

    def ties(self) -> dict[Vector, int]:
        """This axis and all that are tied to it, each with how much longer it is."""
        found, stack = {self: 0}, [self]
        while stack:
            axis = stack.pop()
            new = {other: found[axis] + longer_by for other, longer_by in axis._tied if other not in found}
            found.update(new)
            stack.extend(new)
        return found

    def settle(self, size: int) -> None:
        if self.size is None:
            self.size = size
            for other, longer_by in self._tied:
                other.settle(size + longer_by)
        elif self.size != size:
            raise ShapeError(f"an axis of {self.size} elements cannot be combined with one of {size}")

    def known_size(self) -> int:
        if self.size is None:
            raise NeedsWidths
        return self.size

    def spread(self, value: Node) -> Node:
        """`value` as a vector along this axis, though it may be one number for all elements."""
        if value.is_vector:
            return value
        return node.infix("+", value, node.infix("*", node.constant(0), self.positions()))

    def positions(self) -> Node:
        return node.call("range", self.length, is_vector=True)

    def __repr__(self) -> str:
        return "outputs" if self.size is None else str(self.size)


@dataclass(frozen=True)
class Rows:
    """An axis along the table's rows, or along the elements of a flattened array that has such an axis."""

    # The condition that selected them, if any did.
    mask: Node | None = None
    # The vector that each row adds to a flattened array.
    inner: Vector | None = None
    # Whether this runs over all pairs of rows.
    is_paired: bool = False

    @property
    def is_flattened(self) -> bool:
        return self.inner is not None or self.is_paired

    def __repr__(self) -> str:
        return f"{'selected ' if self.mask else ''}{'elements' if self.is_flattened else 'rows'}"


Axis: TypeAlias = int | Vector | Rows
Axes: TypeAlias = tuple[Axis, ...]


def extent(axis: Axis) -> int:
    """How many cells an array holds along this axis."""
    return axis if isinstance(axis, int) else 1


def places(axes: Axes, kind: type) -> list[int]:
    return [at for at, axis in enumerate(axes) if isinstance(axis, kind)]


def is_data(axis: Axis) -> bool:
    size = axis.size if isinstance(axis, Vector) else axis
    return isinstance(size, int) and size > _MOST_CONSTANTS


def common(a: Axis, b: Axis) -> Axis | None:
    """The axis that two broadcast to, or `None` if they cannot."""
    if a == 1 or b == 1 or a == b:
        return b if a == 1 else a
    if isinstance(a, Rows) and isinstance(b, Rows):
        if (a.mask, a.is_paired, a.inner is None) != (b.mask, b.is_paired, b.inner is None):
            return None
        if a.inner and b.inner:
            a.inner.tie(b.inner)
        return a
    if isinstance(a, Rows) or isinstance(b, Rows):
        recording().has_data_beside_rows |= is_data(a) or is_data(b)
        return None
    if isinstance(b, Vector) and (isinstance(a, int) or b.is_learned):
        a, b = b, a
    if not isinstance(a, Vector):
        return None
    if isinstance(b, Vector):
        a.tie(b)
    else:
        a.settle(b)
    return a
