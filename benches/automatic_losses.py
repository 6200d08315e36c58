"""Compares automatic settings with a plain fit of 100 rounds, on real tables and under six losses.

Each figure is the automatic fit's test loss over the plain fit's, with a third of the rows held out.
"""

import argparse

import numpy as np
import tables
from lossmith import Loss, LossmithRegressor

SMAPE = "abs(f - y)/(abs(f) + abs(y))"
QUANTITIES = ["california_raw", "bike", "abalone", "white_wine"]
CASES = {
    "absolute": ("absolute", QUANTITIES),
    "quantile": (Loss("quantile", alpha=0.9), QUANTITIES),
    "poisson": ("poisson", ["bike", "abalone", "motor"]),
    "tweedie": ("tweedie", ["bike", "car_claims"]),
    "smape": (SMAPE, QUANTITIES),
    "focal": ("focal", ["adult", "mammography", "higgs"]),
}


def ratio(loss, train, test):
    def test_loss(**settings):
        return LossmithRegressor(loss, **settings).fit(train.X, train.y).evaluate(test.X, test.y)["loss"]

    return test_loss() / test_loss(n_estimators=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of real tables")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    found = []
    for title, (loss, names) in CASES.items():
        parts = {
            name: tables.load(arguments.data, name).split([2 / 3, 1 / 3], arguments.seed) for name in names
        }
        ratios = {name: ratio(loss, *both) for name, both in parts.items()}
        print(title, ", ".join(f"{name} {value:.3f}" for name, value in ratios.items()), flush=True)
        found += ratios.values()
    print(f"geometric mean {np.exp(np.mean(np.log(found))):.3f}, worst {max(found):.3f}")


if __name__ == "__main__":
    main()
