"""A loss as a scikit-learn scorer."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from . import _core
from ._arguments import with_roles
from ._base import LossmithModel
from ._columns import as_series, is_categorical, to_column
from ._table import Columns, column_names, find_columns, is_sparse, label_table
from .loss import Loss
from .objectives import flat_scores

_LEAST_PROBABILITY = np.finfo(float).eps
_METADATA = ("sample_weight", "base_margin", "group", "columns")
_NOTHING = np.empty(0)


@dataclass(eq=False)
class LossScorer:
    """Minus an estimator's mean loss, since scikit-learn looks for the greatest score.

    It is taken at the estimator's predictions, so that models with different losses, and those of other
    libraries, compare. A model that was trained on this loss brings its learned constants. For any other they
    are fitted to the scored rows.
    """

    loss: Loss
    _requests: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(_METADATA, True), repr=False)

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        group: Any = None,
        columns: Columns | None = None,
    ) -> float:
        model, features = _innermost(estimator, X)
        width = np.shape(y)[1] if np.ndim(y) == 2 else 1
        order = _class_order(model, as_series(y)) if width == 1 else None
        classes = None if order is None else len(order)
        # A function may trace to another formula for each number of labels and classes.
        loss = self.loss._for_labels(width, classes)
        if width > 1 and hasattr(model, "classes_"):
            # Each of a classifier's several labels has two.
            y, classes = y.toarray() if is_sparse(y) else y, 2
        given = {"sample_weight": sample_weight, "group": group}
        if isinstance(model, LossmithModel):
            if model.loss_ == loss:
                return -model.evaluate(features, y, base_margin=base_margin, columns=columns, **given)["loss"]
            given = with_roles(model._fitted, column_names(features) or [], given)

        # A pipeline may make the loss's columns, or drop them. One that it scales or encodes as a feature is
        # no longer what the loss means, unless the model's own loss was given it so.
        wanted = [*loss.columns, *(name for name in given.values() if isinstance(name, str))]
        own = model.loss_.columns if isinstance(model, LossmithModel) else []
        found = find_columns(features, wanted) | find_columns(X, wanted) | find_columns(features, own)
        given = {role: found.get(it, it) if isinstance(it, str) else it for role, it in given.items()}
        labels = y if order is None else _positions(order, y)
        table = label_table(len(labels), labels, columns={**found, **(columns or {})}, **given)
        if isinstance(model, LossmithModel):
            outputs, n_jobs = _ours(model, features, labels, base_margin, columns), model.n_jobs
        else:
            options = {} if base_margin is None else {"base_margin": base_margin}
            outputs, n_jobs = _theirs(model, features, order, **options), 1
        scores, predictions = (flat_scores(np.asarray(each)) for each in outputs)
        return -_core.mean_loss(loss._core, table, scores, predictions, classes, n_jobs)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """As on scikit-learn's scorers. Without it, this one takes whichever of its arguments are routed."""
        if unknown := requests.keys() - _METADATA:
            raise TypeError(f"the scorer takes {', '.join(_METADATA)}, but not `{min(unknown)}`")
        self._requests = self._requests | requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """What scikit-learn is to pass under metadata routing."""
        request = MetadataRequest(owner=type(self).__name__)
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks this of every scorer in a dict."""
        return True


def _innermost(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The estimator that predicts within pipelines and searches, and the features that it gets."""
    if isinstance(estimator, FrozenEstimator):
        return _innermost(estimator.estimator, X)
    if isinstance(estimator, Pipeline):
        # Steps that resample, and "passthrough", transform nothing.
        for _, step in estimator.steps[:-1]:
            X = step.transform(X) if hasattr(step, "transform") else X
        return _innermost(estimator.steps[-1][1], X)
    if hasattr(estimator, "best_estimator_"):
        return _innermost(estimator.best_estimator_, X)
    return estimator, X


def _ours(model: LossmithModel, X: Any, y: Any, base_margin: Any, columns: Columns | None) -> tuple[Any, Any]:
    """The raw scores and the predictions, with classes in the loss's order."""
    read = {name: values for name, values in (columns or {}).items() if name in model.loss_.columns} or None
    raw, predictions = (
        LossmithModel._predict(model, X, output, base_margin, read, None) for output in ("raw", "predictions")
    )
    if model._fitted.is_multilabel:
        return raw, predictions
    if hasattr(model, "classes_") and (predictions.ndim == 2 or len(model.classes_) == 2):
        return raw, _inside(LossmithModel._predict(model, X, "probabilities", base_margin, read, None))
    # Several scores for one label, without a link, are parameters of a distribution.
    are_parameters = raw.ndim > np.ndim(y) and np.array_equal(raw, predictions)
    return raw, _NOTHING if are_parameters else predictions


def _theirs(estimator: Any, X: Any, order: np.ndarray | None, **options: Any) -> tuple[Any, Any]:
    """The same of another library's estimator, which gives only one of the two."""
    if order is None and hasattr(estimator, "classes_"):
        return _of_labels(estimator, X, **options)
    if order is None:
        return _NOTHING, estimator.predict(X, **options)
    places = _positions(estimator.classes_, order)
    if hasattr(estimator, "predict_proba"):
        return _NOTHING, _inside(np.asarray(estimator.predict_proba(X, **options), float)[:, places])
    if not hasattr(estimator, "decision_function"):
        raise TypeError(f"{type(estimator).__name__} gives neither probabilities nor a decision function")
    scores = estimator.decision_function(X, **options)
    return scores[:, places] if scores.ndim == 2 else scores if places[1] else -scores, _NOTHING


def _of_labels(estimator: Any, X: Any, **options: Any) -> tuple[Any, Any]:
    """The same of a classifier with several labels. Some give a list, with both classes of each label."""
    if not hasattr(estimator, "predict_proba"):
        return estimator.decision_function(X, **options), _NOTHING
    found = estimator.predict_proba(X, **options)
    if isinstance(found, list):
        found = np.column_stack([p @ (c == 1) for p, c in zip(found, estimator.classes_, strict=True)])
    return _NOTHING, np.asarray(found, float).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)


def _inside(probabilities: np.ndarray) -> np.ndarray:
    """No finite score gives a probability of 0 or 1, nor single-precision ones whose sum is a little off."""
    probabilities = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _class_order(estimator: Any, y: Any) -> np.ndarray | None:
    """The classes as the loss numbers them, or `None` for a regressor."""
    if not hasattr(estimator, "classes_"):
        return None
    if hasattr(estimator, "class_order_"):
        return estimator.class_order_
    classes = np.asarray(estimator.classes_)
    if is_categorical(y) and classes.dtype.kind in "OU" and (labels := to_column(y, "y")).kind == "ordered":
        listed = [level for level in labels.levels or [] if level in classes]
        return np.array(listed, object) if len(listed) == len(classes) else classes
    return classes


def _positions(classes: np.ndarray, y: Any) -> np.ndarray:
    labels = np.asarray(y).ravel()
    if (unknown := labels[~np.isin(labels, classes)]).size:
        raise ValueError(f"the label {unknown[0]!r} is not one of the training classes")
    sorting = np.argsort(classes)
    return sorting[np.searchsorted(classes, labels, sorter=sorting)]
