"""The estimators over Dask collections."""

from typing import Any, ClassVar

import dask
import dask.array as da
import numpy as np
from distributed import get_client

from .. import _core, estimators
from .._base import LossmithModel
from .._table import Columns
from .._trace import Function
from ..callbacks import ProgressBar
from ..loss import Loss
from ._driver import Driver
from ._partitions import Arguments, Table, aligned, nested, without_rows


class _OnCluster(LossmithModel):
    """Trains on a cluster, and predicts Dask collections lazily. Other data is predicted as usual."""

    _local_type: ClassVar[type[LossmithModel]]

    client: Any = None
    """The `distributed.Client` to train with. Left out, it is the current one."""

    def _train(
        self,
        tables: list[dict[str, Any]],
        init_model: _core.Model | None,
        resume: _core.Model | None,
        bar: ProgressBar | None,
    ) -> None:
        if self.validation_fraction is not None:
            raise ValueError(
                "`validation_fraction` is for one machine: pass `eval_set`, as from `random_split`"
            )
        if any(table["y"] is None for table in tables):
            raise ValueError("the target y is None")
        # Every worker must get the same seed, and none needs the user's code or files for the loss.
        loss = None if self.loss is None else Loss(self.loss)
        settled = {**self._training_parameters(), "loss": loss}
        local = self._local_type(**{**self.get_params(deep=False), **settled})
        collections = [aligned(**table) for table in tables]
        client = self.client or get_client()
        if loss is not None:
            self._trace_for(loss, tables[0]["y"], client)
        persisted = [Table.persist(client, *each) for each in collections]
        fitted, self.traffic_ = Driver(
            client, local, persisted, init_model, resume, bar.show if bar else None
        ).run()
        self._adopt(fitted._model, _label_type(fitted))
        if bar and (curves := self.evals_result_)["train"]["loss"]:
            last = {
                table: {name: values[-1] for name, values in each.items()} for table, each in curves.items()
            }
            bar.show(rounds := len(curves["train"]["loss"]), self.n_estimators or rounds, last)

    def _trace_for(self, loss: Loss, y: Any, client: Any) -> None:
        """Workers get only formulas, so a function is traced here for the number of labels or classes."""
        if not isinstance(loss._traced, Function) or not loss._traced.depends_on_width():
            return
        if y.ndim == 2 and y.shape[1] > 1:
            loss._for_labels(y.shape[1])
        elif self._classifies or loss._traced.takes_classes:
            classes = da.unique(y) if isinstance(y, da.Array) else y.drop_duplicates()
            loss._for_labels(1, len(client.compute(classes, sync=True)))

    def to_local(self) -> Any:
        """The same model as an ordinary estimator, which needs no Dask."""
        local = self._local_type(**self.get_params(deep=False))
        return local._adopt(self._fitted, _label_type(self))

    def _predict(
        self, X: Any, output: str, base_margin: Any, columns: Columns | None, rounds: int | None
    ) -> Any:
        if not dask.is_dask_collection(X):
            return super()._predict(X, output, base_margin, columns, rounds)
        options = {"output": output, "rounds": rounds}
        return self._lazily("_predict", options, self._column_names(output), X, base_margin, columns)

    def _lazily(
        self,
        method: str,
        options: Arguments,
        names: list[Any],
        X: Any,
        base_margin: Any,
        columns: Columns | None,
    ) -> Any:
        """A method of the local estimator on each partition. Its results have columns with these `names`."""
        arguments, shared = aligned(X, columns, base_margin=base_margin)
        # A partition needs only the model: a callback, say, may not survive pickling.
        local = self.to_local().set_params(
            loss=None, callbacks=None, eval_metric=None, n_jobs=self.n_jobs or 1
        )
        predict = _Prediction(local, method, options, list(arguments), shared, names)
        if self._fitted.reads_groups and options.get("output") != "raw":
            _require_whole_groups(predict, list(arguments.values()))
        if isinstance(X, da.Array):
            return _map_array(predict, list(arguments.values()))
        if not all(hasattr(each, "map_partitions") for each in arguments.values()):
            raise TypeError("with a Dask frame, `base_margin` and `columns` must be Dask series")
        meta = predict.wrap(predict.without_rows(), without_rows(X).index)
        others = list(arguments.values())[1:]
        return X.map_partitions(predict, *others, meta=meta, enforce_metadata=False, align_dataframes=False)

    def _column_names(self, output: str) -> list[Any]:
        match output:
            case "classes" | "decisions" if self._fitted.is_multilabel:
                return self.classes_.tolist()
            case "raw" if (outputs := len(self._fitted.base_scores)) > 1:
                return [f"f[{output}]" for output in range(outputs)]
            case "probabilities" | "decisions" if output == "probabilities" or len(self.classes_) > 2:
                return self.classes_.tolist()
            case "predictions" if len(self.prediction_names_) > 1:
                return self.prediction_names_
        return ["prediction"]

    def _table(self, X: Any, *args: Any, **kwargs: Any) -> _core.Table:
        if dask.is_dask_collection(X):
            raise TypeError(
                "this would bring the whole table to the client. Pass `X.compute()` if it fits, "
                "or use `model.to_local()` within `X.map_partitions`"
            )
        return super()._table(X, *args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "client"}


