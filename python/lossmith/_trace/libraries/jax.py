"""What JAX has beyond NumPy's and SciPy's functions."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import node
from ..arrays import reductions, shapes
from ..arrays.axes import Rows, places
from ..arrays.broadcast import call, cast, where
from ..arrays.traced import Traced, lift
from ..errors import ShapeError, TraceError
from ..recording import recording
from . import numpy, scipy
from .activations import ACTIVATIONS, gelu, one_hot
from .python import Always

_UPDATES: dict[str, Callable[[Any, Any], Any]] = {
    "set": lambda _, new: new,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "mul": operator.mul,
    "divide": operator.truediv,
    "min": np.minimum,
    "max": np.maximum,
}


class Updates:
    """`x.at`, as in `x.at[mask].set(0)`."""

    def __init__(self, x: Any, key: Any = ...) -> None:
        recording().use_library("jax")
        self._x, self._key = lift(x), key

    def __getitem__(self, key: Any) -> "Updates":
        return Updates(self._x, key)

    def get(self) -> Traced:
        return self._x[self._key]

    def __getattr__(self, name: str) -> Callable[[Any], Traced]:
        def update(value: Any) -> Traced:
            changed = numpy.copy(self._x)
            changed[self._key] = _UPDATES[name](self.get(), value)
            return changed

        return update


def _each_result(function: Callable[..., Any], *results: Any) -> Any:
    """Applies `function` to arrays, or place by place to tuples of them."""
    if isinstance(results[0], tuple | list):
        return tuple(_each_result(function, *parts) for parts in zip(*results, strict=True))
    return function(*results)


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    def mapped(*arguments: Any) -> Any:
        axes = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(arguments)
        pairs = list(zip(arguments, axes, strict=True))
        moved = {at: shapes.move_axis(x, axis, 0) for at, (x, axis) in enumerate(pairs) if axis is not None}
        leading = [x.axes[0] for x in moved.values()]

        def run(part: Callable[[Traced], Traced]) -> Any:
            return function(*(part(moved[at]) if at in moved else x for at, x in enumerate(arguments)))

        if not isinstance(rows := leading[0], Rows):
            results = [run(operator.itemgetter(k)) for k in range(len(next(iter(moved.values()))))]
            return _each_result(lambda *parts: shapes.stack(parts, out_axes), *results)
        if any(axis != rows for axis in leading):
            raise ShapeError("`vmap` must map all its arguments over the rows, or none")

        def with_rows(result: Any) -> Traced:
            if places((x := lift(result)).axes, Rows):
                raise TraceError("`vmap` cannot pair rows: write `f[:, None] - f[None, :]`")
            return shapes.move_axis(shapes.with_axes(x, (rows, *x.axes)), 0, out_axes)

        recording().suspect("`vmap`, if its function reads other rows than its own")
        return _each_result(with_rows, run(lambda x: shapes.with_axes(x, x.axes[1:])))

    return mapped


def _cond(
    pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any, **named: Any
) -> Any:
    given = (*operands, *named.values())
    return _each_result(partial(where, pred), true_fun(*given), false_fun(*given))


def _compiled(fun: Callable[..., Any] | None = None, **options: Any) -> Any:
    return _compiled if fun is None else fun


def _masked(x: Any, chosen: Any) -> Any:
    return x if chosen is None else where(chosen, x, -np.inf)


_NN: dict[str, Callable[..., Any]] = {
    **ACTIVATIONS,
    "softplus": partial(call, "softplus"),
    "log_sigmoid": partial(call, "log_sigmoid"),
    "gelu": lambda x, approximate=True: gelu(x, approximate),
    "soft_sign": lambda x: x / (abs(x) + 1),
    "hard_tanh": lambda x: np.clip(x, -1, 1),
    "squareplus": lambda x, b=4: (x + np.sqrt(x**2 + b)) / 2,
    "softmax": lambda x, axis=-1, where=None: reductions.softmax(_masked(x, where), axis),
    "log_softmax": lambda x, axis=-1, where=None: reductions.log_softmax(_masked(x, where), axis),
    "logsumexp": lambda a, axis=None, b=None, keepdims=False, where=None: scipy.logsumexp(
        _masked(a, where), axis, b, keepdims
    ),
    "one_hot": lambda x, num_classes, *, dtype=float: cast(one_hot(x, num_classes), dtype),
}

_LAX_NAMES = {"max": "maximum", "min": "minimum", "sub": "subtract", "mul": "multiply", "div": "divide"}
_LAX_NAMES |= {"neg": "negative", "logistic": "expit", "lgamma": "gammaln", "digamma": "psi"}
_LAX_NAMES |= {"integer_pow": "power", "bessel_i0e": "i0e", "bessel_i1e": "i1e"}
_LAX: dict[str, Callable[..., Any]] = {
    **numpy.ELEMENTWISE,
    **{name: numpy.ELEMENTWISE[ufunc] for name, ufunc in _LAX_NAMES.items()},
    "stop_gradient": lambda x: _each_result(lambda each: lift(each).map(node.fixed), x),
    "select": where,
    "cond": _cond,
    "clamp": lambda low, x, high: np.clip(x, low, high),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "convert_element_type": numpy.copy,
}

TABLES: dict[str, dict[str, Callable[..., Any]]] = {
    "jax": {"jit": Always(_compiled), "checkpoint": Always(_compiled), "vmap": Always(vmap)},
    "jax.numpy": numpy.FUNCTIONS,
    "jax.numpy.linalg": numpy.LINALG,
    "jax.nn": _NN,
    "jax.scipy.special": scipy.SPECIAL,
    "jax.lax": _LAX,
}
