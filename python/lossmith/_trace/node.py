"""One operation of the formula language. Equal operations of one trace are the same object."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from .errors import present_line
from .recording import recording

# What a node's value depends on, as bits. A node with none of `DATA` is known before there is a table.
ROW, OTHER_ROW, TABLE, LEARNED, SCORE, SLOPE, NAN = (1 << bit for bit in range(7))
DATA = ROW | OTHER_ROW | TABLE | LEARNED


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


@dataclass(eq=False, slots=True, repr=False)
class Node:
    # Formula text, with a `{}` for each operand.
    template: str
    operands: tuple[Node, ...] = ()
    binding: int = Binding.ATOM
    # An operand that binds less tightly than this goes in parentheses.
    needs: tuple[int, ...] = ()
    reads: int = 0
    is_vector: bool = False
    number: float | None = None
    # The name of the score, label, column or parameter that this is.
    source: str | None = None
    # Where it is set, the node gets a statement of its own; "" leaves the name open.
    name: str | None = None
    # Why a loss that reads this node is refused.
    refusal: str | None = None


def intern(node: Node, key: Any = None) -> Node:
    """The trace's own copy of `node`. Nodes with another `key` stay apart."""
    active = recording()
    active.count_operation()
    return active.nodes.setdefault((node.template, node.operands, node.name, node.refusal, key), node)


def make(
    template: str,
    *operands: Node,
    binding: int = Binding.ATOM,
    needs: tuple[int, ...] = (),
    adds: int = 0,
    drops: int = 0,
    is_vector: bool | None = None,
) -> Node:
    """An operation that reads what its operands do, but for `adds` and `drops`."""
    reads = 0
    for operand in operands:
        reads |= operand.reads
    if is_vector is None:
        is_vector = any(operand.is_vector for operand in operands)
    return intern(Node(template, operands, binding, needs, reads & ~drops | adds, is_vector))


def constant(value: float) -> Node:
    text = repr(float(value)).removesuffix(".0")
    binding = Binding.NEGATION if text.startswith("-") else Binding.ATOM
    return intern(Node(text, binding=binding, reads=NAN if math.isnan(value) else 0, number=float(value)))


def source(name: str, is_vector: bool = False) -> Node:
    """The score, the label or a column."""
    is_bare = name.isidentifier() and name not in ("pi", "inf", "nan", "and", "or", "not")
    text = name if is_bare else f"`{literal(name).replace('`', '``')}`"
    # Only one of several labels may be missing.
    reads = ROW | SCORE | SLOPE if name == "f" else ROW | NAN if name == "y" and is_vector else ROW
    return intern(Node(text, reads=reads, is_vector=is_vector, source=name))


def literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def named(name: str, value: Node, *, is_parameter: bool = False, key: Any = None) -> Node:
    """`value`, as a statement of its own."""
    wrapper = Node("{}", (value,), reads=value.reads, is_vector=value.is_vector, name=name)
    return intern(replace(wrapper, source=name) if is_parameter else wrapper, key)


def refused(why: str, is_vector: bool = False) -> Node:
    """A value that no formula can give. The trace goes on, since the loss may not read it."""
    return intern(Node("nan", reads=ROW | NAN, is_vector=is_vector, refusal=why + present_line()))


_OPERATORS: dict[str, tuple[Binding, Callable[[Any, Any], Any]]] = {
    "or": (Binding.OR, np.logical_or),
    "and": (Binding.AND, np.logical_and),
    "<": (Binding.COMPARISON, operator.lt),
    "<=": (Binding.COMPARISON, operator.le),
    ">": (Binding.COMPARISON, operator.gt),
    ">=": (Binding.COMPARISON, operator.ge),
    "==": (Binding.COMPARISON, operator.eq),
    "!=": (Binding.COMPARISON, operator.ne),
    "+": (Binding.SUM, operator.add),
    "-": (Binding.SUM, operator.sub),
    "*": (Binding.PRODUCT, operator.mul),
    "/": (Binding.PRODUCT, operator.truediv),
    "^": (Binding.POWER, operator.pow),
}


