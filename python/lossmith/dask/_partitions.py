"""Dask collections, partition by partition."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import futures_of

from .._columns import is_instance
from .._table import named_columns

# Each argument of `fit` or `predict` that has rows, by name. A loss column's name follows `_COLUMN`.
Arguments = dict[str, Any]
_COLUMN = "column "


def aligned(X: Any, columns: Any = None, **others: Any) -> tuple[Arguments, Arguments]:
    """The collections, with one partition for each of `X`, and the arguments that all partitions share."""
    given = {"X": X, **others, **{_COLUMN + name: values for name, values in (columns or {}).items()}}
    shared = {name: each for name, each in given.items() if _is_shared(name, each)}
    given = {name: each for name, each in given.items() if each is not None and name not in shared}
    for name, each in given.items():
        if not dask.is_dask_collection(each):
            raise TypeError(
                f"{name} must be a Dask array, frame or series, not {type(each).__name__}. "
                "For data that fits one machine, use the estimators of `lossmith` itself"
            )
        if isinstance(each, da.Array):
            chunks = dict.fromkeys(range(1, each.ndim), -1)
            if isinstance(X, da.Array) and not math.isnan(X.shape[0] + each.shape[0]):
                if each.shape[0] != X.shape[0]:
                    raise ValueError(f"{name} has {each.shape[0]} rows, but X has {X.shape[0]}")
                chunks[0] = X.chunks[0]
            given[name] = each.rechunk(chunks)
    _require_as_many({name: each.npartitions for name, each in given.items()})
    return given, shared


def _is_shared(name: str, value: Any) -> bool:
    """Whether an argument is one number or level for every row, or names columns of `X`."""
    if name in ("X", "y") or dask.is_dask_collection(value):
        return False
    return bool(named_columns(name, value)) or isinstance(value, Number) or getattr(value, "ndim", None) == 0


def _require_as_many(partitions: dict[str, int]) -> None:
    for name, count in partitions.items():
        if count != partitions["X"]:
            raise ValueError(
                f"{name} has {count} partitions, but X has {partitions['X']}. Take both from one persisted "
                "frame, as in `frame = frame.persist()`, or partition them alike"
            )


def nested(arguments: Arguments) -> dict[str, Any]:
    """The arguments as the estimators take them, with the loss's columns under `columns`."""
    columns = {
        name.removeprefix(_COLUMN): each for name, each in arguments.items() if name.startswith(_COLUMN)
    }
    return {name: each for name, each in arguments.items() if not name.startswith(_COLUMN)} | {
        "columns": columns
    }


@dataclass
class Table:
    """A table in the cluster's memory. Dask recomputes a partition that is lost."""

    futures: dict[str, list[Any]]
    without_rows: Arguments
    shared: Arguments

    @classmethod
    def persist(cls, client: Any, arguments: Arguments, shared: Arguments) -> "Table":
        persisted = zip(arguments, client.persist(list(arguments.values())), strict=True)
        futures = {name: sorted(futures_of(each), key=lambda part: part.key[1]) for name, each in persisted}
        _require_as_many({name: len(parts) for name, parts in futures.items()})
        return cls(futures, {name: without_rows(each) for name, each in arguments.items()}, shared)

    def share(self, indices: list[int]) -> dict[str, Any]:
        """The arguments of `join` for a worker with these partitions. Dask fills in the futures."""
        parts = [{name: futures[index] for name, futures in self.futures.items()} for index in indices]
        return {"indices": indices, "parts": parts or [self.without_rows], "shared": self.shared}


def without_rows(collection: Any) -> Any:
    if isinstance(collection, da.Array):
        return np.empty((0, *collection.shape[1:]), collection.dtype)
    from dask.dataframe.utils import make_meta

    return make_meta(collection)


def join(indices: list[int], parts: list[Arguments], shared: Arguments) -> dict[str, Any]:
    """One worker's partitions as one table."""
    sizes = [part["X"].shape[0] for part in parts]
    for index, size, part in zip(indices, sizes, parts, strict=False):
        for name, values in part.items():
            if values.shape[0] != size:
                raise ValueError(f"in partition {index}, {name} has {values.shape[0]} rows, but X has {size}")
    # The types of an empty partition are a guess.
    filled = [part for part, size in zip(parts, sizes, strict=True) if size] or parts[:1]
    joined = {name: _concatenate([part[name] for part in filled]) for name in parts[0]}
    return {**nested(joined | shared), "partitions": list(zip(indices, sizes, strict=False))}


def _concatenate(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if is_instance(parts[0], "pandas", "DataFrame") or is_instance(parts[0], "pandas", "Series"):
        from dask.dataframe.dispatch import concat

        # Unlike pandas, Dask unites the categories of partitions.
        joined = concat(list(parts), ignore_index=True, ignore_order=True)
        # Ordered labels and features keep their order.
        if joined.ndim == 1:
            is_alike = all(part.dtype == parts[0].dtype for part in parts)
            return joined.astype(parts[0].dtype) if is_alike else joined
        for name, dtype in parts[0].dtypes.items():
            if getattr(dtype, "ordered", False) and all(part[name].dtype == dtype for part in parts):
                joined[name] = joined[name].astype(dtype)
        return joined
    if hasattr(parts[0], "tocsr"):
        from scipy.sparse import vstack

        return vstack(parts)
    return np.concatenate(parts)
