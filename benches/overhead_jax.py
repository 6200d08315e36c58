"""The value, gradient and Hessian through Python, against JAX's jit in double precision.

Run `taskset -c 0 python benches/overhead_jax.py`, which keeps both sides on one core.
"""

import timeit
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from lossmith import Loss

jax.config.update("jax_enable_x64", True)

Function = Callable[[Any, Any], Any]

LOSSES: dict[str, Function] = {
    "softplus(f) - y*f": lambda f, y: jax.nn.softplus(f) - y * f,
    "exp(f) - y*f": lambda f, y: jnp.exp(f) - y * f,
    "log(cosh(f - y))": lambda f, y: jnp.log(jnp.cosh(f - y)),
    "log1p((f - y)^2)": lambda f, y: jnp.log1p((f - y) ** 2),
    "m = (2*y - 1)*f; sigmoid(-m)^2*softplus(-m)": lambda f, y: (
        jax.nn.sigmoid((1 - 2 * y) * f) ** 2 * jax.nn.softplus((1 - 2 * y) * f)
    ),
}


def with_jax(loss: Function) -> Function:
    """All three as NumPy arrays, as a booster's callback needs them."""
    gradient = jax.grad(loss)
    compiled = jax.jit(jax.vmap(lambda f, y: (loss(f, y), gradient(f, y), jax.grad(gradient)(f, y))))
    return lambda f, y: [np.asarray(result) for result in compiled(f, y)]


def main() -> None:
    random = np.random.default_rng(0)
    for rows in (1_000, 1_000_000):
        f, y = random.uniform(-3, 3, rows), random.integers(0, 2, rows).astype(float)
        ratios = []
        for formula, loss in LOSSES.items():
            calls = [partial(derive, f, y) for derive in (Loss(formula).derivatives, with_jax(loss))]
            np.testing.assert_allclose(calls[0](), calls[1](), atol=1e-9)
            ours, theirs = (min(timeit.repeat(call, number=1, repeat=15)) * 1e9 / rows for call in calls)
            ratios.append(theirs / ours)
            print(f"{rows:>9} rows  {formula:46} lossmith {ours:6.2f}  JAX {theirs:6.2f} ns a row")
        print(f"{rows:>9} rows  JAX / lossmith: {geometric_mean(ratios):.2f} (geometric mean)")


if __name__ == "__main__":
    main()
