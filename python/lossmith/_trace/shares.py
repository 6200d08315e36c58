"""Takes the mean over rows off a loss, since training takes it anyway."""

from . import node
from .node import Node

# Below this many terms and factors, means are left as they are written.
_DEEPEST = 50


def row_share(value: Node) -> Node:
    """A value of each row whose mean is `value`, with as few sums over rows as a glance shows."""
    return _share(value, 0, _DEEPEST) or value


def _share(value: Node, counts: int, depth: int) -> Node | None:
    """The same for `value` divided `counts` times by the number of rows."""
    if (value.template, counts) in (("mean({})", 0), ("sum({})", 1)):
        return value.operands[0]
    found = None
    if depth and value.reads & node.TABLE:
        found = _share_of_parts(value, counts, depth - 1)
    return found or (value if counts == 0 else None)


def _share_of_parts(value: Node, counts: int, depth: int) -> Node | None:
    if value.template == "-{}":
        share = _share(value.operands[0], counts, depth)
        return share and node.negative(share)
    if value.template in ("{} + {}", "{} - {}"):
        # Both terms may be one large expression, which must not be visited twice at each level.
        a, b = (
            _share(term, counts, depth if at == 0 else depth // 2) for at, term in enumerate(value.operands)
        )
        return a and b and node.infix(value.template[3], a, b)
    if value.template in ("{}*{}", "{}/{}"):
        symbol, (a, b) = value.template[2], value.operands
        if factor := _factor(b):
            share = _share(a, counts + (factor[1] if symbol == "/" else -factor[1]), depth)
            return share and node.infix(symbol, share, factor[0])
        if symbol == "*" and (factor := _factor(a)):
            share = _share(b, counts - factor[1], depth)
            return share and node.infix("*", factor[0], share)
    return None


def _factor(value: Node, depth: int = 3) -> tuple[Node, int] | None:
    """`value` as a constant and a power of the number of rows, such as `100/len(y)`."""
    if not value.reads & node.DATA:
        return value, 0
    if node.is_row_count(value):
        return node.constant(1), 1
    if depth and value.template in ("{}*{}", "{}/{}"):
        a, b = (_factor(operand, depth - 1) for operand in value.operands)
        if a and b:
            return node.infix(value.template[2], a[0], b[0]), a[1] + (
                b[1] if "*" in value.template else -b[1]
            )
    return None
