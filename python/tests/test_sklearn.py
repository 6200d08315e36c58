import ast
import inspect
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lossmith import Loss, LossmithClassifier, LossmithRegressor, _core
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


def expected_failures(estimator):
    reason = "penalties that are left out count rows, so that the weights' unit does not matter"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if estimator.step == "auto" and estimator.reg_lambda is None else {}


@parametrize_with_checks(
    [
        LossmithRegressor(),
        LossmithClassifier(),
        LossmithRegressor(n_estimators=100, reg_lambda=1, min_child_weight=1),
        LossmithClassifier(step="newton"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    # Without it, the check that results stay the same under array API dispatch skips itself.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize("kind", [LossmithRegressor, LossmithClassifier])
def test_the_signature_has_every_parameter_with_its_default(kind):
    signature = {name: each.default for name, each in inspect.signature(kind).parameters.items()}
    declared = [name for name, _ in _core.parameters()]
    assert list(signature) == [
        "loss",
        *declared,
        "eval_metric",
        "callbacks",
        "importance_type",
        "verbose",
    ]
    assert all(name in kind.__doc__ for name in signature)
    # `None` asks the core for its own default. With too few rows to judge on, it would record a plain fit's.
    model = kind(**dict.fromkeys(declared)).fit([[0], [1]] * 20, [0, 1] * 20)
    defaults = json.loads(model._model.history())["params"] | {"n_jobs": None, "random_state": None}
    assert {name: signature[name] for name in declared} == defaults
    distinct = {name: object() for name in signature}
    assert kind(**distinct).get_params() == distinct


def test_a_lambda_survives_clone_and_pickle(table):
    model = LossmithRegressor(lambda f, y: abs(f - y) ** 1.5, n_estimators=5)
    expected = clone(model).fit(*table).predict(table[0])
    assert_array_equal(pickle.loads(pickle.dumps(model)).fit(*table).predict(table[0]), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model.fit(*table))).predict(table[0]), expected)
    assert callable(model.loss)


def test_a_search_in_processes_compares_losses_on_a_scorer(table):
    pipeline = make_pipeline(StandardScaler(), LossmithRegressor(n_estimators=20, max_depth=2, n_jobs=1))
    high = Loss("quantile", alpha=0.9)
    grid = {"lossmithregressor__loss": [lambda f, y: abs(f - y), high, "squared"]}
    search = GridSearchCV(pipeline, grid, scoring=high.scorer(), cv=2, n_jobs=2, error_score="raise").fit(
        *table
    )
    assert search.best_index_ == 1


def test_the_scorer_is_minus_the_loss_for_any_estimator(table, rng):
    (X, y), weights = table, rng.uniform(size=600)
    high = Loss("quantile", alpha=0.9)
    for model in [
        LinearRegression(),
        LossmithRegressor(high, n_estimators=5),
        LossmithRegressor(n_estimators=5),
    ]:
        expected = mean_pinball_loss(y, model.fit(X, y).predict(X), alpha=0.9, sample_weight=weights)
        assert high.scorer()(model, X, y, sample_weight=weights) == pytest.approx(-expected)
    labels = np.where(y > 0, "up", "down")
    for model in [LogisticRegression(), make_pipeline(StandardScaler(), LossmithClassifier(n_estimators=5))]:
        expected = log_loss(labels, model.fit(X, labels).predict_proba(X))
        assert Loss("logistic").scorer()(model, X, labels) == pytest.approx(-expected)


def test_a_frames_loss_columns_follow_the_folds(rng):
    frame = pd.DataFrame({"age": rng.uniform(size=400), "exposure": rng.uniform(0.5, 2, size=400)})
    y = rng.poisson(frame.exposure * np.exp(frame.age))
    loss = Loss("mu = exposure*exp(f); predict = mu; mu - y*log(mu)")
    model = LossmithRegressor(loss, n_estimators=10)
    plain, piped = (
        cross_val_score(each, frame, y, scoring=loss.scorer()) for each in (model, make_pipeline(model))
    )
    assert_allclose(plain, piped, equal_nan=False)


def assert_stub_matches(stub, compiled):
    declared = {node.name: node for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert {name for name in declared if name[0] != "_"} == {
        name for name in vars(compiled) if name[0] != "_"
    }
    for name, node in declared.items():
        member = compiled if name == "__new__" else getattr(compiled, name)
        if isinstance(node, ast.ClassDef):
            assert_stub_matches(node, member)
        elif callable(member):
            arguments = [each.arg for each in node.args.args + node.args.kwonlyargs if each.arg != "cls"]
            assert arguments == list(inspect.signature(member).parameters), name


def test_the_stub_matches_the_compiled_module():
    assert_stub_matches(ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text()), _core)
