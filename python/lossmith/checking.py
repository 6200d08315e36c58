"""Judges a hand-written gradient and Hessian against the loss that they belong to."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import _core
from ._callback_styles import Callback, Style
from ._table import Columns, label_table
from ._trace import Function
from .loss import Loss, LossLike


@dataclass(frozen=True)
class Finding:
    """What was found about one derivative."""

    verdict: Literal["exact", "surrogate", "wrong"]
    diagnosis: str
    """The likely mistake, or the kind of surrogate."""
    counterexample: dict[str, Any] | None
    """Unless it is exact, a simple point where it differs: `f`, `y`, `expected`, `actual` and more."""


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `check`. It prints as text, and is true if the check passed."""

    ok: bool
    gradient: Finding
    hessian: Finding | None
    formulas: list[str]
    """The true derivatives, as statements of the formula language."""
    notes: list[str]
    _text: str

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self._text


def check(
    loss: LossLike,
    gradient: str | Callable[..., Any],
    hessian: str | Callable[..., Any] | None = None,
    *,
    y: Any = None,
    f: Any = None,
    group: Any = None,
    columns: Columns | None = None,
    labels: int | None = None,
    classes: int | None = None,
    style: Style | None = None,
    keep_parameters: bool = False,
    exact: bool = False,
) -> Report:
    """Judges the gradient and the Hessian of `loss`: exact, a deliberate surrogate, or wrong.

    They are two formulas, two functions, or one function that returns both. A function takes `(f, y)`, or is
    a custom objective of XGBoost or LightGBM as it stands, native or for their scikit-learn estimators. Which
    it is follows from its arguments, unless `style` says. Further arguments that are named after the loss's
    parameters or columns are given those; other parameter values are tried too, unless `keep_parameters`.

    `y`, `f`, `group` and `columns` are rows of your own to probe as well. `labels` and `classes` are how many
    there are, where the loss takes any number. With `exact`, a surrogate fails the check too.

    >>> print(check("(f - y)^2", lambda f, y: (f - y, 2)).gradient.diagnosis)
    it is half the true value: a constant factor of 2 is missing
    """
    loss = Loss(loss)
    traced = loss._traced if isinstance(loss._traced, Function) else None
    if y is None and not (f is None and group is None and columns is None):
        raise ValueError("rows of your own need their labels: pass `y` too")
    loss = loss._for_labels(labels or (1 if y is None or np.ndim(y) < 2 else np.shape(y)[1]), classes)
    table = None if y is None else label_table(len(y), y, None, group, columns)
    scores = None if f is None else np.asarray(f, dtype=np.float64).ravel().tolist()
    checker = _core.Checker(loss._core, labels, classes, table, scores, keep_parameters, exact)
    if isinstance(gradient, str) and not callable(hessian):
        encoded, text = checker.formulas(gradient, hessian)
    elif callable(gradient) and not isinstance(hessian, str):
        callback = Callback(gradient, hessian, loss, style, traced)
        varied = [] if keep_parameters else callback.parameters
        encoded, text = checker.callback(_with_numpy_parameters(callback), False, varied)
        # Only a call shows whether an unnamed second argument is used as a library's table.
        if callback.must_weigh:
            encoded, text = checker.callback(_with_numpy_parameters(callback), True, varied)
    else:
        raise TypeError("the gradient and the Hessian must both be formulas, or both be functions")
    found = json.loads(encoded)
    first, second = found["gradient"], found["hessian"]
    return Report(
        found["ok"], Finding(**first), second and Finding(**second), found["formulas"], found["notes"], text
    )


def assert_exact(
    loss: LossLike,
    gradient: str | Callable[..., Any],
    hessian: str | Callable[..., Any] | None = None,
    **options: Any,
) -> None:
    """Raises `AssertionError`, with the report, unless the derivatives are exact. No surrogate passes.

    It takes the arguments of `check`.

    >>> assert_exact("poisson", lambda f, y: (np.exp(f) - y, np.exp(f)))
    """
    report = check(loss, gradient, hessian, exact=True, **options)
    if not report:
        raise AssertionError(str(report))


def _with_numpy_parameters(callback: Callback) -> Callable[..., Any]:
    """A parameter may be tried at 0, where a Python float would raise in a branch that `np.where` drops."""

    def call(scores: Any, labels: Any, weights: Any, columns: Any, parameters: dict[str, Any]) -> Any:
        numbers = {name: it if isinstance(it, list) else np.float64(it) for name, it in parameters.items()}
        return callback(scores, labels, weights, columns, numbers)

    return call
