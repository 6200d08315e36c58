"""The placeholder that stands for an array while a function is traced."""

from __future__ import annotations

import dis
import math
import sys
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..._columns import is_instance
from .. import node
from ..errors import ShapeError, TraceError
from ..node import Node
from ..recording import NeedsNumbers, NeedsWidths, recording
from .axes import Axes, Axis, Rows, Vector, extent

LONGEST_VECTOR = 1000
USE_A_COLUMN = (
    "For a value that differs by row, give the function a further argument, "
    "and pass the column of that name in `X` or in `columns=`"
)
NO_LOOP = (
    "a loss is traced once for all rows, so it cannot loop over them or count them in Python. "
    "Write the body for whole arrays, as in `np.mean(np.where(f < y, a, b))`"
)
_NO_BRANCH = (
    "a loss is traced once for all rows, so `if`, `and`, `or`, `not`, `min` and `max` cannot look at "
    "its values. Write `np.where(condition, a, b)`, `&`, `|`, `~`, `np.minimum` and `np.maximum`"
)
NO_NUMBER = (
    "a traced value is not a Python number, so `float` and the `math` module cannot take it. "
    "Write `np.exp` for `math.exp`, `np.log` for `math.log`, and so on"
)


class Traced(NDArrayOperatorsMixin):
    """An array of nodes. Along rows or a vector it has one cell, whose node stands for every element.

    At most one axis is a vector. With two axes of rows, the second is read through `other(…)`.
    `kind` is NumPy's letter for booleans, integers or floats.
    """

    def __init__(self, axes: Axes, cells: Any, kind: str = "f") -> None:
        if isinstance(cells, Node):
            cells = np.full([extent(axis) for axis in axes], cells, dtype=object)
        torch = sys.modules.get("torch") if recording().library == "torch" else None
        if torch is not None and not torch.is_grad_enabled():
            cells = each_cell(node.detached, cells)
        self.axes: Axes = axes
        self.cells: np.ndarray = cells
        self.kind = kind

    def map(self, function: Callable[[Node], Node], kind: str | None = None) -> Traced:
        return Traced(self.axes, each_cell(function, self.cells), kind or self.kind)

    @property
    def only(self) -> Node:
        """The node of an array that has one cell."""
        return self.cells.item()

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(size_of, self.axes))

    def __getattr__(self, name: str) -> Any:
        from ..libraries import attribute

        return attribute(self, name)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        from ..libraries.ufuncs import apply_ufunc

        return apply_ufunc(ufunc.__name__, method, *inputs, **keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        from ..libraries import dispatch

        return dispatch(function, arguments, keywords)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        from ..libraries import dispatch

        recording().use_library("torch")
        return dispatch(function, arguments, keywords or {})

    def __getitem__(self, key: Any) -> Traced:
        from .indexing import read

        return read(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        from .assignment import write

        write(self, key, value)

    def __eq__(self, other: Any) -> Any:
        return np.equal(self, other) if other is not None else False

    def __ne__(self, other: Any) -> Any:
        return np.not_equal(self, other) if other is not None else True

    def __len__(self) -> int:
        if not self.axes:
            raise ShapeError("a single number has no length")
        if isinstance(first := self.axes[0], Rows):
            raise TraceError(NO_LOOP)
        return first if isinstance(first, int) else first.known_size()

    def __iter__(self) -> Iterator[Traced]:
        caller = sys._getframe(1)
        is_unpacked = dis.opname[caller.f_code.co_code[caller.f_lasti]].startswith("UNPACK")
        if is_unpacked and self.axes and isinstance(self.axes[0], Rows):
            raise ShapeError("rows cannot be unpacked. For the outputs, write `mu, sigma = f.T`")
        return iter([self[at] for at in range(len(self))])

    def __bool__(self) -> bool:
        is_one_number = all(axis == 1 for axis in self.axes)
        if is_one_number and self.only.reads & node.DATA and not self.only.reads & node.ROW:
            return recording().decide(self.only)
        return bool(self.number(_NO_BRANCH))

    def __float__(self) -> float:
        return self.number(NO_NUMBER)

    def __int__(self) -> int:
        return int(self.number(NO_NUMBER))

    def __round__(self, digits: int = 0) -> Any:
        return np.round(self, digits)

    def __index__(self) -> int:
        advice = "to look a traced value up in a list, write `np.array(table)[y]` or `ops.vector(table)[y]`"
        return int(self.number(advice))

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        self.require_numbers()
        raise TraceError(
            "a traced value cannot become a real array, as this function or assignment needs. Build arrays "
            "with `np.stack` or `np.zeros_like(f)`, and compute with NumPy, `scipy.special` or `lossmith.ops`"
        )

    def number(self, refusal: str) -> float:
        """This value as a Python number, which only one that does not depend on the table can be."""
        self.require_numbers()
        if any(axis != 1 for axis in self.axes) or self.only.number is None:
            raise TraceError(refusal)
        return self.only.number

    def require_numbers(self) -> None:
        """If this follows from parameters and widths alone, starts again with those as numbers."""
        if any(cell.reads & node.DATA for cell in self.cells.flat):
            return
        nodes = node.operands_first(self.cells.flat, lambda each: each.template != "len({})")
        if parameters := {each.source for each in nodes if each.source and each.name}:
            raise NeedsNumbers(parameters)
        if any(each.template == "len({})" for each in nodes):
            raise NeedsWidths

    def __repr__(self) -> str:
        return f"<traced array of shape {self.axes}>"


def _size_comparison(ufunc: np.ufunc) -> Any:
    def compare(self: Size, other: Any) -> Any:
        axis = self.axis
        if isinstance(other, Size) and ufunc in (np.equal, np.not_equal):
            if isinstance(axis, Vector) and isinstance(other.axis, Vector):
                axis.tie(other.axis)
                return ufunc is np.equal
            if isinstance(axis, Vector) or isinstance(other.axis, Vector) or axis == other.axis:
                return (axis == other.axis) == (ufunc is np.equal)
        # A table has more than a couple of rows, and a vector has elements.
        exceeded = 0 if isinstance(axis, Vector) else 2 if axis.mask is None else -1
        if isinstance(other, int) and other <= exceeded:
            return bool(ufunc(math.inf, other))
        return ufunc(self, other)

    return compare


class Size(Traced):
    """The length of an axis of rows, or of a vector that may have any."""

    def __init__(self, axis: Rows | Vector) -> None:
        from .reductions import count

        super().__init__((), count(axis), "i")
        self.axis = axis

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _size_comparison, [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]
    )

    def __bool__(self) -> bool:
        return bool(self > 0)

    def __index__(self) -> int:
        return int(self.number(NO_LOOP))

    def __call__(self, *arguments: Any) -> NoReturn:
        """`x.size(0)` is PyTorch's."""
        recording().use_library("torch")
        raise TraceError("a size is a number, which cannot be called")


def size_of(axis: Axis) -> Any:
    if isinstance(axis, Vector) and axis.size is not None:
        return axis.size
    return axis if isinstance(axis, int) else Size(axis)


def each_cell(function: Callable[..., Node], *cells: np.ndarray) -> np.ndarray:
    # NumPy would warn of a NaN among constants.
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(function, len(cells), 1)(*cells), dtype=object)


