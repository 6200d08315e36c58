"""Functions that are written with JAX mean what JAX makes of them."""

from functools import partial

import numpy as np
import pytest
from lossmith import Loss, TraceError, ops
from lossmith._trace.libraries import jax as rules
from numpy.testing import assert_allclose
from tracing import assert_is_the_function

jax = pytest.importorskip("jax", minversion="0.8")
jnp, lax = jax.numpy, jax.lax

WEIGHTS = np.array([1.0, 2.0, 4.0, 0.5])


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def does_not_change_in_place(f, y):
    error = f - y
    alias = error
    alias += 1
    return jnp.asarray(error * alias)


def imports_inside(f, y):
    import jax.numpy as numpy
    from jax.scipy import special, stats

    return numpy.square(f - y) + special.erf(f) - stats.laplace.logpdf(y, f, 2.0)


@partial(jax.jit, static_argnames="power")
def compiled(f, y, power=2):
    return jax.jit(lambda error: jnp.abs(error) ** power)(f - y).mean()


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (does_not_change_in_place, "real"),
        (imports_inside, "real"),
        (compiled, "real"),
        (lambda f, y: jnp.where(f < y, 2, 1) * lax.square(f - y) + lax.max(f, y), "real"),
        (lambda f, y: jnp.mean(jnp.abs(f - y).at[y > 0].multiply(3.0)) + jnp.dot(f, y) / len(y), "real"),
        (
            lambda f, y: jax.vmap(lambda a, b, w: jnp.sum(w * (a - b) ** 2), (0, 0, None))(f, y, WEIGHTS),
            "labels",
        ),
        (
            lambda f, y: jnp.sum(jax.nn.softmax(f) * jnp.array(WEIGHTS), axis=-1) * jnp.array(WEIGHTS)[y],
            "classes",
        ),
        (lambda logits, label: -jax.nn.log_softmax(logits)[jnp.arange(len(label)), label], "classes"),
    ],
)
def test_values_and_gradients_are_those_of_jax(function, kind):
    assert_is_the_function(function, kind, jnp.asarray)


def test_each_activation_keeps_its_meaning():
    names = sorted(rules.TABLES["jax.nn"].keys() - {"softmax", "log_softmax", "logsumexp", "one_hot"})

    @jax.jit
    def function(f, y):
        return sum((1 + at) * getattr(jax.nn, name)(3 * (f - y)) for at, name in enumerate(names))

    assert_is_the_function(function, "real", jnp.asarray)


def test_stop_gradient_stops_it(rng):
    def function(f, y):
        return jnp.sum(lax.stop_gradient(jnp.exp(f)) * (f - y) ** 2) / len(y)

    f, y = rng.normal(size=(2, 7))
    assert_allclose(Loss(function).derivatives(f, y).gradient, 7 * jax.grad(function)(f, y))


def test_a_function_of_one_example_keeps_its_parameters_and_takes_ops():
    def function(logits, label, smoothing=0.1):
        ops.predict(jax.nn.softmax(logits))
        return jax.nn.logsumexp(logits) - (1 - smoothing) * logits[label]

    assert (
        Loss(function).formula == "smoothing = 0.1\npredict = softmax(f)\nlogsumexp(f) - (1 - smoothing)*f[y]"
    )


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda f, y: jnp.cumsum(f - y).sum(), "order of the rows"),
        (lambda f, y: jnp.fft.fft(f - y), "fft` cannot be traced"),
        (lambda f, y: jax.vmap(lambda a: jnp.sum(jnp.abs(a - y) + a * f))(f), "`vmap`"),
        (lambda f, y: lax.scan(lambda total, x: (total + x, x), 0.0, f - y)[0], "scan` cannot be traced"),
    ],
)
def test_what_cannot_be_traced_gets_our_error(function, advice):
    with pytest.raises(TraceError, match=f"(?s){advice}.*test_trace_jax.py"):
        Loss(function)
