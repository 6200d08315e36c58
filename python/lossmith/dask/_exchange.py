"""Sums between the workers of one fit, over the connections that Dask keeps between them.

Each worker hosts a board, where all hand in their part and wait for the result. Small messages meet on the
first worker's board. A large sum is cut into slices for several boards, which share the load. Either way,
an exchange is one round trip.
"""

import asyncio
import concurrent.futures
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from distributed import get_worker
from distributed.core import Status

# The fewest integers that are worth a message of their own.
_LEAST_SLICE = 16_384
_PATIENCE_SECONDS = 0.1


@dataclass
class Traffic:
    """What the first worker handed in: each other worker hands in as much."""

    exchanges: int = 0
    bytes: int = 0


@dataclass
class _Meeting:
    result: asyncio.Future[Any]
    parts: dict[int, bytes] = field(default_factory=dict)


class Board:
    """The handler for messages to one worker. It lives on that worker's event loop."""

    def __init__(self) -> None:
        self._meetings: dict[tuple[str, int], _Meeting] = {}
        self._ended: set[str] = set()

    async def meet(self, attempt: str, turn: int, rank: int, workers: int, add: bool, part: bytes) -> Any:
        """All workers' parts, or their sum. It is `None` if this worker has left the attempt."""
        if attempt in self._ended:
            return None
        if (attempt, turn) not in self._meetings:
            self._meetings[attempt, turn] = _Meeting(asyncio.get_running_loop().create_future())
        meeting = self._meetings[attempt, turn]
        meeting.parts[rank] = part
        if len(meeting.parts) == workers:
            del self._meetings[attempt, turn]
            parts = [meeting.parts[each] for each in range(workers)]
            meeting.result.set_result(_add(parts) if add else parts)
        return await asyncio.shield(meeting.result)

    def end(self, attempt: str) -> None:
        """Releases all who wait here, or come later."""
        self._ended.add(attempt)
        for key in [key for key in self._meetings if key[0] == attempt]:
            self._meetings.pop(key).result.set_result(None)


def _add(parts: list[bytes]) -> bytes | None:
    if len(set(map(len, parts))) > 1:
        return None
    total = np.frombuffer(parts[0], np.uint64).copy()
    for part in parts[1:]:
        total += np.frombuffer(part, np.uint64)
    return total.tobytes()


def open_board(dask_worker: Any) -> None:
    """Runs on every worker before any of them starts to train."""
    if "lossmith_meet" not in dask_worker.handlers:
        board = dask_worker.extensions["lossmith"] = Board()
        dask_worker.handlers["lossmith_meet"] = board.meet


class Exchange:
    """One worker's side of one attempt at a fit. It is made in the Dask task that trains."""

    def __init__(self, attempt: str, addresses: list[str]) -> None:
        self._worker = get_worker()
        self._board: Board = self._worker.extensions["lossmith"]
        self._task = self._worker.state.tasks[self._worker.get_current_task()]
        self._attempt, self._addresses = attempt, addresses
        self.rank = addresses.index(self._worker.address)
        self.traffic = Traffic()

    def gather(self, mine: bytes) -> list[bytes]:
        """Every worker's bytes, in order of rank."""
        return [bytes(part) for part in self._exchange([mine], add=False)[0]]

    def sum_integers(self, values: np.ndarray) -> np.ndarray:
        """The wrapping sums over all workers."""
        slices = np.array_split(values, min(len(self._addresses), 1 + len(values) // _LEAST_SLICE))
        sums = self._exchange([each.tobytes() for each in slices], add=True)
        return np.concatenate([np.frombuffer(each, np.uint64) for each in sums])

    def close(self) -> None:
        self._worker.loop.add_callback(self._board.end, self._attempt)

    def _exchange(self, parts: list[bytes], add: bool) -> list[Any]:
        """Takes part `i` to the board of worker `i`."""
        self.traffic.exchanges += 1
        self.traffic.bytes += sum(map(len, parts))
        pending = asyncio.run_coroutine_threadsafe(self._visit(parts, add), self._worker.loop.asyncio_loop)
        # The client cancels the tasks when a worker is lost, and Dask does when the client is.
        while self._task.state in ("executing", "long-running") and self._is_alive():
            if concurrent.futures.wait([pending], _PATIENCE_SECONDS).done:
                if isinstance(error := pending.exception(), OSError):
                    raise ConnectionError(str(error)) from error
                return pending.result()
        pending.cancel()
        raise ConnectionError("the fit was cancelled")

    def _is_alive(self) -> bool:
        return self._worker.status not in (Status.closing, Status.closed, Status.failed)

    async def _visit(self, parts: list[bytes], add: bool) -> list[Any]:
        async def visit(address: str, part: bytes) -> Any:
            is_here = address == self._worker.address
            meet = self._board.meet if is_here else self._worker.rpc(address).lossmith_meet
            who: dict[str, Any] = {
                "attempt": self._attempt,
                "rank": self.rank,
                "workers": len(self._addresses),
            }
            if (result := await meet(turn=self.traffic.exchanges, add=add, part=part, **who)) is None:
                raise ConnectionError(f"the worker at {address} has left the fit")
            return result

        return await asyncio.gather(*map(visit, self._addresses, parts))
