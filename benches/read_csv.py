"""Time reading a million-row CSV against pandas with the pyarrow engine, and measure peak memory.

    cargo build --release -p lossmith-io --example read_table
    python benches/read_csv.py

Needs numpy, pandas, pyarrow, and Linux for the memory figures. Exits with status 1 if the reader is slower
than pandas, or needs more than twice the table's size as f64.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.csv  # type: ignore[import-untyped]

ROWS = 1_000_000
REPEATS = 3
TABLES = {"floats": 20, "mixed": 12}  # The number of columns of each.
EXAMPLE = Path(__file__).parents[1] / "target/release/examples/read_table"

# Like the example, it times the read alone, without start-up and imports.
PANDAS = r"""
import re, sys, time, pandas, pyarrow.csv
start = time.perf_counter()
pandas.read_csv(sys.argv[1], engine="pyarrow")
print(f"read in {time.perf_counter() - start} s", file=sys.stderr)
print(re.search(r"VmHWM.*", open("/proc/self/status").read())[0], file=sys.stderr)
"""


def write_table(name: str, path: Path) -> None:
    """Write floats with all their digits, or the mix of types of a business table."""
    rng = np.random.default_rng(0)
    if name == "floats":
        columns = [pa.array(rng.normal(size=ROWS)) for _ in range(TABLES[name])]
    else:
        cities = np.array([f"city {i}" for i in range(500)])
        columns = [
            *(pa.array(rng.lognormal(5, 1, ROWS).round(2), mask=rng.random(ROWS) < 0.05) for _ in range(4)),
            *(pa.array(rng.integers(0, 10**digits, ROWS)) for digits in (1, 2, 5)),
            *(pa.array(cities[rng.integers(0, levels, ROWS)]) for levels in (3, 20, 500)),
            pa.array(rng.random(ROWS) < 0.5),
            pa.array(rng.integers(1_500_000_000, 1_700_000_000, ROWS).astype("datetime64[s]")),
        ]
    pyarrow.csv.write_csv(pa.table(columns, names=[f"x{i}" for i in range(len(columns))]), path)


def measure(*command: str | Path) -> tuple[float, float]:
    """Return the least seconds and the most megabytes of several fresh processes."""
    reports = "".join(
        subprocess.run(command, capture_output=True, text=True, check=True).stderr for _ in range(REPEATS)
    )
    seconds = min(map(float, re.findall(r"read in (\S+) s", reports)))
    return seconds, max(map(int, re.findall(r"VmHWM:\s*(\d+) kB", reports))) * 1024 / 1e6


def compare(name: str, folder: Path) -> bool:
    """Print one row of results, and return whether both targets are met."""
    path = folder / f"{name}.csv"
    if not path.exists():
        write_table(name, path)
    table_size = ROWS * TABLES[name] * 8 / 1e6
    seconds, peak = measure(EXAMPLE, path)
    _, streaming_peak = measure(EXAMPLE, path, "--stream")
    pandas_seconds, pandas_peak = measure(sys.executable, "-c", PANDAS, path)
    print(
        f"{name}: file {path.stat().st_size / 1e6:.0f} MB, as f64 {table_size:.0f} MB; "
        f"lossmith {seconds:.2f} s, {peak:.0f} MB, in batches {streaming_peak:.0f} MB; "
        f"pandas {pandas_seconds:.2f} s, {pandas_peak:.0f} MB"
    )
    return seconds <= pandas_seconds and peak < 2 * table_size


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the generated files here for later runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = [compare(name, arguments.folder or Path(scratch)) for name in TABLES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
