"""A function is refused, with its line and with advice, rather than traced as another loss."""

import itertools
import math
import pickle

import numpy as np
import pytest
from lossmith import Loss, LossmithRegressor, TraceError, ops
from lossmith._trace.libraries.ufuncs import UFUNCS
from scipy import special, stats

ROW_WEIGHTS = np.linspace(1, 2, 500)


def branches(f, y):
    if f > y:
        return f - y
    return 8 * (y - f)


def loops(f, y):
    return sum((a - b) ** 2 for a, b in zip(f, y, strict=True))


def counts_rows(f, y):
    return sum((f[row] - y[row]) ** 2 for row in range(len(y)))


def sorts_by_time(f, y):
    ordered = f[np.argsort(-y)]
    return np.mean(np.log(np.cumsum(np.exp(ordered))) - ordered)


def runs_until_small(f, y):
    error = np.mean((f - y) ** 2)
    while error > 1:
        error = error / 2
    return error


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (branches, "np.where"),
        (loops, "whole arrays"),
        (counts_rows, "whole arrays"),
        (sorts_by_time, "at_least=time"),
        (runs_until_small, "fixed length"),
        (lambda f, y, alpha=0.5: alpha * f if f > y else y, "np.where"),
        (lambda f, y: max(f, y), "np.maximum"),
        (lambda f, y: 0 < f < y, "`&`"),
        (lambda f, y: math.exp(f) - y * f, "np.exp"),
        (lambda f, y: float(f), "np.exp"),
        (lambda f, y: (f - y) ^ 2, r"\*\* 2"),
        (lambda f, y: ((f > y) - (f < y)) * f, "astype"),
        (lambda f, y: [1, 5][y] * f, "ops.vector"),
        (lambda f, y: np.max(f - y), "np.maximum"),
        (lambda f, y: np.mean(np.log(np.cumsum(np.exp(f), axis=0)) - f), "`cumsum` over the rows"),
        (lambda f, y: np.mean(np.abs(np.sort(f) - np.sort(y))), "`sort` over the rows"),
        (lambda f, y: np.mean((f - y) ** 2) + np.mean(np.diff(f) ** 2), "order of the rows"),
        (lambda f, y: np.mean(np.arange(len(y)) * (f - y) ** 2), "order of the rows"),
        (lambda f, y: np.triu(f[:, None] - f[None, :]).sum(), "half the sum"),
        (lambda f, y: np.mean((f - y.reshape(-1, 1)) ** 2), "all pairs of rows"),
        (lambda f, y: np.prod(special.expit(f * y)), "logarithms"),
        (lambda f, y: special.j0(f), "`j0` cannot be traced"),
        (lambda f, y: np.fft.fft(f), "fft` cannot be traced"),
        (lambda f, y: -stats.spearmanr(f, y)[0], "spearmanr` cannot be traced"),
        (lambda f, y: np.quantile(f, 0.9, method="lower") - y, "with these arguments"),
        (lambda f, y: np.ones(5000) * f, "further argument"),
        (lambda f, y: np.mean(ROW_WEIGHTS * (f - y) ** 2), "further argument"),
        (lambda f, y: np.dot(ROW_WEIGHTS, (f - y) ** 2), "further argument"),
        (lambda f, y: np.mean(ROW_WEIGHTS[:, None] * (f - y).reshape(-1, 1) ** 2), "further argument"),
        (lambda f, y: f * (y == "yes"), "only a column"),
        (lambda f, y: (f - y).tolist(), "has no `.tolist`"),
        (lambda f, y: (f - y) ** two, "NameError"),  # noqa: F821
    ],
)
def test_what_cannot_be_traced_gives_the_line_and_what_to_write(function, advice):
    with pytest.raises(TraceError, match=advice) as caught:
        Loss(function)
    first = function.__code__.co_firstlineno
    assert any(f'File "{__file__}", line {line},' in str(caught.value) for line in range(first, first + 4))


def test_the_line_is_that_of_the_operation():
    with pytest.raises(TraceError) as caught:
        Loss(lambda f, y: 2 * branches(f, y))
    line = branches.__code__.co_firstlineno + 1
    assert str(caught.value).endswith(f"line {line}, in branches\n    if f > y:")


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda f, y: (f - y, 1.0), "only its value"),
        (lambda f, y: None, "returned a NoneType"),
        (lambda f: f, r"loss\(f, y\)"),
        (lambda f, y, pi: f * pi, "rename"),
        (lambda f, y: f * ops.column("y"), "rename"),
    ],
)
def test_a_function_of_another_form_is_refused(function, advice):
    with pytest.raises(TraceError, match=advice):
        Loss(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda f, y: np.mean((f - f[0] - y) ** 2),
        lambda f, y: np.mean((f - y + y[0]) ** 2),
        lambda f, y: np.sum((np.sort(f, axis=-1) - y) ** 2, axis=-1),
        lambda f, y: np.max(np.abs(f - y), axis=-1),
    ],
)
@pytest.mark.parametrize("is_pickled", [False, True])
def test_what_acts_within_a_row_only_for_several_labels_is_refused_for_one(function, is_pickled, table):
    with pytest.raises(TraceError, match="rows"):
        loss = pickle.loads(pickle.dumps(Loss(function))) if is_pickled else function
        LossmithRegressor(loss, n_estimators=1).fit(*table)


