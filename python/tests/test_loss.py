import copy
import pickle
from functools import partial

import numpy as np
import pytest
from lossmith import Loss, diagnose
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax


@pytest.mark.parametrize("rows", [0, 1, 513, 100_001])
def test_derivatives_are_the_analytic_ones(rows, rng):
    f, y = rng.normal(size=(2, rows))
    value, gradient, hessian = Loss("log(cosh(f - y))").derivatives(f, y)
    assert_allclose(value, np.log(np.cosh(f - y)), atol=1e-14)
    assert_allclose(gradient, np.tanh(f - y), rtol=1e-12)
    assert_allclose(hessian, 1 / np.cosh(f - y) ** 2, rtol=1e-11)


def test_derivatives_take_numbers_lists_and_any_layout(rng):
    loss, f = Loss("logistic"), rng.normal(size=(10, 2)).astype(np.float32)[::-1, 0]
    assert loss.derivatives(0, 1) == pytest.approx((np.log(2), -0.5, 0.25))
    assert_allclose(loss.derivatives(0.0, [0, 1]).gradient, [0.5, -0.5])
    assert_allclose(loss.derivatives(f, 1).gradient, expit(f.astype(float)) - 1)
    assert loss.derivatives(f[:, None], f > 0).hessian.shape == (10, 1)


def test_several_outputs_are_rows_by_outputs(rng):
    f, y = rng.normal(size=(3000, 4)), rng.integers(3, size=3000)
    _, gradient, hessian = Loss("softmax").derivatives(f, y)
    p = softmax(f, axis=1)
    assert_allclose(gradient, p - np.eye(4)[y], atol=1e-14)
    assert_allclose(hessian, p * (1 - p), atol=1e-14)


def test_weights_groups_and_learned_constants_reach_the_loss():
    f, y = np.array([1.0, 2.0, 6.0]), np.zeros(3)
    values = Loss("mean(f, by=group)").derivatives(f, y, group=["a", "b", "a"], sample_weight=[4, 1, 1]).value
    assert_allclose(values, [2, 2, 2])
    assert_allclose(Loss("learn(1)*f").derivatives(f, y, learned=[3]).gradient, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Loss("quantil"), "quantile"),
        (lambda: Loss("abs(f - y"), "line 1"),
        (lambda: Loss("quantile", alfa=0.5), "no parameter `alfa`"),
        (lambda: Loss("squared").derivatives([1, 2], [1, 2, 3]), "3 rows"),
        (lambda: Loss("normal").derivatives([1, 2], [1, 2]), "takes 2 scores"),
        (lambda: Loss("squared").derivatives(np.ones((2, 0)), [1, 2]), "takes 1 scores"),
        (lambda: Loss("poisson").derivatives([1, 2], [1, -2]), "y = -2"),
        (lambda: Loss("f*cost").derivatives([1], [1]), "cost"),
        (lambda: Loss("softmax").derivatives(np.ones((1, 3)), [3]), "class number"),
        (lambda: Loss("learn(1)*f").derivatives(1, 1, learned=[]), "learned constants"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("call", [lambda: Loss(3), lambda: Loss("quantile", alpha="high")])
def test_wrong_types_are_type_errors(call):
    with pytest.raises(TypeError):
        call()


def test_a_file_holds_a_loss(tmp_path):
    path = tmp_path / "scaled.loss"
    with pytest.raises(FileNotFoundError):
        Loss(path)
    path.write_text("k = 2\nk*abs(f - y)")
    assert Loss(path, k=3).derivatives(1, 0).value == 3


@pytest.mark.parametrize("name", Loss.catalogue())
def test_the_catalogue_survives_pickling_and_printing(name):
    loss = Loss(name)
    restored = pickle.loads(pickle.dumps(loss))
    assert (restored, restored.name) == (loss, name)
    assert eval(repr(loss)) == Loss(loss.formula) == copy.deepcopy(loss)


def test_the_start_minimises_the_loss(rng):
    y, weights = rng.exponential(size=(2, 101))
    assert Loss("absolute").base_score(y) == pytest.approx(np.median(y))
    mean = np.average(y, weights=weights)
    assert Loss("poisson").base_score(y, sample_weight=weights) == pytest.approx(np.log(mean))
    assert_allclose(Loss("normal").base_score(y), [y.mean(), np.log(y.std())], atol=1e-5)
    assert_array_equal(Loss("multi_squared").base_score([[1, -1], [3, -3]]).round(9), [2, -2])


def test_one_loss_serves_tables_of_different_shapes(rng):
    loss = Loss("softmax")
    for classes in (3, 5, 3):
        f, y = rng.normal(size=(9, classes)), np.arange(9) % classes
        assert_allclose(loss.derivatives(f, y).gradient, softmax(f, axis=1) - np.eye(classes)[y], atol=1e-12)
    loss = Loss("ordinal")
    for classes in (3, 5):
        f, y = rng.normal(size=9), np.arange(9.0) % classes
        assert_array_equal(loss.derivatives(f, y), Loss("ordinal").derivatives(f, y))


def test_a_label_outside_the_domain_is_refused_on_every_call():
    loss, f, y = Loss("poisson"), np.zeros(5000), np.ones(5000)
    loss.derivatives(f, y)
    y[4500] = -1
    with pytest.raises(ValueError, match="y = -1"):
        loss.derivatives(f, y)


@pytest.mark.parametrize(
    "use",
    [
        Loss.xgboost_objective,
        Loss.lightgbm_objective,
        partial(Loss.base_score, y=[1, 2]),
        partial(diagnose, y=[1, 2]),
    ],
)
def test_a_column_that_nothing_reads_is_pointed_out(use):
    with pytest.warns(UserWarning, match="does not read the column `exposure`"):
        use(Loss("poisson"), columns={"exposure": [1, 2]})
