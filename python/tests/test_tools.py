"""Dicts as rows, shap's plots, and Optuna's pruning."""

import datetime as dt
import sys
from types import SimpleNamespace

import numpy as np
import optuna
import pandas as pd
import pytest
from lossmith import LossmithClassifier, LossmithRegressor, OptunaPruning, UnseenLevelsWarning
from sklearn.base import clone


@pytest.fixture
def frame(table, rng):
    X, y = table
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, 600), "D")
    city = np.where(X[:, 1] > 0, "Ulm", "Bonn").astype(object)
    frame = pd.DataFrame({"size": X[:, 0], "city": city, "day": days, "new": X[:, 2] > 0})
    frame.loc[1, ["size", "city", "day"]] = None
    return frame, y + (days.day > 15)


@pytest.mark.parametrize("names", [["size", "city", "new"], ["size", "city", "day", "new"]])
def test_dicts_are_read_as_a_frame_is(names, frame):
    X, y = frame[0][names].assign(years=1.5), np.exp(frame[1] / 5)
    model = LossmithRegressor("gamma", n_estimators=20).fit(X, y, base_margin="log(years)")
    expected, rows = model.predict(X[:3]), X[:3].to_dict("records")
    rows[1] = {name: None if pd.isna(value) else value for name, value in rows[1].items()}
    for at, row in enumerate(rows):
        assert model.predict({"id": "x", **dict(reversed(row.items()))}) == pytest.approx(expected[[at]])
    for given in [rows, {**X[:3].to_dict("series"), "years": 1.5}, X[:3].to_dict("list")]:
        np.testing.assert_allclose(model.predict(given), expected)
    np.testing.assert_allclose(model.shap_values(rows[0]), model.shap_values(X[:1]))
    again = clone(model).fit(X.to_dict("records"), y, base_margin="log(years)")
    np.testing.assert_allclose(again.predict(X[:3]), expected)


def test_dicts_that_do_not_fit(frame):
    model = LossmithClassifier(n_estimators=5).fit(frame[0], frame[1] > 0)
    row = {"size": 3, "city": "Ulm", "day": dt.date(2024, 2, 1), "new": True}
    assert model.predict(row).tolist() == model.predict(row | {"day": "2024-02-01"}).tolist() == [True]
    for given, cause in [
        ({"sise": 3, "city": "Ulm", "day": None, "new": True}, "`size`"),
        (
            [row, {"size": 1, "city": "Ulm", "day": None}],
            r"rows 0 and 1 of X differ in their keys: \['new'\]",
        ),
        (row | {"size": [1, 2], "new": [True]}, "differ in length"),
        ({}, "no features"),
        (row | {"size": "large"}, "`size` holds text"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(given)
    unnamed = LossmithRegressor(n_estimators=5).fit([[0, 1], [1, 0]], [0, 1])
    assert unnamed.predict({"f0": np.array(1.0), "f1": 0}) == unnamed.predict([[1, 0]])
    with pytest.raises(ValueError, match="trained without names"):
        unnamed.predict({"age": 1, "size": 0})
    with pytest.warns(UnseenLevelsWarning):
        model.predict([row | {"city": "Rome"}] * 50)


@pytest.mark.parametrize("loss", ["squared", "normal"])
def test_what_an_explanation_holds(loss, frame, monkeypatch):
    """shap brings a compiler with it, so this runs without."""
    monkeypatch.setitem(
        sys.modules, "shap", SimpleNamespace(Explanation=lambda values, **rest: (values, rest))
    )
    X, y = frame
    model = LossmithRegressor(loss, n_estimators=10).fit(X, y)
    values, rest = model.explanation(X[X.columns[::-1]])
    np.testing.assert_allclose(values.sum(axis=1) + rest["base_values"], model.predict_raw(X), atol=1e-12)
    assert rest["feature_names"] == list(X.columns)
    np.testing.assert_array_equal(rest["data"][:, 0], X["size"])
    assert rest["display_data"][:, 1].tolist() == X.city.fillna("missing").tolist()
    assert rest["display_data"][:2, 2].tolist() == [str(X.day[0].date()), "NaT"]


@pytest.mark.parametrize("loss", ["squared", "normal"])
def test_shap_draws_an_explanation(loss, frame):
    shap, pyplot = pytest.importorskip("shap"), pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    explanation = LossmithRegressor(loss, n_estimators=10).fit(*frame).explanation(frame[0])
    explanation = explanation[:, :, 0] if loss == "normal" else explanation
    for plot, shown, word in [
        (shap.plots.beeswarm, explanation, "size"),
        (shap.plots.bar, explanation, "size"),
        (shap.plots.waterfall, explanation[0], f"{frame[0].city[0]} = city"),
        (shap.plots.scatter, explanation[:, "city"], "Ulm"),
    ]:
        plot(shown, show=False)
        labels = [
            label for axes in pyplot.gcf().axes for label in axes.get_xticklabels() + axes.get_yticklabels()
        ]
        assert any(word in label.get_text() for label in labels), plot
        pyplot.close("all")


@pytest.mark.parametrize("settings", [{"n_estimators": 30, "validation_fraction": 0.3}, {"max_depth": 2}])
def test_optuna_prunes_a_trial_that_falls_behind(settings, table):
    X, y = table

    def objective(trial):
        model = clone(LossmithRegressor(callbacks=[OptunaPruning(trial)], **settings))
        # The second trial has only a feature that means nothing.
        return model.fit(X[:, 3:] if trial.number else X, y).n_estimators_

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    study.optimize(objective, n_trials=2)
    good, poor = study.trials
    assert (good.state.name, poor.state.name) == ("COMPLETE", "PRUNED")
    assert poor.last_step < good.last_step


def test_pruning_refuses_a_score_that_would_mislead(table):
    for direction, settings, metric, cause in [
        ("minimize", {}, None, "needs a validation score"),
        ("maximize", {"validation_fraction": 0.3}, None, "the study maximises"),
        ("minimize", {"validation_fraction": 0.3}, "auc", "has no metric `auc`"),
    ]:
        pruning = OptunaPruning(optuna.create_study(direction=direction).ask(), metric)
        with pytest.raises(ValueError, match=cause):
            LossmithRegressor(n_estimators=3, callbacks=[pruning], **settings).fit(*table)
