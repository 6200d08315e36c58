"""Copies of a user's functions that see stand-ins for the names around them.

`len`, `float`, `np.asarray`, and all of JAX ask a placeholder for real numbers instead of handing it the
call. The copy's globals hold stand-ins that do hand it over. No library and no user's object is changed.
"""

import builtins
import inspect
from collections.abc import Callable
from functools import cache, partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._columns import is_instance
from .arrays.traced import LONGEST_VECTOR, Traced, as_numpy, holds_traced, lift
from .errors import ShapeError, TraceError, is_library, unknown
from .libraries import distributions, python, rule_for
from .libraries.jax import Updates
from .recording import NeedsBuffers, is_recording, recording

_BUFFERS = {f"{library}.{name}" for library in ("numpy", "torch") for name in ("zeros", "ones", "empty")}


class Constants(np.ndarray):
    """An array of numbers that a traced value can index, as in `costs[y]`."""

    def __getitem__(self, key: Any) -> Any:
        return lift(self)[key] if holds_traced(key) else super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if holds_traced([key, value]):
            raise NeedsBuffers
        super().__setitem__(key, value)

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)

    def take(self, indices: Any, axis: Any = None) -> Any:  # type: ignore[override]
        return lift(self).take(indices, axis) if holds_traced(indices) else super().take(indices, axis)

    at = property(Updates)


class _Proxy:
    """A module or an object, whose attributes are stand-ins too. What is assigned to it stays here."""

    def __init__(self, real: Any) -> None:
        self.__dict__["_real"] = real

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._real, name)
        if inspect.ismethod(value) and value.__self__ is self._real and rule_for(value) is None:
            # Other methods that this one calls on `self` then see stand-ins as well.
            return MethodType(stand_in(value.__func__), self)
        return stand_in(value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def __getitem__(self, key: Any) -> Any:
        rule = rule_for(self._real)
        return rule(*key) if rule and holds_traced(key) else stand_in(self._real[key])

    def __eq__(self, other: object) -> bool:
        return self._real == _real(other)

    def __hash__(self) -> int:
        return hash(self._real)


def _real(value: Any) -> Any:
    return value._real if type(value) in (_Proxy, _Callable, _Class) else value


class _Callable(_Proxy):
    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        real = self._real
        # A library gets the real class where one is passed, as in `dtype=float`.
        arguments = tuple(_real(each) if type(each) is _Class else each for each in arguments)
        keywords = {name: _real(each) if type(each) is _Class else each for name, each in keywords.items()}
        if not is_recording():
            return real(*arguments, **keywords)
        rule, is_traced = rule_for(real), holds_traced([*arguments, *keywords.values()])
        if rule is None:
            return stand_in(self._run(arguments, keywords) if is_traced else real(*arguments, **keywords))
        is_buffer = rule.name in _BUFFERS and recording().traces_buffers
        if is_traced or is_buffer or isinstance(rule.function, python.Always):
            return rule(*arguments, **keywords)
        return stand_in(real(*arguments, **keywords))

    def _run(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Calls what has no rule with traced values."""
        real = self._real
        if isinstance(real, partial):
            return stand_in(real.func)(*real.args, *arguments, **{**real.keywords, **keywords})
        if isinstance(real, MethodType):
            return stand_in(real.__func__)(_Callable(real.__self__), *arguments, **keywords)
        if is_instance(real, "torch.nn", "Module"):
            return self.forward(*arguments, **keywords)
        if type(real).__module__.startswith("jax") and hasattr(real, "__wrapped__"):
            recording().use_library("jax")
            return stand_in(real.__wrapped__)(*arguments, **keywords)
        function: Callable[..., Any]
        if isinstance(real, FunctionType):
            function = _copy(real)
        elif isinstance(method := type(real).__call__, FunctionType) and not is_library(method.__module__):
            function = partial(_copy(method), self)
        else:
            function = real
        module = getattr(real, "__module__", None) or ""
        if not is_library(module) or module.startswith("torch.nn.modules"):
            return function(*arguments, **keywords)
        # A library's function that is written with others can be traced through them.
        try:
            return function(*arguments, **keywords)
        except Exception as cause:
            if isinstance(cause, ShapeError) or (isinstance(cause, TraceError) and function is real):
                raise
            package = module.partition("._")[0]
            raise unknown(f"{package}.{getattr(real, '__name__', type(real).__name__)}") from cause


class _Class(_Callable):
    """A class that has a rule, such as `float`. It still serves as a type."""

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self._real)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._real)

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(kind, self._real)

    def __or__(self, other: Any) -> Any:
        return self._real | _real(other)

    def __ror__(self, other: Any) -> Any:
        return _real(other) | self._real


def stand_in(value: Any) -> Any:
    if type(value) in (_Proxy, _Callable, _Class) or isinstance(value, Traced):
        return value
    if isinstance(value, ModuleType):
        return value if value.__name__.startswith("lossmith") else _Proxy(value)
    if isinstance(value, type):
        return value if rule_for(value) is None else _Class(value)
    if callable(value):
        is_ours = (getattr(value, "__module__", None) or "").startswith("lossmith")
        is_compiled = isinstance(value, BuiltinFunctionType) and rule_for(value) is None
        return value if is_ours or (is_compiled and not is_library(value.__module__)) else _Callable(value)
    if type(value) is np.ndarray or is_instance(value, "jax", "Array"):
        is_table = getattr(value.dtype, "kind", "O") in "biuf" and value.size <= LONGEST_VECTOR**2
        return as_numpy(value).view(Constants) if is_table else value
    return _Proxy(value) if distributions.is_frozen(value) or value is np.c_ else value


def _import(*arguments: Any, **keywords: Any) -> Any:
    return stand_in(builtins.__import__(*arguments, **keywords))


@cache
def _builtins() -> dict[str, Any]:
    replaced = {name: stand_in(getattr(builtins, name)) for name in python.TABLES["builtins"]}
    return {**replaced, "__import__": _import}


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _rebound(function: FunctionType, instead: Callable[[Any], Any], **further_globals: Any) -> FunctionType:
    """A copy of `function` that sees `instead(value)` for each value around it."""

    def new_cell(cell: CellType) -> CellType:
        return cell if cell == CellType() else CellType(instead(cell.cell_contents))

    around = {**function.__globals__, **further_globals}
    around.update({name: instead(around[name]) for name in _names(function.__code__) & around.keys()})
    defaults = tuple(map(instead, function.__defaults__ or ()))
    closure = tuple(map(new_cell, function.__closure__ or ()))
    copy = FunctionType(function.__code__, around, function.__name__, defaults, closure)
    copy.__kwdefaults__ = {name: instead(value) for name, value in (function.__kwdefaults__ or {}).items()}
    return copy


def _copy(function: FunctionType) -> FunctionType:
    return _rebound(function, stand_in, __builtins__={**vars(builtins), **_builtins()})


def snapshot(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, with the names around it bound as they are now, such as the variable of a loop."""
    return _rebound(function, lambda value: value) if isinstance(function, FunctionType) else function
