"""Compares test loss with XGBoost and LightGBM on real tables, at depth 6 and rate 0.1 with early stopping.

Each table is split 60/20/20 into training, validation and test rows, once for each seed, and the figures are
means over the seeds. lossmith is given each loss as a formula, on default settings.
"""

import argparse
import time
from dataclasses import replace
from functools import partial

import numpy as np
import tables
from libraries import Job, UnsupportedError, fit_lightgbm, fit_lossmith, fit_xgboost, test_loss
from traced import CUSTOM, fit_xgboost_with_jax, mean_loss

REGRESSION = ["california", "california_raw", "bike", "abalone", "red_wine", "white_wine"]
NATURAL_UNITS = ["california_raw", "bike", "abalone"]
BINARY = ["adult", "mammography", "higgs"]
BUILT_IN = [
    *[(table, task) for task in ("squared", "absolute", "quantile", "mape", "gamma") for table in REGRESSION],
    *[(table, "poisson") for table in ("bike", "abalone", "motor")],
    *[(table, "tweedie") for table in ("bike", "car_claims")],
    *[(table, "logistic") for table in BINARY],
]
JOB = Job("", trees=2000, patience=50, threads=1)


def splits(arguments, name):
    table = tables.load(arguments.data, name)
    return [
        table.split([0.6, 0.2, 0.2], seed) for seed in range(arguments.seed, arguments.seed + arguments.seeds)
    ]


def mean_score(fit, job, parts, score):
    try:
        return np.mean([score(fit(job, train, valid)(test), test) for train, valid, test in parts])
    except UnsupportedError:
        return np.nan


def built_in_cases(arguments, cases):
    for name, task in cases:
        job, parts = replace(JOB, task=task), splits(arguments, name)
        yield (
            name,
            task,
            *(
                mean_score(fit, job, parts, partial(test_loss, job))
                for fit in (fit_lossmith, fit_xgboost, fit_lightgbm)
            ),
        )


def custom_cases(arguments):
    for task, (formula, _, binary) in CUSTOM.items():
        for name in BINARY if binary else NATURAL_UNITS:
            parts, score = splits(arguments, name), partial(mean_loss, task)
            ours = mean_score(fit_lossmith, replace(JOB, task=task, options={"loss": formula}), parts, score)
            repairs = [
                partial(fit_xgboost_with_jax, repair=repair) for repair in ("floor", "absolute", "unit")
            ]
            yield (
                name,
                task,
                ours,
                *(mean_score(fit, replace(JOB, task=task), parts, score) for fit in repairs),
            )


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_ratios(title, peers, cases):
    print(
        f"\n{title}\n\n| Table | Loss | lossmith | {' | '.join(peers)} | Ratio to the best |\n"
        + "|---" * (4 + len(peers))
        + "|"
    )
    ratios = []
    for name, task, ours, *theirs in cases:
        ratios.append(ours / np.nanmin(theirs))
        print_row(name, task, *(f"{loss:.5g}" for loss in (ours, *theirs)), f"{ratios[-1]:.3f}")
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.3f}, worst {max(ratios):.3f}")


def concordance(risk, table):
    """Of the pairs in which one row is known to have died first, the share where it had the higher risk."""
    comparable = (table.y[:, None] < table.y) & (table.event[:, None] == 1)
    return (np.sign(risk[:, None] - risk)[comparable].mean() + 1) / 2


def print_survival_and_ranking(arguments):
    print(
        "\nHigher is better\n\n| Table | Loss | Measure | lossmith | XGBoost | LightGBM |\n"
        + "|---" * 6
        + "|"
    )
    for name, task, measure, score, options in [
        ("support", "cox", "concordance", concordance, {}),
        (
            "support",
            "aft",
            "concordance",
            lambda f, table: concordance(-f.reshape(len(f), -1)[:, 0], table),
            {},
        ),
        (
            "rank",
            "ranking",
            "NDCG@10",
            lambda f, table: 1 - test_loss(Job("ranking"), f, table),
            {"eval_metric": "ndcg@10"},
        ),
    ]:
        job, parts = replace(JOB, task=task), splits(arguments, name)
        scores = [mean_score(fit_lossmith, replace(job, options=options), parts, score)]
        scores += [mean_score(fit, job, parts, score) for fit in (fit_xgboost, fit_lightgbm)]
        print(
            f"| {name} | {task} | {measure} | {' | '.join(f'{score:.4f}' for score in scores)} |", flush=True
        )


def print_distribution(arguments):
    from lossmith import LossmithRegressor
    from ngboost import NGBRegressor
    from scipy.stats import norm

    train, valid, test = splits(arguments, "california")[0]
    print("\n| `normal` on california | Test negative log-likelihood | Seconds |\n|---|---|---|")
    start = time.perf_counter()
    model = LossmithRegressor(loss="normal", n_estimators=2000, early_stopping_rounds=50)
    mean, spread = model.fit(train.X, train.y, eval_set=[(valid.X, valid.y)]).predict(test.X).T
    print(
        f"| lossmith | {-norm.logpdf(test.y, mean, spread).mean():.4f} | {time.perf_counter() - start:.2f} |"
    )
    start = time.perf_counter()
    model = NGBRegressor(verbose=False, random_state=0).fit(
        train.X, train.y, valid.X, valid.y, early_stopping_rounds=50
    )
    fitted = model.pred_dist(test.X, max_iter=model.best_val_loss_itr + 1)
    seconds = time.perf_counter() - start
    print_row("NGBoost, on its defaults", f"{-fitted.logpdf(test.y).mean():.4f}", f"{seconds:.2f}")


def main():
    parts = ["built-in", "custom", "classes", "order", "distribution"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of real tables")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=3, help="how many splits")
    arguments = parser.parse_args()
    peers = ["XGBoost", "LightGBM"]
    if "built-in" in arguments.parts:
        print_ratios("Losses that the peers have built in", peers, built_in_cases(arguments, BUILT_IN))
    if "custom" in arguments.parts:
        print_ratios(
            "Against XGBoost with JAX derivatives",
            ["max(h, 1e-6)", "abs(h)", "h = 1"],
            custom_cases(arguments),
        )
    if "classes" in arguments.parts:
        print_ratios(
            "Several classes",
            peers,
            built_in_cases(arguments, [("letter", "softmax26"), ("covertype", "softmax7")]),
        )
    if "order" in arguments.parts:
        print_survival_and_ranking(arguments)
    if "distribution" in arguments.parts:
        print_distribution(arguments)


if __name__ == "__main__":
    main()
