"""`lossmith.ops` on real arrays, with every weight 1. Each function has a twin in `traced_ops`."""

import math
from typing import Any

import numpy as np

from .given import given

_lgamma = np.vectorize(lambda x: math.inf if x <= 0 and x % 1 == 0 else math.lgamma(x), otypes=[float])
_erfc = np.vectorize(math.erfc, otypes=[float])


def _floats(x: Any) -> np.ndarray:
    return np.asarray(x, dtype=float)


def sigmoid(x: Any) -> Any:
    return np.exp(-softplus(-_floats(x)))


def softplus(x: Any) -> Any:
    return np.logaddexp(0, _floats(x))


def lgamma(x: Any) -> Any:
    return _lgamma(_floats(x))[()]


def normal_cdf(x: Any) -> Any:
    return _erfc(-_floats(x) / math.sqrt(2)) / 2


def fixed(x: Any) -> Any:
    return np.array(x)[()]


def quantile(x: Any, q: Any) -> Any:
    x = _floats(x)
    if given().by_row or not x.ndim:
        return x + 0 * _floats(q)
    levels = np.broadcast_to(q, np.broadcast_shapes(x.shape[1:], np.shape(q)))
    columns = np.broadcast_to(np.moveaxis(x, 0, -1), (*levels.shape, len(x)))
    found = [
        np.quantile(columns[at], levels[at], method="averaged_inverted_cdf")
        for at in np.ndindex(levels.shape)
    ]
    return np.reshape(found, levels.shape)[()]


def vector(values: Any) -> Any:
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    if isinstance(values[0], list | tuple):
        return np.stack(np.broadcast_arrays(*map(vector, values)), -2)
    return np.stack(np.broadcast_arrays(*values), -1)


def _vectors(values: Any) -> np.ndarray:
    return np.atleast_1d(_floats(vector(values)))


def total(v: Any) -> Any:
    return _vectors(v).sum(-1)


def logsumexp(v: Any) -> Any:
    return np.logaddexp.reduce(_vectors(v), -1)


def softmax(v: Any) -> Any:
    return np.exp(log_softmax(v))


def log_softmax(v: Any) -> Any:
    return _vectors(v) - np.expand_dims(logsumexp(v), -1)


def ordered(v: Any) -> Any:
    x = _vectors(v)
    return np.concatenate([x[..., :1], softplus(x[..., 1:])], -1).cumsum(-1)


def size(v: Any) -> int:
    return _vectors(v).shape[-1]


def concat(*parts: Any) -> Any:
    vectors = list(map(_vectors, parts))
    rows = np.broadcast_shapes(*(x.shape[:-1] for x in vectors))
    return np.concatenate([np.broadcast_to(x, (*rows, x.shape[-1])) for x in vectors], -1)


def classes() -> int:
    if (count := given().classes) is None:
        raise ValueError("outside training, say how many classes there are: `with ops.given(classes=3):`")
    return count


def one_hot(y: Any) -> Any:
    labels = _floats(y)
    return _floats(labels[..., None] == np.arange(given().classes or max(labels.max(), 1) + 1))


def arange(length: Any) -> Any:
    return np.arange(length)


def learn(start: Any, name: str | None) -> Any:
    return np.array(start, dtype=float)[()]


def _rows(*values: Any) -> int:
    count = next((len(each) for each in values if np.ndim(each)), given().rows)
    if count is None:
        raise ValueError("outside training, a sum over rows needs an array of rows")
    return count


def _groups(by: Any, rows: int) -> list[np.ndarray]:
    """The rows of each group."""
    _, ids, sizes = np.unique(
        np.zeros(rows) if by is None else np.ravel(by), return_inverse=True, return_counts=True
    )
    return np.split(np.argsort(ids, kind="stable"), sizes.cumsum()[:-1])


def aggregate(function: str, x: Any, by: Any, at_least: Any = None, entry: Any = None) -> Any:
    """`sum`, `mean`, `count` or `rank`."""
    if entry is not None and at_least is None:
        raise ValueError("`entry` needs `at_least`, which says until when each row is taken in")
    x = _floats(x)
    if function == "count":
        return aggregate("sum", x != 0, by, at_least, entry)
    if function == "mean" and entry is not None:
        return aggregate("sum", x, by, at_least, entry) / aggregate(
            "sum", np.ones_like(x), by, at_least, entry
        )
    if given().by_row:
        return (np.ones_like(x) if function == "rank" else x if entry is None else x * (entry < at_least))[()]
    x = x if x.ndim else np.full(_rows(by, at_least), x)
    if by is None and at_least is None and function != "rank":
        return x.sum(0) if function == "sum" else x.mean(0)
    found, times = np.empty_like(x), np.zeros(len(x)) if at_least is None else _floats(at_least).ravel()
    for rows in _groups(by, len(x)):
        if function == "rank":
            found[rows] = 1 + np.argsort(np.argsort(x[rows], 0, kind="stable"), 0)
            continue
        if entry is not None:
            own, entries = times[rows], np.broadcast_to(_floats(entry).ravel(), len(x))[rows]
            for time in np.unique(own):
                found[rows[own == time]] = x[rows[(entries < time) & (time <= own)]].sum(0)
            continue
        latest_first = rows[np.argsort(-times[rows], kind="stable")]
        counts = np.searchsorted(-times[latest_first], -times[rows], side="right")
        found[rows] = (x[latest_first].cumsum(0)[counts - 1].T / (counts if function == "mean" else 1)).T
    return found


def other(x: Any) -> Any:
    """A new axis puts the other row first, so that a value of this row broadcasts along the second."""
    return x if given().by_row or not np.ndim(x) else np.asarray(x)[:, None]


def pairs(x: Any, by: Any) -> Any:
    if given().by_row:
        return np.zeros_like(_floats(x))[()]
    rows = _rows(by, x)
    counts = ~np.eye(rows, dtype=bool) & (True if by is None else np.ravel(by)[:, None] == np.ravel(by))
    return np.where(counts, _floats(x), 0).sum(0)


def column(name: str) -> Any:
    if name not in given().columns:
        raise ValueError(
            f"outside training, give the column: `with ops.given(columns={{{name!r}: values}}):`"
        )
    return given().columns[name]


def predict(values: tuple[Any, ...], named: dict[str, Any]) -> None:
    """A declaration does not change the value."""


def domain(condition: Any) -> None:
    """A declaration does not change the value."""


def labels_are_classes() -> None:
    """A declaration does not change the value."""
