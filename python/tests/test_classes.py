"""`predict`, `predict_proba` and `decision_function` agree, as scikit-learn's tools assume."""

import numpy as np
import pandas as pd
import pytest
from lossmith import Loss, LossmithClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier

FOR_ANY = [
    "softmax",
    "ordinal",
    "predict = sigmoid(f); total(softplus(f) - one_hot(y)*f)",
    "predict = f; total((f - one_hot(y))^2)",
    "predict = softmax(-f); logsumexp(-f) + f[y]",
]
FOR_TWO = [
    "logistic",
    "hinge",
    "exponential",
    "squared",
    "absolute",
    "poisson",
    "predict = sigmoid(-f); softplus(-f) + y*f",
    "predict = sigmoid(f - 3); softplus(f - 3) - y*(f - 3)",
]
CASES = [(loss, 2) for loss in FOR_ANY + FOR_TWO] + [(loss, 4) for loss in [*FOR_ANY, "squared", "poisson"]]
NAMES = np.array(["low", "high", "mid", "extreme"])


def labels(table, classes):
    return np.digitize(table[1], np.quantile(table[1], np.linspace(0, 1, classes + 1)[1:-1] ** 0.7))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(("loss", "classes"), CASES)
def test_decisions_and_probabilities_agree_with_predict(loss, classes, ordered, table):
    X, y = table[0], labels(table, classes)
    y = pd.Categorical.from_codes(y, NAMES[:classes], ordered=True) if ordered else y
    model = LossmithClassifier(loss, n_estimators=15, learning_rate=0.4, max_depth=3).fit(X[:400], y[:400])
    predicted, decisions = model.predict(X), model.decision_function(X)
    assert (predicted == y).mean() > 0.75
    assert decisions.shape == ((600,) if classes == 2 else (600, classes))
    assert np.isfinite(decisions).all()
    chosen = (decisions > 0).astype(int) if classes == 2 else decisions.argmax(axis=1)
    assert_array_equal(model.classes_[chosen], predicted)
    assert_allclose(model.decision_function(X[:1]), decisions[:1])
    if classes == 2 or loss in FOR_ANY:
        p = model.predict_proba(X)
        assert p.min() >= 0
        assert_allclose(p.sum(axis=1), 1)
        assert_array_equal(model.classes_[p.argmax(axis=1)], predicted)
    if classes == 2:
        assert np.diff(p[np.argsort(decisions), 1]).min() > -1e-12


@pytest.mark.parametrize(
    ("loss", "classes"), [("logistic", 2), ("hinge", 2), ("exponential", 2), ("softmax", 4)]
)
def test_raw_scores_that_can_serve_are_the_decisions(loss, classes, table):
    model = LossmithClassifier(loss, n_estimators=3).fit(table[0], labels(table, classes))
    assert_array_equal(model.decision_function(table[0]), model.predict_raw(table[0]))


@pytest.mark.parametrize("loss", ["ordinal", "softmax", "squared"])
def test_scikit_learns_tools_read_the_decisions(loss, table):
    X, two, four = table[0], labels(table, 2), labels(table, 4)
    model = LossmithClassifier(Loss(loss), n_estimators=15, max_depth=3)
    for tool in (CalibratedClassifierCV(model, cv=2), OneVsRestClassifier(model)):
        assert tool.fit(X, two).score(X, two) > 0.9
        assert tool.fit(X, four).score(X, four) > 0.7
    expected = roc_auc_score(two, model.fit(X, two).predict_proba(X)[:, 1])
    assert get_scorer("roc_auc")(model, X, two) == pytest.approx(expected)


@pytest.mark.parametrize(("loss", "classes"), [("normal", 2), ("normal", 3), ("multi_quantile", 3)])
def test_other_quantities_do_not_pass_for_classes(loss, classes, table):
    model = LossmithClassifier(loss, n_estimators=3).fit(table[0], labels(table, classes))
    for method in (model.predict, model.predict_proba, model.decision_function):
        with pytest.raises(ValueError, match="not probabilities"):
            method(table[0])
