"""Compares the binary model file with XGBoost's UBJSON of the same trees: its size, and the time to open it.

python benches/model_file.py [CASE ...]
"""

import argparse
import os
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import lossmith
import numpy as np
import pandas as pd
import xgboost

ROWS = 20_000


class Case(NamedTuple):
    parameters: dict
    features: int = 20
    categories: int = 0
    classes: int = 0
    weighted: bool = False


CASES = {
    "default": Case({"n_estimators": 100}),
    "deep": Case({"n_estimators": 3000, "max_depth": 8, "learning_rate": 0.02}),
    "small_trees": Case({"n_estimators": 5000, "max_depth": 2, "learning_rate": 0.02}),
    "weighted": Case({"n_estimators": 100, "max_depth": 10}, weighted=True),
    "best_first": Case({"n_estimators": 100, "max_depth": 0, "max_leaves": 255}, weighted=True),
    "wide": Case({"n_estimators": 30, "max_depth": 8}, features=500, weighted=True),
    "categories": Case({"n_estimators": 100}, categories=10),
    "classes": Case({"n_estimators": 100}, classes=5),
}


def fit(case):
    random = np.random.default_rng(0)
    X = random.standard_normal((ROWS, case.features))
    y = np.sin(2 * X) @ random.normal(size=case.features) + X[:, 0] * X[:, 1] + random.normal(size=ROWS)
    if case.classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, case.classes) / case.classes))
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[: case.categories]:
        frame[name] = pd.qcut(frame[name], 30, labels=[f"level {at}" for at in range(30)])
    estimator = lossmith.LossmithClassifier if case.classes else lossmith.LossmithRegressor
    weights = random.uniform(0.5, 2, ROWS) if case.weighted else None
    return estimator(**case.parameters).fit(frame, y, sample_weight=weights), frame[:1000]


def seconds(work):
    start = time.perf_counter()
    # The result is freed after the clock has stopped.
    _ = work()
    return time.perf_counter() - start


def compare(name, folder, threads):
    ours, json, exported, theirs = (folder / file for file in ["m.lossmith", "m.json", "x.json", "x.ubj"])
    with warnings.catch_warnings(action="ignore"):
        model, rows = fit(CASES[name])
        model.export(exported, format="xgboost")
    model.save(ours)
    model.save(json)
    xgboost.Booster(model_file=exported).save_model(theirs)
    assert np.array_equal(lossmith.load(ours).shap_values(rows[:3]), model.shap_values(rows[:3]))
    assert np.array_equal(lossmith.load(ours).predict(rows), model.predict(rows))

    opens = [lambda: lossmith.load(ours), lambda: xgboost.Booster({"nthread": threads}, model_file=theirs)]
    our_time, their_time = np.min([[seconds(each) for each in opens] for _ in range(15)], axis=0)
    our_size, json_size, their_size = (path.stat().st_size / 1e6 for path in [ours, json, theirs])
    print(
        f"| {name} | {json_size:.2f} | {our_size:.2f} | {their_size:.2f} | {our_size / their_size:.2f} "
        f"| {1e3 * our_time:.1f} | {1e3 * their_time:.1f} | {our_time / their_time:.2f} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="that XGBoost may use")
    arguments = parser.parse_args()
    print("| Case | JSON, MB | Binary, MB | UBJSON, MB | Ratio | Opening, ms | XGBoost, ms | Ratio |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.cases or CASES:
            compare(name, Path(folder), arguments.threads)
