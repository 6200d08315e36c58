"""The functions that `jax.nn` and `torch.nn.functional` share."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import node
from ..arrays import indexing, shapes
from ..arrays.axes import Vector
from ..arrays.broadcast import as_kind, call, where
from ..arrays.traced import Size, Traced, lift


def elu(x: Any, alpha: Any = 1.0) -> Traced:
    return where(x > 0, x, alpha * call("expm1", x))


def gelu(x: Any, by_tanh: bool) -> Traced:
    if by_tanh:
        return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    return x * call("normal_cdf", x)


def one_hot(labels: Any, classes: Any) -> Traced:
    """Integers, with 1 at each label's class along a new last axis."""
    x = lift(labels)
    if isinstance(classes, Size) and classes.only is node.length(node.source("f")):
        # With one output for each class, the formula can leave their number to the table.
        assert isinstance(classes.axis, Vector)
        return indexing.one_hot(x, classes.axis).map(lambda cell: cell, "i")
    return as_kind(indexing.is_at(x, shapes.axis_of(classes)), "i")


ACTIVATIONS: dict[str, Callable[..., Traced]] = {
    "sigmoid": partial(call, "sigmoid"),
    "tanh": partial(call, "tanh"),
    "relu": partial(call, "relu"),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x, negative_slope=0.01: where(x >= 0, x, negative_slope * x),
    "elu": elu,
    "celu": lambda x, alpha=1.0: alpha * elu(x / alpha),
    "selu": lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772),
    "silu": lambda x: x * call("sigmoid", x),
    "mish": lambda x: x * np.tanh(call("softplus", x)),
}
