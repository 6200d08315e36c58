"""The scikit-learn estimators."""

import os
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from . import _core
from ._base import LossmithModel
from ._columns import Column, as_array, as_series, is_categorical, to_column
from ._parameters import PARAMETERS_DOC
from ._table import Columns, is_sparse, to_columns

# Labels reach the compiled core as floats, which tell integers apart only up to here.
_LARGEST_CLASS = 2**53
_LEAST_CHANCE = np.finfo(float).epsneg


class LossmithRegressor(RegressorMixin, LossmithModel):
    __doc__ = f"Gradient boosted trees on any loss, by default the squared error.{PARAMETERS_DOC}"

    def predict(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None, rounds: int | None = None
    ) -> np.ndarray:
        """What the loss's `predict` names, or else the raw scores. `rounds` uses only the first so many."""
        return self._predict(X, "predictions", base_margin, columns, rounds)

    def predict_interval(
        self, X: Any, level: float = 0.9, *, base_margin: Any = None, columns: Columns | None = None
    ) -> np.ndarray:
        """Rows by `[low, high]`: an interval that holds the row's label with the probability `level`.

        It is calibrated on held-out rows: an automatic fit's folds, `validation_fraction` or an `eval_set`.
        """
        return self._fitted.predict_interval(self._table(X, base_margin, None, columns), level, self.n_jobs)

    def staged_predict(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None
    ) -> Iterator[np.ndarray]:
        """`predict` after each round in turn."""
        return self._stages(X, "predictions", base_margin, columns)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². With several labels it is their mean, each over the rows where it is not missing."""
        labels = np.column_stack([each.values for each in self._labels(y)]) if np.ndim(y) == 2 else None
        if labels is None or labels.shape[1] == 1 or not np.isnan(labels).any():
            return super().score(X, y, sample_weight)
        # The import takes longer than opening a model does.
        from sklearn.metrics import r2_score

        predicted = _shaped_like(labels, self.predict(X))
        weights = np.ones(len(labels)) if sample_weight is None else as_array(sample_weight)
        known = [(at, rows) for at, rows in enumerate(~np.isnan(labels.T)) if rows.any()]
        each = [
            r2_score(labels[rows, at], predicted[rows, at], sample_weight=weights[rows]) for at, rows in known
        ]
        return float(np.mean(each))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class LossmithClassifier(ClassifierMixin, LossmithModel):
    __doc__ = (
        "Gradient boosted trees for classes on any loss, by default log-loss.\n\n"
        "    The loss sees each label's position in `class_order_` as `y`. A `y` of several columns\n"
        f"    is multi-label: each is 0, 1 or missing, and is predicted by itself.{PARAMETERS_DOC}"
    )

    _classifies = True
    _sorting: np.ndarray | None

    def predict(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None, rounds: int | None = None
    ) -> np.ndarray:
        """Each row's most likely class, or 0 or 1 for each label. `rounds` uses only the first so many."""
        return self._predict(X, "classes", base_margin, columns, rounds)

    def predict_proba(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None, rounds: int | None = None
    ) -> np.ndarray:
        """Rows by classes or labels: the loss's `predict`, or else the scores' sigmoid or softmax."""
        return self._predict(X, "probabilities", base_margin, columns, rounds)

    def decision_function(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None, rounds: int | None = None
    ) -> np.ndarray:
        """Scores as scikit-learn expects them, which agree with `predict`.

        For two classes there is one a row, which is positive for the second of `classes_`. For more there is
        one for each, and the greatest wins. They are the raw scores where those can serve, less any
        threshold, and otherwise the logarithms of the probabilities. Several labels get their log-odds.
        """
        return self._predict(X, "decisions", base_margin, columns, rounds)

    def staged_predict(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None
    ) -> Iterator[np.ndarray]:
        """`predict` after each round in turn."""
        return (self._by_class(each, "classes") for each in self._stages(X, "classes", base_margin, columns))

    def staged_predict_proba(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None
    ) -> Iterator[np.ndarray]:
        """`predict_proba` after each round in turn."""
        stages = self._stages(X, "probabilities", base_margin, columns)
        return (self._by_class(each, "probabilities") for each in stages)

    def _predict(
        self, X: Any, output: str, base_margin: Any, columns: Columns | None, rounds: int | None
    ) -> np.ndarray:
        if output != "decisions":
            return self._by_class(super()._predict(X, output, base_margin, columns, rounds), output)
        given = base_margin, columns, rounds
        if self._fitted.is_multilabel:
            p = super()._predict(X, "probabilities", *given).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
            return np.log(p / (1 - p))
        if (threshold := self._fitted.decision_threshold) is not None:
            scores = super()._predict(X, "raw", *given) - threshold
        elif len(self.prediction_names_) == 1:
            # The prediction is a class's number, and the nearest wins.
            distances = super()._predict(X, "predictions", *given)[:, None] - np.arange(len(self.classes_))
            scores = -(distances**2)
        else:
            scores = np.log(super()._predict(X, "probabilities", *given).clip(np.finfo(float).tiny))
        if scores.ndim == 1:
            return scores if self._sorting is None else -scores
        scores = self._by_class(scores, output)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. With several labels, a row is right only if all that are not missing are."""
        if not self._fitted.is_multilabel:
            return super().score(X, y, sample_weight)
        labels = np.column_stack([each.values for each in self._labels(y)])
        predicted, is_missing = _shaped_like(labels, self.predict(X)), np.isnan(labels)
        weights = ~is_missing.all(axis=1) * (1.0 if sample_weight is None else as_array(sample_weight))
        if not weights.any():
            raise ValueError("no row with weight has a label")
        return float(np.average((is_missing | (labels == predicted)).all(axis=1), weights=weights))

    @property
    def out_of_fold_(self) -> np.ndarray:
        """Each training row's probabilities by trees that did not see it, or NaN."""
        return self._by_class(super().out_of_fold_, "probabilities")

    def _by_class(self, values: np.ndarray, output: str) -> np.ndarray:
        """Results in the sorted order of the classes, which scikit-learn's metrics assume."""
        if output == "classes" and self._fitted.is_multilabel:
            return values.astype(self._class_type)
        if output == "classes":
            # Before 2.1, NumPy takes no unsigned positions.
            return self.class_order_.take(values.astype(np.intp))
        return values if self._sorting is None or output == "raw" else values[:, self._sorting]

    def _labels(self, y: Any) -> list[Column]:
        y = y.toarray() if is_sparse(y) else y
        labels, y = as_array(y), as_series(y)
        if labels.ndim == 2 and labels.shape[1] > 1:
            return [_class_labels(column) for column in to_columns(y, "y")]
        if labels.ndim == 2 and labels.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected: pass `y.ravel()`"
            warnings.warn(message, DataConversionWarning, stacklevel=6)
            labels = labels[:, 0]
        # Categoricals keep their order, unless they hold numbers.
        return [_class_labels(to_column(y if labels.dtype == object and is_categorical(y) else labels, "y"))]

    def _label_type(self, y: Any) -> np.dtype:
        labels = y if is_sparse(y) else as_array(y)
        if labels.ndim == 2 and labels.shape[1] > 1:
            return labels.dtype if labels.dtype.kind in "biuf" else np.dtype(np.int64)
        if labels.dtype == object and labels.size and not isinstance(labels.flat[0], str):
            return np.asarray(labels.flat[0]).dtype
        return labels.dtype

    def _adopt(self, model: _core.Model, label_type: np.dtype | None = None) -> Self:
        if model.is_multilabel:
            # As in scikit-learn, the classes of an indicator matrix are its columns.
            self.class_order_ = self.classes_ = np.arange(len(model.prediction_names))
            self._sorting, self._indicator_type = None, label_type or np.dtype(np.int64)
            return super()._adopt(model)
        if model.classes is None:
            raise ValueError("the model is not a classifier")
        classes = np.array(model.classes)
        if classes.dtype.kind == "U":
            classes = classes.astype(object) if label_type == np.dtype(object) else classes
        else:
            exact = classes.astype(label_type if label_type and label_type.kind in "biuf" else np.int64)
            classes = exact if np.array_equal(exact, classes) else classes
        self.class_order_, self.classes_ = classes, np.sort(classes)
        self._sorting = None if np.array_equal(classes, self.classes_) else np.argsort(classes)
        return super()._adopt(model)

    @property
    def _class_type(self) -> np.dtype:
        """The type of what `predict` returns."""
        return self._indicator_type if self._fitted.is_multilabel else self.classes_.dtype

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _shaped_like(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    if labels.shape != predicted.shape:
        raise ValueError(f"y has the shape {labels.shape}, but the predictions have {predicted.shape}")
    return predicted


def _class_labels(column: Column) -> Column:
    """Refuses labels that cannot be classes."""
    if column.kind == "time":
        raise TypeError("times cannot be class labels: convert them to text")
    if column.levels is None:
        values = column.values
        if (fractions := values[np.floor(values) < values]).size:
            raise ValueError(
                f"Unknown label type: continuous, such as {fractions[0]}. For quantities use "
                "LossmithRegressor, and for shares of a class, LossmithRegressor(loss='logistic')"
            )
        if (np.abs(values) >= _LARGEST_CLASS).any():
            raise ValueError("y holds infinity, or a number too large for a class: convert it to text")
    return column


def load(path: str | os.PathLike[str]) -> LossmithRegressor | LossmithClassifier:
    """Reads a model that `save`, the command line or Rust wrote. One with classes is a classifier."""
    model = _core.Model.load(path)
    return (
        LossmithRegressor._from_model(model)
        if model.classes is None and not model.is_multilabel
        else LossmithClassifier._from_model(model)
    )
