"""Write the Parquet files of the tests with pyarrow, pandas and polars, beside this script."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

FOLDER = Path(__file__).parent
MOMENTS = [datetime.fromisoformat("2024-01-15 13:30:00.250"), None, datetime.fromisoformat("1969-12-31")]
DECIMALS = [Decimal("19.99"), None, Decimal("-0.07")]

table = pa.table(
    {
        "id": pa.array([2**53 + 1, None, 2**53]),
        "unsigned": pa.array([2**32 - 1, None, 0], pa.uint32()),
        "half": pa.array(np.array([0.5, np.nan, -2], np.float16)),
        "single": pa.array([0.25, None, -np.inf], pa.float32()),
        "double": pa.array([0.1, None, 1e300]),
        "decimal": pa.array(DECIMALS, pa.decimal128(5, 2)),
        "wide": pa.array(DECIMALS, pa.decimal256(60, 2)),
        "flag": pa.array([True, None, False]),
        "day": pa.array([date(2024, 1, 15), None, date(1969, 12, 31)]),
        "millis": pa.array(MOMENTS, pa.timestamp("ms")),
        "nanos": pa.array(MOMENTS, pa.timestamp("ns", "UTC")),
        "clock": pa.array([time(1, 0, 1), None, time(0)]),
        "city": pa.array(["Köln", None, "NA"]).dictionary_encode(),
        "zip": pa.array(["007", None, "12"]),
        "written": pa.array(["2024-01-15", None, "1969-12-31"]),
        "list": pa.array([[1], None, [2, 3]]),
        "__index_level_0__": pa.array([4, 9, 2]),
    }
)
codecs = {name: ["snappy", "zstd", "gzip", "lz4"][i % 4] for i, name in enumerate(table.column_names)}
plain = {"write_statistics": False, "store_schema": False}
pq.write_table(table, FOLDER / "types.parquet", row_group_size=2, compression=codecs, **plain)
pq.write_table(
    table.select(["nanos", "decimal"]),
    FOLDER / "spark.parquet",
    use_deprecated_int96_timestamps=True,
    store_decimal_as_integer=True,
    data_page_version="2.0",
    **plain,
)
pq.write_table(
    pa.table({"n": np.arange(150_000)}, pa.schema([pa.field("n", pa.int64(), nullable=False)])),
    FOLDER / "long.parquet",
    use_dictionary=False,
    column_encoding="DELTA_BINARY_PACKED",
    compression="zstd",
    **plain,
)

SIZES, ORDER = ["large", None, "small", "large"], ["small", "medium; é", "large"]
WAITS = [timedelta(days=1, milliseconds=500), None, timedelta(seconds=-2), timedelta(0)]
days = pd.Series(pd.to_datetime(["2024-05-15 13:30:07", None, "1969-11-30 00:00:00", "1970-01-01 00:00:00"]))
frame = pd.DataFrame(
    {
        "size": pd.Categorical(SIZES, ORDER, ordered=True),
        "edition": pd.Categorical(["2024-01", "2024-02", None, "2024-01"]),
        **{f"wait_{unit}": pd.Series(WAITS, dtype=f"timedelta64[{unit}]") for unit in ["ms", "us", "ns"]},
    }
)
for frequency in ["s", "min", "h", "D", "W", "M", "Q", "Y"]:
    frame[f"period_{frequency}"] = periods = days.dt.to_period(frequency)
    frame[f"start_{frequency}"] = periods.dt.start_time
frame["fiscal"] = days.dt.to_period("Y-MAR")
frame.index = pd.Index([7, 5, 9, 2], name="policy")
frame.to_parquet(FOLDER / "pandas.parquet", compression="brotli", row_group_size=2, write_statistics=False)
frame[["size"]].to_parquet(FOLDER / "no_dictionary.parquet", index=False, use_dictionary=False)
pl.DataFrame({"size": pl.Series(SIZES, dtype=pl.Enum(ORDER)), "wait": WAITS}).write_parquet(
    FOLDER / "polars.parquet"
)

rows = np.arange(120)
grades = pd.Categorical.from_codes(rows % 3, ["low", "medium", "high"], ordered=True)
pd.DataFrame(
    {"wait": pd.to_timedelta(rows % 3, "h"), "size": grades, "grade": grades, "cost": rows % 3 * 10.0},
    pd.Index(rows[::-1] ** 2, name="id"),
).to_parquet(FOLDER / "grades.parquet")

codes = pd.DataFrame({"zip": pd.Categorical([33, 4, 33]), "stars": pd.Categorical([2, 5, 3], ordered=True)})
codes.to_parquet(FOLDER / "codes.parquet")