def infix(symbol: str, a: Node, b: Node) -> Node:
    binding, compute = _OPERATORS[symbol]
    if a.number is not None and b.number is not None:
        with np.errstate(all="ignore"):
            return constant(compute(np.float64(a.number), np.float64(b.number)))
    if (simpler := _simplified(symbol, a, b)) is not None:
        return simpler
    is_whole_power = b.number is not None and b.number.is_integer()
    return make(
        f"{{}}{symbol}{{}}" if binding >= Binding.PRODUCT else f"{{}} {symbol} {{}}",
        a,
        b,
        binding=binding,
        needs=(binding + (binding in (Binding.COMPARISON, Binding.POWER)), binding + 1),
        adds=NAN if symbol == "/" or (symbol == "^" and not is_whole_power) else 0,
        drops=SLOPE | NAN if binding <= Binding.COMPARISON else 0,
    )


def _simplified(symbol: str, a: Node, b: Node) -> Node | None:
    """Leaves out what broadcasting, masks and the diagonal of pairs would otherwise write."""
    if (symbol, b.number) in (("+", 0), ("-", 0), ("*", 1), ("/", 1)):
        return a
    if (symbol, a.number) in (("+", 0), ("*", 1)):
        return b
    if a is b and not a.is_vector and not a.reads & NAN and symbol in ("-", "<", ">", "!="):
        return constant(0)
    if symbol == "and" and 1 in (a.number, b.number) and is_condition(rest := b if a.number == 1 else a):
        return rest
    if symbol == "/" and is_row_count(b) and a.template == "sum({})":
        return aggregate("mean", a.operands[0])
    return None


def is_condition(x: Node) -> bool:
    return x.binding <= Binding.COMPARISON


def negative(x: Node) -> Node:
    if x.number is not None:
        return constant(-x.number)
    return make("-{}", x, binding=Binding.NEGATION, needs=(Binding.POWER,))


def negation(x: Node) -> Node:
    if x.number is not None:
        return constant(x.number == 0)
    if x.template == "not {}" and is_condition(x.operands[0]):
        return x.operands[0]
    return make("not {}", x, binding=Binding.NOT, needs=(Binding.ATOM,), drops=SLOPE | NAN)


# The functions that give a number for every number.
_DEFINED_EVERYWHERE = {"abs", "cos", "exp", "floor", "max", "min", "clip", "sigmoid", "sign", "sin"}
_DEFINED_EVERYWHERE |= {"softplus", "log_sigmoid", "tanh", "where", "total", "softmax", "log_softmax"}


def call(function: str, *operands: Node, is_vector: bool | None = None) -> Node:
    template = f"{function}({', '.join(['{}'] * len(operands))})"
    return make(template, *operands, adds=0 if function in _DEFINED_EVERYWHERE else NAN, is_vector=is_vector)


def where(condition: Node, a: Node, b: Node) -> Node:
    if condition.number is not None:
        return a if condition.number else b
    return a if a is b else call("where", condition, a, b)


def fixed(x: Node) -> Node:
    return make("fixed({})", x, drops=SLOPE) if x.reads & SLOPE else x


def detached(x: Node) -> Node:
    """`x` as PyTorch's `detach`, `item` and `no_grad` leave it."""
    active = recording()
    active.has_detached = active.obeys_detach
    return fixed(x) if active.obeys_detach else x


def truncated(x: Node) -> Node:
    if x.number is not None:
        return constant(np.trunc(x.number))
    return infix("*", call("sign", x), call("floor", call("abs", x)))


def length(vector: Node) -> Node:
    return make("len({})", vector, drops=-1, is_vector=False)


