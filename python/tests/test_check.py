import math

import numpy as np
import pytest
from lossmith import Loss, assert_exact, check


def late_cost(f, y, late=8.0):
    return np.where(f < y, late * (y - f), (f - y) ** 2)


def verdicts(report):
    return report.gradient.verdict, report.hessian and report.hessian.verdict


def test_one_function_two_functions_or_formulas():
    def gradient(f, y):
        return np.where(f < y, -8, 2 * (f - y))

    def hessian(f, y):
        return 2.0 * (f >= y)

    assert verdicts(check(late_cost, lambda f, y: (gradient(f, y), hessian(f, y)))) == ("exact", "exact")
    assert verdicts(check(late_cost, gradient, hessian)) == ("exact", "exact")
    assert verdicts(check(late_cost, gradient)) == ("exact", None)
    assert verdicts(check(late_cost, "where(f < y, -late, 2*(f - y))", "2")) == ("exact", "surrogate")


def test_a_wrong_branch_is_reported():
    report = check(late_cost, lambda f, y: (np.where(f < y, 8, 2 * (f - y)), 2))
    assert not report.ok and not report
    assert "where f < y; there its sign is reversed" in report.gradient.diagnosis
    point = report.gradient.counterexample
    assert point["f"] < point["y"] and (point["expected"], point["actual"]) == (-8, 8)
    assert "gradient = where(f < y, -late, 2*(f - y))" in str(report)


def test_a_function_of_plain_numbers():
    def poisson(f, y):
        return math.exp(f) - y, math.exp(f)

    assert verdicts(check("poisson", poisson)) == ("exact", "exact")
    assert check("absolute", lambda f, y: (1 if f > y else -1, 1)).ok


def test_parameters_and_columns_go_by_name():
    def forgets_delta(f, y, delta=1.0):
        return np.where(abs(f - y) < delta, f - y, np.sign(f - y))

    assert "right only for delta = 1" in check("huber", forgets_delta).gradient.diagnosis
    assert check("huber", forgets_delta, keep_parameters=True).ok
    assert check("exposure*exp(f) - y*f", lambda f, y, exposure: exposure * np.exp(f) - y).ok


def test_a_parameter_is_tried_where_the_loss_branches_on_it():
    loss = "k = 0.5; r = f - y; where(k == 0, r^2/2, (expm1(k*r) - k*r)/k^2)"

    def gradient(f, y, k):
        return np.where(k == 0, f - y, 1 / k * np.expm1(k * (f - y)))

    assert_exact(loss, gradient)
    report = check(loss, lambda f, y, k: np.expm1(k * (f - y)) / k)
    assert report.gradient.counterexample["parameters"] == {"k": 0}


def test_a_column_with_levels_is_given_as_text():
    loss = "where(sex == 'Female', 2, 1)*(f - y)^2/2"
    assert_exact(loss, lambda f, y, sex: (1 + (sex == "Female")) * (f - y))
    assert not check(loss, lambda f, y, sex: (1 + (sex != "Female")) * (f - y))


def test_no_surrogate_is_exact_and_one_far_off_is_wrong():
    def poisson(factor):
        return lambda f, y: (np.exp(f) - y, factor * np.exp(f))

    assert_exact("poisson", poisson(1))
    assert check("poisson", poisson(2)) and not check("poisson", poisson(2), exact=True)
    with pytest.raises(AssertionError, match="hessian: surrogate"):
        assert_exact("poisson", poisson(2))
    assert verdicts(check("poisson", poisson(13.8))) == ("exact", "wrong")


def logistic(predt, dtrain, weigh=True):
    p = 1 / (1 + np.exp(-predt.astype(np.float32)))
    weights = dtrain.get_weight() if weigh else 1
    return (p - dtrain.get_label()) * weights, p * (1 - p) * weights


def test_a_native_objective_must_apply_weights():
    assert verdicts(check("logistic", logistic)) == ("exact", "exact")
    assert "weights are ignored" in check("logistic", lambda a, b: logistic(a, b, False)).gradient.diagnosis


def test_an_objective_for_the_estimators_takes_labels_first():
    assert check("squared", lambda y_true, y_pred: (y_pred - y_true, np.ones_like(y_true))).ok
    assert check("squared", lambda a, b: (b - a, 1), style="sklearn").ok
    assert not check("squared", lambda y_true, y_pred, weight: (y_pred - y_true, weight)).ok


def softmax(preds, data):
    p = np.exp(preds - preds.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    weights = data.get_weight()[:, None]
    return (p - np.eye(p.shape[1])[data.get_label().astype(int)]) * weights, 2 * p * (1 - p) * weights


def test_classes_by_rows_is_named():
    def transposed(preds, data):
        return tuple(each.T for each in softmax(preds, data))

    def flat_by_class(preds, data):
        return tuple(each.ravel("F") for each in softmax(preds, data))

    assert verdicts(check("softmax", softmax, classes=4)) == ("exact", "surrogate")
    for own_rows in ({}, {"y": [0, 1, 2], "f": np.eye(3)}):
        assert "classes × rows" in check("softmax", transposed, **own_rows).gradient.diagnosis  # noqa: RUF001
    assert check("softmax", flat_by_class, style="lightgbm").ok


@pytest.mark.parametrize("name", ["poisson", "softmax", "pairwise"])
def test_the_exported_objectives_pass(name):
    loss = Loss(name)
    for objective in (loss.xgboost_objective(hessian="exact"), loss.lightgbm_objective(hessian="exact")):
        assert check(loss, objective).ok


def test_own_rows():
    def wrong_once(f, y):
        return np.where(y == 4321.5, 0, f - y)

    assert check("squared", wrong_once, y=[1, 4321.5]).gradient.counterexample["y"] == 4321.5
    with pytest.raises(ValueError, match="y >= 0"):
        check("poisson", "mu - y", y=[1, -1])


def test_errors():
    with pytest.raises(KeyError, match="mine"):
        check("squared", lambda f, y: {}["mine"])
    with pytest.raises(ValueError, match="the gradient has 3 numbers"):
        check("squared", lambda f, y: np.zeros(3))
    with pytest.raises(ValueError, match="did you mean `delta`"):
        check("huber", "delto")


def test_names_give_the_order_as_they_do_for_a_loss():
    assert check("(f - y)^2", lambda obs, pred: 2 * (pred - obs))
    assert not check("(f - y)^2", lambda obs, pred: 2 * (obs - pred))
    assert check("(f - y)^2", lambda y, target: 2 * (y - target))
    assert check(Loss(lambda a, b: np.exp(b) - a * b, label_first=True), lambda a, b: np.exp(b) - a)
    assert check(Loss(lambda y, t: np.exp(y) - t * y, label_first=False), lambda y, t: np.exp(y) - t)
