"""Functions that are written for whole NumPy arrays mean what NumPy makes of them."""

import functools
import math
import pickle

import numpy as np
import pytest
from lossmith import Loss, LossmithClassifier, LossmithRegressor, TraceError, check, cv, diagnose, ops
from numpy import asarray
from numpy.testing import assert_allclose
from scipy import special, stats
from scipy.spatial import distance
from scipy.special import logsumexp
from sklearn.metrics import mean_pinball_loss, mean_squared_error, r2_score
from tracing import assert_is_the_function, draw

WEIGHTS = np.array([1.0, 2.0, 4.0, 0.5])
COSTS = np.abs(np.subtract.outer(np.arange(4.0), np.arange(4.0))) + np.tri(4)


def assigns_by_mask(f, y):
    cost = np.abs(f - y)
    cost[f < y] = 5 * cost[f < y]
    cost[y > 1] *= 2
    cost[np.where(y < -1)] += 1
    return cost.sum()


def changes_an_alias(f, y):
    error = f - y
    alias = error
    alias += 1
    return error * alias


def divides_where(f, y):
    return np.divide((f - y) ** 2, y, out=np.zeros_like(f), where=y > 0.1)


def checks_its_input(f, y):
    f = f if isinstance(f, np.ndarray) else np.array(f)
    if len(f) != len(y) or f.shape != y.shape or f.ndim != 1 or not len(y):
        raise ValueError("the shapes differ")
    assert np.isfinite(f).all()
    return float(np.mean((f - y) ** 2))


def skips_an_empty_selection(f, y):
    is_late = f < y - 1.5
    if is_late.sum() == 0:
        return np.mean(f**2)
    return np.mean((y - f)[is_late])


def imports_inside(f, y):
    from math import sqrt

    import numpy

    return sqrt(numpy.asarray((f - y) ** 2).mean())


def as_column(values):
    return asarray(values, dtype=float).reshape(len(values), 1)


class Scaled:
    def __init__(self, scale):
        self.scale = scale

    def error(self, f, y):
        return np.asarray(f - y) / self.scale

    def __call__(self, f, y):
        return np.sum(self.error(f, y) ** 2) / len(y)


def without_self_pairs(f, y):
    gaps = np.abs(np.subtract.outer(f, f) - np.subtract.outer(y, y)) + 1
    np.fill_diagonal(gaps, 0)
    return gaps.sum() / (len(y) * (len(y) - 1))


def listwise(f, y):
    shifted = np.exp(f - np.max(f))
    return -np.sum(special.softmax(y) * np.log(shifted / shifted.sum()))


