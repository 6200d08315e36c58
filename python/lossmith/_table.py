"""Arrays, data frames and sparse matrices as the compiled core's tables."""

from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from . import _core
from ._columns import (
    Column,
    as_array,
    as_floats,
    as_series,
    is_categorical,
    is_instance,
    numbers_if_spelled,
    to_column,
)
from ._dicts import dict_columns, dict_names, dict_rows

Columns = Mapping[str, Any]

# Up to about this many rows, reading a frame cell by cell is faster than converting each column.
_FEW_ROWS = 32


def is_frame(table: Any) -> bool:
    return is_instance(table, "pandas", "DataFrame") or is_instance(table, "polars", "DataFrame")


def _is_arrow(table: Any) -> bool:
    return is_instance(table, "pyarrow", "Table") or is_instance(table, "pyarrow", "RecordBatch")


def column_names(table: Any) -> list[str] | None:
    """The names of a data frame's columns. Those that are only numbered count as unnamed."""
    if is_instance(table, "pandas", "DataFrame"):
        names = table.columns.tolist()
        return list(map(str, names)) if any(isinstance(name, str) for name in names) else None
    if is_instance(table, "polars", "DataFrame"):
        return table.columns
    return table.column_names if _is_arrow(table) else dict_names(table)


def find_columns(frame: Any, wanted: Sequence[str]) -> dict[str, Any]:
    """Those of the `wanted` columns that a frame has, though it may spell them in another case."""
    names, frame = column_names(frame) or [], dict_columns(frame) or frame
    found = zip(wanted, _core.match_columns(wanted, names), strict=True)
    return {name: frame[names[at]] for name, at in found if at is not None}


def _headers(frame: Any) -> list[str]:
    """What a pandas frame calls its columns, be it by name or by number."""
    return list(map(str, frame.columns.tolist()))


def predict_few_rows(model: _core.Model, X: Any, output: str) -> np.ndarray | None:
    """Predicts a small frame, a dict or a sparse row without building a table, or gives `None`."""
    if is_instance(X, "pandas", "DataFrame") and len(X) <= _FEW_ROWS:
        return model.predict_cells(_headers(X), X.to_numpy(dtype=object).tolist(), output)
    if is_instance(X, "polars", "DataFrame") and len(X) <= _FEW_ROWS:
        return model.predict_cells(X.columns, X.rows(), output)
    if (rows := dict_rows(X)) and len(rows) == 1 and model.has_feature_names:
        return model.predict_cells(list(map(str, rows[0])), [list(rows[0].values())], output)
    if is_sparse(X) and X.shape[0] == 1:
        return model.predict_row(as_floats(X.toarray()), output)
    return None


def to_table(
    X: Any,
    *,
    labels: list[Column] | None = None,
    sample_weight: Any = None,
    base_margin: Any = None,
    group: Any = None,
    columns: Columns | None = None,
    needed: Sequence[str] | None = None,
    partitions: list[tuple[int, int]] | None = None,
    copy_labels: bool = True,
) -> _core.Table:
    """Float features are shared, not copied. A frame that has the `needed` columns has no others converted.

    The weight, the offset and the group may be names of columns of `X`. A single value stands for every row.
    A fit reads labels, weights and the loss's columns again after each callback, and then needs copies.
    """
    given = {"sample_weight": sample_weight, "base_margin": base_margin, "group": group}
    weight, offsets, groups = roles = [named_columns(*each) for each in given.items()]
    rows, features, names = _features(X, None if needed is None else [*needed, *chain(*roles)])

    def keep(column: Column) -> Column:
        return column._replace(values=column.values.copy()) if copy_labels else column

    def convert(values: Any, what: str) -> Column:
        return keep(to_column(_spread(values, rows), what))

    extra = dict(columns or {})
    if group is not None and not groups:
        _refuse_group_sizes(group, rows)
        extra["group"] = group
    return _core.Table(
        features,
        names,
        list(map(keep, labels or [])),
        None if sample_weight is None or weight else convert(sample_weight, "sample_weight"),
        [] if base_margin is None or offsets else to_columns(_spread(base_margin, rows), "base_margin"),
        [(name, convert(values, f"column `{name}`")) for name, values in extra.items()],
        partitions or [],
        (weight[0] if weight else None, offsets, groups[0] if groups else None),
        _headers(X) if names is None and is_frame(X) else None,
        X.copy(deep=False) if is_instance(X, "pandas", "DataFrame") else None,
    )


def named_columns(argument: str, given: Any) -> list[str]:
    """The columns that an argument names, if it does not hold the values. An offset may name several."""
    if argument == "base_margin" and isinstance(given, list) and all(isinstance(name, str) for name in given):
        return given
    return [given] if isinstance(given, str) else []


