"""What runs on each worker: the ordinary fit on its own rows, and what it keeps for the client."""

from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from distributed import secede

from .. import _core
from .._base import LossmithModel
from ..callbacks import Round, run_callbacks
from ._exchange import Exchange, Traffic
from ._partitions import join


@dataclass
class Progress:
    """How far a fit has come on one worker. It outlives an attempt that fails."""

    done: int = 0
    total: int = 0
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    error: Exception | None = None


@dataclass
class _Record:
    attempt: str | None = None
    progress: Progress = field(default_factory=Progress)
    checkpoint: _core.Model | None = None
    next_checkpoint: float = 0.0


# By fit and worker, since the workers of a local cluster may share a process.
_records: dict[tuple[str, str], _Record] = {}


@dataclass(frozen=True)
class Job:
    """What all workers are told."""

    fit: str
    attempt: str
    addresses: list[str]
    estimator: LossmithModel
    init_model: _core.Model | None
    resume: _core.Model | None


def train(job: Job, shares: list[dict[str, Any]]) -> tuple[LossmithModel, Traffic] | None:
    """Trains on one share of each table. The first worker returns the model, which all have."""
    exchange = Exchange(job.attempt, job.addresses)
    record = _records.setdefault((job.fit, job.addresses[exchange.rank]), _Record())
    record.attempt = job.attempt
    # A task that waits for others must not hold a slot that they, or another fit, may need.
    secede()
    estimator = type(job.estimator)(**job.estimator.get_params(deep=False))
    callbacks = list(estimator.callbacks or [])

    def after_round(state: Round) -> bool:
        # An automatic fit's checkpoint takes long to make, so it gets a small share of the time.
        if estimator.n_estimators is not None or monotonic() >= record.next_checkpoint:
            began = monotonic()
            record.checkpoint = state.checkpoint()._model
            record.next_checkpoint = began + 10 * (monotonic() - began)
        record.progress = Progress(state.done, state.total, state.scores)
        if not callbacks:
            return False
        stop = exchange.rank == 0 and run_callbacks(callbacks, state)
        return exchange.gather(bytes([stop]))[0] == bytes([True])

    try:
        tables = [join(**share) for share in shares]
        estimator._fit(tables, job.init_model, job.resume, [after_round], exchange)
    except Exception as error:
        # The others now fail for want of this worker, so the cause is noted before they can.
        if not isinstance(error, ConnectionError):
            record.progress.error = error
        raise
    finally:
        exchange.close()
    return (estimator.set_params(callbacks=None), exchange.traffic) if exchange.rank == 0 else None


def attempt(fit: str, dask_worker: Any) -> str | None:
    """The last attempt that this worker has begun."""
    return _records.get((fit, dask_worker.address), _Record()).attempt


def progress(fit: str, dask_worker: Any) -> Progress:
    return _records.get((fit, dask_worker.address), _Record()).progress


def checkpoint(fit: str, dask_worker: Any) -> _core.Model | None:
    return _records.get((fit, dask_worker.address), _Record()).checkpoint


def forget(fit: str, dask_worker: Any) -> None:
    _records.pop((fit, dask_worker.address), None)
