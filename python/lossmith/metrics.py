"""Measures of a model on its validation sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .loss import Loss


@dataclass(frozen=True)
class Metric:
    """A Python function as a metric.

    It is called as `function(y, predictions)`, with `sample_weight=` where the rows are weighted. A
    classifier's `y` is the position of the class in `class_order_`, and its predictions are probabilities.
    Left out, `higher_is_better` is true for a name that ends in `_score`, as in scikit-learn.
    """

    function: Callable[..., float]
    name: str | None = None
    higher_is_better: bool | None = None

    def __call__(self, y: np.ndarray, predictions: np.ndarray, sample_weight: np.ndarray | None) -> float:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self.function(y, predictions, **weights))


MetricLike = str | Loss | Metric | Callable[..., float]


def core_metrics(metrics: MetricLike | Sequence[MetricLike] | None) -> list[Any]:
    """Each metric as the compiled core takes it: a name or formula, or a named function."""
    if metrics is None:
        return []
    converted: list[Any] = []
    for metric in metrics if isinstance(metrics, list | tuple) else [metrics]:
        if isinstance(metric, Loss):
            converted.append(metric.formula)
        elif isinstance(metric, str):
            converted.append(metric)
        elif callable(metric):
            metric = metric if isinstance(metric, Metric) else Metric(metric)
            name = metric.name or _name_of(metric.function)
            if any(isinstance(earlier, tuple) and earlier[0] == name for earlier in converted):
                raise ValueError(f"two metrics are named `{name}`: wrap one in `Metric(function, name=…)`")
            higher = name.endswith("_score") if metric.higher_is_better is None else metric.higher_is_better
            converted.append((name, higher, metric))
        else:
            raise TypeError(f"a metric is a name, a formula or a function, not {metric!r}")
    return converted


def _name_of(function: Any) -> str:
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)
