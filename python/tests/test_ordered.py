"""Ordered categoricals: they split in their order, can be monotone, and export like any category."""

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from lossmith import LossmithClassifier, LossmithRegressor, cv
from numpy.testing import assert_allclose, assert_array_equal

SIZES = ["xs", "s", "m", "l", "xl", "xxl"]


@pytest.fixture(params=[-2, 9], ids=["missing is low", "missing is high"])
def shirts(request, rng):
    """No row is `m`, and the labels dip at `xl`."""
    codes, other = rng.choice([-1, 0, 1, 3, 4, 5], 800), rng.random(800)
    X = pd.DataFrame({"size": pd.Categorical.from_codes(codes, SIZES, ordered=True), "other": other})
    return X, np.array([0, 1, 0, 4, 2, 5, request.param])[codes] * (1 + other) + rng.normal(0, 0.2, 800)


def positions(X):
    return np.c_[X["size"].cat.codes.replace(-1, np.nan), X.other]


def fit(X, y, **parameters):
    return LossmithRegressor(n_estimators=20, **parameters).fit(X, y)


def test_levels_split_as_their_positions_do(shirts):
    X, y = shirts
    expected = fit(positions(X), y).predict(positions(X))
    for table in [X, pa.Table.from_pandas(X)]:
        assert_allclose(fit(table, y).predict(X.astype({"size": object})), expected, atol=1e-9)


def test_an_enum_is_ordered_only_under_a_constraint(shirts):
    X, y = shirts
    text = pl.from_pandas(X.astype({"size": object}))
    enum, rising = text.cast({"size": pl.Enum(SIZES)}), {"monotone_constraints": {"size": 1}}
    assert_array_equal(fit(enum, y).predict(X), fit(text, y).predict(X))
    assert_array_equal(fit(enum, y, **rising).predict(X), fit(X, y, **rising).predict(X))
    with pytest.raises(ValueError, match="`size` is categorical, and its levels have no order"):
        fit(text, y, **rising)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_constraint_holds_here_and_in_both_exports(shirts, tmp_path):
    model = fit(*shirts, monotone_constraints={"size": 1})
    codes = np.tile([0, 1, 2, 3, 4, 5, -1], 20)
    X = pd.DataFrame(
        {"size": pd.Categorical.from_codes(codes, SIZES, ordered=True), "other": np.arange(140) // 7 / 20}
    )
    expected = model.predict(X)
    rises = np.diff(expected.reshape(20, 7)[:, :6])
    assert rises.min() >= 0 and rises.sum(axis=1).min() > 3

    model.export(tmp_path / "model.json", "xgboost")
    booster, rows = (
        xgboost.Booster(model_file=tmp_path / "model.json"),
        xgboost.DMatrix(X, enable_categorical=True),
    )
    assert_allclose(booster.predict(rows), expected, atol=1e-4)
    assert_allclose(booster.predict(rows, pred_contribs=True), model.shap_values(X), atol=1e-4)

    model.export(tmp_path / "model.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert_allclose(
        session.run(None, {"features": positions(X).astype("f4")})[0].ravel(), expected, atol=1e-4
    )


def test_a_constraint_that_would_not_hold_is_refused(table):
    X, y = table
    with pytest.raises(ValueError, match="earlier model is not monotone in `f1`"):
        LossmithRegressor(monotone_constraints=[0, 1, 0, 0]).fit(X, y, init_model=fit(X, y))
    with pytest.raises(ValueError, match="probability falls"):
        LossmithClassifier(monotone_constraints=[1, 0, 0, 0]).fit(X, np.digitize(y, [-1, 1]))


def test_the_order_outlasts_pandas_arrow_backend(shirts):
    X, y = shirts
    backed = pa.table(X).to_pandas(types_mapper=pd.ArrowDtype)
    assert_array_equal(
        fit(backed, y, monotone_constraints=[1, 0]).predict(backed),
        fit(X, y, monotone_constraints=[1, 0]).predict(X),
    )
    known = backed.dropna()
    model = LossmithClassifier("ordinal", n_estimators=2).fit(known[["other"]], known["size"])
    assert list(model.class_order_) == ["xs", "s", "l", "xl", "xxl"]


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("wrap", [pd.DataFrame, pa.array, lambda labels: pa.table({"y": labels})["y"]])
def test_labels_keep_their_order_in_a_frame_or_in_arrow(wrap, rng):
    X = rng.random((300, 1))
    labels = pd.Series(pd.Categorical.from_codes((X[:, 0] * 6).astype(int), SIZES, ordered=True))
    assert list(LossmithClassifier("ordinal", n_estimators=2).fit(X, wrap(labels)).class_order_) == SIZES
    ours, expected = (cv(X, y, "ordinal", folds=2, n_estimators=3)[0].mean for y in (wrap(labels), labels))
    assert ours == expected