def _label_type(model: LossmithModel) -> np.dtype | None:
    return getattr(model, "_class_type", None)


class _Prediction:
    """Predicts one partition."""

    def __init__(
        self,
        model: LossmithModel,
        method: str,
        options: Arguments,
        arguments: list[str],
        shared: Arguments,
        columns: list[Any],
    ) -> None:
        self.model, self.method, self.options = model, method, options
        self.arguments, self.shared, self.columns = arguments, shared, columns

    def _given(self, parts: tuple[Any, ...]) -> dict[str, Any]:
        return nested(dict(zip(self.arguments, parts, strict=True)) | self.shared)

    def group_keys(self, *parts: Any) -> list[np.ndarray]:
        """For each way in which the loss's `predict` groups rows, a number for each group here."""
        given, X = self._given(parts), parts[0]
        if not X.shape[0]:
            return []
        return self.model._fitted.group_keys(self.model._table(X, columns=given["columns"]))

    def __call__(self, *parts: Any) -> Any:
        given, X = self._given(parts), parts[0]
        values = self.without_rows()
        if X.shape[0]:
            values = getattr(self.model, self.method)(
                X, base_margin=given.get("base_margin"), columns=given["columns"], **self.options
            )
        return self.wrap(values, X.index) if hasattr(X, "index") else values

    def without_rows(self) -> np.ndarray:
        dtype = _label_type(self.model) if self.options.get("output") == "classes" else np.float64
        return np.empty((0, len(self.columns)) if len(self.columns) > 1 else 0, dtype)

    def wrap(self, values: np.ndarray, index: Any) -> Any:
        import pandas as pd

        if values.ndim == 1:
            return pd.Series(values, index, name=self.columns[0])
        return pd.DataFrame(values, index, self.columns)


def _require_whole_groups(predict: _Prediction, collections: list[Any]) -> None:
    task = dask.delayed(predict.group_keys, traverse=False)
    partitions = zip(*(_delayed_partitions(each) for each in collections), strict=True)
    for keys in zip(*filter(None, dask.compute(*(task(*parts) for parts in partitions))), strict=True):
        if len(np.unique(np.concatenate(keys))) < sum(map(len, keys)):
            raise ValueError(
                "a group that the loss's `predict` reads has rows in several partitions. Partition the table "
                "by the group column, as with `frame.shuffle(column)`"
            )


def _map_array(predict: _Prediction, collections: list[Any]) -> Any:
    meta, task = predict.without_rows(), dask.delayed(predict, traverse=False)
    partitions = zip(*(_delayed_partitions(each) for each in collections), strict=True)
    blocks = [
        da.from_delayed(task(*parts), (rows, *meta.shape[1:]), meta=meta)
        for rows, parts in zip(collections[0].chunks[0], partitions, strict=True)
    ]
    return da.concatenate(blocks)


def _delayed_partitions(collection: Any) -> list[Any]:
    partitions = collection.to_delayed()
    return partitions.ravel().tolist() if isinstance(partitions, np.ndarray) else partitions


class LossmithRegressor(_OnCluster, estimators.LossmithRegressor):
    """`lossmith.LossmithRegressor` over Dask arrays and data frames, with the same parameters."""

    _local_type = estimators.LossmithRegressor

    def predict_interval(
        self, X: Any, level: float = 0.9, *, base_margin: Any = None, columns: Columns | None = None
    ) -> Any:
        """As the local estimator's, and lazily for a Dask collection."""
        if not dask.is_dask_collection(X):
            return super().predict_interval(X, level, base_margin=base_margin, columns=columns)
        return self._lazily("predict_interval", {"level": level}, ["low", "high"], X, base_margin, columns)


class LossmithClassifier(_OnCluster, estimators.LossmithClassifier):
    """`lossmith.LossmithClassifier` over Dask arrays and data frames, with the same parameters."""

    _local_type = estimators.LossmithClassifier
