"""Arrays, data frames and sparse matrices as the compiled core's tables."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from . import _core
from ._columns import Column, as_array, as_floats, is_instance, to_column

Columns = Mapping[str, Any]


def is_frame(table: Any) -> bool:
    return is_instance(table, "pandas", "DataFrame") or is_instance(table, "polars", "DataFrame")


def column_names(table: Any) -> list[str] | None:
    """The names of a data frame's columns. Those that are only numbered count as unnamed."""
    if not is_frame(table) or not any(isinstance(name, str) for name in table.columns):
        return None
    return [str(name) for name in table.columns]


def to_table(
    X: Any,
    *,
    labels: list[Column] | None = None,
    sample_weight: Any = None,
    base_margin: Any = None,
    group: Any = None,
    columns: Columns | None = None,
    needed: Collection[str] | None = None,
    partitions: list[tuple[int, int]] | None = None,
) -> _core.Table:
    """Floats are shared, not copied. A frame that has the `needed` columns has no others converted."""
    features, names = _features(X, needed)
    extra = {**(columns or {}), **({} if group is None else {"group": group})}
    return _core.Table(
        features,
        names,
        labels or [],
        None if sample_weight is None else to_column(sample_weight, "sample_weight"),
        [] if base_margin is None else to_columns(base_margin, "base_margin"),
        [(name, to_column(values, f"column `{name}`")) for name, values in extra.items()],
        partitions or [],
    )


def to_columns(values: Any, what: str) -> list[Column]:
    """One column, or each of a two-dimensional array or a frame."""
    if is_frame(values):
        return [to_column(series, what) for series in _series(values)]
    if is_instance(values, "pandas", "Series") or is_instance(values, "polars", "Series"):
        return [to_column(values, what)]
    if _is_sparse(values):
        raise TypeError(f"{what} cannot be sparse: convert it with `.toarray()`")
    array = as_array(values)
    return [to_column(column, what) for column in (array.T if array.ndim == 2 else [array])]


def _series(frame: Any) -> list[Any]:
    return frame.get_columns() if is_instance(frame, "polars", "DataFrame") else [s for _, s in frame.items()]


def _is_sparse(table: Any) -> bool:
    return is_instance(table, "scipy.sparse", "sparray") or is_instance(table, "scipy.sparse", "spmatrix")


def _features(X: Any, needed: Collection[str] | None) -> tuple[Any, list[str] | None]:
    if is_instance(X, "pyarrow", "Table"):
        X = X.to_pandas()
    if is_frame(X):
        return _frame(X, needed)
    sparse = _is_sparse(X)
    matrix: Any = X if sparse else as_array(X)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table of rows by features, but its shape is {matrix.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it has one feature, or X.reshape(1, -1) if it has one row"
        )
    if sparse:
        rows = matrix.tocsr()
        indices = (
            np.ascontiguousarray(each, dtype=rows.indices.dtype) for each in (rows.indptr, rows.indices)
        )
        return (rows.shape[1], *indices, np.ascontiguousarray(as_floats(rows.data))), None
    if matrix.dtype.kind in "biufc":
        return as_floats(matrix), None
    return (len(matrix), [_array_column(values, at) for at, values in enumerate(matrix.T)]), None


def _array_column(values: np.ndarray, at: int) -> Column:
    if values.dtype.kind in "SU":
        # An array of strings is what NumPy makes of a table with one text column; the others are numbers.
        try:
            return Column(values.astype(float))
        except ValueError:
            pass
    return to_column(values, f"column {at}")


def _frame(frame: Any, needed: Collection[str] | None) -> tuple[Any, list[str] | None]:
    names, series = column_names(frame), _series(frame)
    if names is not None and needed is not None and (wanted := set(needed)).issubset(names):
        series = [each for name, each in zip(names, series, strict=True) if name in wanted]
        names = [name for name in names if name in wanted]
    return (len(frame), [to_column(each, f"column `{each.name}`") for each in series]), names


def label_table(rows: int, y: Any, sample_weight: Any, group: Any, columns: Columns | None) -> _core.Table:
    """A table without features. A single number stands for every row."""

    def spread(values: Any) -> Any:
        return np.full(rows, values) if values is not None and np.ndim(values) == 0 else values

    labels = to_columns(spread(y), "y")
    if labels and len(labels[0].values) != rows:
        raise ValueError(f"y has {len(labels[0].values)} rows, but the scores have {rows}")
    return to_table(
        np.empty((rows, 0)),
        labels=labels,
        sample_weight=spread(sample_weight),
        group=group,
        columns={name: spread(values) for name, values in (columns or {}).items()},
    )
