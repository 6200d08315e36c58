"""`Loss.scorer()` within scikit-learn's tools, and on other libraries' estimators."""

import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from lossmith import Loss, LossmithClassifier, LossmithRegressor
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

WRAPPERS = {
    "bare": lambda model: model,
    "pipeline": lambda model: make_pipeline(StandardScaler(), "passthrough", model),
    "nested": lambda model: make_pipeline(StandardScaler(), make_pipeline(StandardScaler(), model)),
    "search": lambda model: GridSearchCV(make_pipeline(StandardScaler(), model), {}, cv=2),
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_learned_thresholds_count_however_the_model_is_wrapped(wrap, table):
    X = table[0]
    y = pd.Categorical.from_codes(np.digitize(table[1], [-2, 0, 2]), ["low", "mid", "high", "top"], True)
    model = wrap(LossmithClassifier("ordinal", n_estimators=10)).fit(X[:400], pd.Series(y[:400]))
    expected = -metrics.log_loss(y[400:], model.predict_proba(X[400:]))
    for each in (model, FrozenEstimator(model)):
        assert Loss("ordinal").scorer()(each, X[400:], y[400:]) == pytest.approx(expected)


def test_a_search_over_a_pipeline_ranks_as_log_loss_does(table):
    X, y = table[0], np.digitize(table[1], [-2, 0, 2])
    grid = {"lossmithclassifier__loss": ["ordinal", "softmax"], "lossmithclassifier__n_estimators": [1, 10]}
    scoring = {"ours": Loss("ordinal").scorer(), "theirs": "neg_log_loss"}
    search = GridSearchCV(make_pipeline(LossmithClassifier()), grid, scoring=scoring, refit=False, cv=2)
    results = search.fit(X, y).cv_results_
    assert_allclose(results["mean_test_ours"], results["mean_test_theirs"], equal_nan=False)


CLASSIFIERS = {
    "linear": LogisticRegression(),
    "forest": RandomForestClassifier(3, random_state=0),
    "xgboost": xgboost.XGBClassifier(n_estimators=3, n_jobs=1),
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1),
    "ours": LossmithClassifier(n_estimators=3),
}


@pytest.mark.parametrize("model", CLASSIFIERS.values(), ids=CLASSIFIERS)
@pytest.mark.parametrize("edges", [[0], [-1, 1]])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_losses_on_classes_are_taken_at_any_classifiers_probabilities(model, edges, table, rng):
    X, y, weights = table[0], np.digitize(table[1], edges), rng.integers(3, size=600)
    p = model.fit(X, y).predict_proba(X).astype(float)
    p /= p.sum(axis=1, keepdims=True)
    log_loss = metrics.log_loss(y, p, sample_weight=weights)
    expected = dict.fromkeys(["softmax", "ordinal", "logsumexp(f) - f[y]"], log_loss)
    expected["(f - y)^2"] = metrics.mean_squared_error(
        y, p @ np.arange(len(edges) + 1), sample_weight=weights
    )
    if len(edges) == 1:
        expected |= dict.fromkeys(["logistic", "softplus(f) - y*f"], log_loss)
        right = p[np.arange(600), y].clip(2e-16, 1 - 2e-16)
        if right.min() > 1e-6:
            expected["exponential"] = np.average(np.sqrt((1 - right) / right), weights=weights)
    found = {loss: -Loss(loss).scorer()(model, X, y, sample_weight=weights) for loss in expected}
    assert found == pytest.approx(expected, rel=1e-5)


def test_a_classifier_without_probabilities_is_scored_at_its_decision_function(table):
    X, y = table[0], np.where(table[1] > 0, "high", "low")
    model = LinearSVC().fit(X, y)
    expected = -metrics.hinge_loss(y, model.decision_function(X))
    for labels in (y, pd.Categorical(y, ["low", "high"], ordered=True)):
        assert Loss("hinge").scorer()(model, X, labels) == pytest.approx(expected)


