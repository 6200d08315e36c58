"""Cross-validation of one loss, or of several on the same folds and metrics."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from . import _core
from ._arguments import unread_columns, warn_unread
from ._table import Columns, find_columns, to_labels, to_table
from ._warnings import warn_caller
from .loss import Loss
from .metrics import MetricLike, core_metrics


class Splitter(Protocol):
    """What scikit-learn's `KFold`, `GroupKFold`, `TimeSeriesSplit` and the like have in common."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Any, Any]]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Validated:
    """How one loss did on the held-out rows. Each mapping is by the metric's name."""

    loss: Loss
    rounds: int
    """The number of rounds: with early stopping, the best."""
    curves: dict[str, np.ndarray]
    """Folds by rounds."""

    @property
    def scores(self) -> dict[str, np.ndarray]:
        """Each fold's final score."""
        return {name: curves[:, -1] for name, curves in self.curves.items()}

    @property
    def mean(self) -> dict[str, float]:
        """The mean of `scores`."""
        return {name: float(scores.mean()) for name, scores in self.scores.items()}

    @property
    def std(self) -> dict[str, float]:
        """The sample standard deviation of `scores`, which is NaN for a single fold."""
        return {name: float(it.std(ddof=1)) if len(it) > 1 else np.nan for name, it in self.scores.items()}

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {mean:.6g} ± {self.std[name]:.2g}" for name, mean in self.mean.items())
        return f"<{self.loss!r}, {self.rounds} rounds: {scores}>"


def cv(
    X: Any,
    y: Any,
    loss: Any = None,
    *,
    folds: int | Splitter | Iterable[tuple[Any, Any]] = 5,
    split: str | Splitter | None = None,
    metric: MetricLike | Sequence[MetricLike] | None = None,
    classify: bool = False,
    sample_weight: Any = None,
    base_margin: Any = None,
    group: Any = None,
    columns: Columns | None = None,
    **parameters: Any,
) -> list[Validated]:
    """Cross-validates, and returns one result for each loss.

    Parameters
    ----------
    X, y, sample_weight, base_margin, group, columns
        As for `LossmithRegressor.fit`. A column that any of the losses reads is a feature for none.
    loss
        A loss, or a list of losses to compare.
    folds
        The number of folds; or a scikit-learn splitter, which gets `group` as its `groups`; or pairs of the
        rows to train on and to test on.
    split
        `shuffled`, `stratified`, `grouped`, `grouped=COLUMN`, `time` (the rows' order) or `time=COLUMN`. Left
        out, groups stay whole if there are any, and classes are stratified. A splitter may stand here too.
    metric
        One metric or several, as for `eval_metric`. Left out, one loss is scored by itself, and several by
        log-loss for classes or else RMSE.
    classify
        Reads numeric labels as classes, whatever the loss.
    **parameters
        Training parameters. `random_state` also seeds the folds. With `early_stopping_rounds`, all folds
        stop at the round where the last metric's mean is best.
    """
    is_count = isinstance(folds, Integral)
    if isinstance(folds, Integral) and folds < 2:
        raise ValueError(f"there must be at least 2 folds, not {folds}")
    if split is not None and not is_count:
        raise ValueError("`folds` already says how the rows are divided, so leave out `split`")
    if not isinstance(split, str | None):
        folds, split = split, None
    losses = loss if isinstance(loss, list | tuple) else [] if loss is None else [loss]
    table = to_table(
        X,
        labels=to_labels(y),
        sample_weight=sample_weight,
        base_margin=base_margin,
        group=group,
        columns=columns,
    )
    outcomes = _core.cross_validate(
        {**parameters, "split": split},
        [Loss(each)._core_for(table, classify) for each in losses],
        table,
        folds=_core_folds(folds, X, y, group, table.shape[0]),
        metrics=core_metrics(metric),
        classify=classify,
    )
    warn_caller([message for *_, messages in outcomes for message in messages])
    read = [name for used, *_ in outcomes for name in used.columns]
    warn_unread(unread_columns(columns, read, [metric, split, parameters.get("also_features")]))
    return [
        Validated(
            Loss._restore(used.formula, used.name),
            rounds,
            {name: np.array(by_fold) for name, by_fold in curves},
        )
        for used, rounds, curves, _ in outcomes
    ]


def _core_folds(
    folds: Any, X: Any, y: Any, group: Any, rows: int
) -> int | list[tuple[np.ndarray, np.ndarray]]:
    """Their number, or each one's rising rows to train on and to test on."""
    if isinstance(folds, Integral):
        return int(folds)
    if isinstance(folds, str) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        raise TypeError(f"folds are a number, a scikit-learn splitter or pairs of rows, not {folds!r}")
    if hasattr(folds, "split"):
        if isinstance(group, str) and (found := find_columns(X, [group])):
            group = np.asarray(found[group])
        folds = folds.split(X, y, group)
    every_row = np.arange(rows, dtype=np.uintp)

    def listed(at: int, chosen: Any) -> np.ndarray:
        try:
            return np.sort(every_row[np.asarray(chosen)], axis=None) if len(chosen) else every_row[:0]
        except IndexError as cause:
            raise ValueError(f"fold {at} does not list rows of the data: {cause}") from None

    return [(listed(at, train), listed(at, test)) for at, (train, test) in enumerate(folds)]