def _spread(values: Any, rows: int) -> Any:
    is_single = isinstance(values, Number | str) or getattr(values, "ndim", None) == 0
    return np.full(rows, values) if is_single else values


def _refuse_group_sizes(group: Any, rows: int) -> None:
    """LightGBM and XGBoost take those under the same name."""
    if np.ndim(group) != 1 or len(group) >= rows:
        return
    if (sizes := as_array(group)).dtype.kind in "iu" and sizes.sum() == rows:
        advice = "pass `np.repeat(range(len(sizes)), sizes)`"
        raise ValueError(f"group must have one id for each row, not each group's size: {advice}")


def to_labels(y: Any) -> list[Column]:
    """Labels that may be quantities. As in a file, text that spells numbers is numbers."""
    return [numbers_if_spelled(column) for column in to_columns(y, "y")]


def to_columns(values: Any, what: str) -> list[Column]:
    """One column, or each of a two-dimensional array or a frame."""
    if is_frame(values := as_series(values)):
        return [to_column(series, what) for series in _series(values)]
    if (
        is_instance(values, "pandas", "Series")
        or is_instance(values, "polars", "Series")
        or is_categorical(values)
    ):
        return [to_column(values, what)]
    if is_sparse(values):
        raise TypeError(f"{what} cannot be sparse: convert it with `.toarray()`")
    array = as_array(values)
    return [to_column(column, what) for column in (array.T if array.ndim == 2 else [array])]


def _series(frame: Any) -> list[Any]:
    return frame.get_columns() if is_instance(frame, "polars", "DataFrame") else [s for _, s in frame.items()]


def is_sparse(table: Any) -> bool:
    return is_instance(table, "scipy.sparse", "sparray") or is_instance(table, "scipy.sparse", "spmatrix")


def _features(X: Any, needed: Sequence[str] | None) -> tuple[int, Any, list[str] | None]:
    """The number of rows, the features as the compiled core takes them, and their names."""
    if _is_arrow(X):
        X = X.to_pandas()
    if is_frame(X):
        return _named(len(X), [(each.name, each) for each in _series(X)], column_names(X), needed)
    if (columns := dict_columns(X)) is not None:
        if not columns:
            raise ValueError("X is a dict without keys, so it has no features")
        return _named(len(next(iter(columns.values()))), list(columns.items()), list(columns), needed)
    sparse = is_sparse(X)
    matrix: Any = X if sparse else as_array(X)
    if matrix.ndim == 0 and matrix.dtype == object:
        raise TypeError(
            f"X must be an array, a data frame, a dict or a sparse matrix, not a {type(X).__name__}"
        )
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table of rows by features, but its shape is {matrix.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it has one feature, or X.reshape(1, -1) if it has one row"
        )
    if sparse:
        rows = matrix.tocsr()
        if rows.dtype.kind in "biu" and not rows.has_canonical_format:
            # SciPy adds repeated entries in their own type, in which true and true make true.
            rows = rows.copy()
            rows.sum_duplicates()
        indices = (
            np.ascontiguousarray(each, dtype=rows.indices.dtype) for each in (rows.indptr, rows.indices)
        )
        return rows.shape[0], (rows.shape[1], *indices, np.ascontiguousarray(as_floats(rows.data))), None
    if matrix.dtype.kind in "biufc":
        return len(matrix), as_floats(matrix), None
    return len(matrix), (len(matrix), [_array_column(values, at) for at, values in enumerate(matrix.T)]), None


def _array_column(values: np.ndarray, at: int) -> Column:
    if values.dtype.kind in "SU":
        # An array of strings is what NumPy makes of a table with one text column; the others are numbers.
        try:
            return Column(values.astype(float))
        except ValueError:
            pass
    return to_column(values, f"column {at}")


def _named(
    rows: int, columns: list[tuple[Any, Any]], names: list[str] | None, needed: Sequence[str] | None
) -> tuple[int, Any, list[str] | None]:
    """`_features` for columns that each come with a heading."""
    if names is not None and needed is not None and None not in (found := _core.match_columns(needed, names)):
        wanted = {names[at] for at in found if at is not None}
        columns = [each for name, each in zip(names, columns, strict=True) if name in wanted]
        names = [name for name in names if name in wanted]
    return rows, (rows, [to_column(values, f"column `{heading}`") for heading, values in columns]), names


def label_table(rows: int, y: Any, sample_weight: Any, group: Any, columns: Columns | None) -> _core.Table:
    """A table without features. A single value stands for every row."""
    labels = to_columns(_spread(y, rows), "y")
    if labels and len(labels[0].values) != rows:
        raise ValueError(f"y has {len(labels[0].values)} rows, but the scores have {rows}")
    X = np.empty((rows, 0))
    return to_table(
        X, labels=labels, sample_weight=sample_weight, group=group, columns=columns, copy_labels=False
    )
