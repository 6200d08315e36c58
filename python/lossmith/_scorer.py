"""A loss as a scikit-learn scorer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._base import LossmithModel
from ._table import column_names, label_table
from .loss import Loss

_LEAST_PROBABILITY = np.finfo(float).eps


@dataclass(frozen=True)
class LossScorer:
    """Minus an estimator's mean loss, since scikit-learn looks for the greatest score.

    It is taken at the estimator's predictions, so that models with different losses, and those of other
    libraries, compare. A loss with several outputs, or on classes and without a link, is taken at raw scores.
    """

    loss: Loss

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if isinstance(estimator, LossmithModel) and estimator.loss_ == self.loss:
            return -estimator.evaluate(X, y, sample_weight=sample_weight)["loss"]
        if hasattr(estimator, "classes_"):
            y = _positions(_class_order(estimator), y)
        columns = {name: X[name] for name in self.loss.columns if name in (column_names(X) or [])}
        scores = self._scores(estimator, X, y, columns)
        values = self.loss.derivatives(scores, y, sample_weight=sample_weight, columns=columns).value
        return -float(np.average(values, weights=sample_weight))

    def _scores(self, estimator: Any, X: Any, y: Any, columns: dict[str, Any]) -> np.ndarray:
        has_link = self.loss._core.defines_predict
        if not has_link and not hasattr(estimator, "classes_"):
            return estimator.predict(X)
        raw = _raw_scores(estimator, X)
        if has_link and np.ndim(raw) < 2 and (predictions := _one_prediction(estimator, X)) is not None:
            arrays = (np.ascontiguousarray(each, float) for each in ([] if raw is None else raw, predictions))
            return self.loss._core.scores_predicting(label_table(len(y), y, None, None, columns), *arrays)
        if raw is None:
            raise TypeError(
                f"this loss is taken at raw scores, which {type(estimator).__name__} does not give"
            )
        return raw


def _one_prediction(estimator: Any, X: Any) -> np.ndarray | None:
    """A regressor's prediction, or the probability of the second of two classes."""
    if not hasattr(estimator, "classes_"):
        predictions = estimator.predict(X)
        return predictions if predictions.ndim == 1 else None
    if len(estimator.classes_) != 2 or not hasattr(estimator, "predict_proba"):
        return None
    second = list(estimator.classes_).index(_class_order(estimator)[1])
    return (
        estimator.predict_proba(X)[:, second].astype(float).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    )


def _raw_scores(estimator: Any, X: Any) -> Any:
    """`None` for an estimator that gives none."""
    if hasattr(estimator, "steps"):
        return _raw_scores(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    methods = (name for name in ("predict_raw", "decision_function") if hasattr(estimator, name))
    return next((getattr(estimator, name)(X) for name in methods), None)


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
