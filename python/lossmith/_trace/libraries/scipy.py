"""SciPy's special functions, and the few measures of SciPy and scikit-learn that losses are built on."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import products, reductions
from ..arrays.broadcast import call
from ..arrays.traced import Traced, lift
from .numpy import ELEMENTWISE


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Traced:
    if b is None:
        return reductions.logsumexp(a, axis, keepdims)
    return call("log", reductions.total(b * call("exp", a), axis, keepdims))


SPECIAL: dict[str, Callable[..., Any]] = {
    **ELEMENTWISE,
    "digamma": ELEMENTWISE["psi"],
    "softplus": lambda x: call("softplus", x),
    "polygamma": lambda n, x: call("polygamma", operator.index(n), x),
    "factorial": lambda n: call("exp", call("lgamma", n + 1)),
    "logsumexp": logsumexp,
    "softmax": reductions.softmax,
    "log_softmax": reductions.log_softmax,
}


class Correlation(NamedTuple):
    """What `pearsonr` gives. Its p-value is not traced."""

    statistic: Traced
    pvalue: None = None


def _entropy(pk: Any, qk: Any = None, *, axis: Any = 0) -> Traced:
    p, *q = (lift(x) / reductions.total(x, axis, True) for x in (pk, qk) if x is not None)
    return reductions.total(ELEMENTWISE["rel_entr" if q else "entr"](p, *q), axis)


def _metric(of_each_output: Callable[..., Traced]) -> Callable[..., Traced]:
    """A metric of scikit-learn, from one in terms of the errors, the labels and a weighted mean over rows."""

    def metric(y_true: Any, y_pred: Any, *, sample_weight: Any = None, **options: Any) -> Traced:
        def mean(x: Traced) -> Any:
            return np.average(x, axis=0, weights=sample_weight)

        return reductions.mean(of_each_output(lift(y_true) - y_pred, lift(y_true), mean, **options))

    return metric


_METRICS: dict[str, Any] = {
    "mean_squared_error": lambda error, y, mean: mean(error**2),
    "root_mean_squared_error": lambda error, y, mean: np.sqrt(mean(error**2)),
    "mean_absolute_error": lambda error, y, mean: mean(abs(error)),
    "mean_absolute_percentage_error": lambda error, y, mean: mean(abs(error) / np.maximum(abs(y), 2.0**-52)),
    "mean_pinball_loss": lambda error, y, mean, alpha=0.5: mean(
        np.maximum(alpha * error, (alpha - 1) * error)
    ),
    "r2_score": lambda error, y, mean: 1 - mean(error**2) / mean((y - mean(y)) ** 2),
}

TABLES: dict[str, dict[str, Callable[..., Any]]] = {
    "scipy.special": SPECIAL,
    "scipy.spatial.distance": {
        "cosine": lambda u, v: 1 - products.dot(u, v) / (products.norm(u) * products.norm(v)),
        "euclidean": lambda u, v: products.norm(lift(u) - v),
    },
    "sklearn.metrics": {name: _metric(rule) for name, rule in _METRICS.items()},
}

STATISTICS: dict[str, Callable[..., Any]] = {
    "entropy": _entropy,
    "pearsonr": lambda x, y: Correlation(products.correlation(x, y)[0, 1]),
}
