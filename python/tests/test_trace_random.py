"""Random array functions are either refused, or equal to what NumPy computes."""

import random

import numpy as np
import pytest
from lossmith import Loss, TraceError

# For each shape, expressions of that shape. A field is filled with a random expression of the shape that it
# names: `s` one number, `r` rows, `m` rows by outputs, `k` outputs, `p` pairs,
# and `b` and `c` masks of `r` and `m`.
FLAT = {
    "r": [
        "{r} + {r}", "{r} * {r}", "{r} - {s}", "{r} / (2 + {r} ** 2)", "np.tanh({r})", "abs({r})", "-{r}",
        "np.maximum({r}, {r})", "np.where({b}, {r}, {s})", "{b} * {r}", "({b} + {b}) * {r}",
        "{b}.astype(float)", "np.clip({r}, -0.5, 0.75)", "np.asarray({r})", "{r}.reshape(-1, 1).ravel()",
        "np.zeros_like({r})", "({r} * 3).astype(int) * 0.5", "np.round({r} * 2)", "np.ones(len(y))",
        "{r}.copy()", "{p}.sum(axis=0)", "{p}.mean(axis=1)", "{p} @ {r}", "{r} @ {p}",
        "np.stack([{r}, {r}]).max(axis=0)", "np.diag({p})", "np.column_stack([{r}, {r}]) @ [1.0, -2.0]",
        "np.array([2.0, 5.0])[{b}.astype(int)]", "np.cumsum({r})", "np.sort({r})", "{r}[::-1]",
        "np.roll({r}, 1)", "np.arange(len(y)) * {r}",
    ],
    "s": [
        "{r}.sum()", "np.mean({r})", "{r} @ {r}", "np.dot({r}, {r})", "np.var({r}, ddof=1)", "np.sum({b})",
        "{s} * {s}", "{s} - {s}", "np.tanh({s})", "{s} / len(f)", "y.size", "float({s})", "np.median({r})",
        "{r}[{b}].sum()", "np.linalg.norm({r})", "np.cov({r}, {r})[0, 1]", "np.nanmean({r})", "{p}.mean()",
        "np.average({r}, weights=1 + {r} ** 2)", "np.sum({r}, axis=-1)", "{p}[{p} > 0.1].sum()", "y.max()",
        "({s} if np.mean({r}) > 0.1 else {s})", "sum({r})", "np.max({r})", "{r}[0]", "np.diff({r}).sum()",
    ],
    "p": [
        "({r}[:, None] - {r}[None, :])", "np.outer({r}, {r})", "{p} * {p}", "np.tanh({p})", "{p}.T",
        "{p} + {r}", "{p} * {r}[:, None]", "{p} * (1 - np.eye(len(y)))", "np.subtract.outer({r}, {r})",
    ],
    "b": ["({r} > {r})", "({r} <= {s})", "({b} & {b})", "({b} | {b})", "(~{b})", "({b} * {b})"],
}  # fmt: skip
MATRICES = {
    "m": [
        "{m} + {m}", "{m} * {m}", "{m} * {r}[:, None]", "{m} - {k}", "np.tanh({m})",
        "np.where({c}, {m}, {s})", "{m} - {m}.max(axis=1, keepdims=True)", "np.cumsum({m}, axis=1)",
        "np.sort({m})", "{m}[:, ::-1]", "{m}.T.T", "{m}.ravel().reshape(y.shape)", "np.ones_like({m})",
        "{c} * {m}", "{m} * np.arange(y.shape[1])", "np.concatenate([{m}[:, 1:], {m}[:, :1]], axis=1)",
        "{m} @ ({m}.T @ {m})", "np.cumsum({m}, axis=0)",
    ],
    "r": [
        "{m}.sum(axis=1)", "{m}.mean(-1)", "{m}[:, 0]", "{m}[..., -1]", "{m} @ {k}", "np.var({m}, axis=1)",
        "np.linalg.norm({m}, axis=1)", "np.einsum('ij,ij->i', {m}, {m})", "{r} * {r}", "{m}.min(axis=1)",
        "{c}.sum(axis=1)", "{m}[np.arange(len(y)), y.argmax(axis=1)]", "({m} @ {m}.T).mean(axis=0)",
        "np.diff({m}).sum(axis=1)", "np.median({m}, axis=1)", "{m}.prod(axis=1)",
    ],
    "k": [
        "{m}.mean(axis=0)", "np.var({m}, axis=0)", "{r} @ {m}", "np.tanh({k})", "{m}[{b}].sum(0)", "{m}[0]",
    ],
    "s": [
        "np.mean({m})", "{m}.sum()", "{k}.sum()", "{r}.mean()", "{m}[{c}].sum()", "{m}.size", "{k}[1]",
        "np.linalg.norm({m})", "{m}.ravel() @ {m}.ravel()", "{s} * {s}", "np.var({m}, ddof=1)",
    ],
    "b": ["({r} > {r})"],
    "c": ["({m} > {m})", "({m} < {s})", "(~{c})", "({c} + {c})"],
}  # fmt: skip
FLAT_LEAVES = {"r": ["f", "y", "a", "b"], "s": ["0.3", "f.mean()"], "b": ["(f > y)", "(y > 0)"]}
FLAT_LEAVES["p"] = ["(f[:, None] - y[None, :])"]
MATRIX_LEAVES = {"m": ["f", "y", "a", "b"], "s": ["0.3"], "r": ["f[:, 1]", "y.sum(1)"], "k": ["y.mean(0)"]}
MATRIX_LEAVES |= {"b": ["(y[:, 0] > 0)"], "c": ["(f > y)"]}

