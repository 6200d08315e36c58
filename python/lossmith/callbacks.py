"""What can be done after each round of a fit."""

from __future__ import annotations

import errno
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ._base import LossmithModel


@dataclass(frozen=True)
class Round:
    """A fit just after one of its rounds. A callback gets it, and may return `True` to end the fit."""

    done: int
    """The rounds made so far, without those of an `init_model`. An automatic fit's runs share each round."""
    total: int
    """`n_estimators`, or the rounds that an automatic fit now expects to have."""
    scores: dict[str, dict[str, float]]
    """This round's values, by table and metric as in `evals_result_`: `scores["validation_0"]["loss"]`.

    An automatic fit has one value, which is its best held-out score so far.
    """
    checkpoint: Callable[[], LossmithModel] = field(repr=False)
    """Gives the model so far, while the callback runs. It predicts, and `fit(resume=…)` goes on from it."""


Callback = Callable[[Round], bool | None]


def run_callbacks(callbacks: list[Callback], state: Round) -> bool:
    """Runs every callback, and says whether any asked to stop."""
    answers = [callback(state) for callback in callbacks]
    return any(answer is True or answer is np.True_ for answer in answers)


@dataclass(frozen=True)
class Checkpoint:
    """A callback that saves the model so far to `path`, for `fit(resume=path)`. A full disk is a warning."""

    path: str | os.PathLike[str]
    every: int = 10

    def __post_init__(self) -> None:
        if self.every < 1:
            raise ValueError(f"`every` must be at least 1 round, not {self.every}")

    def __call__(self, state: Round) -> None:
        if state.done % self.every == 0:
            try:
                state.checkpoint().save(self.path)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                warnings.warn(f"the checkpoint was not saved, and training goes on: {error}", stacklevel=1)


@dataclass(frozen=True)
class OptunaPruning:
    """A callback that reports a validation score to an Optuna `trial`, which may then prune the fit.

    The score is the `metric` of the last validation set, or else its last one, as for early stopping.
    """

    trial: Any
    metric: str | None = None

    def __call__(self, state: Round) -> None:
        import optuna

        table, scores = next(reversed(state.scores.items()))
        metric = self.metric or next(reversed(scores))
        if table == "train":
            raise ValueError("pruning needs a validation score: give `eval_set` or `validation_fraction`")
        if metric not in scores:
            raise ValueError(f"`{table}` has no metric `{metric}`, only {list(scores)}")
        if metric == "loss" and self.trial.study.direction == optuna.study.StudyDirection.MAXIMIZE:
            raise ValueError(
                "the study maximises, but the score is a loss. Give `eval_metric`, and in an automatic fit "
                "also `early_stopping_rounds`"
            )
        # An automatic fit has no score until its runs are first judged.
        if np.isfinite(scores[metric]):
            self.trial.report(scores[metric], state.done)
            if self.trial.should_prune():
                raise optuna.TrialPruned(f"pruned in round {state.done}")

    def __deepcopy__(self, memo: Any) -> OptunaPruning:
        """`sklearn.clone` would otherwise report to a copy of the study."""
        return self


class ProgressBar:
    """A callback that draws a bar in a terminal or a notebook, with the last table's scores."""

    def __init__(self) -> None:
        from tqdm.auto import tqdm

        self._bar = tqdm(unit="round")

    def __call__(self, state: Round) -> None:
        self.show(state.done, state.total, state.scores)

    def show(self, done: int, total: int, tables: dict[str, dict[str, float]]) -> None:
        table, scores = next(reversed(tables.items()))
        shown = ", ".join(f"{metric} {value:.5g}" for metric, value in scores.items())
        self._bar.set_postfix_str(f"{table}: {shown}", refresh=False)
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *error: Any) -> None:
        self._bar.close()