def pack(elements: Sequence[Node]) -> Node:
    """The vector of these numbers."""
    if elements[0].template == "{}[{}]":
        whole = elements[0].operands[0]
        is_all_of_it = recording().lengths.get(whole) == len(elements)
        if is_all_of_it and all(each is element(whole, constant(k)) for k, each in enumerate(elements)):
            return whole
    return make(f"[{', '.join(['{}'] * len(elements))}]", *elements, is_vector=True)


def element(vector: Node, index: Node) -> Node:
    """`vector[index]`. A single number stands for a vector that repeats it."""
    if not vector.is_vector:
        return vector
    if index.number is not None and vector.template.startswith("["):
        return vector.operands[int(index.number)]
    return make("{}[{}]", vector, index, needs=(Binding.ATOM, 0), is_vector=False)


def aggregate(function: str, x: Node, **keys: Node | None) -> Node:
    """`sum`, `mean`, `count`, `pairs` or `rank` over rows."""
    given = {keyword: key for keyword, key in keys.items() if key is not None}
    template = f"{function}({', '.join(['{}', *(f'{keyword}={{}}' for keyword in given)])})"
    adds = TABLE | ROW if given or function in ("pairs", "rank") else TABLE
    drops = ROW | OTHER_ROW | (SLOPE if function == "rank" else 0)
    return make(template, x, *given.values(), adds=adds, drops=drops)


def quantile(x: Node, level: Node) -> Node:
    if level.number == 0.5:
        return make("median({})", x, adds=TABLE, drops=ROW | SLOPE)
    return make("quantile({}, {})", x, level, adds=TABLE, drops=ROW | SLOPE)


def is_row_count(x: Node) -> bool:
    return x.template == "sum({})" and x.operands[0].number == 1


def other(x: Node) -> Node:
    """`x` in the other row of a pair."""
    return make("other({})", x, adds=OTHER_ROW, drops=ROW) if x.reads & ROW else x


def same_row() -> Node:
    """1 where a row is paired with itself, and else 0. A sum over pairs replaces it."""
    return intern(Node("0", reads=OTHER_ROW), key="same row")


def operands_first(roots: Iterable[Node], enters: Callable[[Node], Any] = lambda _: True) -> list[Node]:
    """The nodes under `roots`, leaving out the operands of those that `enters` rejects."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if enters(node):
                stack.extend((operand, False) for operand in reversed(node.operands))
    return order


def rewrite_pair(root: Node, own: Callable[[Node], Node], others: Callable[[Node], Node], same: Node) -> Node:
    """A value of a pair, with `own` applied to its parts from this row, and `others` to the other row's."""

    def mixes_rows(node: Node) -> bool:
        return bool(node.reads & OTHER_ROW) and node.template != "other({})"

    new: dict[Node, Node] = {}
    for node in operands_first([root], mixes_rows):
        if not mixes_rows(node):
            new[node] = others(node.operands[0]) if node.reads & OTHER_ROW else own(node)
        else:
            new[node] = _rebuilt(node, [new[each] for each in node.operands]) if node.operands else same
    return new[root]


def _rebuilt(node: Node, operands: list[Node]) -> Node:
    if (symbol := node.template.strip("{} ")) in _OPERATORS and len(operands) == 2:
        return infix(symbol, *operands)
    if node.template.startswith("where("):
        return where(*operands)
    kept = node.reads & ~(ROW | OTHER_ROW)
    style: dict[str, Any] = {"binding": node.binding, "needs": node.needs, "is_vector": node.is_vector}
    return make(node.template, *operands, adds=kept, drops=~(ROW | OTHER_ROW), **style)


def swapped(pair: Node) -> Node:
    """A value of a pair, with its two rows exchanged."""
    return rewrite_pair(pair, other, lambda x: x, same_row())


def diagonal(pair: Node) -> Node:
    """A value of a pair, for a row with itself."""
    return rewrite_pair(pair, lambda x: x, lambda x: x, constant(1))


def off_diagonal(pair: Node) -> Node:
    """A value of a pair, for two different rows."""
    return rewrite_pair(pair, lambda x: x, other, constant(0))
