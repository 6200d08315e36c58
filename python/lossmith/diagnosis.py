"""Tells what a loss does on given labels."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arguments import unread_columns, warn_unread
from ._table import Columns, to_labels, to_table
from .loss import Loss, LossLike


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """The result of `diagnose`. It prints as text, and a notebook shows its plots too.

    Where a loss has several predictions or raw scores, a field that describes one is a list.
    """

    estimates: Any
    """The statistic of the labels that a prediction estimates, such as `the 80% quantile`."""
    best_constant: Any
    """The constant prediction with the least loss."""
    mean_loss: float
    """The mean loss of that constant, which a model has to beat."""
    convex: Any
    """Whether each row's loss is convex in a raw score, around these labels; `None` for coupled rows."""
    no_slope: Any
    """For a few typical labels, the intervals of a raw score in which the loss is flat."""
    domain: Any
    """The interval of a raw score in which the loss is finite."""
    svg: str
    """The plots, in the labels' own units."""
    _text: str
    _html: str

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html


def diagnose(
    loss: LossLike,
    y: Any,
    *,
    sample_weight: Any = None,
    base_margin: Any = None,
    group: Any = None,
    columns: Columns | None = None,
    classify: bool = False,
) -> Diagnosis:
    """Tells what `loss` estimates on the labels `y`, its best constant, and its shape.

    The other arguments are those of `LossmithRegressor.fit`; `classify` reads numeric labels as classes.

    >>> diagnose("max(4*(y - f), f - y)", range(999)).estimates
    'the 80% quantile'
    """
    loss, labels = Loss(loss), to_labels(y)
    warn_unread(unread_columns(columns, loss.columns, None))
    table = to_table(
        np.empty((len(labels[0].values) if labels else 0, 0)),
        labels=labels,
        sample_weight=sample_weight,
        base_margin=base_margin,
        group=group,
        columns=columns,
    )
    encoded, text, html, svg = _core.diagnose(loss._core_for(table, classify), table, classify)
    found = json.loads(encoded)
    predictions, scores = found["predictions"], found["scores"]
    return Diagnosis(
        _one_or_all([each["estimates"] for each in predictions]),
        _one_or_all([float(each["best_constant"]) for each in predictions]),
        float(found["mean_loss"]),
        _one_or_all([each["is_convex"] for each in scores]),
        _one_or_all([_by_label(each["flat"]) for each in scores]),
        _one_or_all([tuple(map(float, each["domain"])) for each in scores]),
        svg,
        text,
        html,
    )


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _by_label(flat: list[dict[str, Any]]) -> dict[str, list[tuple[float, float]]]:
    intervals: dict[str, list[tuple[float, float]]] = {}
    for each in flat:
        intervals.setdefault(each["label"], []).append((float(each["from"]), float(each["to"])))
    return intervals
