"""A `predict` that reads the other rows of a group."""

import numpy as np
import pandas as pd
import pytest
from lossmith import Loss, LossmithClassifier, LossmithRegressor, cv, load, ops
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn.metrics import log_loss

CHOICE = "p = exp(f)/sum(exp(f), by=race); predict = p; -y*log(p)"
RNG = np.random.default_rng(0)
# The rows of a race lie all over the table.
FRAME = pd.DataFrame(RNG.uniform(-1, 1, (600, 2)), columns=["a", "b"]).assign(
    race=RNG.permutation([f"race {row // 6}" for row in range(600)]), runs=np.arange(600) % 7 > 0
)
X = FRAME[["a", "b", "race"]]


def by_race(values, function):
    return pd.Series(values).groupby(FRAME.race).transform(function).to_numpy()


UTILITY = 2 * FRAME.a.to_numpy() + RNG.gumbel(size=600)
Y = 1 * (by_race(UTILITY, "max") == UTILITY)


def test_a_choice_model_gives_the_probabilities_within_each_race(tmp_path):
    model = LossmithRegressor(CHOICE, n_estimators=5).fit(X, Y)
    p = model.predict(X)
    assert_allclose(p, by_race(model.predict_raw(X), softmax), rtol=1e-12)
    for staged, raw in zip(model.staged_predict(X), model.staged_predict_raw(X), strict=True):
        assert_allclose(staged, by_race(raw, softmax), rtol=1e-12)
    one_race = (X.race == "race 3").to_numpy()
    assert_array_equal(model.predict(X[one_race]), p[one_race])
    numbered = X[one_race].assign(race=7)
    assert_array_equal(model.predict(numbered), p[one_race])
    assert model.evaluate(X, Y, "logloss")["logloss"] == pytest.approx(log_loss(Y, p))
    model.save(tmp_path / "model.lossmith")
    assert_array_equal(load(tmp_path / "model.lossmith").predict(X), p)
    assert "Calibration" in model.report(X=X, y=Y)
    with pytest.raises(ValueError, match=r"row 1\b.*`race` is NaN"):
        model.predict(X[:3].assign(race=["one", None, "one"]))


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("exp(f)/sum(exp(f), by=race)", softmax),
        ("exp(f/3)/mean(exp(f/3), by=race)", lambda f: len(f) * softmax(f / 3)),
        ("log(sum(exp(f), by=race))", logsumexp),
        ("exp(f)/(1 + sum(exp(f), by=race))", lambda f: softmax([*f, 0])[:-1]),
        ("v = runs*exp(f); v/sum(v, by=race)", lambda f: softmax(np.where(FRAME.runs[f.index], f, -np.inf))),
        (
            "v = where(runs, exp(f), 0); v/sum(v, by=race)",
            lambda f: softmax(np.where(FRAME.runs[f.index], f, -np.inf)),
        ),
        ("r = f - mean(f, by=race); r/sqrt(mean(r^2, by=race))", lambda f: (f - f.mean()) / f.std(ddof=0)),
        ("rank(-f, by=race)", lambda f: f.rank(ascending=False, method="first")),
    ],
)
def test_links_hold_for_scores_of_any_size(link, expected):
    *definitions, last = link.split(";")
    model = LossmithRegressor(";".join([*definitions, f"predict = {last}; (f - y)^2"]), n_estimators=2)
    model.fit(FRAME, UTILITY)
    for level in (0, 5000, -5000):
        margin = level + np.sin(np.arange(600))
        raw = model.predict_raw(FRAME, base_margin=margin)
        assert_allclose(model.predict(FRAME, base_margin=margin), by_race(raw, expected), 1e-9, 1e-9)


def test_folds_keep_races_whole():
    model = LossmithClassifier(CHOICE, max_depth=2).fit(X, Y)
    assert_allclose(by_race(model.out_of_fold_[:, 1], "sum"), 1)
    assert log_loss(Y, model.out_of_fold_) < 0.9 * log_loss(Y, np.full(600, 1 / 6))
    assert_allclose(by_race(model.predict_proba(X)[:, 1], "sum"), 1)
    assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] > 0.5)
    default, named = (cv(X, Y, CHOICE, split=split, n_estimators=2)[0] for split in (None, "grouped=race"))
    assert default.mean == named.mean
    cut = LossmithRegressor(CHOICE, max_depth=2, split="shuffled").fit(X, Y)
    assert np.isnan(cut.out_of_fold_).mean() > 0.9


def test_a_function_can_predict_within_groups():
    def choice(f, y, group):
        p = np.exp(f) / ops.sum(np.exp(f), by=group)
        ops.predict(p)
        return -y * np.log(p)

    features = X[["a", "b"]].to_numpy()
    model = LossmithRegressor(Loss(choice), n_estimators=3).fit(features, Y, group=X.race)
    found = model.predict(features, columns={"group": X.race})
    assert_allclose(found, by_race(model.predict_raw(features), softmax))


@pytest.mark.parametrize("format", ["onnx", "xgboost"])
def test_only_raw_scores_are_exported(format, tmp_path):
    model = LossmithRegressor(CHOICE, n_estimators=2).fit(X, Y)
    with pytest.raises(ValueError, match="other rows of a group"):
        model.export(tmp_path / "model", format)
    model.export(tmp_path / "model", format, raw=True)
    assert (tmp_path / "model").stat().st_size > 0
