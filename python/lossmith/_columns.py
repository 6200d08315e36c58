"""One column of NumPy, pandas or polars, as the numbers or categories that the compiled core reads."""

import datetime as dt
import sys
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_SECOND = np.timedelta64(1, "s")


class Column(NamedTuple):
    """Floats with NaN for missing, or unsigned positions among `levels`, past whose end is missing."""

    values: np.ndarray
    kind: str = "number"
    levels: list[str] | None = None
    level_type: str | None = None
    """For a data frame's categorical, `text` or the type of its integers."""
    is_enum: bool = False
    """An enum has to list its levels in some order, which may mean nothing."""


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` for a class of a library that need not be installed."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_arrow_ordered(dtype: Any) -> bool:
    """Whether this is an ordered categorical as pandas has it under `dtype_backend="pyarrow"`."""
    return getattr(getattr(dtype, "pyarrow_dtype", None), "ordered", False)


def as_series(values: Any) -> Any:
    """An ordered Arrow array, or a frame of one column, as a series, which keeps the order of its levels."""
    is_arrow = is_instance(values, "pyarrow", "Array") or is_instance(values, "pyarrow", "ChunkedArray")
    if is_arrow and getattr(values.type, "ordered", False):
        return values.to_pandas()
    if is_instance(values, "pandas", "DataFrame") and values.shape[1] == 1:
        return values.iloc[:, 0]
    if is_instance(values, "polars", "DataFrame") and values.width == 1:
        return values.to_series()
    return values


def is_categorical(values: Any) -> bool:
    """Whether this is a pandas categorical or a polars enum, which may give its levels an order."""
    dtype = getattr(values, "dtype", None)
    is_pandas = is_instance(dtype, "pandas", "CategoricalDtype") or _is_arrow_ordered(dtype)
    return is_pandas or is_instance(dtype, "polars", "Enum")


def as_array(values: Any) -> np.ndarray:
    """`np.asarray`, but numbers beside text stay numbers, and masked entries are missing."""
    if is_instance(values, "numpy.ma", "MaskedArray"):
        return values.astype(float).filled(np.nan)
    array = np.asarray(values)
    if array.dtype.kind in "SU" and isinstance(values, list | tuple):
        return np.asarray(values, dtype=object)
    return array


def as_floats(array: np.ndarray) -> np.ndarray:
    """Single or double precision, without a copy if it is that already."""
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    exact_in_single = array.dtype.itemsize <= 2 or array.dtype == np.float32
    floats = array.astype(np.float32 if exact_in_single else np.float64, copy=False)
    return floats if floats.flags.aligned else floats.copy()


def to_column(values: Any, what: str) -> Column:
    """Converts a one-dimensional array, list or series. Errors call it `what`."""
    if is_instance(values, "pandas", "Series"):
        return _from_pandas(values, what)
    if is_instance(values, "polars", "Series"):
        return _from_polars(values, what)
    if is_categorical(values):
        return _from_pandas(sys.modules["pandas"].Series(values), what)
    array = as_array(values)
    if array.ndim != 1:
        raise ValueError(f"{what} must have one value for each row, but its shape is {array.shape}")
    return _from_numpy(array, what)


def numbers_if_spelled(column: Column) -> Column:
    """Categories that all spell numbers, as those numbers."""
    try:
        numbers = np.array([*map(float, column.levels or []), np.nan])
    except ValueError:
        return column
    return column if column.levels is None else Column(numbers.take(column.values, mode="clip"))


def _from_numpy(array: np.ndarray, what: str) -> Column:
    match array.dtype.kind:
        case "b":
            return Column(as_floats(array), "boolean")
        case "M":
            return Column((array - np.datetime64(0, "s")) / _SECOND, "time")
        case "m":
            return Column(array / _SECOND)
        case "O" | "S" | "U" | "T":
            return _from_objects(array.tolist(), what)
        case "V":
            raise TypeError(f"{what} has the type {array.dtype}; pass a plain array or a data frame")
        case _:
            return Column(as_floats(array))


def _from_pandas(series: Any, what: str) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(series.to_numpy(), what)
    if _is_arrow_ordered(dtype):
        return _from_pandas(series.array.__arrow_array__().to_pandas(), what)
    if dtype.name == "category":
        codes, levels = series.array.codes, list(map(_level, dtype.categories.tolist()))
        # Read as unsigned, the -1 of a missing value is past every level.
        column = Column(codes.view(f"u{codes.itemsize}"), "ordered" if dtype.ordered else "category", levels)
        return column._replace(level_type=_level_type(dtype.categories))
    if dtype.kind in "biuf":
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
        return Column(numbers, "boolean" if dtype.kind == "b" else "number")
    if is_instance(dtype, "pandas", "DatetimeTZDtype"):
        return _from_numpy(series.dt.tz_convert(None).to_numpy(), what)
    if dtype.name.startswith("period"):
        return _from_numpy(series.dt.start_time.to_numpy(), what)
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError) as cause:
        raise TypeError(f"{what} holds values that are neither numbers nor text: {cause}") from cause
    # A missing value has the code -1, which picks the `None` at the end.
    column = _from_objects([*distinct.tolist(), None], what)
    return column._replace(values=column.values[codes])


def _level_type(categories: Any) -> str | None:
    if categories.dtype.kind in "iu":
        return np.asarray(categories).dtype.name
    return "text" if categories.inferred_type == "string" else None


def _from_polars(series: Any, what: str) -> Column:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        text = series.cast(polars.String)
        levels = dtype.categories if dtype == polars.Enum else text.drop_nulls().unique()
        codes = text.cast(polars.Enum(levels)).to_physical().fill_null(len(levels))
        column = _categories(codes.to_numpy(), levels.to_list())
        if dtype == polars.Enum:
            return column._replace(kind="ordered", level_type="text", is_enum=True)
        return column
    if dtype == polars.Boolean:
        return Column(series.cast(polars.Float32).to_numpy(), "boolean")
    if dtype.is_nested():
        raise TypeError(f"{what} has the type {dtype}, which is neither numbers nor text")
    if dtype.is_numeric() and dtype != polars.Float32:
        series = series.cast(polars.Float64)
    return _from_numpy(series.to_numpy(), what)


def _from_objects(objects: list[Any], what: str) -> Column:
    objects = [None if _is_missing(value) else value for value in objects]
    types = set(map(type, objects)) - {type(None)}
    # A column without values may hold text in a later table.
    if not types or any(issubclass(each, str | bytes) for each in types):
        return _from_text(objects, what)
    try:
        numbers = np.array([np.nan if value is None else _number(value) for value in objects], dtype=float)
    except TypeError as cause:
        raise TypeError(f"{what} holds a value that is neither a number nor text: {cause}") from cause
    for kind, classes in [("boolean", (bool, np.bool_)), ("time", (dt.date, dt.time, np.datetime64))]:
        if all(issubclass(each, classes) for each in types):
            return Column(numbers, kind)
    return Column(numbers)


def _from_text(objects: list[Any], what: str) -> Column:
    positions: dict[Any, int] = {}
    codes = [-1 if each is None else positions.setdefault(each, len(positions)) for each in objects]
    if (number := next((each for each in positions if isinstance(each, Number)), None)) is not None:
        text = next(each for each in positions if isinstance(each, str | bytes))
        raise ValueError(
            f"{what} mixes numbers, such as {number!r}, with text, such as {text!r}. Write a missing number "
            "as NaN or None, or make the whole column text if it holds categories"
        )
    return _categories(np.array(codes), list(map(_level, positions)))


def _categories(codes: np.ndarray, levels: list[str]) -> Column:
    """With codes of the narrowest type that has room for a missing value, to which -1 wraps round."""
    return Column(codes.astype(np.min_scalar_type(len(levels)), copy=False), "category", levels)


def _is_missing(value: Any) -> bool:
    if type(value) is str:
        return False
    is_nan = isinstance(value, float | np.floating) and value != value
    return is_nan or type(value).__name__ in ("NoneType", "NAType", "NaTType")


def _number(value: Any) -> float:
    match value:
        case dt.datetime():
            return ((value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - _EPOCH).total_seconds()
        case dt.date():
            return (value - _EPOCH.date()).total_seconds()
        case dt.time():
            return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
        case dt.timedelta():
            return value.total_seconds()
        case np.datetime64():
            return float((value - np.datetime64(0, "s")) / _SECOND)
        case _:
            return float(value)


def _level(value: Any) -> str:
    """A category's name. 3 and 3.0 are one, since a missing value turns integers into floats."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)
