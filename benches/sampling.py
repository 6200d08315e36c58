"""What searching splits on a sample costs: test loss and fit time of the default against `split_rows="all"`.

The generated tables are those on which a sample could mislead. Any change of a split moves one fit's test
loss by a percent or more, either way, so each figure is a mean over many seeds, with its standard error.
Fits use one thread.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
import tables
from libraries import Job, fit_lossmith, test_loss
from lossmith import LossmithRegressor


def stress_table(kind, rows, seed):
    """Features, labels and weights for training and then for testing, with the loss and the settings."""
    train, test = tables.generate("dense", rows, 20, "squared", seed, 0.05 if kind == "low noise" else 0.5)
    X, y = np.vstack([train.X, test.X]), np.concatenate([train.y, test.y])
    random, weights, settings = np.random.default_rng(seed), np.ones(len(y)), {}
    if kind == "rare class":
        y, settings = (y > np.quantile(y, 0.99)).astype(float), {"loss": "logistic"}
    elif kind == "rare categories":
        levels = (3000 * random.random(len(y)) ** 6).astype(int)
        X, y = (
            pd.DataFrame(X).add_prefix("x").assign(level=pd.Categorical(levels)),
            y + random.normal(size=3000)[levels],
        )
    elif kind == "heavy tails":
        y = y + 0.3 * random.standard_t(3, len(y))
    elif kind == "skewed weights":
        weights = np.exp(1.5 * random.normal(size=len(y)))
    elif kind == "deep trees":
        settings = {"max_depth": 11}
    return [(X[part], y[part], weights[part]) for part in (slice(0, rows), slice(rows, None))], settings


def run_stress(kind, rows, seed):
    ((X, y, weights), (X_test, y_test, weights_test)), settings = stress_table(kind, rows, seed)
    for split_rows in ("auto", "all"):
        start = time.perf_counter()
        model = LossmithRegressor(
            **settings, n_estimators=100, split_rows=split_rows, random_state=seed, n_jobs=1
        ).fit(X, y, weights)
        seconds, f = time.perf_counter() - start, model.predict_raw(X_test)
        losses = np.logaddexp(0, f) - y_test * f if "loss" in settings else (f - y_test) ** 2
        yield np.average(losses, weights=weights_test), seconds


def run_real(table, task, seed):
    train, test = table.split([0.8, 0.2], seed)
    for split_rows in ("auto", "all"):
        job, start = (
            Job(task, threads=1, options={"split_rows": split_rows, "random_state": seed}),
            time.perf_counter(),
        )
        predict = fit_lossmith(job, train, None)
        seconds = time.perf_counter() - start
        yield test_loss(job, predict(test), test), seconds


def print_row(name, run, budget):
    runs, start = [], time.perf_counter()
    while len(runs) < 3 or time.perf_counter() - start < budget:
        runs.append(list(run(len(runs))))
    (loss, seconds), (loss_all, seconds_all) = np.transpose(runs, (1, 2, 0))
    costs = np.log(loss / loss_all)
    error, speed = costs.std(ddof=1) / np.sqrt(len(costs)), seconds_all.sum() / seconds.sum()
    print(
        f"| {name} | {len(runs)} | {np.expm1(costs.mean()):+.2%} ± {error:.2%} | {speed:.2f}x |", flush=True
    )


def main():
    kinds = [
        "plain",
        "low noise",
        "deep trees",
        "rare class",
        "rare categories",
        "heavy tails",
        "skewed weights",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="the folder of real tables")
    parser.add_argument("--rows", type=int, nargs="*", default=[30_000, 300_000])
    parser.add_argument("--kinds", nargs="*", choices=kinds, default=kinds)
    parser.add_argument("--seconds", type=float, default=30, help="the time for each table's seeds")
    arguments = parser.parse_args()
    print("| Table | Seeds | Test loss | Speed |\n|---|---|---|---|")
    for rows in arguments.rows:
        for kind in arguments.kinds:
            print_row(f"{kind}, {rows:,} rows", partial(run_stress, kind, rows), arguments.seconds)
    for name, (_, _, task) in tables.REAL.items() if arguments.data else []:
        if len((table := tables.load(arguments.data, name)).y) > 13_000:
            print_row(name, partial(run_real, table, task), arguments.seconds / 2)


if __name__ == "__main__":
    main()