# Statements that make `b` another name for `a` or a copy of it, and change one of them in place.
FLAT_CHANGES = [
    "b += {r}",
    "a *= {s}",
    "a[{b}] = {s}",
    "mask = {b}; b[mask] = {r}[mask]",
    "b[y > 0] *= 3",
    "pass",
]
MATRIX_CHANGES = ["b += {m}", "a[{c}] = {s}", "b[:, 0] = {r}", "a[{b}] *= 2", "c = a[:, 1]; c *= 2", "pass"]


def random_function(seed, is_flat):
    rng = random.Random(seed)
    grammar, leaves = (FLAT, FLAT_LEAVES) if is_flat else (MATRICES, MATRIX_LEAVES)

    class Parts(dict):
        def __init__(self, depth):
            self.depth = depth

        def __missing__(self, shape):
            if self.depth == 0 or rng.random() < 0.2:
                return rng.choice(leaves[shape])
            return f"({rng.choice(grammar[shape]).format_map(Parts(self.depth - 1))})"

    lines = [
        "a = f - y",
        rng.choice(["b = a", "b = a.copy()", "b = a[:]", "b = a * 2"]),
        rng.choice(FLAT_CHANGES if is_flat else MATRIX_CHANGES).format_map(Parts(1)),
        "return " + rng.choice(["{r} * 1.0 + {s}", "{s} + np.mean(a * b)"]).format_map(Parts(3)),
    ]
    source = "def loss(f, y):\n" + "".join(f"    {line}\n" for line in lines)
    names = {"np": np}
    exec(source, names)
    return names["loss"], source


def is_taken(seed, is_flat):
    """Whether the function is traced. If so it must be right on tables that the tracer has not seen."""
    function, source = random_function(seed, is_flat)
    rng = np.random.default_rng(seed)
    for rows, outputs in [(4, 2), (30, 5)]:
        f, y = rng.normal(size=(2, rows) if is_flat else (2, rows, outputs))
        expected = function(f.copy(), y.copy())
        try:
            found = Loss(function).derivatives(f, y).value
        except ValueError as error:
            assert isinstance(error, TraceError) or "scores a row" in str(error), source
            return False
        found = found if np.ndim(expected) else found.mean()
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=source)
    return True


@pytest.mark.parametrize("is_flat", [True, False])
def test_a_random_function_is_refused_or_equal_to_numpy(is_flat):
    taken = [is_taken(seed, is_flat) for seed in range(100)]
    # The others use an operation that depends on the order of the rows.
    assert np.mean(taken) > 0.55
