"""The densities of `scipy.stats`, `jax.scipy.stats` and `torch.distributions`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..arrays import indexing, reductions
from ..arrays.broadcast import call, where
from ..arrays.shapes import expand_dims
from ..arrays.traced import Traced, lift
from ..errors import ShapeError, unknown
from .python import Always
from .scipy import STATISTICS
from .ufuncs import log_beta

Function = Callable[..., Traced]

_log, _exp, _log1p, _lgamma = (partial(call, name) for name in ("log", "exp", "log1p", "lgamma"))
_xlogy, _softplus = partial(call, "xlogy"), partial(call, "softplus")
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Family:
    """A distribution as SciPy has it: functions of the standardised value and of the shape parameters."""

    log_density: Function
    shapes: tuple[str, ...] = ()
    log_cdf: Function | None = None
    log_survival: Function | None = None

    def __call__(self, *parameters: Any, **named: Any) -> "Distribution":
        given = {"loc": 0, "scale": 1, **dict(zip([*self.shapes, "loc", "scale"], parameters, strict=False))}
        given.update(named)
        return Distribution(self, [lift(given[name]) for name in self.shapes], given["loc"], given["scale"])

    def __getattr__(self, method: str) -> Function:
        getattr(Distribution, method)
        return lambda x, *parameters, **named: getattr(self(*parameters, **named), method)(x)


@dataclass(frozen=True)
class Distribution:
    family: Family
    shapes: list[Traced]
    loc: Any
    scale: Any

    def _at(self, function: Function | None, x: Any) -> Traced:
        if function is None:
            raise unknown("this distribution function")
        return function((lift(x) - self.loc) / self.scale, *self.shapes)

    def logpdf(self, x: Any) -> Traced:
        is_standard = not isinstance(self.scale, Traced) and np.all(self.scale == 1)
        return self._at(self.family.log_density, x) - (0 if is_standard else _log(self.scale))

    def logcdf(self, x: Any) -> Traced:
        return self._at(self.family.log_cdf, x)

    def logsf(self, x: Any) -> Traced:
        return self._at(self.family.log_survival, x)

    def pdf(self, x: Any) -> Traced:
        return _exp(self.logpdf(x))

    def cdf(self, x: Any) -> Traced:
        return _without_log(self.logcdf(x))

    def sf(self, x: Any) -> Traced:
        return _without_log(self.logsf(x))

    logpmf = log_prob = logpdf
    pmf = pdf


def _without_log(logarithm: Traced) -> Traced:
    """Keeps `normal_cdf` and `sigmoid` whole, since differences of them are rewritten to stable forms."""
    if all(cell.template in ("log_normal_cdf({})", "log_sigmoid({})") for cell in logarithm.cells.flat):
        function = logarithm.cells.flat[0].template.removeprefix("log_").removesuffix("({})")
        return call(function, logarithm.map(lambda cell: cell.operands[0]))
    return _exp(logarithm)


def _symmetric(log_density: Function, log_cdf: Function) -> Family:
    return Family(log_density, (), log_cdf, lambda z: log_cdf(-z))


def _of_hazard(log_hazard: Function, cumulative: Function, shapes: tuple[str, ...] = ()) -> Family:
    """A distribution of times, from its hazard."""
    return Family(
        lambda z, *shape: where(z >= 0, log_hazard(z, *shape) - cumulative(z, *shape), -math.inf),
        shapes,
        lambda z, *shape: call("log1mexp", -cumulative(np.maximum(z, 0), *shape)),
        lambda z, *shape: -cumulative(np.maximum(z, 0), *shape),
    )


def _log_choose(n: Traced, k: Traced) -> Traced:
    return _lgamma(n + 1) - _lgamma(k + 1) - _lgamma(n - k + 1)


def _student(z: Traced, df: Traced) -> Traced:
    constant = _lgamma((df + 1) / 2) - _lgamma(df / 2) - _log(df * math.pi) / 2
    return constant - (df + 1) / 2 * _log1p(z**2 / df)


FAMILIES = {
    "norm": _symmetric(lambda z: -(z**2) / 2 - _LOG_ROOT_2PI, partial(call, "log_normal_cdf")),
    "logistic": _symmetric(lambda z: -z - 2 * _softplus(-z), partial(call, "log_sigmoid")),
    "laplace": _symmetric(
        lambda z: -abs(z) - math.log(2), lambda z: where(z < 0, z - math.log(2), _log1p(-_exp(-z) / 2))
    ),
    "cauchy": _symmetric(
        lambda z: -_log1p(z**2) - math.log(math.pi), lambda z: _log(0.5 + call("atan", z) / math.pi)
    ),
    "t": Family(_student, ("df",)),
    "gumbel_r": Family(
        lambda z: -z - _exp(-z), (), lambda z: -_exp(-z), lambda z: call("log1mexp", -_exp(-z))
    ),
    "vonmises": Family(lambda z, k: k * np.cos(z) - _log(call("i0", k)) - 2 * _LOG_ROOT_2PI, ("kappa",)),
    "lognorm": Family(
        lambda z, s: -((_log(z) / s) ** 2) / 2 - _log(s) - _log(z) - _LOG_ROOT_2PI,
        ("s",),
        lambda z, s: call("log_normal_cdf", _log(z) / s),
        lambda z, s: call("log_normal_cdf", -_log(z) / s),
    ),
    "expon": _of_hazard(lambda z: lift(0.0), lambda z: z),
    "weibull_min": _of_hazard(lambda z, c: _log(c) + _xlogy(c - 1, z), lambda z, c: z**c, ("c",)),
    "gamma": Family(lambda z, a: (a - 1) * _log(z) - z - _lgamma(a), ("a",)),
    "beta": Family(lambda z, a, b: (a - 1) * _log(z) + (b - 1) * _log1p(-z) - log_beta(a, b), ("a", "b")),
    "poisson": Family(lambda k, mu: k * _log(mu) - mu - _lgamma(k + 1), ("mu",)),
    "bernoulli": Family(lambda k, p: _xlogy(k, p) + _xlogy(1 - k, 1 - p), ("p",)),
    "binom": Family(lambda k, n, p: _log_choose(n, k) + _xlogy(k, p) + _xlogy(n - k, 1 - p), ("n", "p")),
    "nbinom": Family(
        lambda k, n, p: _lgamma(k + n) - _lgamma(n) - _lgamma(k + 1) + n * _log(p) + _xlogy(k, 1 - p),
        ("n", "p"),
    ),
}


def _chance(probs: Any, logits: Any) -> Any:
    return probs if logits is None else call("sigmoid", logits)


class _Categorical:
    def __init__(self, probs: Any = None, logits: Any = None) -> None:
        if lift(probs if logits is None else logits).ndim < 2:
            raise ShapeError("a categorical distribution needs rows by classes")
        self.logits = reductions.log_softmax(_log(probs) if logits is None else logits, -1)

    def log_prob(self, value: Any) -> Traced:
        return indexing.take_along_axis(self.logits, expand_dims(value, -1))[..., 0]


_TORCH: dict[str, Callable[..., Any]] = {
    "Normal": FAMILIES["norm"],
    "Laplace": FAMILIES["laplace"],
    "Cauchy": FAMILIES["cauchy"],
    "Gumbel": FAMILIES["gumbel_r"],
    "StudentT": FAMILIES["t"],
    "VonMises": lambda loc, concentration: FAMILIES["vonmises"](concentration, loc),
    "LogNormal": lambda loc, scale: FAMILIES["lognorm"](scale, scale=_exp(loc)),
    "Exponential": lambda rate: FAMILIES["expon"](scale=1 / lift(rate)),
    "Weibull": lambda scale, concentration: FAMILIES["weibull_min"](concentration, scale=scale),
    "Gamma": lambda concentration, rate: FAMILIES["gamma"](concentration, scale=1 / lift(rate)),
    "Beta": lambda concentration1, concentration0: FAMILIES["beta"](concentration1, concentration0),
    "Poisson": lambda rate: FAMILIES["poisson"](rate),
    "Bernoulli": lambda probs=None, logits=None: FAMILIES["bernoulli"](_chance(probs, logits)),
    "Binomial": lambda total_count=1, probs=None, logits=None: FAMILIES["binom"](
        total_count, _chance(probs, logits)
    ),
    "NegativeBinomial": lambda total_count, probs=None, logits=None: FAMILIES["nbinom"](
        total_count, 1 - lift(_chance(probs, logits))
    ),
    "Categorical": _Categorical,
}

_METHODS = ("logpdf", "pdf", "logpmf", "pmf", "logcdf", "cdf", "logsf", "sf")


def is_frozen(value: Any) -> bool:
    """Whether this is a distribution of SciPy with its parameters, such as `norm(0, 2)`."""
    return (
        type(value).__module__.startswith("scipy.stats") and hasattr(value, "dist") and hasattr(value, "kwds")
    )


def of_frozen(method: Any) -> Function | None:
    """The rule for a method of such a distribution."""
    frozen, name = method.__self__, method.__name__
    if not is_frozen(frozen) or frozen.dist.name not in FAMILIES or name not in _METHODS:
        return None
    return lambda x: getattr(FAMILIES[frozen.dist.name], name)(x, *frozen.args, **frozen.kwds)


TABLES: dict[str, dict[str, Callable[..., Any]]] = {
    "scipy.stats": {**FAMILIES, **STATISTICS},
    "torch.distributions": {name: Always(make) for name, make in _TORCH.items()},
    **{
        f"jax.scipy.stats.{name}": {method: getattr(family, method) for method in _METHODS}
        for name, family in FAMILIES.items()
    },
}