def test_distributions_are_scored_at_their_parameters(table):
    X, y = table
    model = LossmithRegressor("student_t", n_estimators=5).fit(X, y)
    assert Loss("normal").scorer()(model, X, y) == pytest.approx(
        stats.norm.logpdf(y, *model.predict(X).T).mean()
    )
    model = LossmithRegressor("f[1] + ((y - f[0])/exp(f[1]))^2/2", n_estimators=5).fit(X, y)
    mean, log_sigma = model.predict(X).T
    assert Loss("normal").scorer()(model, X, y) == pytest.approx(
        stats.norm.logpdf(y, mean, np.exp(log_sigma)).mean()
    )
    with pytest.raises(ValueError, match="reads 2 predictions, but the model makes 1"):
        Loss("normal").scorer()(LinearRegression().fit(X, y), X, y)


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_weights_reach_the_scorer_in_a_dict_and_under_routing(loss, table, rng):
    (X, y), weights = table, rng.exponential(size=600) ** 2
    model, theirs = LossmithRegressor(loss, n_estimators=3), metrics.get_scorer("neg_mean_absolute_error")
    scoring = {"ours": Loss("absolute").scorer(), "theirs": theirs}
    search = GridSearchCV(model, {}, scoring=scoring, refit=False, cv=2).fit(X, y, sample_weight=weights)
    assert_allclose(
        search.cv_results_["mean_test_ours"], search.cv_results_["mean_test_theirs"], equal_nan=False
    )

    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True)
        theirs.set_score_request(sample_weight=True)
        scoring["unweighted"] = Loss("absolute").scorer().set_score_request(sample_weight=False)
        scoring["plain"] = metrics.get_scorer("neg_mean_absolute_error").set_score_request(
            sample_weight=False
        )
        found = cross_validate(model, X, y, scoring=scoring, params={"sample_weight": weights}, cv=2)
    assert_allclose(found["test_ours"], found["test_theirs"], equal_nan=False)
    assert_allclose(found["test_unweighted"], found["test_plain"], equal_nan=False)
    assert not np.allclose(found["test_ours"], found["test_plain"])


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_columns_with_a_role_count_for_every_loss(loss, table, rng):
    frame = pd.DataFrame({"a": table[0][:, 0], "years": rng.uniform(0.5, 2, 600), "w": rng.uniform(size=600)})
    y = rng.poisson(frame.years * np.exp(frame.a / 2))
    model = LossmithRegressor(loss, n_estimators=5).fit(frame, y, sample_weight="w", base_margin="log(years)")
    expected = metrics.mean_poisson_deviance(y, model.predict(frame), sample_weight=frame.w) / 2
    assert Loss("poisson").scorer()(make_pipeline(model), frame, y) == pytest.approx(-expected)


def test_a_column_that_the_pipeline_drops_is_still_read(table, rng):
    frame, y = pd.DataFrame({"a": table[0][:, 0], "cost": rng.uniform(size=600)}), table[1]
    model = make_pipeline(FunctionTransformer(lambda rows: rows[["a"]]), LinearRegression()).fit(frame, y)
    expected = (frame.cost * abs(model.predict(frame) - y)).mean()
    assert Loss("cost*abs(f - y)").scorer()(model, frame, y) == pytest.approx(-expected)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_scorer_uses_the_models_threads(n_jobs, run_python):
    code = f"""
        import os, numpy as np
        from lossmith import Loss, LossmithRegressor

        X = np.random.default_rng(0).normal(size=(50_000, 1))
        model = LossmithRegressor(n_estimators=1, n_jobs={n_jobs}).fit(X[:100], X[:100, 0])
        scorer, before = Loss("absolute").scorer(), set(os.listdir("/proc/self/task"))
        scorer(model, X, X[:, 0])
        print(len(set(os.listdir("/proc/self/task")) - before))
    """
    # The threads of an earlier step may still be ending.
    assert n_jobs <= int(run_python(code)) < 2 * n_jobs


@pytest.mark.parametrize("edges", [[0], [-2, -1, 1, 2]])
def test_a_function_is_traced_for_the_models_classes(edges, table):
    def cross_entropy(f, y):
        return np.log(np.exp(f).sum(axis=1)) - f[np.arange(len(y)), y]

    X, y = table[0], np.digitize(table[1], edges)
    for model in (LogisticRegression(), LossmithClassifier(cross_entropy, n_estimators=3)):
        expected = metrics.log_loss(y, model.fit(X, y).predict_proba(X))
        assert Loss(cross_entropy).scorer()(model, X, y) == pytest.approx(-expected)


@pytest.mark.parametrize("model", [LinearRegression(), LossmithRegressor(n_estimators=3)])
def test_a_column_that_a_pipeline_scales_is_read_as_it_was(model, rng):
    X = pd.DataFrame({"age": rng.normal(size=200), "amount": rng.uniform(1, 3, 200)})
    y = X.age + rng.normal(size=200)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model).fit(X, y)
    expected = np.mean(X.amount * (pipeline.predict(X) - y) ** 2)
    assert Loss("amount*(f - y)^2").scorer()(pipeline, X, y) == pytest.approx(-expected)
