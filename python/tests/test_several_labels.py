"""Several labels a row: those that are missing, and the classifier of them."""

import numpy as np
import pandas as pd
import pytest
from lossmith import Loss, LossmithClassifier, LossmithRegressor, cv, load
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (600, 4))
FULL = (X[:, :3] + 0.3 * RNG.normal(size=(600, 3)) > 0).astype(np.int8)
HOLES = np.where(RNG.random(FULL.shape) < 0.3, np.nan, FULL)


@pytest.mark.parametrize(
    "masked",
    [
        lambda f, y: np.sum(np.where(np.isnan(y), 0, (f - y) ** 2), axis=1),
        lambda f, y: np.where(np.isfinite(y), (f - y) ** 2, 0).sum(axis=1),
        lambda f, y: np.nansum((f - y) ** 2, axis=1),
        lambda f, y: (~np.isnan(y) * (f - np.nan_to_num(y)) ** 2).sum(axis=1),
    ],
)
def test_a_function_guards_missing_labels_as_numpy_does(masked):
    model = LossmithRegressor(masked, n_estimators=5).fit(X, HOLES, eval_set=[(X[:99], HOLES[:99])])
    assert_allclose(model.base_score_, np.nanmean(HOLES, axis=0), atol=1e-7)
    expected = masked(model.predict(X[:99]), HOLES[:99]).mean()
    assert model.evals_result_["validation_0"]["loss"][-1] == pytest.approx(expected)


def test_a_regressor_is_scored_on_the_labels_that_there_are():
    model = LossmithRegressor("total(where(y == y, (f - y)^2, 0))", n_estimators=5).fit(X, HOLES)
    shares = np.nanmean((model.predict(X) - HOLES) ** 2, axis=0) / np.nanvar(HOLES, axis=0)
    assert model.score(X, HOLES) == pytest.approx(1 - shares.mean())


def test_a_function_without_a_guard_is_refused():
    row = np.isnan(HOLES).any(axis=1).argmax()
    with pytest.raises(ValueError, match=rf"row {row}\b.*is missing"):
        LossmithRegressor(lambda f, y: np.where(y > 0, -f, f).sum(axis=1) ** 2).fit(X, HOLES)


def test_the_classifier_follows_scikit_learn(tmp_path):
    model = LossmithClassifier(n_estimators=10).fit(X, FULL)
    p, predicted = model.predict_proba(X), model.predict(X)
    assert (model.loss_.name, predicted.dtype, model.classes_.tolist()) == (
        "multi_logistic",
        np.int8,
        [0, 1, 2],
    )
    assert_allclose(p, expit(model.predict_raw(X)))
    assert_allclose(p, expit(model.decision_function(X)))
    assert_array_equal(predicted, p > 0.5)
    assert_array_equal(model.predict(X[:1]), predicted[:1])
    assert_array_equal(list(model.staged_predict(X))[-1], predicted)
    assert model.score(X, FULL) == accuracy_score(FULL, predicted) > 0.6
    found = model.evaluate(X, FULL, ["logloss", "auc"])
    assert_allclose(list(found.values()), [log_loss(FULL.ravel(), p.ravel()), roc_auc_score(FULL, p)])
    model.save(tmp_path / "model.lossmith")
    assert_array_equal(load(tmp_path / "model.lossmith").predict(X), predicted)
    for y in (csr_array(FULL), FULL.astype(bool), pd.DataFrame(FULL)):
        assert_array_equal(LossmithClassifier(n_estimators=10).fit(X, y).predict_proba(X), p)
    assert "Calibration" in model.report(X=X, y=HOLES)


def test_the_classifier_copes_with_missing_labels():
    model = LossmithClassifier(max_depth=2).fit(X, pd.DataFrame(HOLES).astype("boolean"))
    assert np.mean((model.out_of_fold_ > 0.5) == FULL) > 0.85
    pairs = [(y[~np.isnan(y)], p[~np.isnan(y)]) for y, p in zip(HOLES, model.predict(X), strict=True)]
    assert model.score(X, HOLES) == pytest.approx(np.mean([(y == p).all() for y, p in pairs if len(y)]))
    losses = [Loss("multi_logistic"), "total(where(y == y, (f - y)^2, 0))"]
    for result in cv(X, HOLES, losses, classify=True, folds=2, n_estimators=10, max_depth=1):
        assert result.mean["logloss"] < 0.55


def test_a_scorer_takes_the_probability_of_each_label():
    for model in (LossmithClassifier(n_estimators=5), RandomForestClassifier(5, max_depth=2, random_state=0)):
        p = model.fit(X, FULL).predict_proba(X)
        p = np.column_stack([each[:, 1] for each in p]) if isinstance(p, list) else p
        found = Loss("total(softplus(f) - y*f)").scorer()(model, X, FULL)
        assert found == pytest.approx(-3 * log_loss(FULL.ravel(), p.ravel()))


def test_labels_other_than_0_and_1_are_refused():
    with pytest.raises(ValueError, match="must be 0 or 1"):
        LossmithClassifier().fit(X, 2 * FULL)
    with pytest.raises(ValueError, match="must each be 0 or 1"):
        LossmithClassifier().fit(X, np.where(FULL, "yes", "no"))


def test_a_label_that_no_row_has_is_refused(rng):
    X = rng.normal(size=(100, 2))
    with pytest.raises(ValueError, match=r"`y\[1\]` is missing in every training row"):
        LossmithClassifier().fit(X, np.c_[X[:, 0] > 0, np.full(100, np.nan)])