ONE_OUTPUT = [
    assigns_by_mask,
    changes_an_alias,
    divides_where,
    checks_its_input,
    skips_an_empty_selection,
    imports_inside,
    without_self_pairs,
    listwise,
    Scaled(2.0),
    Scaled(2.0).__call__,
    functools.partial(lambda scale, f, y: np.asarray(f - y) ** 2 / scale, 3.0),
    lambda f, y: (as_column(f) - as_column(y)) ** 2,
    lambda f, y: ((f > y) + (f > 0)) * (f - y) ** 2 + ((f > y) * 1 + (f > 0)) * f,
    lambda f, y: np.sum((f - y) ** 2) / y.shape[0] + np.sum(abs(f)) / f.size + sum(f * y) / np.size(y),
    lambda f, y: ((y > f).astype(f.dtype) - 0.2) * (y - f) + np.finfo(y.dtype).eps,
    lambda f, y: np.dot(f, y) + (f - y) @ (f - y) + np.inner(f, f) + np.vdot(f, y) + f.dot(y),
    lambda f, y: (
        -np.corrcoef(f, y)[0, 1] + np.cov(f, y)[1, 0] + np.cov(f) + np.cov(np.stack([f, y]), ddof=0)[0, 0]
    ),
    lambda f, y: np.std(f * y, ddof=1) + np.var(f, ddof=2) + np.nanstd(f) + f.std(),
    lambda f, y: np.linalg.norm(f - y) + np.linalg.norm(f, 1) + np.linalg.norm(f, ord=3),
    lambda f, y, w: np.average((f - y) ** 2, weights=w),
    lambda f, y: np.nanmean(np.where(y > 0, (f - y) ** 2, np.nan)) + np.nansum(f) + np.isnan(f).sum(),
    lambda f, y: np.mean((f - y)[y > 0] ** 2) + np.mean(f[y > 0][y[y > 0] < 9]) + np.mean(f, where=y < 0),
    lambda f, y: np.mean(np.abs(f[:, None] - f[None, :] - (y[:, None] - y)) ** 1.5),
    lambda f, y: np.log(((y[None, :] >= y[:, None]) * np.exp(f)).sum(axis=1)) - f,
    lambda f, y: np.tanh(f[y > 0][:, None] - f[y <= 0][None, :]).mean(axis=0).sum(),
    lambda f, y: f @ np.exp(-((y[:, None] - y[None, :]) ** 2)) @ f,
    lambda f, y: (f - y) ** 2 / (y.max() - min(y)) + math.log(np.mean(np.exp(f))) + max(np.mean(f), 0.1),
    lambda f, y: np.mean([np.maximum(q * (y - f), (q - 1) * (y - f)) for q in (0.1, 0.9)], axis=0),
    lambda f, y: np.maximum.reduce([f - y, 2 * (y - f), np.zeros(len(y))]),
    lambda f, y: np.piecewise(f - y, [f < y, f > y + 1], [lambda r: -3 * r, 1.0, lambda r: r**2]),
    lambda f, y: WEIGHTS[np.digitize(y, [-1, 0, 1])] * (f - y) ** 2 + np.polyval([1, 0, 2], f),
    lambda f, y: (
        np.interp(f - y, [-1, 0, 2], [3, 0, 1], left=7) + np.arctan2(np.sin(f), np.cos(y)) + np.i0(f)
    ),
    lambda f, y: -stats.norm.logpdf(y, f, 2) - stats.t(3, loc=f).logpdf(y) - stats.norm(0, 2).logsf(y - f),
    lambda f, y: np.sqrt(mean_squared_error(y, f)) - r2_score(y, f) + mean_pinball_loss(y, f, alpha=0.8),
    lambda f, y: -stats.pearsonr(f, y)[0] + logsumexp(f - y) + stats.entropy(y**2, np.exp(f)),
    lambda f, y: np.c_[f, y].prod(axis=1) + np.vectorize(lambda error: error**2)(f - y),
    lambda f, y: ((f.detach() if hasattr(f, "detach") else f) - y).std() + distance.cosine(f, y),
]


@pytest.mark.parametrize("function", ONE_OUTPUT)
def test_one_output(function):
    assert_is_the_function(function)


def test_tensor_methods_need_no_torch(run_python):
    printed = run_python("""
        import sys
        from lossmith import Loss

        sys.modules["torch"] = None
        print(Loss(lambda f, y: ((f - y).abs() + (1 - f * y).clamp(min=0).pow(2)).mean(dim=0)))
    """)
    assert printed == "abs(f - y) + max(1 - f*y, 0)^2"


def of_each_label(f, y):
    scores = np.zeros(y.shape[1])
    for k in range(y.shape[1]):
        scores[k] = np.sqrt(np.mean((f[:, k] - y[:, k]) ** 2))
    return scores.mean()


def assigns_to_outputs(f, y):
    error = f - y
    error[:, 0] *= 2
    error[error < 0] *= 3
    error[y[:, 1] > 0] = 0.5
    error[:, 2:] = error[:, :2] + 1
    return np.mean(error**2)


def changes_views(f, y):
    error = f - y
    second, tail = error[:, 1], error[:, 1:]
    second *= 2
    error += 1
    return np.diff(error).sum(axis=1) * second + tail.sum(axis=1)


