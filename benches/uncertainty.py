"""Compares distributions, quantiles and intervals on default settings with CatBoost's.

The tables and their test rows are those of `defaults.py`, but for the ones with classes. CatBoost stops early
on the last fifth of the training rows. Each library gets one thread, and times are processor time.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from defaults import categories, divide, timed, with_text
from scipy.stats import norm

LEVELS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
# With fewer test rows, chance alone moves the coverage by over 1.5%.
ENOUGH_ROWS = 1500


def rmse(y, mean):
    return float(np.sqrt(np.mean((y - mean) ** 2)))


def normal_scores(y, mu, sigma):
    z = (y - mu) / sigma
    crps = sigma * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)
    return {"crps": float(crps.mean()), "rmse": rmse(y, mu), "covered": float(np.mean(abs(z) <= 1.645))}


def quantile_scores(y, quantiles):
    r, levels = y[:, None] - np.sort(quantiles, axis=1), np.array(LEVELS)
    pinball = np.maximum(levels * r, (levels - 1) * r).mean()
    return {"pinball": float(pinball), "covered": float(np.mean((r[:, 0] >= 0) & (r[:, -1] <= 0)))}


def catboost(task, X, y, X_test, y_test):
    from catboost import CatBoostRegressor

    loss = "RMSEWithUncertainty" if task == "normal" else f"MultiQuantile:alpha={','.join(map(str, LEVELS))}"
    model = CatBoostRegressor(
        loss_function=loss, early_stopping_rounds=50, thread_count=1, verbose=0, allow_writing_files=False
    )
    columns, X, cut = categories(X), with_text(X), 4 * len(y) // 5
    held_out = (X.iloc[cut:], y[cut:])
    _, seconds = timed(lambda: model.fit(X.iloc[:cut], y[:cut], cat_features=columns, eval_set=held_out))
    found = model.predict(with_text(X_test))
    if task == "normal":
        return normal_scores(y_test, found[:, 0], np.sqrt(found[:, 1])) | {"fit": seconds}
    return quantile_scores(y_test, found) | {"fit": seconds}


def lossmith(task, X, y, X_test, y_test):
    from lossmith import Loss, LossmithRegressor

    model = LossmithRegressor(Loss(task, alpha=LEVELS) if task == "multi_quantile" else task, n_jobs=1)
    _, seconds = timed(lambda: model.fit(X, y))
    found = model.predict(X_test)
    if task == "normal":
        return normal_scores(y_test, *found.T) | {"fit": seconds}
    if task == "multi_quantile":
        return quantile_scores(y_test, found) | {"fit": seconds}
    low, high = model.predict_interval(X_test, level=0.9).T
    is_covered = ((low <= y_test) & (y_test <= high))[np.argsort(found, kind="stable")]
    fifths = [part.mean() for part in np.array_split(is_covered, 5)]
    covered = {"covered": is_covered.mean(), "lowest fifth": fifths[0], "highest fifth": fifths[-1]}
    return {"rmse": rmse(y_test, found), "fit": seconds, "rows": len(y_test)} | covered


def show(title, table):
    means = np.exp(np.log(table).mean())
    summary = pd.DataFrame({"least": table.min(), "geometric mean": means, "greatest": table.max()}).T
    print(f"\n{title}:\n{pd.concat([table, summary]).round(3).to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="a folder of .csv.gz files")
    parser.add_argument("--keep", type=Path, help="a JSON file that keeps CatBoost's results between runs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    paths = sorted(arguments.tables.glob("*.csv.gz"))
    divided = {path.name.removesuffix(".csv.gz"): divide(pd.read_csv(path)) for path in paths}
    tables = {name: parts for name, (*parts, classify) in divided.items() if not classify}
    kept = json.loads(arguments.keep.read_text()) if arguments.keep and arguments.keep.exists() else {}

    def measure(library, task):
        found = kept.setdefault(task, {}) if library is catboost else {}
        for name in sorted(tables.keys() - found.keys()):
            found[name] = library(task, *tables[name])
            if arguments.keep:
                arguments.keep.write_text(json.dumps(kept))
        return pd.DataFrame(found).T.loc[list(tables)]

    peers = {task: measure(catboost, task) for task in ("normal", "multi_quantile")}
    squared = measure(lossmith, "squared")
    for task, score in [("normal", "crps"), ("multi_quantile", "pinball")]:
        own, peer = measure(lossmith, task), peers[task]
        ratios = {score: own[score] / peer[score], "speed of fit": peer["fit"] / own["fit"]}
        if task == "normal":
            ratios["rmse over squared's"] = own["rmse"] / squared["rmse"]
        covered = {"90% covers": own["covered"], "CatBoost's covers": peer["covered"]}
        show(f"`{task}`, over CatBoost's", pd.DataFrame(ratios | covered))
    large = squared[squared["rows"] >= ENOUGH_ROWS]
    show("90% intervals of `squared`", large[["covered", "lowest fifth", "highest fifth"]])


if __name__ == "__main__":
    main()
