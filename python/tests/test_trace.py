"""A traced function computes what the same function computes on arrays."""

import functools
import itertools
import math

import numpy as np
import pytest
from lossmith import Loss, LossmithClassifier, LossmithRegressor, TraceError, ops
from lossmith._trace.libraries.ufuncs import UFUNCS
from numpy.testing import assert_allclose
from scipy import special

# Scores and labels are between 0.1 and 0.9.
ROW_WISE = [
    lambda f, y: np.where(f < y, 8 * (y - f), (f - y) ** 2),
    lambda f, y: -(f**2) + (-f) ** 2 + (-2) ** 2 * f - -y,
    lambda f, y: f - (y - f) - (f + y) / (f * y) / (f / y),
    lambda f, y: (f**y) ** f + f ** (y**f) + 2**-f + f**-0.5,
    lambda f, y: ((f > 0.3) & (y < 0.6) | ~(f < y)) * f + ((f > y) == (y > 0.5)) * f**2,
    lambda f, y: (f > y).astype(float) * f + (3 * f).astype(int) + abs(f - y) + +f,
    lambda f, y: f % 0.25 + 1 % f + f // 0.25 + 1 // f,
    lambda f, y: np.clip(f, 0.3, 0.6) + np.clip(f, None, y) + (f - y).clip(min=0),
    lambda f, y: np.select([f < 0.3, f < y], [f**2, 3 * f], default=-f),
    lambda f, y: np.float32(2) * f + np.array(3.0) / f + np.int64(1) - np.ones_like(f) * np.full_like(f, 2.5),
    lambda f, y: special.softplus(f - y) + 1e-30 * f + 1e30 * (f > 5),
    lambda f, y: sum(np.maximum(q * (y - f), (q - 1) * (y - f)) for q in np.linspace(0.1, 0.9, 300)),
]


