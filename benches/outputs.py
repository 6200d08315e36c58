"""Times a hundred outputs or classes on the default trees, against a tree for each output."""

import argparse
import time

import numpy as np
from lossmith import LossmithClassifier, LossmithRegressor

OUTPUTS, ROWS, FEATURES = 100, 10_000, 20


def tables(seed):
    """Each case's name, estimator, loss, features and labels. The second half of the rows is for testing."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(2 * ROWS, FEATURES))
    factors = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1], X[:, 2] * (X[:, 3] > 0), np.abs(X[:, 4])])
    signals = factors @ random.normal(size=(4, OUTPUTS))
    noise, chance = random.normal(size=signals.shape), random.gumbel(size=signals.shape)
    yield "Labels that share four factors", LossmithRegressor, "multi_squared", X, signals + noise
    yield "Classes that share four factors", LossmithClassifier, "softmax", X, (signals + chance).argmax(1)
    classes = random.integers(OUTPUTS, size=len(X))
    centres = random.normal(size=(OUTPUTS, FEATURES))
    yield "Classes with a centre each", LossmithClassifier, "softmax", X + centres[classes], classes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    print("| Table | Speed of fit | Test loss |\n|---|---|---|")
    for name, estimator, loss, X, y in tables(parser.parse_args().seed):
        seconds, losses = [], []
        for strategy in (None, "one_output_per_tree"):
            model, start = estimator(loss, n_estimators=100, multi_strategy=strategy), time.perf_counter()
            model.fit(X[:ROWS], y[:ROWS])
            seconds.append(time.perf_counter() - start)
            losses.append(model.evaluate(X[ROWS:], y[ROWS:])["loss"])
        print(f"| {name} | {seconds[1] / seconds[0]:.1f}x | {losses[0] / losses[1]:.3f} |", flush=True)


if __name__ == "__main__":
    main()
