"""XGBoost with derivatives from JAX, a fitted start and a repaired Hessian."""

from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from libraries import FORMULAS, fit_xgboost

jax.config.update("jax_enable_x64", True)


def focal(f, y):
    margin = (2 * y - 1) * f
    return jax.nn.sigmoid(-margin) ** 2 * jax.nn.softplus(-margin)


# name: the formula, the same loss in JAX, and whether it takes labels of 0 and 1.
CUSTOM = {
    "smape": ("abs(f - y)/(abs(f) + abs(y))", lambda f, y: jnp.abs(f - y) / (jnp.abs(f) + jnp.abs(y)), False),
    # XGBoost cannot be kept inside the domain, so its scores are clipped to it.
    "squared_log": (
        "(log1p(f) - log1p(y))^2",
        lambda f, y: (jnp.log1p(jnp.maximum(f, -1 + 1e-6)) - jnp.log1p(y)) ** 2,
        False,
    ),
    "pseudo_huber": ("sqrt(1 + (f - y)^2) - 1", lambda f, y: jnp.sqrt(1 + (f - y) ** 2) - 1, False),
    "cauchy": ("log(1 + (f - y)^2)", lambda f, y: jnp.log1p((f - y) ** 2), False),
    "focal": (FORMULAS["focal"], focal, True),
    # These five were not used to tune the step.
    "log_ratio": ("abs(log(f/y))", lambda f, y: jnp.abs(jnp.log(jnp.maximum(f, 1e-6) / y)), False),
    "hellinger": (
        "(sqrt(f) - sqrt(y))^2",
        lambda f, y: (jnp.sqrt(jnp.maximum(f, 1e-6)) - jnp.sqrt(y)) ** 2,
        False,
    ),
    "root_error": ("(1 + (f - y)^2)^0.25 - 1", lambda f, y: (1 + (f - y) ** 2) ** 0.25 - 1, False),
    "shortage": (
        "where(f < y, 4*(y - f), (f - y)^2/(f - y + 1))",
        lambda f, y: jnp.where(f < y, 4 * (y - f), (f - y) ** 2 / (jnp.abs(f - y) + 1)),
        False,
    ),
    "brier": ("(sigmoid(f) - y)^2", lambda f, y: (jax.nn.sigmoid(f) - y) ** 2, True),
}

REPAIRS = {
    "floor": lambda hessian: jnp.maximum(hessian, 1e-6),
    "absolute": lambda hessian: jnp.maximum(jnp.abs(hessian), 1e-16),
    "unit": jnp.ones_like,
}


@cache
def compiled(task, repair):
    """The mean loss, and the gradient with the repaired Hessian."""
    loss = CUSTOM[task][1]
    first, second = jax.vmap(jax.grad(loss)), jax.vmap(jax.grad(jax.grad(loss)))
    return jax.jit(lambda f, y: loss(f, y).mean()), jax.jit(
        lambda f, y: (first(f, y), REPAIRS[repair](second(f, y)))
    )


def mean_loss(task, f, table):
    return float(compiled(task, "unit")[0](np.asarray(f, dtype=float), table.y))


def fit_xgboost_with_jax(job, train, valid, repair="absolute"):
    value, derivatives = compiled(job.task, repair)
    labels = train.y[:: len(train.y) // 20_000 + 1]
    candidates = np.concatenate([np.quantile(labels, np.linspace(0, 1, 101)), np.linspace(-8, 8, 161)])
    start = candidates[np.nanargmin([value(np.full(len(labels), score), labels) for score in candidates])]
    objective = {
        "obj": lambda f, _: tuple(
            np.nan_to_num(np.asarray(part)) for part in derivatives(f.astype(float), train.y)
        ),
        "custom_metric": lambda f, _: ("loss", min(1e30, mean_loss(job.task, f, valid))),
    }
    options = {"base_score": float(start), "disable_default_eval_metric": True}
    return fit_xgboost(replace(job, options=options), train, valid, objective)
