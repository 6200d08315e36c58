"""What is known and noted during one trace."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .errors import TraceError, present_line

if TYPE_CHECKING:
    from .node import Node

MOST_OPERATIONS = 200_000
MOST_DECISIONS = 16


class Restart(BaseException):
    """The trace must begin again with more known. It passes a user's `except Exception`."""


class NeedsLibrary(Restart):
    """The function is for JAX or PyTorch, whose arrays differ from NumPy's in their methods."""


class NeedsNumbers(Restart):
    """Python looks at these parameters, so they must be numbers."""


class NeedsWidths(Restart):
    """Python looks at the number of outputs or labels, or an operation must be written out for each."""


class NeedsSlopes(Restart):
    """The function detaches all that it computes, as a metric does, so it cannot mean that as a loss."""


class NeedsBuffers(Restart):
    """A traced value is assigned into an array such as `np.zeros(3)`, so such arrays must be traced too."""


@dataclass
class Recording:
    library: str = "numpy"
    traces_buffers: bool = False
    obeys_detach: bool = True
    has_detached: bool = False
    # Whether the function is given one row, as in `f[0]`, and not arrays of rows.
    by_row: bool = False
    nodes: dict[tuple[Any, ...], Node] = field(default_factory=dict)
    operations: int = 0
    # The length of each vector that was taken apart.
    lengths: dict[Node, int] = field(default_factory=dict)

    # One run of the function: the answers to give to `if`, the questions asked, what it declared,
    # and the parts of vectors that it took.
    answers: list[bool] = field(default_factory=list)
    questions: list[Node] = field(default_factory=list)
    declarations: list[tuple[str | None, Node]] = field(default_factory=list)
    learned: int = 0
    views: list[Any] = field(default_factory=list)

    # What real arrays must be like. Indices come with their bound, where it is known.
    columns: set[str] = field(default_factory=set)
    indices: dict[str, int | None] = field(default_factory=dict)
    conditions: set[str] = field(default_factory=set)
    levels: dict[Node, tuple[str, str]] = field(default_factory=dict)
    has_quantile: bool = False
    has_single_precision: bool = False

    # Signs of which shapes the function is written for.
    uses_row_vectors: bool = False
    has_rows_as_last_axis: bool = False
    reduces_whole_vector: bool = False
    has_softmax_of_outputs: bool = False
    has_data_beside_rows: bool = False
    line_of_implicit_pairs: str | None = None

    # Extremes over rows, which have no derivative, each with the error in case the loss depends on it.
    extremes: dict[Node, str] = field(default_factory=dict)
    # Operations that may act otherwise on real arrays, each with its line.
    suspects: dict[str, str] = field(default_factory=dict)

    def count_operation(self) -> None:
        self.operations += 1
        if self.operations > MOST_OPERATIONS:
            raise TraceError(f"the loss has more than {MOST_OPERATIONS} operations")

    def use_library(self, library: str) -> None:
        if self.library == "numpy" and library != "numpy":
            raise NeedsLibrary(library)

    def suspect(self, operation: str) -> None:
        if operation not in self.suspects:
            self.suspects[operation] = present_line()

    def decide(self, condition: Node) -> bool:
        """Answers an `if` on the whole table. The function is run again for the other answer."""
        if condition not in self.questions:
            if len(self.questions) == MOST_DECISIONS:
                raise TraceError("a loop that runs until its values meet a condition needs a fixed length")
            self.questions.append(condition)
            if len(self.answers) < len(self.questions):
                self.answers.append(True)
        return self.answers[self.questions.index(condition)]


_active: ContextVar[Recording | None] = ContextVar("recording", default=None)


def is_recording() -> bool:
    return _active.get() is not None


def recording() -> Recording:
    if (active := _active.get()) is None:
        raise TraceError("a traced value was kept beyond its trace: a loss must not store its arguments")
    return active


@contextmanager
def record(into: Recording) -> Iterator[Recording]:
    token = _active.set(into)
    try:
        yield into
    finally:
        _active.reset(token)
