"""Writes nodes as the statements of a formula."""

from collections import Counter
from collections.abc import Mapping
from itertools import count

from .errors import TraceError
from .node import ROW, Binding, Node, operands_first

RESERVED = {"f", "y", "predict", "domain", "pi", "inf", "nan"}

# A longer expression gets a statement of its own, which keeps lines readable and nesting shallow.
_LONGEST_EXPRESSION = 70

Statement = tuple[str | None, Node]


def formula(results: list[Statement], instead: Mapping[Node, str] | None = None) -> str:
    """A statement for each result, after those for values that are used twice.

    `instead` gives other templates for some nodes, which must hold together as a call does.
    """
    instead = instead or {}
    nodes = operands_first((result for _, result in results), lambda node: instead.get(node, "{}").count("{"))
    uses = Counter(operand for node in nodes for operand in node.operands)
    uses.update(result for _, result in results)
    columns = {node.source for node in nodes if node.source and node.reads & ROW}
    taken = Counter([*(columns | RESERVED), *(node.name for node in nodes if node.name)])
    for name, times in taken.items():
        if times > 1:
            raise TraceError(f"the loss uses the name `{name}` for two things")
    fresh = (name for number in count(1) if (name := f"t{number}") not in taken)
    roots = {result for _, result in results}

    lines = []
    written: dict[Node, tuple[str, int]] = {}
    for node in nodes:
        template, binding = (
            (instead[node], Binding.ATOM) if node in instead else (node.template, node.binding)
        )
        operands = [written[operand] for operand in node.operands if "{" in template]
        parts = zip(operands, node.needs or [0] * len(operands), strict=False)
        text = template.format(*(text if has >= needs else f"({text})" for (text, has), needs in parts))
        is_long = len(text) > _LONGEST_EXPRESSION and node not in roots
        # A name for a list of numbers would be a parameter.
        is_shared = uses[node] > 1 and any(operand.number is None for operand in node.operands)
        if node.name is not None or (node.operands and (is_shared or is_long) and not _is_brief(node, text)):
            name = node.name or next(fresh)
            lines.append(f"{name} = {text}")
            written[node] = (name, Binding.ATOM)
        else:
            written[node] = (text, binding)
    lines += [f"{label} = {written[result][0]}" if label else written[result][0] for label, result in results]
    return "\n".join(lines)


def _is_brief(node: Node, text: str) -> bool:
    """Whether the text, such as `f[0]` or `y - f`, reads better than a name would."""
    return len(text) <= 6 and not any(operand.operands for operand in node.operands)
