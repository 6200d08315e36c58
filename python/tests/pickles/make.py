"""Pickles small fitted estimators with the installed release, each with its rows and predictions.

python python/tests/pickles/make.py 0.1.0
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from lossmith import Loss, LossmithClassifier, LossmithRegressor

X = np.random.default_rng(0).normal(size=(200, 2)).round(2)
y = X[:, 0] + X[:, 1] ** 2
small = {"n_estimators": 2, "max_depth": 2, "learning_rate": 0.5}
models = [
    LossmithRegressor("huber", **small).fit(X, y),
    LossmithRegressor(lambda f, y: np.abs(f - y) ** 1.5, **small).fit(X, y),
    LossmithRegressor(Loss("quantile", alpha=0.8), **small).fit(X, y, eval_set=[(X, y)]),
    LossmithClassifier(**small).fit(X, np.array(["low", "mid", "high"])[np.digitize(y, [0, 1])]),
]
rows = X[:8].tolist()
cases = [(model, rows, model.predict(X[:8]).tolist()) for model in models]
Path(__file__).with_name(f"{sys.argv[1]}.pickle").write_bytes(pickle.dumps(cases, protocol=4))
