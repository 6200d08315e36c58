"""What `ops` must know of a table when it computes on plain arrays."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Given(NamedTuple):
    classes: int | None = None
    columns: Mapping[str, Any] = {}
    rows: int | None = None
    # Whether the function takes one row, which is then the whole table.
    by_row: bool = False


_given: ContextVar[Given] = ContextVar("given")


def given() -> Given:
    return _given.get(Given())


@contextmanager
def giving(facts: Given) -> Iterator[None]:
    token = _given.set(facts)
    try:
        yield
    finally:
        _given.reset(token)
