"""What the functions of NumPy, SciPy, JAX and PyTorch mean for traced values.

Each module here has tables from a public name to a rule. A library is never imported: its functions are
looked up once the user's program has imported it.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..arrays import shapes
from ..arrays.traced import Traced, as_numpy, size_of
from ..errors import TraceError, unknown
from ..recording import recording
from . import distributions, jax, numpy, python, scipy, torch, torch_losses
from .ufuncs import apply_ufunc

Table = Mapping[str, Callable[..., Any]]

_TABLES: dict[str, Table] = {
    **python.TABLES,
    **numpy.TABLES,
    **scipy.TABLES,
    **jax.TABLES,
    **torch.TABLES,
    **distributions.TABLES,
    "torch.nn.functional": {**torch.FUNCTIONAL, **torch_losses.LOSSES},
}


@dataclass(frozen=True)
class Rule:
    name: str
    function: Callable[..., Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        library = self.name.partition(".")[0]
        if library in ("jax", "torch"):
            recording().use_library(library)
        if library == "torch":
            arguments, keywords = torch.with_numpy_names(arguments, keywords)
        arguments = tuple(map(as_numpy, arguments))
        keywords = {name: as_numpy(value) for name, value in keywords.items()}
        try:
            return self.function(*arguments, **keywords)
        except TypeError as cause:
            if isinstance(cause, TraceError) or _takes(self.function, arguments, keywords):
                raise
            message = f"`{self.name}` cannot be traced with these arguments: leave out its options"
            raise TraceError(message) from cause


def _takes(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


# By the identity of a library's function, which is kept beside its rule so that the identity lasts.
_rules: dict[int, tuple[Any, Rule]] = {}
_unread = dict(_TABLES)


def rule_for(function: Any) -> Rule | None:
    """The rule for a library's function, under whatever name it was imported."""
    for path in [path for path in list(_unread) if sys.modules.get(path)]:
        members = vars(sys.modules[path])
        for name in _TABLES[path].keys() & members.keys():
            _rules.setdefault(id(members[name]), (members[name], Rule(f"{path}.{name}", _TABLES[path][name])))
        _unread.pop(path, None)
    if inspect.isbuiltin(function) and isinstance(ufunc := function.__self__, np.ufunc):
        return Rule(f"numpy.{ufunc.__name__}", partial(apply_ufunc, ufunc.__name__, function.__name__))
    if inspect.ismethod(function) and (frozen := distributions.of_frozen(function)):
        return Rule(f"scipy.stats.{function.__name__}", frozen)
    if inspect.ismethod(function):
        family = rule_for(function.__self__)
        method = family and getattr(family.function, function.__name__, None)
        return Rule(f"{family.name}.{function.__name__}", method) if family and method else None
    return _rules.get(id(function), (None, None))[1]


def dispatch(function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Applies a function that NumPy or PyTorch has handed over to a traced value."""
    rule = rule_for(function)
    if rule is None and recording().library == "torch" and (method := torch.method(function.__name__)):
        rule = Rule(f"torch.{function.__name__}", method)
    if rule is None:
        raise unknown(f"{getattr(function, '__module__', None) or 'torch'}.{function.__name__}")
    return rule(*arguments, **keywords)


_PROPERTIES: Table = {
    "T": shapes.transpose,
    "mT": lambda x: shapes.swap_axes(x, -1, -2),
    "real": lambda x: x,
    "size": lambda x: size_of(shapes.flatten(x).axes[0]),
    "dtype": lambda x: np.dtype({"f": float, "i": int, "b": bool}[x.kind]),
    "device": lambda x: "cpu",
    "at": jax.Updates,
}


def attribute(x: Traced, name: str) -> Any:
    """A property or a method. Those that NumPy lacks show the function to be for another library."""
    if name.startswith("_") or name in ("axes", "cells", "kind"):
        raise AttributeError(name)
    active = recording()
    if active.library == "torch" and name in torch.PROPERTIES:
        return torch.PROPERTIES[name](x)
    if active.library == "torch" and (method := torch.method(name)):
        return partial(Rule(f"torch.{name}", method), x)
    if name in _PROPERTIES:
        return _PROPERTIES[name](x)
    if name in numpy.METHODS:
        return partial(_numpy_method, name, x)
    if name in torch.PROPERTIES or torch.method(name):
        active.use_library("torch")
    raise AttributeError(f"a traced value has no `.{name}`: write it with operators and NumPy's functions")


def _numpy_method(name: str, x: Traced, *arguments: Any, **keywords: Any) -> Any:
    if keywords.keys() & torch.KEYWORDS.keys():
        recording().use_library("torch")
    return Rule(f"numpy.{name}", numpy.METHODS[name])(x, *arguments, **keywords)