def changes_one_output_through_a_view(f, y):
    error = f - y
    first, _ = np.split(error, [1], axis=1)
    first *= 2
    return np.sum(error**2, axis=1) + f[:, 1]


def test_the_comparison_is_at_several_widths():
    def function(f, y):
        return np.sum(f * y, axis=1) * (2 if type(f).__name__ == "ndarray" and f.shape[1] > 3 else 1)

    with pytest.raises(TraceError, match="traced as another"):
        Loss(function).derivatives(np.ones((2, 4)), np.ones((2, 4)))


def test_a_difference_on_real_arrays_names_its_likely_cause():
    with pytest.raises(TraceError, match=r"(?s)traced as another.*a change in place.*first \*= 2"):
        Loss(changes_one_output_through_a_view)
    with pytest.raises(TraceError, match=r"(?s)traced as another.*the type `uint8`"):
        Loss(lambda f, y: f * ((y > 0).astype(np.uint8) - (y > -5).astype(np.uint8)))
    with pytest.raises(TraceError, match=r"traced as another.*type\(f\)"):
        Loss(lambda f, y: (f - y) ** (2 if type(f).__name__ == "ndarray" else 4))


@pytest.mark.parametrize("state", [itertools.count(1).__next__, np.random.default_rng(0).random])
def test_a_function_with_a_state_is_refused(state):
    with pytest.raises(TraceError, match="another value each time"):
        Loss(lambda f, y: (f - y) ** 2 + state())


@pytest.mark.parametrize("name", ["exp", "maximum", "less"])
def test_the_comparison_catches_a_wrong_rule(name, monkeypatch):
    def function(f, y):
        return np.exp(f) + 1e-3 * np.maximum(f, y) + (f < -1) * y

    Loss(function)
    monkeypatch.setitem(UFUNCS, name, UFUNCS[{"exp": "expm1", "maximum": "minimum", "less": "greater"}[name]])
    with pytest.raises(TraceError, match="traced as another"):
        Loss(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda f, y: -np.log(np.clip(1 - 1 / (1 + np.exp(-8 * f)), 1e-300, 1)) * y,
        lambda f, y: -np.log(1 - special.ndtr(3 * (y - f))),
        lambda f, y: np.log(np.cosh(1e-6 * (f - y))),
        lambda f, y: np.log(1 + np.exp(-10 * f * y)),
        lambda f, y: (np.log(f - 100) - np.log(y - 100)) ** 2,
        lambda f, y: (f.astype(np.float32) - y.astype(np.float32)) ** 2,
    ],
)
def test_digits_that_numpy_loses_are_no_difference(function):
    assert "f" in Loss(function).formula


def pinball(label, score):
    return np.maximum(0.9 * (label - score), 0.1 * (score - label))


def named(first, second, body):
    return eval(f"lambda {first}, {second}: {body}", {"pinball": pinball, "np": np})


@pytest.mark.parametrize(
    "names",
    [
        "y_true y_pred", "obs pred", "y_obs y_hat", "demand order", "actuals forecast", "y f", "yTrue yPred",
        "ytrue yhat", "target output", "labels logits", "y mu", "target y", "true_score score", "y y_score",
        "label pred_label", "t prediction", "observed x", "count log_count", "gt z", "y_test y_proba",
        "demand y", "reference y", "real y", "real_values y_model", "data y_fit", "t y_p", "yt yp", "y q",
    ],
)  # fmt: skip
def test_either_name_gives_the_order(names):
    label, score = names.split()
    for order in ((label, score), (score, label)):
        assert Loss(named(*order, f"pinball({label}, {score})")) == Loss(pinball)
    assert Loss(pinball).derivatives(0.0, 1.0).value == 0.9


@pytest.mark.parametrize(
    "names", ["a b", "y y_", "p q", "target label", "pred score", "x1 x2", "y t", "t y", "y d", "x y_bar"]
)
def test_an_order_that_no_name_gives_must_be_stated(names):
    first, second = names.split()
    function = named(first, second, f"pinball({first}, {second})")
    with pytest.raises(TraceError, match="label_first=True"):
        Loss(function)
    assert Loss(function, label_first=True) == Loss(pinball)
    assert Loss(function, label_first=False).derivatives(0.0, 1.0).value == 0.1
    assert Loss(named(first, second, f"np.mean(abs({first} - {second}))")).formula == "abs(f - y)"


def test_a_stated_order_outweighs_the_names_and_outlasts_an_override():
    loss = Loss(lambda f, y, k=2: k * f / y, label_first=True)
    assert Loss(loss, k=3).formula == "k = 3\nk*y/f"
    assert Loss(loss, label_first=False).formula == "k = 2\nk*f/y"
    with pytest.raises(TypeError, match="label_first"):
        Loss("squared", label_first=True)
    with pytest.raises(TraceError, match="label_first=True"):
        Loss(lambda a, b: (a - b[:, 0]) ** 2 * np.exp(-b[:, 1]))
