"""Losses as people write them with JAX, with no thought of tracing."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import gammaln
from jax.scipy.stats import norm


def huber(predictions, targets, delta=1.0):
    abs_errors = jnp.abs(predictions - targets)
    quadratic = jnp.minimum(abs_errors, delta)
    return 0.5 * quadratic**2 + delta * (abs_errors - quadratic)


def sigmoid_cross_entropy(logits, labels):
    labels = labels.astype(logits.dtype)
    return jnp.mean(-labels * jax.nn.log_sigmoid(logits) - (1.0 - labels) * jax.nn.log_sigmoid(-logits))


@jax.jit
def log_cosh(y_true, y_pred):
    x = y_pred - y_true
    return jnp.mean(x + jax.nn.softplus(-2.0 * x) - jnp.log(2.0))


def smoothed_cross_entropy(logits, labels, smoothing=0.1):
    num_classes = logits.shape[-1]
    targets = jax.nn.one_hot(labels, num_classes) * (1 - smoothing) + smoothing / num_classes
    return -jnp.sum(targets * jax.nn.log_softmax(logits), axis=-1).mean()


def integer_cross_entropy(logits, labels):
    logits = logits - lax.stop_gradient(jnp.max(logits, axis=-1, keepdims=True))
    label_logits = jnp.take_along_axis(logits, labels[..., None].astype(jnp.int32), axis=-1)[..., 0]
    return jax.nn.logsumexp(logits, axis=-1) - label_logits


def negative_binomial(log_mu, counts, r=2.0):
    mu = jnp.exp(log_mu)
    log_prob = gammaln(counts + r) - gammaln(r) - gammaln(counts + 1)
    log_prob += r * jnp.log(r / (r + mu)) + counts * jnp.log(mu / (r + mu))
    return -log_prob.sum()


def heteroscedastic(outputs, y):
    mean, raw_scale = jnp.split(outputs, 2, axis=-1)
    scale = jax.nn.softplus(raw_scale) + 1e-3
    return -jnp.mean(norm.logpdf(y.reshape(-1, 1), mean, scale))


def expectile_by_row(preds, targets):
    def one(pred, target):
        diff = target - pred
        return lax.cond(diff > 0, lambda d: 0.8 * d**2, lambda d: 0.2 * d**2, diff)

    return jnp.mean(jax.vmap(one)(preds, targets))


def cosine_distance(predictions, targets):
    a = predictions / (jnp.linalg.norm(predictions, axis=-1, keepdims=True) + 1e-3)
    b = targets / jnp.linalg.norm(targets, axis=-1, keepdims=True)
    return jnp.mean(1 - jnp.einsum("bi,bi->b", a, b)) + 0.1 * jnp.mean((predictions - targets) ** 2)


def ranknet(scores, relevance):
    score_gaps = jnp.expand_dims(scores, 1) - jnp.expand_dims(scores, 0)
    ordered = (relevance[:, None] > relevance[None, :]).astype(jnp.float32)
    return jnp.sum(ordered * jax.nn.softplus(-score_gaps)) / jnp.maximum(jnp.sum(ordered), 1.0)


LOSSES = {
    huber: "real",
    sigmoid_cross_entropy: "binary",
    log_cosh: "real",
    smoothed_cross_entropy: "classes",
    integer_cross_entropy: "classes",
    negative_binomial: "counts",
    heteroscedastic: "two outputs",
    expectile_by_row: "real",
    cosine_distance: "three labels",
    ranknet: "counts",
}
