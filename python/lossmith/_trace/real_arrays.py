"""Calls a function on the real arrays of a probe, in the library that it is written for."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._columns import is_instance
from .arguments import Arguments
from .form import Form
from .given import Given, giving
from .probes import Probe, levels
from .readings import Label, Reading


@contextmanager
def library_settings() -> Iterator[None]:
    """Has JAX compute in double precision, and undoes a `no_grad` of PyTorch around the trace."""
    with ExitStack() as settings:
        if jax := sys.modules.get("jax"):
            home = jax if hasattr(jax, "enable_x64") else import_module("jax.experimental")
            settings.enter_context(home.enable_x64(True))
        if torch := sys.modules.get("torch"):
            settings.enter_context(torch.enable_grad())
        yield


def _reduction(function: Callable[..., Any], **defaults: Any) -> Callable[..., Any]:
    def method(x: np.ndarray, dim: Any = None, keepdim: bool = False, **options: Any) -> Any:
        options = {"axis": dim, "keepdims": keepdim, **defaults, **options}
        if "unbiased" in options:
            options["ddof"] = int(options.pop("unbiased"))
        return np.asarray(function(np.asarray(x), **options)).view(_Tensor)

    return method


class _Tensor(np.ndarray):
    """An array with the common methods of a tensor, for a function that uses them without PyTorch."""

    sum, mean, std, var = (
        _reduction(np.sum),
        _reduction(np.mean),
        _reduction(np.std, ddof=1),
        _reduction(np.var, ddof=1),
    )

    def view(self, *shape: Any) -> Any:  # type: ignore[override]
        return super().view(*shape) if isinstance(shape[0], type) else self.reshape(*shape)

    def __getattr__(self, name: str) -> Any:
        if name not in _TENSOR_METHODS:
            raise AttributeError(f"`.{name}` is a method of tensors: import `torch` to use it in a loss")
        return lambda *given, **named: np.asarray(_TENSOR_METHODS[name](self, *given, **named)).view(_Tensor)


_NUMPY_NAMES = "abs cos exp expm1 floor log log1p log2 log10 maximum minimum sign sin sqrt square tanh median"
_TENSOR_METHODS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _NUMPY_NAMES.split()},
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": np.power},
    **{"gt": np.greater, "ge": np.greater_equal, "lt": np.less, "le": np.less_equal, "eq": np.equal},
    **{"neg": np.negative, "clamp_min": np.maximum, "clamp_max": np.minimum, "numel": np.size},
    **dict.fromkeys(["detach", "clone", "contiguous"], np.copy),
    **dict.fromkeys(["float", "double"], partial(np.asarray, dtype=float)),
    "long": partial(np.asarray, dtype=int),
    "norm": np.linalg.norm,
    "unsqueeze": lambda x, dim: np.expand_dims(x, dim),
    "clamp": lambda x, min=None, max=None: np.clip(x, min, max),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def _converters(library: str) -> Iterator[Callable[[np.ndarray], Any]]:
    """Ways to make the function's own kind of array, with the most likely first."""
    if library == "jax":
        yield sys.modules["jax"].device_put
    if library == "torch" and (torch := sys.modules.get("torch")):
        yield torch.tensor
        yield lambda x: torch.tensor(x.astype(np.float32) if x.dtype == float else x)
    if library == "torch":
        yield lambda x: x.view(_Tensor)
    yield lambda x: x[()]


class _Style(NamedTuple):
    """One of the ways in which a function may expect the same numbers."""

    convert: Callable[[np.ndarray], Any]
    # Whether indices come as integers and masks as booleans, or all as floats.
    is_typed: bool
    # Whether parameters that are lists come as arrays.
    has_array_parameters: bool
    # Whether a function of one row gets arrays of one row.
    keeps_row_axis: bool
    # Whether JAX compiles the function as a whole, which is much quicker than each operation by itself.
    is_compiled: bool


class RealCalls:
    def __init__(
        self, function: Callable[..., Any], form: Form, reading: Reading, arguments: Arguments
    ) -> None:
        self.function, self.form, self.reading, self.arguments = function, form, reading, arguments
        active = form.recording
        has_lists = any(isinstance(each, list | tuple) for each in arguments.values.values())
        options = (
            [True, False] if active.indices or active.conditions else [False],
            [False, True] if has_lists else [False],
            [False, True] if reading.by_row else [False],
            [True, False] if active.library == "jax" and not active.columns else [False],
        )
        self._styles = [_Style(*each) for each in product(_converters(active.library), *options)]
        self._calls: dict[_Style, Callable[..., Any]] = {}

    def _with_parameters(self, style: _Style) -> Callable[..., Any]:
        """The function of the scores, the labels and the columns."""
        values = {
            name: np.array(value) if style.has_array_parameters and isinstance(value, list | tuple) else value
            for name, value in self.arguments.values.items()
        }

        def call(f: Any, y: Any, columns: dict[str, Any]) -> Any:
            return self.arguments.call(self.function, f, y, {**values, **columns})

        return self._calls.setdefault(style, sys.modules["jax"].jit(call) if style.is_compiled else call)

    def values(self, probe: Probe, precision: type = np.float64) -> np.ndarray:
        """What the function gives. If it fails in every style, the first error is raised."""
        errors = []
        for style in self._styles:
            try:
                with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                    if not self.reading.by_row:
                        return self._call(probe, probe.classes, style, precision)
                    # With sums over rows, the formula too takes each row as a table by itself.
                    rows = [probe.take([row]) for row in range(len(probe.f))]
                    tables = rows if self.form.is_coupled else [probe] * len(rows)
                    calls = zip(rows, tables, strict=True)
                    return np.array([self._call(a, b.classes, style, precision).mean() for a, b in calls])
            except Exception as error:
                errors += [] if style.is_compiled else [error]
        raise errors[0]

    def _call(self, probe: Probe, classes: int, style: _Style, precision: type) -> np.ndarray:
        active, reading, text = self.form.recording, self.reading, levels(self.form)

        def array(name: str, values: np.ndarray) -> Any:
            values = values[0, ...] if reading.by_row and not style.keeps_row_axis else values
            if name in text:
                return np.array(text[name])[values.astype(int)]
            if style.is_typed and name in active.indices and np.all(values % 1 == 0):
                return style.convert(values.astype(int))
            if style.is_typed and name in active.conditions and np.all(np.isin(values, [0, 1])):
                return style.convert(values.astype(bool))
            return style.convert(values.astype(precision))

        labels = probe.y[:, 0] if reading.label in (Label.ONE, Label.ONE_HOT) else probe.y
        if reading.label is Label.ONE_HOT:
            labels = np.eye(classes)[labels.astype(int)]
        f, y = array("f", probe.f if reading.has_outputs else probe.f[:, 0]), array("y", labels)
        columns = {name: array(name, values) for name, values in probe.columns.items()}
        with giving(Given(classes, columns, len(probe.f), reading.by_row)):
            result = self._with_parameters(style)(f, y, columns)
        return np.asarray(result.detach() if is_instance(result, "torch", "Tensor") else result, dtype=float)
