"""The placeholder that stands for a number, or a row's vector, while a function is traced."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from numbers import Real
from typing import Any, NoReturn

import numpy as np

MOST_OPERATIONS = 200_000


class TraceError(TypeError, ValueError):
    """A Python loss does something that cannot be written as a formula."""


def check_size(operations: int) -> None:
    if operations > MOST_OPERATIONS:
        raise TraceError(f"the loss has more than {MOST_OPERATIONS} operations")


class Binding(IntEnum):
    """How tightly a piece of formula text holds together."""

    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    NEGATION = 7
    POWER = 8
    ATOM = 9


Operator = Callable[["Traced", Any], "Traced"]


def _infix(template: str, binding: Binding, left: int = 0, right: int = 1) -> tuple[Operator, Operator]:
    """An operator and its reflection. Each operand must bind so much more tightly than the operator."""

    def apply(a: Any, b: Any) -> Traced:
        return Traced(template, (lift(a), lift(b)), binding, (binding + left, binding + right))

    return apply, lambda b, a: apply(a, b)


def _comparison(symbol: str) -> Any:
    return _infix(f"{{}} {symbol} {{}}", Binding.COMPARISON, left=1)[0]


def _refuse(message: str) -> Any:
    def method(*args: Any, **kwargs: Any) -> NoReturn:
        raise TraceError(message)

    return method


class Traced:
    """One operation of a loss: a piece of formula text, with a `{}` for each operand."""

    __slots__ = ("binding", "depth", "needs", "operands", "template", "wanted_name")

    def __init__(
        self,
        template: str,
        operands: tuple[Traced, ...] = (),
        binding: Binding = Binding.ATOM,
        needs: tuple[int, ...] | None = None,
    ) -> None:
        self.template = template
        self.operands = operands
        self.binding = binding
        # A loop that is far too long ends here, before it has filled the memory.
        self.depth: int = 1 + max((operand.depth for operand in operands), default=0)
        check_size(self.depth)
        # An operand that binds less tightly than this goes in parentheses.
        self.needs = needs or (0,) * len(operands)
        # Where it is set, the operation gets a statement of its own; "" leaves the name open.
        self.wanted_name: str | None = None

    __add__, __radd__ = _infix("{} + {}", Binding.SUM)
    __sub__, __rsub__ = _infix("{} - {}", Binding.SUM)
    __mul__, __rmul__ = _infix("{}*{}", Binding.PRODUCT)
    __truediv__, __rtruediv__ = _infix("{}/{}", Binding.PRODUCT)
    __pow__, __rpow__ = _infix("{}^{}", Binding.POWER, left=1)
    __and__, __rand__ = _infix("{} and {}", Binding.AND)
    __or__, __ror__ = _infix("{} or {}", Binding.OR)
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, ["<", "<=", ">", ">=", "==", "!="])

    def __xor__(self, other: Any) -> Traced:
        raise TraceError("`^` is not a power in Python: write `x ** 2`, or `a != b` for exclusive or")

    __rxor__ = __xor__

    def __neg__(self) -> Traced:
        return Traced("-{}", (self,), Binding.NEGATION, (Binding.POWER,))

    def __pos__(self) -> Traced:
        return self

    def __invert__(self) -> Traced:
        return Traced("not {}", (self,), Binding.NOT, (Binding.ATOM,))

    def __abs__(self) -> Traced:
        return call("abs", self)

    def __floordiv__(self, other: Any) -> Traced:
        return call("floor", self / other)

    def __rfloordiv__(self, other: Any) -> Traced:
        return call("floor", lift(other) / self)

    def __mod__(self, other: Any) -> Traced:
        return call("mod", self, other)

    def __rmod__(self, other: Any) -> Traced:
        return call("mod", other, self)

    def __matmul__(self, other: Any) -> Traced:
        from .numpy_calls import dot

        return dot(self, other)

    def __rmatmul__(self, other: Any) -> Traced:
        from .numpy_calls import dot

        return dot(other, self)

    def __getitem__(self, key: Any) -> Traced:
        indices = key if isinstance(key, tuple) else (key,)
        # In `f[:, 0]` and `y[:, None]`, the first index is that of the rows, and `None` only broadcasts.
        if len(indices) > 1 and (indices[0] is Ellipsis or _is_whole(indices[0])):
            indices = indices[1:]
        result = self
        for index in indices:
            if index is not None and not _is_whole(index):
                result = result._subscript(index)
        return result

    def _subscript(self, index: Any) -> Traced:
        if not isinstance(index, slice):
            if isinstance(index, Traced) and index.binding <= Binding.COMPARISON:
                raise TraceError("a loss cannot select rows with a mask: write `np.where(mask, x, 0)`")
            return Traced("{}[{}]", (self, lift(index)), needs=(Binding.ATOM, 0))
        if index.step not in (None, 1):
            raise TraceError("a slice of a traced vector cannot have a step")
        start, stop = ("" if end is None else int(end) for end in (index.start, index.stop))
        return Traced(f"{{}}[{start}:{stop}]", (self,), needs=(Binding.ATOM,))

    def astype(self, dtype: Any) -> Traced:
        """Comparisons are 0 or 1 already, so only a cast to `bool` or to integers changes anything."""
        kind = np.dtype(dtype).kind
        if kind == "f" or self.binding <= Binding.COMPARISON:
            return self
        return self != 0 if kind == "b" else call("sign", self) * call("floor", abs(self))

    def __getattr__(self, name: str) -> Any:
        if name in ("clip", "cumsum", "dot", "max", "mean", "min", "std", "sum", "var"):
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        raise AttributeError(
            f"a traced value has no `.{name}`: write the loss of one row, with operators and NumPy functions"
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Traced:
        from .numpy_calls import trace_ufunc

        return trace_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Traced:
        from .numpy_calls import trace_function

        return trace_function(function, args, kwargs)

    __bool__ = _refuse(
        "a loss is traced once for all rows, so `if`, `and`, `or`, `not`, `min` and `max` cannot look at "
        "its values. Write `np.where(condition, a, b)`, `&`, `|`, `~`, `np.minimum` and `np.maximum`"
    )
    __float__ = __int__ = __round__ = __trunc__ = __floor__ = __ceil__ = _refuse(
        "a traced value is not a Python number, so `float` and the `math` module cannot take it. "
        "Write `np.exp` for `math.exp`, `np.log` for `math.log`, and so on"
    )
    __index__ = _refuse(
        "to look a traced value up in a list or an array, write `lossmith.ops.vector(table)[y]`"
    )
    __array__ = _refuse(
        "a traced value cannot become an array. Leave out `np.asarray`; write `np.stack` for `np.array`, "
        "and `lossmith.ops.vector(table)[y]` for `table[y]`; take `logsumexp` and `softmax` from "
        "`lossmith.ops`; and use NumPy and `scipy.special`, not `scipy.stats`, JAX or PyTorch"
    )
    __iter__ = __len__ = _refuse(
        "a traced value has no length. Write the loss of one row: `f[0]` and `f[1]` are its outputs, "
        "`lossmith.ops.total(v)` adds up its vector, and `lossmith.ops.mean(x)` averages over rows"
    )
    __setitem__ = _refuse("a traced value cannot be assigned into: write `x = np.where(mask, new, x)`")

    def __repr__(self) -> str:
        return f"<traced {self.template.format(*['…'] * len(self.operands))}>"


def _is_whole(index: Any) -> bool:
    return isinstance(index, slice) and index.start is None and index.stop is None and index.step is None


def lift(value: Any) -> Traced:
    """A number, or a list or array of numbers and traced values, as a traced value."""
    if isinstance(value, Traced):
        return value
    if isinstance(value, Real | np.bool_):
        text = repr(float(value)).removesuffix(".0")
        return Traced(text, binding=Binding.NEGATION if text.startswith("-") else Binding.ATOM)
    if isinstance(value, np.ndarray):
        return lift(value.tolist())
    if isinstance(value, list | tuple | range):
        if len(value) > _LONGEST_VECTOR:
            raise TraceError(f"the loss uses an array of {len(value)} values. {_USE_A_COLUMN}")
        return Traced(f"[{', '.join(['{}'] * len(value))}]", tuple(map(lift, value)))
    if isinstance(value, type):
        # A library function is asking what kind of array it was given, as SciPy's `logsumexp` does.
        raise TraceError("the loss calls a function that needs real arrays; use one from `lossmith.ops`")
    raise TraceError(f"a loss cannot compute with a {type(value).__name__}. {_USE_A_COLUMN}")


_LONGEST_VECTOR = 1000
_USE_A_COLUMN = (
    "For a value that differs by row, give the function a further argument, "
    "and pass the column of that name in `X` or in `columns=`"
)


def call(function: str, *arguments: Any, **keywords: Any) -> Traced:
    """A call of one of the formula language's functions. Keywords that are `None` are left out."""
    given = {key: value for key, value in keywords.items() if value is not None}
    slots = ["{}"] * len(arguments) + [f"{key}={{}}" for key in given]
    return Traced(f"{function}({', '.join(slots)})", tuple(map(lift, [*arguments, *given.values()])))
