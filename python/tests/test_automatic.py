"""A fit that chooses its own settings is an ordinary model to everything else."""

import pickle

import lossmith
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost
from lossmith import Checkpoint, LossmithClassifier, LossmithRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone


@pytest.fixture(scope="module")
def linear():
    """A table that suits a linear start, with missing values and a category, and its model."""
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=(900, 1)) + 0.3 * rng.normal(size=(900, 4))).astype(np.float32)
    shop = rng.integers(0, 60, 900)
    y = numbers @ [5, -5, 3, -3] + rng.normal(size=60)[shop] + 0.3 * rng.normal(size=900)
    numbers[::50, 3] = np.nan
    X = pd.DataFrame(numbers, columns=list("abcd")).assign(shop=pd.Categorical([f"s{at}" for at in shop]))
    model = LossmithRegressor().fit(X, y)
    assert model.settings_["variants"][0]["linear_start"]
    return X, y, model


def test_settings_say_what_was_chosen_and_survive_a_file(linear, tmp_path):
    *_, model = linear
    settings = model.settings_
    assert settings["automatic"] and settings["judged_on"] == "4 shuffled folds"
    assert settings["n_estimators"] == model.n_estimators_ == len(model.evals_result_["train"]["loss"])
    assert sum(variant["weight"] for variant in settings["variants"]) == 1
    model.save(tmp_path / "m.lossmith")
    loaded = lossmith.load(tmp_path / "m.lossmith")
    assert loaded.settings_ == settings and loaded.n_estimators is None
    assert not hasattr(loaded, "out_of_fold_")
    assert_array_equal(clone(loaded).fit(*linear[:2]).predict(linear[0]), model.predict(linear[0]))


def test_a_plain_fit_has_settings_too(table):
    settings = LossmithRegressor(n_estimators=3, max_depth=2).fit(*table).settings_
    expected = {"automatic": False, "n_estimators": 3, "max_depth": 2, "learning_rate": 0.1}
    assert settings.items() >= expected.items()


def test_held_out_predictions_give_the_held_out_score(linear):
    _, y, model = linear
    assert np.mean((model.out_of_fold_ - y) ** 2 / 2) == pytest.approx(model.settings_["held_out_score"])
    assert_array_equal(pickle.loads(pickle.dumps(model)).out_of_fold_, model.out_of_fold_)


def test_a_classifier_holds_out_probabilities_of_the_latest_rows(table):
    X, y = table
    frame = pd.DataFrame(X, columns=list("abcd")).assign(day=np.arange(600)[::-1])
    model = LossmithClassifier(split="time=day").fit(frame, np.where(y > 0, "up", "down"))
    assert_array_equal(np.isnan(model.out_of_fold_[:, 0]), frame["day"] < 360)
    assert_allclose(model.out_of_fold_[:240].sum(axis=1), 1)
    assert np.mean((model.out_of_fold_[:240, 1] > 0.5) == (y[:240] > 0)) > 0.85


def test_a_holdout_by_time_is_the_last_rows(table):
    X, y = table
    held = LossmithRegressor(n_estimators=5, validation_fraction=0.25, split="time").fit(X, y)
    given = LossmithRegressor(n_estimators=5).fit(X[:450], y[:450], eval_set=[(X[450:], y[450:])])
    assert held.evals_result_["holdout"] == given.evals_result_["validation_0"]


def test_it_is_explained_and_reported(linear, tmp_path):
    X, y, model = linear
    assert_allclose(model.shap_values(X).sum(axis=1), model.predict(X), atol=1e-9)
    *_, last = model.staged_predict(X)
    assert_allclose(last, model.predict(X))
    model.report(tmp_path / "report.html", X, y)
    assert "4 shuffled folds" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_both_exports_predict_the_same(linear, tmp_path):
    X, _, model = linear
    model.export(tmp_path / "m.json", "xgboost")
    booster = xgboost.Booster(model_file=tmp_path / "m.json")
    assert_allclose(booster.predict(xgboost.DMatrix(X, enable_categorical=True)), model.predict(X), atol=1e-4)

    model.export(tmp_path / "m.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    levels = sorted(X["shop"].cat.categories)
    codes = X.assign(shop=X["shop"].astype(str).map(levels.index)).to_numpy(np.float32)
    assert_allclose(
        session.run(None, {session.get_inputs()[0].name: codes})[0].ravel(), model.predict(X), atol=1e-4
    )


def test_a_checkpoint_resumes_to_the_same_model(linear, tmp_path):
    X, y, model = linear
    path = tmp_path / "checkpoint.lossmith"
    LossmithRegressor(callbacks=[Checkpoint(path, every=7), lambda state: state.done == 8]).fit(X, y)
    assert_array_equal(LossmithRegressor().fit(X, y, resume=path).predict(X), model.predict(X))


def test_held_out_probabilities_are_in_the_order_of_the_classes(table):
    X, _ = table
    labels = pd.Series(pd.cut(X[:, 0], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]))
    model = LossmithClassifier().fit(X, labels)
    assert np.mean(model.classes_[model.out_of_fold_.argmax(axis=1)] == labels) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_going_on_from_clipped_scores_stays_on_the_right_side_of_a_pole(seed):
    """A linear start, like a model with long steps, has sums below 0, where this loss is at its lowest."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 5, size=(3000, 2))
    best = np.exp(1.2 * X[:, 0] + 0.8 * X[:, 1])
    y, loss = best * rng.lognormal(0, 0.3, 3000), "(f - y)^2/(f*y)"
    rough = LossmithRegressor(loss, n_estimators=20, learning_rate=1, max_depth=1).fit(X[:1000], y[:1000])
    continued = LossmithRegressor(loss, n_estimators=300).fit(X, y, init_model=rough)
    for model in (LossmithRegressor(loss).fit(X, y), continued):
        found = model.predict(X)
        assert found.min() > 0
        assert np.mean((found - y) ** 2 / (found * y)) < 1.5 * np.mean((best - y) ** 2 / (best * y))
