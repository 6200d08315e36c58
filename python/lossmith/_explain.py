"""Explaining, showing and exporting a fitted model."""

import copy
import html
import os
import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from . import _core
from ._parameters import Parameters
from ._table import Columns
from .coefficients import Coefficients, find_coefficients
from .effects import Effects


class Page(str):
    """An HTML document. A notebook shows it in a frame of its own."""

    def _repr_html_(self) -> str:
        frame = 'sandbox style="width:100%;height:80vh;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self)}"></iframe>'

    def __repr__(self) -> str:
        return f"<HTML page of {len(self):,} characters>"


class Explaining(Parameters):
    """The methods of the estimators that look into a fitted model."""

    _fitted: Any
    _table: Callable[..., _core.Table]
    _labels: Callable[..., Any]
    _adopt: Callable[..., Any]
    _check_rounds: Callable[..., None]

    def shap_values(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None, rounds: int | None = None
    ) -> np.ndarray:
        """Exact SHAP values: one column for each feature, then the base value, which includes `base_margin`.

        A row adds up to `predict_raw`. With several outputs the shape is (rows, outputs, features + 1).
        """
        self._check_rounds(rounds)
        table = self._table(X, base_margin, None, columns)
        values = _core.shap_values(self._fitted, table, rounds, self.n_jobs)
        return values[:, 0] if values.shape[1] == 1 else values

    def explanation(
        self, X: Any, *, base_margin: Any = None, columns: Columns | None = None, rounds: int | None = None
    ) -> Any:
        """`shap_values` as a `shap.Explanation`, for that library's plots, which must be installed.

        With several outputs its shape is (rows, features, outputs).
        """
        import shap

        self._check_rounds(rounds)
        model, table = self._fitted, self._table(X, base_margin, None, columns)
        values = _core.shap_values(model, table, rounds, self.n_jobs).transpose(0, 2, 1)
        is_single = values.shape[2] == 1
        values = values[:, :, 0] if is_single else values
        numbers, levels, times = _core.feature_values(model, table)
        shown = numbers.astype(object)
        for at, names in levels.items():
            positions = np.nan_to_num(numbers[:, at], nan=len(names)).astype(int)
            shown[:, at] = np.array([*names, "missing"], dtype=object)[positions]
        for at in times:
            shown[:, at] = np.datetime_as_string(numbers[:, at].astype("datetime64[s]"), unit="auto")
        return shap.Explanation(
            values[:, :-1],
            base_values=values[:, -1],
            data=numbers,
            display_data=shown if levels or times else None,
            feature_names=model.feature_names,
            output_names=None if is_single else model.output_names,
        )

    def effects(
        self,
        X: Any = None,
        y: Any = None,
        *,
        max_rows: int | None = None,
        max_cost: float | None = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        columns: Columns | None = None,
    ) -> Effects:
        """The model as a base and one table for each feature or pair, which give its scores exactly.

        No path of a tree may split on more than two features.

        Parameters
        ----------
        X, y
            Rows, usually those of training. They add each band's weight, and allow banding.
        max_rows
            Merge neighbouring steps until each feature has at most this many rows. The result's `model`
            predicts by the merged tables, and its `cost` is the rise of the mean loss.
        max_cost
            Merge them for as long as the mean loss rises by no more than this.
        """
        if (X is None) != (y is None) or (X is None and (max_rows, max_cost) != (None, None)):
            raise ValueError("weights and banding need both X and y, usually those of training")
        if max_rows is not None and max_rows < 0:
            raise ValueError(f"max_rows cannot be negative, but is {max_rows}")
        labelled = {} if y is None else {"labels": self._labels(y), "sample_weight": sample_weight}
        table = None if X is None else self._table(X, base_margin, group, columns, **labelled)
        found = _core.Effects(self._fitted, table, max_rows, max_cost)
        return Effects(found, copy.copy(self)._adopt(found.model(), getattr(self, "_class_type", None)))

    def coefficients(
        self,
        X: Any = None,
        y: Any = None,
        *,
        covariance: Literal["sandwich", "hessian", "dispersion"] = "sandwich",
        sample_weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        columns: Columns | None = None,
    ) -> Coefficients:
        """A linear model's coefficients. Its training rows `X` and `y` add their standard errors.

        Parameters
        ----------
        covariance
            `sandwich` holds for any smooth loss, `hessian` for a negative log-likelihood, and `dispersion`
            for a GLM's deviance, whose dispersion it estimates.
        """
        if (X is None) != (y is None):
            raise ValueError("standard errors need both X and y, which are those of training")
        labelled = {} if y is None else {"labels": self._labels(y), "sample_weight": sample_weight}
        table = None if X is None else self._table(X, base_margin, group, columns, **labelled)
        return find_coefficients(self._fitted, table, covariance)

    def _by_output(self, field: str) -> np.ndarray:
        """Outputs by coefficients. A model of trees lacks the attribute, as scikit-learn's tools expect."""
        try:
            found = self.coefficients()
        except ValueError as error:
            raise AttributeError(str(error)) from None
        own = [each for each, at in zip(getattr(found, field), found.outputs, strict=True) if at is not None]
        return np.reshape(own, (len(self._fitted.base_scores), -1))

    @property
    def coef_(self) -> np.ndarray:
        """A linear model's coefficients, in the order of `coef_names_`. Several outputs have a row each."""
        values = self._by_output("values")[:, 1:]
        return values[0] if len(values) == 1 else values

    @property
    def coef_names_(self) -> list[str]:
        """Each numeric feature, and each level of a category but its first, as in `city=Ulm`."""
        return self._by_output("names")[0, 1:].tolist()

    @property
    def intercept_(self) -> Any:
        """A linear model's intercept: a float, or an array with several outputs."""
        values = self._by_output("values")[:, 0]
        return float(values[0]) if len(values) == 1 else values

    def apply(self, X: Any, *, rounds: int | None = None) -> np.ndarray:
        """The node that each row ends at in each tree, numbered as in `dump`.

        The shape is (rows, trees). Tree `i` belongs to round `i // outputs` and output `i % outputs`.
        """
        self._check_rounds(rounds)
        # Leaves do not depend on the offset, so a model that has one needs none here.
        return _core.leaf_indices(self._fitted, self._table(X, base_margin=0.0), rounds, self.n_jobs)

    def dump(self) -> str:
        """The starting scores and every tree, as text."""
        return _core.dump(self._fitted)

    def export(
        self,
        path: str | os.PathLike[str],
        format: Literal["xgboost", "onnx"],
        *,
        raw: bool = False,
        unbounded: bool = False,
        double: bool = False,
        sparse: bool | None = None,
        codes: bool = False,
    ) -> None:
        """Writes the model as XGBoost's JSON or as ONNX. What the format cannot hold raises `ValueError`.

        Parameters
        ----------
        raw
            Give raw scores, without the loss's `predict`.
        unbounded
            Leave out the bounds that keep scores in the loss's domain.
        double
            In ONNX, take and give float64 even where float32 would do.
        sparse
            In XGBoost, send missing values where 0 goes, as the entries that a sparse matrix leaves out must.
            Left out, this is so if the model was trained on one.
        codes
            In XGBoost, leave out the names of levels, which treelite refuses.
        """
        for note in _core.export(self._fitted, path, format, raw, unbounded, double, sparse, codes):
            warnings.warn(note, stacklevel=2)

    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        X: Any = None,
        y: Any = None,
        *,
        title: str | None = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        columns: Columns | None = None,
    ) -> Page:
        """One self-contained HTML page about the model, which is also written to `path`.

        `X` adds SHAP values, and `y` then adds calibration, residuals, lift, and actual against expected.
        """
        if not isinstance(path, str | os.PathLike | None):
            raise TypeError("the first argument is the file to write; without one, call `report(X=X, y=y)`")
        if X is None and y is not None:
            raise ValueError("a report on y needs X too")
        labelled = {} if y is None else {"labels": self._labels(y), "sample_weight": sample_weight}
        table = None if X is None else self._table(X, base_margin, group, columns, **labelled)
        return Page(_core.report(self._fitted, table, title, path))

    def _repr_html_inner(self) -> str:
        """scikit-learn calls this for a notebook's display."""
        return _core.model_html(self._fitted) if hasattr(self, "_model") else super()._repr_html_inner()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        return {**bundle, "text/html": self._repr_html_inner()} if "text/html" in bundle else bundle
