"""Dask pauses a worker that is short of memory. It then starts no task, and a fit would wait for ever."""

import time
import warnings
from typing import Any

from distributed.core import Status

from .._warnings import FitWarning

# Spilling to disk often ends a pause within moments.
_WARNING_SECONDS = 3
_PATIENCE_SECONDS = 60

_ADVICE = (
    "Give the workers more memory, or add workers: each needs room for twice its share of the table, below "
    "Dask's `distributed.worker.memory.pause`"
)


class Pauses:
    """Tells the user of paused workers that one fit waits for, and ends the fit if they stay paused."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._since: dict[str, float] = {}
        self._reported: set[str] = set()

    def watch(self, needed: list[str]) -> None:
        """Call it often while the fit waits for these workers to start a task."""
        now, paused = time.monotonic(), self._paused(needed)
        self._since = {address: self._since.get(address, now) for address in paused}
        for address, since in self._since.items():
            cause = f"the worker at {address} is paused for want of memory"
            if now - since > _WARNING_SECONDS and address not in self._reported:
                self._reported.add(address)
                warnings.warn(f"{cause}, and the fit waits for it. {_ADVICE}", FitWarning, stacklevel=2)
            if now - since > _PATIENCE_SECONDS:
                raise MemoryError(f"{cause}, and has been for {_PATIENCE_SECONDS} seconds. {_ADVICE}")

    def watch_data(self) -> None:
        """The same while the table is computed, which goes on as long as any running worker has a task."""
        paused = self._paused(list(self._client.nthreads()))
        tasks = self._client.processing() if paused else {}
        self.watch([] if any(tasks[address] for address in tasks.keys() - paused) else paused)

    def _paused(self, addresses: list[str]) -> list[str]:
        answers = self._client.run(_is_paused, workers=addresses, on_error="ignore") if addresses else {}
        return [address for address, is_paused in answers.items() if is_paused]


def _is_paused(dask_worker: Any) -> bool:
    return dask_worker.status == Status.paused
