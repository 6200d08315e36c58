"""A loss as a scikit-learn scorer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._base import LossmithModel
from ._table import column_names
from .loss import Loss


@dataclass(frozen=True)
class LossScorer:
    """Minus an estimator's mean loss, since scikit-learn looks for the greatest score.

    A loss with a link, or on classes, is taken at the estimator's raw scores. Any other is taken at its
    predictions, so that models with different losses, and those of other libraries, compare.
    """

    loss: Loss

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if isinstance(estimator, LossmithModel) and estimator.loss_ == self.loss:
            return -estimator.evaluate(X, y, sample_weight=sample_weight)["loss"]
        if hasattr(estimator, "classes_"):
            scores, y = _raw_scores(estimator, X), _positions(_class_order(estimator), y)
        else:
            scores = _raw_scores(estimator, X) if self.loss._core.defines_predict else estimator.predict(X)
        columns = {name: X[name] for name in self.loss.columns if name in (column_names(X) or [])}
        values = self.loss.derivatives(scores, y, sample_weight=sample_weight, columns=columns).value
        return -float(np.average(values, weights=sample_weight))


def _raw_scores(estimator: Any, X: Any) -> np.ndarray:
    if hasattr(estimator, "steps"):
        return _raw_scores(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    for method in ("predict_raw", "decision_function"):
        if hasattr(estimator, method):
            return getattr(estimator, method)(X)
    raise TypeError(f"this loss is taken at raw scores, which {type(estimator).__name__} does not give")


def _class_order(estimator: Any) -> np.ndarray:
    """The classes as the raw scores number them."""
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    return getattr(last, "class_order_", estimator.classes_)


def _positions(classes: np.ndarray, y: Any) -> np.ndarray:
    labels = np.asarray(y).ravel()
    if (unknown := labels[~np.isin(labels, classes)]).size:
        raise ValueError(f"the label {unknown[0]!r} is not one of the training classes")
    sorting = np.argsort(classes)
    return sorting[np.searchsorted(classes, labels, sorter=sorting)]
