"""The parts of the formula language that NumPy lacks, for losses that are Python functions.

They work on plain arrays too, with every weight 1, so a loss can be tested by calling it. A row's vector is
the last axis, and rows are the first.
"""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ._columns import is_instance
from ._trace import plain_ops, traced_ops
from ._trace.given import Given, giving
from ._trace.recording import is_recording


def _apply(name: str, *arguments: Any) -> Any:
    if is_recording():
        return getattr(traced_ops, name)(*arguments)
    is_tensor = [is_instance(each, "torch", "Tensor") for each in arguments]
    if not any(is_tensor):
        return getattr(plain_ops, name)(*arguments)
    arrays = (
        each.detach().numpy() if tensor else each for each, tensor in zip(arguments, is_tensor, strict=True)
    )
    found = getattr(plain_ops, name)(*arrays)
    return sys.modules["torch"].tensor(found) if isinstance(found, np.ndarray | np.generic) else found


def given(
    classes: int | None = None, columns: Mapping[str, Any] | None = None
) -> AbstractContextManager[None]:
    """Says what `classes()` and `column(name)` give on plain arrays, as in `with ops.given(classes=3):`."""
    return giving(Given(classes, columns or {}))


def sigmoid(x: Any) -> Any:
    """`1/(1 + exp(-x))`."""
    return _apply("sigmoid", x)


def softplus(x: Any) -> Any:
    """`log(1 + exp(x))`."""
    return _apply("softplus", x)


def lgamma(x: Any) -> Any:
    """The logarithm of the gamma function."""
    return _apply("lgamma", x)


def normal_cdf(x: Any) -> Any:
    """The standard normal distribution function."""
    return _apply("normal_cdf", x)


def fixed(x: Any) -> Any:
    """`x`, with derivative zero."""
    return _apply("fixed", x)


def quantile(x: Any, q: Any) -> Any:
    """The weighted quantile of `x` over the training rows, taken anew each round."""
    return _apply("quantile", x, q)


def median(x: Any) -> Any:
    """The weighted median of `x` over the training rows, taken anew each round."""
    return _apply("quantile", x, 0.5)


def vector(values: Any) -> Any:
    """A list or array as a vector or matrix, which a label can index: `vector(costs)[y]`."""
    return _apply("vector", values)


def total(v: Any) -> Any:
    """The sum of one row's vector."""
    return _apply("total", v)


def logsumexp(v: Any) -> Any:
    """`log(total(exp(v)))`."""
    return _apply("logsumexp", v)


def softmax(v: Any) -> Any:
    """`exp(v)/total(exp(v))`."""
    return _apply("softmax", v)


def log_softmax(v: Any) -> Any:
    """`v - logsumexp(v)`."""
    return _apply("log_softmax", v)


def classes() -> Any:
    """The number of classes."""
    return _apply("classes")


def one_hot(y: Any) -> Any:
    """A vector with one element for each class: 1 for class `y`, and 0 for the others."""
    return _apply("one_hot", y)


def size(v: Any) -> Any:
    """The number of elements of a vector."""
    return _apply("size", v)


def arange(length: Any) -> Any:
    """The vector `[0, 1, …, length - 1]`."""
    return _apply("arange", length)


def concat(*parts: Any) -> Any:
    """Numbers and vectors joined into one vector."""
    return _apply("concat", *parts)


def ordered(v: Any) -> Any:
    """An increasing vector made from any vector."""
    return _apply("ordered", v)


def learn(start: Any, name: str | None = None) -> Any:
    """A number, or a vector, that is the same for all rows and is fitted beside the trees."""
    return _apply("learn", start, name)


def sum(x: Any, by: Any = None, at_least: Any = None, entry: Any = None) -> Any:
    """The weighted sum over the rows with this row's `by`, and with an `at_least` no less than this row's.

    With `entry`, it takes only those whose `entry` is less than this row's `at_least`.
    """
    return _apply("aggregate", "sum", x, by, at_least, entry)


def mean(x: Any, by: Any = None, at_least: Any = None, entry: Any = None) -> Any:
    """The weighted mean over the rows that `sum` adds up."""
    return _apply("aggregate", "mean", x, by, at_least, entry)


def count(condition: Any, by: Any = None, at_least: Any = None, entry: Any = None) -> Any:
    """How many of the rows that `sum` adds up meet a condition on labels and columns, whatever they weigh."""
    return _apply("aggregate", "count", condition, by, at_least, entry)


def pairs(x: Any, by: Any = None) -> Any:
    """The weighted sum of `x` over the group's other rows, whose values are `other(…)`."""
    return _apply("pairs", x, by)


def other(x: Any) -> Any:
    """Within `pairs`, the value of `x` in the other row."""
    return _apply("other", x)


def rank(x: Any, by: Any = None) -> Any:
    """The row's place in its group by increasing `x`, from 1, with derivative zero."""
    return _apply("aggregate", "rank", x, by)


def column(name: str) -> Any:
    """A column of the data whose name cannot be that of an argument, such as `"sum insured"`."""
    return _apply("column", name)


def predict(*values: Any, **named: Any) -> None:
    """Says what prediction returns: `predict(sigmoid(f))`, or `predict(mean=mu, deviation=sigma)`."""
    _apply("predict", values, named)


def domain(condition: Any) -> None:
    """Has training refuse rows whose labels and columns do not meet `condition`."""
    _apply("domain", condition)


def labels_are_classes() -> None:
    """Says that `y` is the position of a class, whatever the labels are and whichever estimator is used."""
    _apply("labels_are_classes")
