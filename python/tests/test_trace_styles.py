"""Losses in the styles of public code train unchanged, and as what they are."""

import inspect
import json
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from lossmith import LossmithClassifier, LossmithRegressor
from lossmith._trace.real_arrays import library_settings
from tracing import assert_is_the_function, value_of

# As a reader of the functions sees it.
LABEL_NAMES = {"y_true", "y_trues", "y", "Y", "actual", "demand", "obs", "labels", "theta", "true_rul"}


def losses():
    for library, array in [("numpy", "array"), ("jax.numpy", "array"), ("torch", "tensor")]:
        if find_spec(package := library.partition(".")[0]):
            for function, kind in import_module(f"styles.in_{package}").LOSSES.items():
                name = getattr(function, "__name__", type(function).__name__)
                yield pytest.param(
                    function, kind, getattr(import_module(library), array), id=f"{package}-{name}"
                )


def labels_for(kind, X, rng):
    signal = np.sin(2 * X[:, :3]) + X[:, 3:] / 2
    noisy = signal + rng.normal(scale=0.3, size=signal.shape)
    return {
        "positive": np.exp(noisy[:, 0] / 2),
        "binary": (noisy[:, 0] > 0).astype(float),
        "counts": rng.poisson(2 * np.exp(signal[:, 0])).astype(float),
        "classes": noisy.argmax(axis=1),
        "three labels": noisy,
    }.get(kind, noisy[:, 0])


@pytest.mark.parametrize(("function", "kind", "convert"), list(losses()))
def test_it_trains_unchanged(function, kind, convert, rng):
    names = list(inspect.signature(getattr(function, "forward", function)).parameters)
    label_first = names[0] in LABEL_NAMES
    # A function may hold a part of itself constant, and then its slope is not that of its value.
    is_smooth = "detach" not in inspect.getsource(getattr(function, "forward", function))
    X = rng.normal(size=(300, 4))
    y, columns = labels_for(kind, X, rng), {"exposure": rng.uniform(1, 2, 300)} if "exposure" in names else {}
    with library_settings():
        loss = assert_is_the_function(function, kind, convert, 1e-6, label_first, is_smooth)
        estimator = LossmithClassifier if kind in ("binary", "classes") else LossmithRegressor
        model = estimator(loss, n_estimators=30, n_jobs=1).fit(X, y, columns=columns)
        scores = model.predict_raw(X)
        before, after = (
            value_of(function, f, y, convert, label_first, **columns).mean()
            for f in (rng.permutation(scores), scores)
        )
    # A loss that is undefined at equal scores is taken with a little noise in them.
    tolerance = 1e-2 if json.loads(model._fitted.to_json())["model"]["jitter"] else 1e-4
    assert model.evaluate(X, y, columns=columns)["loss"] == pytest.approx(after, rel=tolerance, abs=1e-6)
    assert after < before - 0.1 * abs(before)
