"""Times the same fits from Python, Rust and the command line, against the fastest peer.

A cell is as in `speed.py`, but with its usual settings only. Python and Rust start from a table in memory.
The command line starts a process, reads a file and writes another. Its peers are already running, read and
write with polars, and neither save nor load a model.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import polars as pl
from libraries import FORMULAS, LIBRARIES
from speed import best_time, parse

CELLS = ["1000x8", "30000x12,logistic", "200000x30,missing,quantile", "200000x30,categorical", "1000000x28"]
PEERS = ["hessboost", "lightgbm"]
FORMATS = {
    "csv": (pl.read_csv, pl.DataFrame.write_csv),
    "parquet": (pl.read_parquet, pl.DataFrame.write_parquet),
}


def build(*arguments):
    """Builds one program with cargo, and returns its path."""
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", *arguments]
    lines = subprocess.run(
        command, cwd=Path(__file__).parent.parent, stdout=subprocess.PIPE, check=True
    ).stdout
    return [path for line in lines.splitlines() if (path := json.loads(line).get("executable"))][-1]


def run(*command):
    return subprocess.run(command, capture_output=True, check=True).stdout


def seconds(work):
    return best_time(work, 1.0, 7)[0]


def save(table, folder, name):
    frame = pd.DataFrame(table.X).rename(columns=lambda column: f"x_{column}").assign(y=table.y)
    for column in frame.select_dtypes("category"):
        frame[column] = frame[column].cat.rename_categories(lambda level: f"level {level}")
    for suffix, (_, write) in FORMATS.items():
        write(pl.from_pandas(frame), folder / f"{name}.{suffix}")


def load(table, path):
    frame = FORMATS[path.suffix[1:]][0](path)
    X = frame.drop("y").cast({pl.String: pl.Categorical})
    is_numeric = all(dtype.is_numeric() for dtype in X.dtypes)
    return replace(table, X=X.to_numpy() if is_numeric else X.to_pandas(), y=frame["y"].to_numpy())


def in_memory(library, job, train, test):
    fit, predict = best_time(lambda: LIBRARIES[library](job, train, None), 1.0, 7)
    return fit, seconds(lambda: predict(test))


def from_files(library, job, train, test, folder, suffix):
    train_file, test_file, out = folder / f"train.{suffix}", folder / f"test.{suffix}", folder / "out.csv"
    fit, predict = best_time(lambda: LIBRARIES[library](job, load(train, train_file), None), 1.0, 7)
    return fit, seconds(lambda: pl.DataFrame({"f": predict(load(test, test_file))}).write_csv(out))


def command_line(program, loss, folder, suffix):
    train, test, model = folder / f"train.{suffix}", folder / f"test.{suffix}", folder / "model.lossmith"
    options = ["--target", "y", "--loss", loss, "--n-estimators", "100"]
    fit = seconds(lambda: run(program, "train", train, *options, "-o", model))
    return fit, seconds(lambda: run(program, "predict", model, test, "-o", folder / "out.csv"))


def compare(ours, peers):
    return [f"{own:.4f} ({min(others) / own:.1f}x)" for own, *others in zip(ours, *peers, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", default=CELLS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    program, bench = build("--package", "lossmith-cli"), build("--package", "lossmith", "--bench", "training")
    print("| Cell | Work | Python | Rust | Command line, CSV | Command line, Parquet |\n" + "|---" * 6 + "|")
    for cell in arguments.cells:
        job, train, _, test = parse(cell, None, arguments.seed)
        loss = FORMULAS[job.kind]
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            save(train, folder, "train")
            save(test, folder, "test")
            peers = [in_memory(peer, job, train, test) for peer in PEERS]
            rust = json.loads(run(bench, folder / "train.parquet", folder / "test.parquet", loss))
            columns = [compare(in_memory("lossmith", job, train, test), peers), compare(rust.values(), peers)]
            for suffix in FORMATS:
                peers = [from_files(peer, job, train, test, folder, suffix) for peer in PEERS]
                columns.append(compare(command_line(program, loss, folder, suffix), peers))
        for work, row in zip(("Fit", "Predict"), zip(*columns, strict=True), strict=True):
            print(f"| `{cell}` | {work} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
