"""`ops` computes on plain arrays what it means in a formula."""

import numpy as np
import pytest
from lossmith import Loss, ops
from numpy.testing import assert_allclose
from scipy import special
from tracing import draw


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ops.sigmoid, special.expit),
        (ops.softplus, lambda x: np.log1p(np.exp(x))),
        (ops.lgamma, special.gammaln),
        (ops.normal_cdf, special.ndtr),
        (ops.fixed, lambda x: x),
        (ops.median, lambda x: np.median(x, axis=0)),
        (ops.total, lambda x: x.sum(axis=1)),
        (ops.logsumexp, lambda x: special.logsumexp(x, axis=1)),
        (ops.softmax, lambda x: special.softmax(x, axis=1)),
        (ops.log_softmax, lambda x: special.log_softmax(x, axis=1)),
        (ops.size, lambda x: 4),
        (ops.sum, lambda x: x.sum(axis=0)),
        (lambda x: ops.concat(1, x), lambda x: np.insert(x, 0, 1, axis=1)),
    ],
)
def test_on_arrays_they_are_those_of_numpy_and_scipy(ours, theirs, rng):
    x = rng.normal(size=(10, 4))
    assert_allclose(ours(x), theirs(x), rtol=1e-12)


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (lambda f, y, g: f * ops.sum(f, by=g), "f*sum(f, by=g)"),
        (lambda f, y, g: f * ops.sum(1, by=g), "f*sum(1, by=g)"),
        (lambda f, y, g: ops.mean(f, by=g, at_least=y) - ops.mean(f), "mean(f, by=g, at_least=y) - mean(f)"),
        (lambda f, y, g: ops.sum(f, at_least=y, entry=g) ** 2, "sum(f, at_least=y, entry=g)^2"),
        (lambda f, y, g: ops.mean(f, g, y, y - 2) ** 2, "mean(f, by=g, at_least=y, entry=y - 2)^2"),
        (lambda f, y, g: f * ops.count(y > 1, by=g) + f / ops.count(y), "f*count(y > 1, by=g) + f/count(y)"),
        (lambda f, y, g: f * ops.rank(y, by=g) + ops.rank(-f), "f*rank(y, by=g) + rank(-f)"),
        (lambda f, y, g: ops.pairs(y * ops.other(f) ** 2, by=g), "pairs(y*other(f)^2, by=g)"),
        (lambda f, y, g: ops.pairs(ops.other(f * ops.sum(y, by=g))), "pairs(other(f*sum(y, by=g)))"),
        (lambda f, y, g: f * ops.quantile(f, 0.3) + g, "f*quantile(f, 0.3) + g"),
        (
            lambda f, y, g: f * ops.ordered(ops.learn([1, 0, 0, 2]))[y] + g,
            "f*ordered(learn([1, 0, 0, 2]))[y] + g",
        ),
        (lambda f, y, g: f * ops.one_hot(y)[:, 1] * ops.classes() + g, "f*(y == 1)*4 + g"),
        (lambda f, y, g: f * ops.column("sum insured") + g, "f*`sum insured` + g"),
    ],
)
@pytest.mark.filterwarnings("ignore:the loss does not read the column")
def test_a_function_can_be_tested_on_arrays(function, formula, rng):
    f, y = rng.normal(size=20), draw("classes", 20, rng)[1]
    columns = {"g": rng.integers(3, size=20), "sum insured": rng.random(20)}
    expected = Loss(formula).derivatives(f, y, columns=columns).value
    with ops.given(classes=4, columns=columns):
        found = function(f, y, columns["g"])
    assert_allclose(found, expected, rtol=1e-12)
    assert_allclose(Loss(function).derivatives(f, y, columns=columns).value, expected, rtol=1e-12)


def test_what_arrays_do_not_tell_must_be_given():
    with pytest.raises(ValueError, match=r"ops.given\(classes=3\)"):
        ops.classes()
    with pytest.raises(ValueError, match=r"ops.given\(columns="):
        ops.column("cost")


LEVELS = np.array([0.1, 0.5, 0.9])


@pytest.mark.parametrize(
    ("function", "formula", "kind"),
    [
        (lambda f, y: ops.total(LEVELS * (y - f) ** 2), "total([0.1, 0.5, 0.9]*(y - f)^2)", "three outputs"),
        (
            lambda f, y, q=(0.1, 0.5, 0.9): np.sum((q - 1) * (y - np.sort(f)), axis=-1),
            "total([-0.9, -0.5, -0.1]*(y - sort(f)))",
            "three outputs",
        ),
        (
            lambda f, y: np.sum((f - y) * LEVELS, axis=1) * f[:, 0],
            "total((f - y)*[0.1, 0.5, 0.9])*f[0]",
            "three outputs",
        ),
        (lambda f, y: ops.total(np.stack([f[0] - y, f[1]]) ** 2), "(f[0] - y)^2 + f[1]^2", "two outputs"),
        (lambda f, y: (f[0] - y) ** 2 + np.mean(f[1]) ** 2, "(f[0] - y)^2 + mean(f[1])^2", "two outputs"),
        (lambda f, y: ops.total((np.cumsum(f) - y) ** 2), "total((cumsum(f) - y)^2)", "labels"),
        (lambda f, y: np.sum((f - y) ** 2, axis=-1), "total((f - y)^2)", "labels"),
        (
            lambda f, y: abs(f - y[0]) + abs(f - y[1]),
            "abs(f - y[0]) + abs(f - y[1])",
            "two labels, one output",
        ),
        (lambda f, y: -(f - ops.logsumexp(f))[y], "softmax", "classes"),
        (lambda f, y: np.log(np.sum(np.exp(f))) - f[y], "softmax", "classes"),
        (
            lambda f, y: ops.total(ops.softmax(f) * (ops.arange(ops.classes()) - y) ** 2),
            "total(softmax(f)*(range(classes()) - y)^2)",
            "classes",
        ),
    ],
)
def test_a_function_of_one_row_means_what_its_formula_does(function, formula, kind, rng):
    f, y = draw(kind, 20, rng)
    for found, expected in zip(*(Loss(each).derivatives(f, y) for each in (function, formula)), strict=True):
        assert_allclose(found, expected, rtol=1e-10, atol=1e-12)
