"""Calls a user's function on placeholders."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from numbers import Real
from typing import Any

import numpy as np

from .text import statements
from .value import Traced, TraceError, lift

# scikit-learn and Keras put the label first, so these names settle which argument is which.
_LABEL_NAMES = {"y", "y_true", "ytrue", "true", "truth", "actual", "label", "labels", "target", "targets"}
_RESERVED = {"f", "y", "predict", "domain", "pi", "inf", "nan"}

_declarations: ContextVar[dict[str, Traced]] = ContextVar("declarations")


def declare(name: str, value: Traced) -> None:
    """Adds the statement `name = value` to the loss that is being traced."""
    declared = _declarations.get(None)
    if declared is None:
        raise TraceError(f"`{name}` can be called only inside a function that is given to `Loss`")
    if name in declared:
        raise TraceError(f"the loss calls `{name}` twice")
    declared[name] = value


def trace(function: Callable[..., Any], overrides: Mapping[str, Any]) -> str:
    """The formula of a function of the score, the label, parameters (with defaults) and columns."""
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    arguments = [
        each for each in inspect.signature(function).parameters.values() if each.kind not in variadic
    ]
    if len(arguments) < 2:
        raise TraceError("a loss takes the raw score and the label, as in `def loss(f, y)`")
    further = {argument.name: argument.default for argument in arguments[2:]}
    for name in further.keys() & _RESERVED:
        raise TraceError(f"`{name}` means something else in a loss: rename that argument")
    for name in overrides.keys() - further.keys():
        raise ValueError(f"the loss has no parameter `{name}`; it has: {', '.join(further) or 'none'}")
    further.update(overrides)

    first, second = (argument.name.lower() in _LABEL_NAMES for argument in arguments[:2])
    leading = [Traced("y"), Traced("f")] if first and not second else [Traced("f"), Traced("y")]
    columns = {name: Traced(name) for name, value in further.items() if value is inspect.Parameter.empty}
    named = {name: _parameter(name, value) for name, value in further.items() if _is_numeric(value)}

    def run(parameters: dict[str, Traced]) -> str:
        values = leading + list({**further, **columns, **parameters}.values())
        given = list(zip(arguments, values, strict=True))
        keywords = {each.name: value for each, value in given if each.kind is each.KEYWORD_ONLY}
        positional = [value for each, value in given if each.name not in keywords]
        return _formula(lambda: function(*positional, **keywords), set(columns))

    if named:
        # Parameters keep their names in the formula, unless the function needs them as Python numbers.
        with suppress(TypeError, ValueError, AttributeError, IndexError):
            return run(named)
    return run({})


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple | np.ndarray):
        return np.asarray(value).dtype.kind in "iuf"
    return isinstance(value, Real) and not isinstance(value, bool)


def _parameter(name: str, value: Any) -> Traced:
    parameter = lift(value)
    parameter.wanted_name = name
    return parameter


def _formula(run: Callable[[], Any], columns: set[str]) -> str:
    declared: dict[str, Traced] = {}
    token = _declarations.set(declared)
    try:
        value = run()
    finally:
        _declarations.reset(token)
    if not isinstance(value, Traced | Real):
        raise TraceError(
            f"the loss returned a {type(value).__name__}. Return only its value, as in `(f - y) ** 2`: "
            "the gradient and the Hessian are derived from that"
        )
    value = lift(value)
    # Training takes the mean over rows anyway.
    if value.template == "mean({})":
        value = value.operands[0]
    return "\n".join(statements([*declared.items(), (None, value)], columns | _RESERVED))