def assert_same_as_on_arrays(function, f, y):
    value, gradient, _ = Loss(function).derivatives(f, y)
    assert_allclose(value, function(f, y), rtol=1e-11, atol=1e-14)
    assert_allclose(gradient, (function(f + 1e-7, y) - function(f - 1e-7, y)) / 2e-7, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("function", ROW_WISE)
def test_operators_keep_their_meaning(function, rng):
    assert_same_as_on_arrays(function, *rng.uniform(0.1, 0.9, size=(2, 50)))


@pytest.mark.parametrize("name", sorted(UFUNCS.keys() - {"clip", "matmul", "vecdot"}))
def test_each_ufunc_keeps_its_meaning(name, rng):
    ufunc = getattr(special, name, None) or getattr(np, name)

    def function(f, y):
        operands = (f + 1 if name == "arccosh" else f, y)
        if name.startswith(("logical", "bitwise", "invert")):
            operands = (f > 0.5, y > 0.5)
        if name in ("iv", "ive"):
            operands = (1, f)
        return f * ufunc(*operands[: ufunc.nin])

    assert_same_as_on_arrays(function, *rng.uniform(0.1, 0.9, size=(2, 50)))


MATRIX = np.arange(9.0).reshape(3, 3)


@pytest.mark.parametrize(
    "function",
    [
        lambda f, y: np.sum((f - y) ** 2, axis=1) + np.mean(f, axis=-1) + np.max(f * y, axis=1),
        lambda f, y: f[:, 0] * y[:, 2] + np.exp(f[..., 1]) + (f[:, 1:3] ** 2).sum(axis=1),
        lambda f, y: ((f @ MATRIX - y) ** 2) @ np.array([1.0, 2.0, 3.0]),
        lambda f, y: np.std(f - y, axis=1) + np.sort(f - y, axis=-1)[:, 0] + np.cumsum(f, axis=1)[:, 2],
        lambda f, y: np.sum(np.stack([f[:, 0], f[:, 2] - y[:, 2]], axis=1) ** 2, axis=1),
    ],
)
def test_vectors_are_rows_of_arrays(function, rng):
    f, y = rng.normal(size=(2, 20, 3))
    assert_allclose(Loss(function).derivatives(f, y).value, function(f, y), rtol=1e-12)


def test_reductions_over_rows_are_those_of_numpy(rng):
    def function(f, y):
        return (f - np.mean(f)) * y / np.std(f) + np.sum(f * y) + f * np.median(y) + f.var()

    f, y = rng.normal(size=(2, 21))
    assert_allclose(Loss(function).derivatives(f, y).value, function(f, y), rtol=1e-12)


def test_a_mean_around_the_whole_loss_is_left_out():
    assert Loss(lambda f, y: np.mean((f - y) ** 2)).formula == "(f - y)^2"


def test_arguments_are_parameters_or_columns():
    def poisson(score, count, exposure, ridge=0.5, *, power=2):
        mu = exposure * np.exp(score)
        return mu - count * np.log(mu) + ridge * score**power

    loss = Loss(poisson, ridge=0.25)
    assert (loss.parameters, loss.columns) == ({"ridge": 0.25, "power": 2}, ["exposure"])
    assert loss.derivatives(1.0, 2.0, exposure=3.0).value == pytest.approx(poisson(1.0, 2.0, 3.0, 0.25))
    assert Loss(functools.partial(poisson, power=4)).parameters["power"] == 4
    with pytest.raises(ValueError, match="no parameter `rigde`"):
        Loss(poisson, rigde=1)


def test_a_parameter_that_python_looks_at_can_still_be_overridden():
    def power(f, y, p=2, kind="plain"):
        return (abs(f - y) if p == 1 else (f - y) ** p / math.factorial(p)) * {"plain": 1, "twice": 2}[kind]

    assert Loss(power).derivatives(3.0, 0.0).value == 4.5
    assert Loss(Loss(power, kind="twice"), p=1).derivatives(3.0, 0.0).value == 6


def normal(f, y):
    mu, sigma = f[0], np.exp(f[1])
    ops.predict(mu=mu, sigma=sigma)
    return ((y - mu) / sigma) ** 2 / 2 + np.log(sigma) + np.log(2 * np.pi) / 2


def cox(f, y, event):
    return np.where(event, np.log(ops.sum(np.exp(f), at_least=y)) - f, 0)


def pairwise(f, y, group):
    return ops.pairs(np.where(y > ops.other(y), ops.softplus(ops.other(f) - f), 0), by=group)


@pytest.mark.parametrize(
    ("function", "formula", "outputs"),
    [
        (normal, "normal", 2),
        (cox, "cox", 1),
        (pairwise, "pairwise", 1),
        (lambda f, y: ops.logsumexp(f) - f[y], "softmax", 3),
        (lambda f, y: -ops.total(ops.one_hot(y) * ops.log_softmax(f)), "softmax", 3),
        (
            lambda f, y: ops.total(ops.vector(MATRIX)[y] * ops.softmax(f)),
            f"total({MATRIX.tolist()}[y]*softmax(f))",
            3,
        ),
        (lambda f, y, group: (ops.mean(f, by=group) - y) ** 2, "(mean(f, by=group) - y)^2", 1),
        (lambda f, y: f**2 * ops.rank(f) * ops.fixed(f), "f^2*rank(f)*fixed(f)", 1),
        (lambda f, y: (f / np.quantile(abs(f - y), 0.9)) ** 2, "(f/quantile(abs(f - y), 0.9))^2", 1),
        (lambda f, y: f * ops.column("sum `insured` {1}"), "f*`sum ``insured`` {1}`", 1),
    ],
)
def test_functions_reach_as_far_as_formulas(function, formula, outputs, rng):
    f, y = rng.normal(size=(30, outputs)).squeeze(), rng.integers(3, size=30)
    columns = {name: rng.integers(2, size=30) for name in Loss(formula).columns}
    traced, written = (Loss(each).derivatives(f, y, columns=columns) for each in (function, formula))
    for found, expected in zip(traced, written, strict=True):
        assert_allclose(found, expected, rtol=1e-10, atol=1e-12)


def test_predictions_and_learned_constants_keep_their_names(table):
    def scaled(f, y):
        log_sigma = ops.learn(0.0, name="log_sigma")
        return ((y - f) / np.exp(log_sigma)) ** 2 / 2 + log_sigma

    X, y = table
    assert LossmithRegressor(normal, n_estimators=3).fit(X, y).prediction_names_ == ["mu", "sigma"]
    model = LossmithRegressor(scaled, n_estimators=0).fit(X, y)
    assert model.learned_ == {"log_sigma": pytest.approx(np.log(y.std()), abs=1e-4)}


def test_a_function_declares_its_domain_and_its_classes(table):
    def gamma(f, y):
        ops.domain(y > 0)
        return y * np.exp(-f) + f

    def thresholds(f, y):
        ops.labels_are_classes()
        cuts = ops.ordered(ops.learn(0 * ops.arange(ops.classes() - 1)))
        upper, lower = ops.concat(cuts, np.inf), ops.concat(-np.inf, cuts)
        ops.predict(ops.sigmoid(upper - f) - ops.sigmoid(lower - f))
        return -np.log(ops.sigmoid(upper[y] - f) - ops.sigmoid(lower[y] - f))

    X, y = table
    with pytest.raises(ValueError, match="y > 0"):
        LossmithRegressor(gamma).fit(X, y)
    grades = np.digitize(y, [-2, 0, 2])
    ours, catalogue = (
        LossmithClassifier(loss, n_estimators=5).fit(X, grades) for loss in (thresholds, "ordinal")
    )
    assert_allclose(ours.predict_proba(X), catalogue.predict_proba(X), atol=1e-6)


def test_a_long_chain_is_traced_up_to_the_limit(monkeypatch):
    def chain(f, y):
        return functools.reduce(lambda inner, _: np.sin(inner), range(3000), f)

    assert Loss(chain).derivatives(1.0, 0.0).value == pytest.approx(chain(1.0, 0.0))
    monkeypatch.setattr("lossmith._trace.recording.MOST_OPERATIONS", 2000)
    with pytest.raises(TraceError, match="more than 2000 operations"):
        Loss(chain)
    with pytest.raises(TraceError, match="more than 2000 operations"):
        Loss(lambda f, y: sum((f - k) ** 2 for k in range(1000)))
    with pytest.raises(TraceError, match="more than 2000 operations"):
        Loss(lambda f, y: sum(f for _ in itertools.count()))
