"""Dicts as tables: one row, a list of rows, or whole columns."""

from collections.abc import Mapping
from typing import Any

from ._columns import is_instance


def _is_dict(value: Any) -> bool:
    # SciPy's dictionary of keys is a matrix.
    is_matrix = is_instance(value, "scipy.sparse", "sparray") or is_instance(
        value, "scipy.sparse", "spmatrix"
    )
    return isinstance(value, Mapping) and not is_matrix


def _is_cell(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0


def dict_rows(table: Any) -> list[Mapping[Any, Any]] | None:
    """The rows, if the table is one dict of single values, or a list of dicts."""
    if isinstance(table, list | tuple):
        return list(table) if table and _is_dict(table[0]) else None
    return [table] if _is_dict(table) and all(map(_is_cell, table.values())) else None


def dict_names(table: Any) -> list[str] | None:
    """The names of the columns, if the table is made of dicts."""
    first = table[0] if isinstance(table, list | tuple) and table else table
    return list(map(str, first)) if _is_dict(first) else None


def dict_columns(table: Any) -> dict[str, Any] | None:
    """The columns by name, if the table is made of dicts. Beside whole columns, one value fills every row."""
    if (rows := dict_rows(table)) is not None:
        for at, row in enumerate(rows):
            if not _is_dict(row) or row.keys() != rows[0].keys():
                odd = sorted(map(str, row.keys() ^ rows[0].keys())) if _is_dict(row) else "all"
                raise ValueError(
                    f"rows 0 and {at} of X differ in their keys: {odd}. Give a missing value as None"
                )
        return {str(key): [row[key] for row in rows] for key in rows[0]}
    if not _is_dict(table):
        return None
    lengths = {str(key): len(values) for key, values in table.items() if not _is_cell(values)}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns of X differ in length: {lengths}")
    length = max(lengths.values())
    return {str(key): [values] * length if _is_cell(values) else values for key, values in table.items()}