@pytest.mark.parametrize(
    "function",
    [
        changes_views,
        of_each_label,
        assigns_to_outputs,
        lambda f, y: (f - y) ** 2,
        lambda f, y: np.mean((f - y) ** 2) + np.sum(abs(f)) / f.size + f[:, 1].mean(),
        lambda f, y: np.mean(np.sqrt(np.mean((f - y) ** 2, axis=0))),
        lambda f, y: np.sum((f - f.mean(axis=1, keepdims=True) - y) ** 2, axis=-1),
        lambda f, y: np.mean((f.ravel() - y.reshape(-1)) ** 2) + np.mean(f[y > 0]),
        lambda f, y: np.average((f - y) ** 2, axis=1, weights=WEIGHTS) + np.linalg.norm(f - y, axis=1),
        lambda f, y: np.mean((np.diff(f, axis=1) - np.diff(y)) ** 2) + np.mean((f[:, :-1] - y[:, 1:]) ** 2),
        lambda f, y: np.einsum("ij,jk,ik->i", f - y, COSTS, f - y) + np.trace(f.T @ y),
        lambda f, y: np.abs(f[:, :, None] - f[:, None, :]).mean(axis=(1, 2)) - np.median(f - y, axis=1),
        lambda f, y: logsumexp(f, axis=1) - f[np.arange(len(y)), np.argmax(y, axis=1)] + 0 * (f - y)[:, 0],
        lambda f, y: np.mean((f @ f.T - y @ y.T) ** 2) + np.mean(f * y),
    ],
)
def test_several_labels(function):
    assert_is_the_function(function, "labels")


def one_hot_by_assignment(f, y):
    targets = np.zeros_like(f)
    targets[range(len(y)), y] = 1
    return np.mean((special.softmax(f, axis=1) - targets) ** 2)


@pytest.mark.parametrize(
    "function",
    [
        one_hot_by_assignment,
        lambda f, y: logsumexp(f, axis=1) - f[np.arange(len(y)), y],
        lambda f, y: -np.take_along_axis(special.log_softmax(f, 1), y[:, None], 1)[:, 0] * WEIGHTS[y],
        lambda f, y: np.sum(COSTS[y] * special.softmax(f, axis=-1), axis=1),
        lambda f, y: -np.sum(np.eye(f.shape[1])[y] * special.log_softmax(f, axis=1)) / len(y),
        lambda f, y: np.sum((f - (y[:, None] == np.arange(f.shape[1]))) ** 2, axis=1),
    ],
)
def test_classes(function):
    assert_is_the_function(function, "classes")


def unpacks(f, y):
    mu, log_sigma = f.T
    return ((y - mu) / np.exp(log_sigma)) ** 2 / 2 + log_sigma


def interval_score(f, y):
    assert f.shape[1] == 2
    low, high = f.min(axis=1), f.max(axis=1)
    return high - low + 20 * (np.maximum(low - y, 0) + np.maximum(y - high, 0))


def pinballs(f, y, levels=(0.1, 0.5, 0.9)):
    error, q = y[:, None] - f, np.array(levels)
    return np.maximum(q * error, (q - 1) * error).mean()


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (unpacks, "two outputs"),
        (pinballs, "three outputs"),
        (interval_score, "two outputs"),
        (lambda f, y: (np.sum(f.reshape(-1, 3), axis=1) - y) ** 2, "three outputs"),
        (lambda f, y: np.maximum(y[:, 0] - f, 0) + np.maximum(f - y[:, 1], 0), "two labels, one output"),
    ],
)
def test_the_number_of_outputs_follows_from_the_function(function, kind):
    assert_is_the_function(function, kind)


@pytest.mark.parametrize(
    ("family", "parameters", "methods"),
    [
        *((name, (0.2, 1.5), "logpdf pdf logcdf cdf logsf sf") for name in ["norm", "logistic", "laplace"]),
        *((name, (0.0, 1.5), "logpdf logcdf cdf logsf") for name in ["cauchy", "gumbel_r", "expon"]),
        *((name, (1.3, 0, 1.5), "logpdf cdf logsf") for name in ["lognorm", "weibull_min"]),
        *((name, (2.5,), "logpdf") for name in ["t", "vonmises", "gamma"]),
        ("beta", (2, 3, 0, 50), "logpdf"),
    ],
)
def test_continuous_distributions_are_those_of_scipy(family, parameters, methods):
    for name in methods.split():
        method = getattr(getattr(stats, family), name)
        assert_is_the_function(lambda f, y: method(f * y, *parameters), "positive")  # noqa: B023


