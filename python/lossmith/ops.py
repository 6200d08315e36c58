"""The parts of the formula language that NumPy lacks, for losses that are Python functions.

They take and return traced values, so they work only inside a function that is given to `Loss`.
"""

from typing import Any

from ._trace import Traced, TraceError, call, declare, lift


def sigmoid(x: Any) -> Traced:
    """`1/(1 + exp(-x))`."""
    return call("sigmoid", x)


def softplus(x: Any) -> Traced:
    """`log(1 + exp(x))`."""
    return call("softplus", x)


def lgamma(x: Any) -> Traced:
    """The logarithm of the gamma function."""
    return call("lgamma", x)


def normal_cdf(x: Any) -> Traced:
    """The standard normal distribution function."""
    return call("normal_cdf", x)


def fixed(x: Any) -> Traced:
    """`x`, with derivative zero."""
    return call("fixed", x)


def quantile(x: Any, q: Any) -> Traced:
    """The weighted quantile of `x` over the training rows, taken anew each round."""
    return call("quantile", x, q)


def median(x: Any) -> Traced:
    """The weighted median of `x` over the training rows, taken anew each round."""
    return call("median", x)


def vector(values: Any) -> Traced:
    """A list or array as a traced vector or matrix, which a label can index: `vector(costs)[y]`."""
    return lift(values)


def total(v: Any) -> Traced:
    """The sum of one row's vector."""
    return call("total", v)


def logsumexp(v: Any) -> Traced:
    """`log(total(exp(v)))`."""
    return call("logsumexp", v)


def softmax(v: Any) -> Traced:
    """`exp(v)/total(exp(v))`."""
    return call("softmax", v)


def log_softmax(v: Any) -> Traced:
    """`v - logsumexp(v)`."""
    return call("log_softmax", v)


def classes() -> Traced:
    """The number of classes."""
    return call("classes")


def one_hot(y: Any) -> Traced:
    """A vector with one element for each class: 1 for class `y`, and 0 for the others."""
    return call("one_hot", y)


def size(v: Any) -> Traced:
    """The number of elements of a vector."""
    return call("len", v)


def arange(length: Any) -> Traced:
    """The vector `[0, 1, …, length - 1]`."""
    return call("range", length)


def concat(*parts: Any) -> Traced:
    """Numbers and vectors joined into one vector."""
    return call("concat", *parts)


def ordered(v: Any) -> Traced:
    """An increasing vector made from any vector."""
    return call("ordered", v)


def learn(start: Any, name: str | None = None) -> Traced:
    """A number, or a vector, that is the same for all rows and is fitted beside the trees."""
    return _named(name, call("learn", start))


def sum(x: Any, by: Any = None, at_least: Any = None) -> Traced:
    """The weighted sum over the rows with this row's `by`, and with an `at_least` no less than this row's."""
    return call("sum", x, by=by, at_least=at_least)


def mean(x: Any, by: Any = None, at_least: Any = None) -> Traced:
    """The weighted mean over the rows that `sum` adds up."""
    return call("mean", x, by=by, at_least=at_least)


def pairs(x: Any, by: Any = None) -> Traced:
    """The weighted sum of `x` over the group's other rows, whose values are `other(…)`."""
    return call("pairs", x, by=by)


def other(x: Any) -> Traced:
    """Within `pairs`, the value of `x` in the other row."""
    return call("other", x)


def rank(x: Any, by: Any = None) -> Traced:
    """The row's place in its group by increasing `x`, from 1, with derivative zero."""
    return call("rank", x, by=by)


def column(name: str) -> Traced:
    """A column of the data whose name cannot be that of an argument, such as `"sum insured"`."""
    escaped = name.replace("`", "``").replace("{", "{{").replace("}", "}}")
    return Traced(f"`{escaped}`")


def predict(*values: Any, **named: Any) -> None:
    """Says what prediction returns: `predict(sigmoid(f))`, or `predict(mean=mu, deviation=sigma)`."""
    quantities = [*values, *(_named(name, lift(value)) for name, value in named.items())]
    declare("predict", lift(quantities[0] if len(quantities) == 1 else quantities))


def domain(condition: Any) -> None:
    """Has training refuse rows whose labels and columns do not meet `condition`."""
    declare("domain", lift(condition))


def labels_are_classes() -> None:
    """Says that `y` is the position of a class, whatever the labels are and whichever estimator is used."""
    declare("labels", Traced("classes"))


def _named(name: str | None, value: Traced) -> Traced:
    if name is not None and not name.isidentifier():
        raise TraceError(f"{name!r} cannot be a name in a formula: use letters, digits and `_`")
    named = Traced(value.template, value.operands, value.binding, value.needs)
    named.wanted_name = name or ""
    return named