def holds_traced(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_traced, value))
    return isinstance(value, Traced)


def as_numpy(value: Any) -> Any:
    """A constant of JAX, PyTorch or pandas as NumPy's. Anything else stays as it is."""
    if is_instance(value, "torch", "Tensor"):
        if value.requires_grad:
            raise TraceError("a tensor that PyTorch would fit is not fitted here: write `ops.learn(start)`")
        return value.cpu().numpy()
    is_foreign = is_instance(value, "jax", "Array") or is_instance(value, "pandas", "Series")
    return np.asarray(value) if is_foreign else value


def lift(value: Any) -> Traced:
    """A number, or a list or array of numbers and traced values, as a traced value."""
    if isinstance(value, Traced):
        return value
    if holds_traced(value):
        from .shapes import stack

        return stack(value)
    if isinstance(value := as_numpy(value), complex):
        raise TraceError(
            "a loss computes with real numbers. For an angle, write `np.arctan2(np.sin(x), np.cos(x))`"
        )
    is_numeric = isinstance(value, Real | np.generic | np.ndarray | list | tuple | range)
    if (
        not is_numeric
        or (array := np.asarray(value, None if _fits(value) else float)).dtype.kind not in "biuf"
    ):
        raise TraceError(f"a loss cannot compute with a {type(value).__name__}. {USE_A_COLUMN}")
    if max(array.shape, default=0) > LONGEST_VECTOR:
        raise TraceError(f"the loss uses an array of {max(array.shape)} values. {USE_A_COLUMN}")
    return Traced(array.shape, each_cell(node.constant, array), array.dtype.kind.replace("u", "i"))


def _fits(value: Any) -> bool:
    """Whether NumPy has a type for it, as it has not for a fraction or a huge integer."""
    return not isinstance(value, Real) or np.asarray(value).dtype != object
