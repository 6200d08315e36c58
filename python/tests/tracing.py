"""Tables for tests of traced functions, and the comparison of a loss with its function on them."""

import inspect

import numpy as np
from lossmith import Loss
from numpy.testing import assert_allclose


def draw(kind, rows, rng, width=4):
    """Scores and labels. None of these tables is one that the tracer compares on."""
    one, several = rng.normal(size=(2, rows)), rng.normal(size=(2, rows, width))
    classes = rng.permutation(np.arange(rows) % width)
    return {
        "real": one,
        "positive": np.exp(one / 2),
        "binary": (one[0], (classes % 2).astype(float)),
        "counts": (one[0], rng.poisson(2, rows).astype(float)),
        "classes": (several[0], classes),
        "two outputs": (several[0, :, :2], one[1]),
        "three outputs": (several[0, :, :3], one[1]),
        "labels": several,
        "three labels": several[:, :, :3],
        "two labels, one output": (one[0], several[1, :, :2]),
    }[kind]


def value_of(function, f, y, convert=np.array, label_first=False, **columns):
    arrays = [convert(f), convert(y)]
    further = {name: convert(values) for name, values in columns.items()}
    return np.asarray(function(*(arrays[::-1] if label_first else arrays), **further), dtype=float)


def assert_is_the_function(
    function, kind="real", convert=np.array, rtol=1e-9, label_first=False, smooth=True
):
    """The loss has the function's value, and the slope of its value along a random direction."""
    loss, rng = Loss(function), np.random.default_rng(1)
    arguments = list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    for rows in (10, 37):
        f, y = draw(kind, rows, rng)
        columns = {each.name: rng.uniform(1, 2, rows) for each in arguments[2:] if each.default is each.empty}

        def on_arrays(scores, y=y, columns=columns):
            return value_of(function, scores, y, convert, label_first, **columns)

        found, expected = loss.derivatives(f, y, columns=columns), on_arrays(f)
        is_per_row = expected.shape == (rows,) and rows != 1
        values = found.value if is_per_row else found.value.mean()
        assert_allclose(values, expected if is_per_row else expected.mean(), rtol=rtol, atol=rtol)
        if smooth:
            step = rng.normal(size=f.shape) * np.sqrt(rtol) / 30
            slope = (on_arrays(f + step).mean() - on_arrays(f - step).mean()) / 2
            scale = np.abs(found.gradient * step).sum() / rows
            assert_allclose(
                (found.gradient * step).sum() / rows, slope, atol=30 * np.sqrt(rtol) * scale + 1e-14
            )
    return loss
