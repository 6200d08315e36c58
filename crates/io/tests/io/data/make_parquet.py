"""Write the Parquet files of the tests with pyarrow, beside this script."""

from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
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
