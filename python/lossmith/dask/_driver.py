"""What runs on the client: starts a task on each worker that has rows, and starts again if one is lost."""

import copy
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from distributed import KilledWorker, wait

from .. import _core
from .._base import LossmithModel
from . import _worker
from ._exchange import Traffic, open_board
from ._partitions import Table
from ._pauses import Pauses

_POLL_SECONDS = 0.25
# So many attempts in a row may fail without finishing a round.
_FRUITLESS_ATTEMPTS = 4
# How long a cluster may be without any worker.
_VACANCY_SECONDS = 60
# How often the client copies the model so far, in case all workers are lost at once.
_BACKUP_SECONDS = 30


class Driver:
    """One fit on a cluster."""

    def __init__(
        self,
        client: Any,
        estimator: LossmithModel,
        tables: list[Table],
        init_model: _core.Model | None,
        resume: _core.Model | None,
        show: Callable[[int, int, dict[str, dict[str, float]]], None] | None,
    ) -> None:
        self._client, self._estimator, self._tables, self._show = client, estimator, tables, show
        self._init_model, self._checkpoint = init_model, resume
        self._fit = f"lossmith-{uuid.uuid4().hex}"
        self._saved_rounds = 0
        self._pauses = Pauses(client)

    def run(self) -> tuple[LossmithModel, Traffic]:
        fruitless = 0
        try:
            while True:
                before = self._saved_rounds
                try:
                    return self._attempt(self._locate_partitions())
                except _Lost as lost:
                    self._back_up(self._ask(_worker.progress))
                    fruitless = 0 if self._saved_rounds > before else fruitless + 1
                    if fruitless == _FRUITLESS_ATTEMPTS:
                        raise ConnectionError(
                            f"training lost a worker {fruitless} times in a row: {lost}"
                        ) from lost
                    # The scheduler may learn of the loss later than the other workers do.
                    time.sleep(_POLL_SECONDS * 2**fruitless)
        finally:
            with suppress(OSError, RuntimeError):
                self._ask(_worker.forget)

    def _locate_partitions(self) -> list[list[str]]:
        """For each table, the worker that holds each partition of its features."""
        futures = [part for table in self._tables for parts in table.futures.values() for part in parts]
        while True:
            self._await_data(futures)
            holders = self._client.who_has(futures)
            if all(holders.get(part.key) for part in futures):
                return [[min(holders[part.key]) for part in table.futures["X"]] for table in self._tables]
            time.sleep(_POLL_SECONDS)

    def _await_data(self, futures: list[Any]) -> None:
        last_worker_seen = time.monotonic()
        while not _settled(futures) and not any(map(_has_failed, futures)):
            self._pauses.watch_data()
            if self._client.nthreads():
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > _VACANCY_SECONDS:
                raise ConnectionError(f"the cluster has had no worker for {_VACANCY_SECONDS} seconds")
        for future in filter(_has_failed, futures):
            future.result()

    def _attempt(self, holders: list[list[str]]) -> tuple[LossmithModel, Traffic]:
        addresses = list(dict.fromkeys(address for table in holders for address in table))
        attempt, tasks = uuid.uuid4().hex, []
        try:
            threads = self._client.nthreads()
            self._client.run(open_board, workers=addresses)
            for rank, address in enumerate(addresses):
                estimator = copy.copy(self._estimator)
                estimator.n_jobs = estimator.n_jobs or threads.get(address)
                job = _worker.Job(
                    self._fit, attempt, addresses, estimator, self._init_model, self._checkpoint
                )
                shares = [
                    table.share([index for index, holder in enumerate(table_holders) if holder == address])
                    for table, table_holders in zip(self._tables, holders, strict=True)
                ]
                key = f"lossmith-train-{attempt}-{rank}"
                tasks.append(self._client.submit(_worker.train, job, shares, key=key, workers=[address]))
            return self._watch(attempt, tasks, addresses)
        except (OSError, KilledWorker, CancelledError) as error:
            for progress in self._ask(_worker.progress).values():
                if progress.error is not None:
                    raise progress.error from None
            raise _Lost(error) from error
        finally:
            self._client.cancel(tasks)

    def _watch(self, attempt: str, tasks: list[Any], addresses: list[str]) -> tuple[LossmithModel, Traffic]:
        last_backup, waiting = time.monotonic(), addresses
        while not _settled(tasks[:1]):
            for task in filter(_has_failed, tasks):
                task.result()
            self._require_workers(addresses)
            if waiting:
                begun = self._ask(_worker.attempt, waiting)
                waiting = [address for address in waiting if begun.get(address) != attempt]
                self._pauses.watch(waiting)
            is_due = time.monotonic() - last_backup > _BACKUP_SECONDS
            reports = self._ask(_worker.progress, addresses[:1]) if is_due or self._show else {}
            for progress in reports.values():
                if self._show and progress.scores:
                    self._show(progress.done, progress.total, progress.scores)
            if is_due:
                self._back_up(reports)
                last_backup = time.monotonic()
        while True:
            with suppress(TimeoutError):
                return tasks[0].result(timeout=20 * _POLL_SECONDS)
            self._require_workers(addresses[:1])

    def _require_workers(self, addresses: list[str]) -> None:
        """A task whose worker is gone does not fail: it waits for that worker for ever."""
        for address in set(addresses) - self._client.nthreads().keys():
            raise ConnectionError(f"the worker at {address} is gone")

    def _back_up(self, reports: dict[str, _worker.Progress]) -> None:
        """Fetches the model of the worker that has finished the most rounds."""
        for address, progress in sorted(reports.items(), key=lambda report: -report[1].done):
            if progress.done > self._saved_rounds and (
                model := self._ask(_worker.checkpoint, [address]).get(address)
            ):
                self._checkpoint, self._saved_rounds = model, progress.done

    def _ask(self, question: Callable[..., Any], addresses: list[str] | None = None) -> dict[str, Any]:
        """The answers of those workers that can still give one."""
        return self._client.run(question, self._fit, workers=addresses, on_error="ignore")


class _Lost(Exception):
    """An attempt ended because a worker could not be reached."""


def _settled(futures: list[Any]) -> bool:
    """Waits a moment for all futures to finish or fail."""
    with suppress(TimeoutError, CancelledError):
        wait(futures, timeout=_POLL_SECONDS)
        return True
    return any(future.cancelled() for future in futures)


def _has_failed(future: Any) -> bool:
    return future.status in ("error", "cancelled")
