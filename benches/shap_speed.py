"""Times exact SHAP values against XGBoost's, on the same trees and rows, and checks that they agree.

python benches/shap_speed.py [CASE ...]
"""

import argparse
import os
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from lossmith import LossmithClassifier, LossmithRegressor

TRAINING_ROWS = 30_000
# Features, how many of them are categories, classes, rounds, depth, and rows to explain.
CASES = {
    "default": (20, 0, 0, 100, 6, 5000),
    "shallow": (20, 0, 0, 500, 3, 5000),
    "deep": (20, 0, 0, 50, 10, 1000),
    "wide": (200, 0, 0, 50, 6, 5000),
    "categories": (20, 10, 0, 100, 6, 5000),
    "classes": (20, 0, 5, 50, 6, 2000),
    "few_rows": (20, 0, 0, 100, 6, 32),
    "one_row": (20, 0, 0, 100, 6, 1),
}


def table(features, categories, classes):
    random = np.random.default_rng(0)
    X = random.standard_normal((TRAINING_ROWS, features), dtype=np.float32)
    y = np.sin(2 * X) @ random.normal(size=features) + X[:, 0] * X[:, 1] + random.normal(size=len(X))
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y / y.std()
    X[random.random(X.shape) < 0.05] = np.nan
    if not categories:
        return X, y
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[:categories]:
        frame[name] = pd.qcut(frame[name], 30, labels=[f"level {at}" for at in range(30)])
    return frame, y


def fastest(work, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def compare(case, threads):
    features, categories, classes, rounds, depth, rows = CASES[case]
    X, y = table(features, categories, classes)
    estimator = LossmithClassifier if classes else LossmithRegressor
    model = estimator(n_estimators=rounds, max_depth=depth, n_jobs=threads).fit(X, y)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        model.export(path := Path(folder, "model.json"), format="xgboost")
        booster = xgboost.Booster({"nthread": threads}, model_file=path)
    # XGBoost's time leaves out building its matrix. Ours includes reading the table.
    matrix, repeats = xgboost.DMatrix(X[:rows], enable_categorical=True), 2 if rows > 100 else 20
    ours, values = fastest(lambda: model.shap_values(X[:rows]), repeats)
    theirs, expected = fastest(lambda: booster.predict(matrix, pred_contribs=True), repeats)
    gap = np.abs(values - expected).max()
    print(
        f"| {case} | {rows} | {1e3 * ours:.2f} | {1e3 * theirs:.2f} | {ours / theirs:.3f} | {gap:.0e} |",
        flush=True,
    )
    assert gap < 1e-4, "the values differ"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    print(
        "| Case | Rows | lossmith, ms | XGBoost, ms | Ratio | Largest difference |\n|---|---|---|---|---|---|"
    )
    for case in arguments.cases or CASES:
        compare(case, arguments.threads)