def test_discrete_distributions_are_those_of_scipy():
    def function(f, y):
        p = special.expit(f)
        counted = stats.poisson.logpmf(y, np.exp(f)) + stats.nbinom.logpmf(y, 2.5, p)
        return counted + stats.binom.pmf(y, 30, p) + stats.bernoulli.logpmf(y > 1, p)

    assert_is_the_function(function, "counts")


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (lambda f, y: float(np.mean((np.asarray(f) - y) ** 2)), "(f - y)^2"),
        (lambda f, y: -np.sum(y * f) / len(y), "-(y*f)"),
        (lambda f, y: 100 / len(y) * np.sum(abs(f - y)) + 2 * np.mean(f), "100*abs(f - y) + 2*f"),
        (lambda f, y: np.nanmean(abs(f - y)[~np.isnan(y)]), "abs(f - y)"),
        (lambda f, y: np.mean(logsumexp(f, 1) - f[np.arange(len(y)), y.astype(int)]), "logsumexp(f) - f[y]"),
    ],
)
def test_habits_leave_no_mark_on_the_formula(function, formula):
    assert Loss(function).formula == formula


def test_a_weight_of_two_is_the_row_twice(rng):
    def function(f, y):
        return np.sum((f - y)[y > 0] ** 2) / len(y) + np.var(f, ddof=1)

    f, y = rng.normal(size=(2, 9))
    weights = rng.integers(1, 4, size=9)
    found = np.average(Loss(function).derivatives(f, y, sample_weight=weights).value, weights=weights)
    assert found == pytest.approx(function(f.repeat(weights), y.repeat(weights)))


def test_an_extreme_over_rows_may_be_held_constant(rng):
    f, y = rng.normal(size=(2, 9))
    gradient = Loss(lambda f, y: f * y / ops.fixed(np.max(f))).derivatives(f, y).gradient
    assert_allclose(gradient, y / f.max())


def test_a_check_of_the_labels_becomes_the_domain():
    def log_error(f, y):
        if np.any(y < 0):
            raise ValueError("labels must not be negative")
        return np.mean((f - np.log1p(y)) ** 2)

    assert Loss(log_error).derivatives([1.0], [0.0]).value == 1
    with pytest.raises(ValueError, match=r"y = -0\.5"):
        Loss(log_error).derivatives([1.0], [-0.5])


def test_a_column_is_compared_with_a_level():
    def function(f, y, sex, region):
        return np.where(sex == "Female", 2, 1) * (f - y) ** 2 + np.isin(region, ['a"{', "b"]) * (sex != "x")

    assert Loss(function).formula == (
        'where(sex == "Female", 2, 1)*(f - y)^2 + ((region == "a""{" or region == "b") and not (sex == "x"))'
    )


def test_a_correlation_trains_to_what_is_possible(table):
    def correlation(f, y):
        u, v = f - f.mean(), y - y.mean()
        return -np.dot(u, v) / np.sqrt(np.dot(u, u) * np.dot(v, v))

    X, y = table
    model = LossmithRegressor(correlation, n_estimators=40).fit(X[:400], y[:400])
    assert np.corrcoef(model.predict(X[400:]), y[400:])[0, 1] > 0.9


def mean_square(f, y):
    return np.mean((f - y) ** 2)


@pytest.mark.parametrize("function", [mean_square, of_each_label])
@pytest.mark.parametrize("is_pickled", [False, True])
def test_one_function_serves_any_number_of_labels(function, is_pickled, rng):
    loss = pickle.loads(pickle.dumps(Loss(function))) if is_pickled else Loss(function)
    for labels in (2, 5, 1, 3):
        f, y = draw("labels", 20, rng, labels)
        assert loss.derivatives(f, y).value.mean() == pytest.approx(function(f, y))


