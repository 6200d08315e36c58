"""Writes traced values as the statements of a formula."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count

from .value import Binding, Traced, TraceError, check_size

# A longer expression gets a statement of its own, which keeps lines readable and nesting shallow.
_LONGEST_EXPRESSION = 70


def _operands_first(roots: Iterable[Traced]) -> list[Traced]:
    order: list[Traced] = []
    seen: set[int] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        value, is_ready = stack.pop()
        if is_ready:
            order.append(value)
        elif id(value) not in seen:
            seen.add(id(value))
            check_size(len(seen))
            stack.append((value, True))
            stack.extend((operand, False) for operand in reversed(value.operands))
    return order


def statements(results: list[tuple[str | None, Traced]], taken: set[str]) -> Iterator[str]:
    """A statement for each result, after those for values that are used twice. `taken` names are avoided."""
    values = _operands_first(result for _, result in results)
    uses = Counter(id(operand) for value in values for operand in value.operands)
    uses.update(id(result) for _, result in results)
    wanted = [value.wanted_name for value in values if value.wanted_name]
    for name, times in Counter([*taken, *wanted]).items():
        if times > 1:
            raise TraceError(f"the loss uses the name `{name}` for two things")
    fresh = (name for number in count(1) if (name := f"t{number}") not in taken and name not in wanted)
    roots = {id(result) for _, result in results}

    written: dict[int, tuple[str, int]] = {}
    for value in values:
        operands = zip((written[id(operand)] for operand in value.operands), value.needs, strict=True)
        text = value.template.format(
            *(text if has >= needs else f"({text})" for (text, has), needs in operands)
        )
        is_long = len(text) > _LONGEST_EXPRESSION and id(value) not in roots
        if value.wanted_name is not None or (value.operands and (uses[id(value)] > 1 or is_long)):
            name = value.wanted_name or next(fresh)
            yield f"{name} = {text}"
            written[id(value)] = (name, Binding.ATOM)
        else:
            written[id(value)] = (text, value.binding)
    for label, result in results:
        text = written[id(result)][0]
        yield f"{label} = {text}" if label else text
