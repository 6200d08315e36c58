"""`lossmith.ops` on traced values. Each function has a twin of the same name in `plain_ops`."""

from functools import partial
from typing import Any

from . import node
from .arrays import indexing, reductions, shapes
from .arrays.axes import Rows, Vector, places
from .arrays.broadcast import apply, broadcast_to, call, unroll
from .arrays.traced import Traced, holds_traced, lift, size_of
from .errors import ShapeError, TraceError
from .recording import recording
from .run import declare, of_one_row

sigmoid, softplus, lgamma, normal_cdf = (
    partial(call, f) for f in ("sigmoid", "softplus", "lgamma", "normal_cdf")
)


def _rows() -> tuple[Rows, ...]:
    return () if recording().by_row else (Rows(),)


def fixed(x: Any) -> Traced:
    return lift(x).map(node.fixed)


def quantile(x: Any, q: Any) -> Traced:
    x = lift(x)
    if x.axes[:1] not in ((Rows(),), _rows()) and not recording().by_row:
        raise ShapeError(f"a quantile is taken over all rows, not over the shape {x.axes}")
    return apply(node.quantile, shapes.with_axes(x, x.axes[len(_rows()) :]), q, kind="f")


def vector(values: Any) -> Traced:
    recording().uses_row_vectors = True
    if not isinstance(values, Traced) and holds_traced(values):
        is_matrix = isinstance(values[0], list | tuple)
        return shapes.stack(map(vector, values), -2) if is_matrix else shapes.stack(values, -1)
    x = lift(values)
    if x.ndim and isinstance(x.axes[-1], Rows):
        raise ShapeError(
            "this function of `ops` takes each row's vector. For a sum over rows, write `ops.sum`"
        )
    return x


def _at_least_a_vector(values: Any) -> Traced:
    x = vector(values)
    return x if x.ndim else shapes.expand_dims(x, 0)


def total(v: Any) -> Traced:
    return reductions.total(_at_least_a_vector(v), -1)


def logsumexp(v: Any) -> Traced:
    return reductions.logsumexp(_at_least_a_vector(v), -1)


def softmax(v: Any) -> Traced:
    return reductions.softmax(_at_least_a_vector(v), -1)


def log_softmax(v: Any) -> Traced:
    return reductions.log_softmax(_at_least_a_vector(v), -1)


def ordered(v: Any) -> Traced:
    x = _at_least_a_vector(v)
    return reductions.along_vector("ordered", x, x.ndim - 1)


def size(v: Any) -> Any:
    return size_of(_at_least_a_vector(v).axes[-1])


def concat(*parts: Any) -> Traced:
    vectors = list(map(_at_least_a_vector, parts))
    ndim = max(x.ndim for x in vectors)
    return shapes.concatenate([shapes.with_axes(x, (1,) * (ndim - x.ndim) + x.axes) for x in vectors], -1)


def classes() -> Traced:
    recording().uses_row_vectors = True
    return Traced((), node.call("classes"), "i")


def one_hot(y: Any) -> Traced:
    recording().uses_row_vectors = True
    return indexing.one_hot(y)


def arange(length: Any) -> Traced:
    recording().uses_row_vectors = True
    return shapes.arange(length)


def _checked_name(name: str) -> str:
    if not name.isidentifier():
        raise TraceError(f"{name!r} cannot be a name in a formula: use letters, digits and `_`")
    return name


def learn(start: Any, name: str | None) -> Traced:
    x, active = lift(start), recording()
    active.learned += 1
    first = of_one_row(shapes.flatten(x))
    learned = node.Node("learn({})", (first,), reads=node.LEARNED | node.SLOPE, is_vector=first.is_vector)
    learned.name = "" if name is None else _checked_name(name)
    learned = node.intern(learned, key=active.learned)
    if not first.is_vector:
        return Traced(x.axes, learned)
    length = size_of(shapes.flatten(x).axes[0])
    flat = Traced((Vector.along(learned, length if isinstance(length, int) else None),), learned)
    return flat if x.ndim == 1 else shapes.with_axes(unroll(flat), x.axes)


def _key(key: Any) -> node.Node | None:
    return None if key is None else of_one_row(key)


def aggregate(function: str, x: Any, by: Any, at_least: Any = None, entry: Any = None) -> Traced:
    """`sum`, `mean`, `count` or `rank`."""
    x, rows = unroll(lift(x)), _rows()
    keys = {"by": _key(by), "at_least": _key(at_least), "entry": _key(entry)}
    is_for_each_row = any(keys.values()) or function == "rank"
    if rows and x.ndim and not is_for_each_row and function != "count":
        return (reductions.total if function == "sum" else reductions.mean)(x, 0)
    if rows and x.ndim and (x.axes[0] != Rows() or len(places(x.axes, Rows)) > 1):
        raise ShapeError(f"`ops.{function}` takes a value for every row, not the shape {x.axes}")
    found = x.map(lambda cell: node.aggregate(function, cell, **keys), "f")
    if rows and x.ndim and not is_for_each_row:
        return Traced(found.axes[1:], found.cells.reshape(found.cells.shape[1:]))
    return shapes.with_axes(found, rows) if is_for_each_row and not x.ndim else found


def other(x: Any) -> Traced:
    x = lift(x)
    if recording().by_row:
        return x.map(node.other)
    return shapes.expand_dims(x, 1) if places(x.axes, Rows) else x


def pairs(x: Any, by: Any) -> Traced:
    active = recording()
    if active.by_row:
        return unroll(lift(x)).map(lambda cell: node.aggregate("pairs", cell, by=_key(by)), "f")
    active.line_of_implicit_pairs = None
    summed = reductions.sum_of_pairs(broadcast_to(lift(x) * 1.0, (Rows(), Rows())), 0, False, _key(by))
    return shapes.with_axes(summed, (Rows(),))


def column(name: str) -> Traced:
    if name in ("f", "y"):
        raise TraceError(f"`{name}` means something else in a loss: rename that column")
    recording().columns.add(name)
    return Traced(_rows(), node.source(name))


def predict(values: tuple[Any, ...], named: dict[str, Any]) -> None:
    quantities = [
        *map(of_one_row, values),
        *(node.named(_checked_name(n), of_one_row(v)) for n, v in named.items()),
    ]
    declare("predict", quantities[0] if len(quantities) == 1 else node.pack(quantities))


def domain(condition: Any) -> None:
    declare("domain", of_one_row(condition))


def labels_are_classes() -> None:
    declare("labels", node.intern(node.Node("classes")))