def test_a_pickle_refuses_a_number_of_labels_that_it_has_no_formula_for(rng):
    f, y = draw("labels", 20, rng, 30)
    used = Loss(of_each_label)
    assert used.derivatives(f, y).value.mean() == pytest.approx(of_each_label(f, y))
    assert_allclose(pickle.loads(pickle.dumps(used)).derivatives(f, y).value, used.derivatives(f, y).value)
    with pytest.raises(ValueError, match=r"pickled.*no formula for 30 labels"):
        pickle.loads(pickle.dumps(Loss(of_each_label))).derivatives(f, y)


def test_every_entry_point_uses_the_formula_for_its_table(table):
    X, y = table
    Y = np.column_stack([y, -y])
    ours, catalogue = (
        LossmithRegressor(each, n_estimators=5).fit(X, Y) for each in (mean_square, "multi_squared")
    )
    assert_allclose(ours.predict(X), catalogue.predict(X), atol=1e-4)
    assert_allclose(Loss(mean_square).base_score(Y), Y.mean(axis=0))
    assert_allclose(diagnose(mean_square, Y).best_constant, Y.mean(axis=0))
    assert cv(X, Y, mean_square, folds=2, n_estimators=2)[0].loss == ours.loss_
    assert_allclose(Loss(mean_square).xgboost_objective(hessian="exact")(Y, 0 * Y)[0], -Y)
    assert check(mean_square, "f - y", labels=2).gradient.verdict == "exact"


def test_a_later_trace_sees_the_names_as_they_were(rng):
    losses = [Loss(lambda f, y: np.mean(scale * (f - y) ** 2)) for scale in (1, 2)]  # noqa: B023
    f, y = draw("labels", 5, rng)
    assert losses[0].derivatives(f, y).value.mean() == pytest.approx(mean_square(f, y))

    settings = {"scale": 1}
    loss = Loss(lambda f, y: np.mean(settings["scale"] * (f - y) ** 2))
    settings["scale"] = 2
    assert loss.derivatives(3.0, 0.0).value == 9
    with pytest.raises(TraceError, match="has changed"):
        loss.derivatives(f, y)


def softmax_by_hand(f, y):
    powers = np.exp(f - f.max(axis=1, keepdims=True))
    return -np.mean(np.sum(y * np.log(powers / powers.sum(axis=1, keepdims=True)), axis=1))


@pytest.mark.parametrize(
    ("function", "classes"),
    [
        (softmax_by_hand, 4),
        (lambda f, y: -np.sum(y * special.log_softmax(f, axis=-1), axis=-1), 4),
        (lambda f, y: -np.sum(y * special.log_softmax(f, axis=-1), axis=-1), 2),
        (lambda f, y: -np.sum(y * np.log(special.softmax(f, axis=1))) / len(y), 3),
    ],
)
def test_classes_reach_a_function_of_one_hot_labels_as_such(function, classes, table):
    X, y = table
    grades = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    model = LossmithClassifier(function, n_estimators=5).fit(X, grades)
    expected = -np.log(model.predict_proba(X)[np.arange(len(y)), grades]).mean()
    assert model.evaluate(X, grades)["loss"] == pytest.approx(expected)
    assert expected < 0.9 * np.log(classes)


def test_a_softmax_along_the_last_axis_is_over_the_rows_for_a_regressor(table):
    def function(f, y):
        return -np.sum(y * special.log_softmax(f, axis=-1), axis=-1)

    X, y = table
    relevance = (y > 0) + 1.0 * (y > 2)
    model = LossmithRegressor(function, n_estimators=3).fit(X, relevance)
    assert model.evaluate(X, relevance)["loss"] == pytest.approx(function(model.predict(X), relevance))


def test_neither_numpy_nor_a_global_is_changed_during_a_trace():
    real = {"numpy": vars(np), "globals": globals(), "asarray": np.asarray}

    def function(f, y):
        assert real["numpy"]["asarray"] is real["globals"]["asarray"] is real["asarray"]
        return (np.asarray(f) - asarray(y)) ** 2

    assert Loss(function).formula == "(f - y)^2"
