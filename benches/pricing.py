"""Claim frequency: a GLM, an additive model before and after banding, and deep trees, on held-out policies.

    python benches/pricing.py fremtpl2_freq.csv.gz

The table is French motor third-party liability (freMTPL2freq). Claims are capped at 4 and exposure at 1 year,
as is usual. The GLMs are scikit-learn's, without a penalty.
"""

import sys

import numpy as np
import pandas as pd
from lossmith import LossmithRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

table = pd.read_csv(sys.argv[1])
exposure, claims = table.pop("Exposure").clip(upper=1), table.pop("ClaimNb").clip(upper=4)
rate, held_out = claims / exposure, np.random.default_rng(0).random(len(table)) < 0.2
X, y, weights = table[~held_out], rate[~held_out], exposure[~held_out]


def show(name, predicted, rows=""):
    deviance = mean_poisson_deviance(claims[held_out], (predicted * exposure)[held_out])
    print(f"| {name} | {rows} | {100 * deviance:.3f} |", flush=True)


def glm(features):
    design = pd.get_dummies(features, drop_first=True).astype(float)
    model = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)
    return model.fit(design[~held_out], y, weights).predict(design)


def show_tables(name, effects):
    show(name, effects.model.predict(table), max(max(each.effects.shape) for each in effects.tables))


print("| Model | Most rows of a feature | Deviance, times 100 |\n|---|---|---|")
plain = glm(table)
show("GLM, with the numbers as they are", plain)
linear = LossmithRegressor("poisson", learner="linear").fit(X, y, weights)
show('`learner="linear"`', linear.predict(table))
# Classes of the kind that an actuary would make by hand.
classes = {
    "VehPower": table.VehPower.clip(upper=9).astype(str),
    "VehAge": pd.cut(table.VehAge, [-1, 0, 10, np.inf]),
    "DrivAge": pd.cut(table.DrivAge, [0, 20, 25, 30, 40, 50, 70, np.inf]),
    "BonusMalus": table.BonusMalus.clip(upper=150),
    "Density": np.log(table.Density),
}
show("GLM, with classes of age and power", glm(table.assign(**classes)))

additive = LossmithRegressor("poisson", interaction_constraints=[[name] for name in table]).fit(X, y, weights)
show_tables("Additive", additive.effects())
for most in (15, 12, 6):
    show_tables(f"Additive, `max_rows={most}`", additive.effects(X, y, sample_weight=weights, max_rows=most))
show("Trees with any interactions", LossmithRegressor("poisson").fit(X, y, weights).predict(table))
print(f"\nThe linear learner is within {abs(linear.predict(table) / plain - 1).max():.1e} of the first GLM.")
