"""Fitting, prediction and files: all that the regressor and the classifier have in common."""

import copy
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from sklearn.exceptions import NotFittedError

from . import _core
from ._arguments import (
    among,
    check_columns,
    is_mentioned,
    unread_columns,
    validation_sets,
    warn_unread,
    with_roles,
)
from ._columns import Column
from ._dicts import dict_names
from ._explain import Explaining
from ._table import Columns, column_names, predict_few_rows, to_labels, to_table
from ._warnings import UnseenLevelsWarning, warn_caller, warn_user
from .callbacks import Callback, ProgressBar, Round, run_callbacks
from .loss import Loss
from .metrics import core_metrics

ModelLike: TypeAlias = "LossmithModel | str | os.PathLike[str]"


class LossmithModel(Explaining):
    """The base of the estimators."""

    _classifies: ClassVar[bool] = False
    _model: _core.Model

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        group: Any = None,
        columns: Columns | None = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        group_eval_set: Sequence[Any] | None = None,
        columns_eval_set: Sequence[Columns | None] | None = None,
        init_model: "ModelLike | None" = None,
        resume: "ModelLike | None" = None,
        verbose: bool | int | None = None,
    ) -> Self:
        """Trains a model.

        Parameters
        ----------
        X
            An array, a pandas or polars frame, or a sparse matrix. NaN is missing, and text is categories.
        y
            One label a row, or rows by labels.
        sample_weight
            How much each row counts. Its unit matters only to penalties that are given.
        base_margin
            A fixed part of each raw score. Prediction then needs it too.
        group
            One id a row, which the loss reads as `group`.

            Each of these three may be the name of a column of `X`. That column is then no feature, and is
            also taken from the frames that are validated on, scored and predicted.
        columns
            Columns that the loss reads, by name, where they are not in a frame `X`.
        eval_set
            Pairs of `X` and `y` to score after each round. Early stopping watches the last.
        sample_weight_eval_set, base_margin_eval_set, group_eval_set, columns_eval_set
            One entry for each pair of `eval_set`.
        init_model
            A model, or its path, to add `n_estimators` rounds to. Its loss is used if `loss` is `None`;
            another loss must have the same link. A frame's columns that it did not have become features.
        resume
            A checkpoint of this same fit, or its path, to go on from.
        verbose
            Overrides the estimator's `verbose`.
        """
        if not isinstance(self.callbacks, Sequence | None) or not all(map(callable, self.callbacks or [])):
            raise TypeError("callbacks must be a list of functions that take a `Round`")
        extras = {
            "sample_weight": sample_weight,
            "base_margin": base_margin,
            "group": group,
            "columns": columns,
        }
        lists = [sample_weight_eval_set, base_margin_eval_set, group_eval_set, columns_eval_set]
        earlier = _core_model(init_model), _core_model(resume)
        if (model := earlier[1] or earlier[0]) is not None:
            extras = with_roles(model, column_names(X) or [], extras)
        validation = validation_sets(eval_set, dict(zip(extras, lists, strict=True)), extras)
        tables = [{"X": X, "y": y, **extras}, *validation]
        # LightGBM's users write -1 for silence.
        shows_progress = ((self.verbose if verbose is None else verbose) or 0) > 0
        with ProgressBar() if shows_progress else nullcontext() as bar:
            self._train(tables, *earlier, bar)
        warn_caller(self._fitted.warnings())
        given = {name: None for table in tables for name in table.get("columns") or {}}
        read = [*self._fitted.loss.columns, *self._fitted.also_features]
        warn_unread(unread_columns(given, read, self.eval_metric))
        return self

    def _train(
        self,
        tables: list[dict[str, Any]],
        init_model: _core.Model | None,
        resume: _core.Model | None,
        bar: ProgressBar | None,
    ) -> None:
        """Decides where the fit runs. Here that is this process."""
        self._fit(tables, init_model, resume, [*(self.callbacks or []), *([bar] if bar else [])])

    def _fit(
        self,
        tables: list[dict[str, Any]],
        init_model: _core.Model | None,
        resume: _core.Model | None,
        callbacks: list[Callback],
        exchange: Any = None,
    ) -> None:
        """Trains on the first table, and validates on the others. `exchange` joins a cluster's workers."""
        metrics = core_metrics(self.eval_metric)
        # Only the caller's own code could change the labels between rounds, and a copy costs 8 bytes a row.
        runs_python = bool(callbacks) or not all(isinstance(metric, str) for metric in metrics)
        training = self._labelled_table(**tables[0], copy_labels=runs_python)
        if training.shape[1] == 0:
            raise ValueError(f"X has 0 feature(s) (shape={training.shape}) while a minimum of 1 is required.")
        label_type = self._label_type(tables[0]["y"])
        validation = [
            (f"validation_{at}", self._labelled_table(**each)) for at, each in enumerate(tables[1:])
        ]

        def on_round(state: _core.Round) -> bool:
            def checkpoint() -> LossmithModel:
                return copy.copy(self)._adopt(state.checkpoint(), label_type)

            return run_callbacks(
                callbacks, Round(state.done, state.total, _by_table(state.scores), checkpoint)
            )

        model = _core.fit(
            self._training_parameters(),
            None if self.loss is None else Loss(self.loss)._core_for(training, self._classifies, exchange),
            training,
            classify=self._classifies,
            validation=validation,
            metrics=metrics,
            init_model=init_model,
            resume=resume,
            on_round=on_round if callbacks else None,
            exchange=exchange,
        )
        self._adopt(model, label_type)
        for name, table in validation:
            for message in model.unseen_levels(table):
                warn_user(f"{name}: {message}", UnseenLevelsWarning)

    def _labels(self, y: Any) -> list[Column]:
        return to_labels(y)

    def _label_type(self, y: Any) -> np.dtype | None:
        """The type in which predicted labels are returned, where that is not float."""
        return None

    def _labelled_table(self, X: Any, y: Any, **extras: Any) -> _core.Table:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return to_table(X, labels=self._labels(y), **extras)

    def _adopt(self, model: _core.Model, label_type: np.dtype | None = None) -> Self:
        """Makes this estimator the fitted one that `model` is."""
        self._model = model
        self._out_of_fold = model.out_of_fold("probabilities" if self._classifies else "predictions")
        self.n_features_in_ = len(names := model.feature_names)
        if model.has_feature_names:
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @property
    def _fitted(self) -> _core.Model:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call `fit` first") from None

    def _table(
        self,
        X: Any,
        base_margin: Any = None,
        group: Any = None,
        columns: Columns | None = None,
        metrics: Sequence[str] = (),
        **extras: Any,
    ) -> _core.Table:
        """A table for the fitted model."""
        model, names, needed = self._fitted, column_names(X), None
        if not model.has_feature_names and dict_names(X) not in (None, model.feature_names):
            # The order of a dict's keys is too easily an accident.
            raise ValueError(
                "the model was trained without names, so a dict's keys must be f0, f1, … in order"
            )
        extras |= {"base_margin": base_margin, "group": group}
        # Features that the loss reads too may come apart from X.
        apart = []
        if columns:
            check_columns(model, columns, metrics)
            apart = [name for name in model.feature_names if name in columns and name not in (names or [])]
        if names is not None and model.has_feature_names:
            needed = [name for name in model.feature_names if name not in apart]
            needed += among(model, model.loss.columns, names)
            needed += [name for name in names if metrics and is_mentioned(name, metrics)]
            extras = with_roles(model, names, extras)
        table = to_table(X, columns=columns, needed=needed, **extras)
        if needed is None and self.n_features_in_ not in (width := table.shape[1], width + len(apart)):
            expected = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise ValueError(f"X has {width} features, but {expected}")
        for message in model.unseen_levels(table):
            warn_user(message, UnseenLevelsWarning)
        return table

    def _predict(
        self, X: Any, output: str, base_margin: Any, columns: Columns | None, rounds: int | None
    ) -> np.ndarray:
        model = self._fitted
        if base_margin is None and columns is None and rounds is None:
            if (values := model.predict_row(X, output)) is not None:
                return values
            if (values := predict_few_rows(model, X, output)) is not None:
                return values
        self._check_rounds(rounds)
        return model.predict(self._table(X, base_margin, None, columns), output, rounds, self.n_jobs)

    def _check_rounds(self, rounds: int | None) -> None:
        if rounds is not None and not 0 <= rounds <= self._fitted.rounds:
            raise ValueError(f"rounds must be from 0 to the model's {self._fitted.rounds}, not {rounds}")

    def _stages(self, X: Any, output: str, base_margin: Any, columns: Columns | None) -> Iterator[np.ndarray]:
        return self._fitted.stages(self._table(X, base_margin, None, columns), output, self.n_jobs)

    def predict_raw(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None, rounds: int | None = None
    ) -> np.ndarray:
        """The raw scores `f`, with `base_margin`. `rounds` uses only the first so many rounds."""
        return self._predict(X, "raw", base_margin, columns, rounds)

    def staged_predict_raw(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None
    ) -> Iterator[np.ndarray]:
        """`predict_raw` after each round in turn."""
        return self._stages(X, "raw", base_margin, columns)

    def evaluate(
        self,
        X: Any,
        y: Any,
        metrics: str | Sequence[str] = "loss",
        *,
        sample_weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        columns: Columns | None = None,
    ) -> dict[str, float]:
        """The weighted value of each metric, which is a name or a formula as for `eval_metric`."""
        names = [metrics] if isinstance(metrics, str) else list(metrics)
        table = self._table(
            X, base_margin, group, columns, names, labels=self._labels(y), sample_weight=sample_weight
        )
        return dict(zip(names, self._fitted.evaluate(table, names, self.n_jobs), strict=True))

    def importance(self, kind: str = "gain") -> np.ndarray:
        """For each feature, the total `gain`, `count` or `cover` (weight of rows) of its splits."""
        return self._fitted.importance(kind)

    @property
    def feature_importances_(self) -> np.ndarray:
        """`importance(importance_type)`, as shares of the whole."""
        totals = self.importance(self.importance_type)
        return totals / (totals.sum() or 1.0)

    @property
    def loss_(self) -> Loss:
        """The loss that the model was trained on."""
        return Loss._restore(self._fitted.loss.formula, self._fitted.loss_name)

    @property
    def prediction_names_(self) -> list[str]:
        """The name of each quantity that the loss predicts."""
        return self._fitted.prediction_names

    @property
    def base_score_(self) -> Any:
        """The raw score before the first round: a float, or an array with several outputs."""
        scores = self._fitted.base_scores
        return scores[0] if len(scores) == 1 else np.array(scores)

    @property
    def learned_(self) -> dict[str, float]:
        """The fitted value of each `learn(…)` of the loss."""
        return dict(self._fitted.learned)

    @property
    def constants_(self) -> dict[str, float]:
        """The loss's names that depend on learned constants alone, such as `theta` or `cuts[0]`."""
        return dict(self._fitted.fitted_constants)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that the model holds."""
        return self._fitted.rounds

    @property
    def settings_(self) -> dict[str, Any]:
        """What an automatic fit chose. After a plain fit, the values of those same parameters.

        `n_estimators` counts the model's rounds, and the other parameters are those of the variant that has
        the greatest share. `variants` lists every one that was tried.
        """
        history = self._history()
        chosen = history.get("settings", {})
        for scored in [chosen, *chosen["variants"]] if chosen else []:
            scored["held_out_score"] = float(scored["held_out_score"])
        leading = max(chosen["variants"], key=lambda each: each["weight"]) if chosen else history["params"]
        names = ["learning_rate", "max_depth", "colsample_bynode", "threshold_share"]
        own = {name: leading.get(name, 1.0) for name in names}
        return {"automatic": bool(chosen), "n_estimators": self.n_estimators_, **own, **chosen}

    @property
    def out_of_fold_(self) -> np.ndarray:
        """Each training row's prediction by trees that did not see it, or NaN."""
        if (predictions := getattr(self, "_out_of_fold", None)) is None:
            raise AttributeError(
                "`out_of_fold_` comes from an automatic fit on one machine and without `init_model`, and is "
                "not in a model's file. Fit with `n_estimators` left out"
            )
        return predictions

    @property
    def best_iteration_(self) -> int | None:
        """With early stopping, the best round, counted from 0. The model ends there."""
        return self._history()["best_iteration"]

    @property
    def best_score_(self) -> float | None:
        """With early stopping, the validation score of the best round."""
        score = self._history()["best_score"]
        return None if score is None else float(score)

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """Each metric after each round, by table: `train`, `validation_0` and so on."""
        return _by_table(
            (each["table"], each["metric"], list(map(float, each["values"])))
            for each in self._history()["curves"]
        )

    def _history(self) -> dict[str, Any]:
        return json.loads(self._fitted.history())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model and its loss in the compact binary form, or as JSON if the name ends in `.json`.

        A failure leaves any earlier file as it was.
        """
        self._fitted.save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a model that `save`, the command line or Rust wrote, as this kind of estimator."""
        return cls._from_model(_core.Model.load(path))

    @classmethod
    def _from_model(cls, model: _core.Model) -> Self:
        estimator = cls()._adopt(model)
        # `set_params` would inspect the constructor, which takes longer than opening a small model.
        estimator.__dict__.update(estimator._history()["params"], n_jobs=None, loss=estimator.loss_)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _by_table(entries: Any) -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    for table, metric, value in entries:
        tables.setdefault(table, {})[metric] = value
    return tables


def _core_model(model: "ModelLike | None") -> _core.Model | None:
    if model is None:
        return None
    if isinstance(model, str | os.PathLike):
        return _core.Model.load(model)
    if not isinstance(model, LossmithModel):
        raise TypeError(
            f"expected a lossmith model or its path, not a {type(model).__name__}. To start from another "
            "library's model, pass its raw scores as `base_margin`"
        )
    return model._fitted
