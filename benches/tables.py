"""Generated and real tables for the benchmarks."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse


@dataclass
class Table:
    X: object
    y: np.ndarray
    group: np.ndarray | None = None
    event: np.ndarray | None = None
    exposure: np.ndarray | None = None

    def take(self, rows):
        X = self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]
        others = {name: getattr(self, name) for name in ("y", "group", "event", "exposure")}
        return replace(self, X=X, **{name: v[rows] for name, v in others.items() if v is not None})

    def split(self, shares, seed):
        """Random parts of these sizes, each in its original order, with groups kept whole."""
        units = np.arange(len(self.y)) if self.group is None else self.group
        draw = np.random.default_rng(seed).random(units.max() + 1)[units]
        part = np.searchsorted(np.cumsum(shares), draw)
        return [self.take(np.flatnonzero(part == at)) for at in range(len(shares))]


LAYOUTS = ("dense", "missing", "categorical", "onehot", "sparse")
TEST_ROWS = 100_000


def smooth_signal(X, random):
    """A sum of 24 waves, steps and folds in random columns, with unit variance."""
    signal = np.zeros(len(X), dtype=np.float32)
    for term in range(24):
        a, b, c = (X[:, at] for at in random.integers(0, X.shape[1], 3))
        shape = (lambda: np.sin(2 * a) * b, lambda: (a > 0.3) * np.tanh(c), lambda: np.abs(a - b), lambda: c)  # noqa: B023
        signal += np.float32(random.normal()) * shape[term % 4]()
    return (signal - signal.mean()) / signal.std()


def features(layout, rows, columns, random):
    """The features, and a function that draws a signal from them."""
    if layout == "sparse":
        X = scipy.sparse.random_array(
            (rows, columns), density=0.02, format="csr", dtype=np.float32, rng=random
        )
        return scipy.sparse.csr_matrix(X), lambda: standard(
            np.tanh(X @ (random.normal(size=columns) * (random.random(columns) < 60 / columns)))
        )
    categories = {"categorical": columns // 2, "onehot": columns // 22}.get(layout, 0)
    numeric = columns - categories * (20 if layout == "onehot" else 1)
    X = random.standard_normal((rows, numeric), dtype=np.float32)
    X[:, ::4] = np.exp(0.6 * X[:, ::4])
    sizes = [20 if layout == "onehot" else (4, 12, 50, 200)[at % 4] for at in range(categories)]
    codes = [(size * random.random(rows) ** 2).astype(np.int16) for size in sizes]
    effects = [
        random.normal(size=size).astype(np.float32)[code] for size, code in zip(sizes, codes, strict=True)
    ]
    latent = np.column_stack([X, *effects]) if effects else X
    if layout == "missing":
        X = np.where(random.random(X.shape, dtype=np.float32) < 0.15, np.float32(np.nan), X)
    elif layout == "onehot":
        X = np.column_stack([X, *(np.eye(20, dtype=np.float32)[code] for code in codes)])
    elif layout == "categorical":
        X = (
            pd.DataFrame(X)
            .add_prefix("x")
            .assign(**{f"c{at}": pd.Categorical(c) for at, c in enumerate(codes)})
        )
    return X, lambda: smooth_signal(latent, random)


def standard(values):
    return (values - values.mean()) / values.std()


def generate(layout, rows, columns, task, seed=0, noise=0.5):
    """A training and a test table whose labels suit `task`."""
    random = np.random.default_rng(seed)
    total = rows + TEST_ROWS
    X, signal = features(layout, total, columns, random)
    noisy = signal() + noise * random.standard_normal(total)
    table = Table(X, noisy)
    if task in ("logistic", "focal"):
        table.y = (noisy > 0.5).astype(float)
    elif task == "tweedie":
        claims = random.poisson(np.exp(np.clip(0.7 * noisy, -3, 3) - 1))
        table.y = random.gamma(2.0 * claims, 0.5)
    elif task.startswith("softmax"):
        hidden = np.column_stack([signal() for _ in range(5)])
        scores = hidden @ random.normal(size=(5, int(task.removeprefix("softmax"))))
        table.y = (scores + 2 * noise * random.gumbel(size=scores.shape)).argmax(axis=1)
    elif task == "ranking":
        table.y, table.group = np.digitize(noisy, [0, 0.8, 1.5, 2.2]).astype(float), np.arange(total) // 20
    elif task == "cox":
        death, leaving = random.exponential(np.exp(-np.clip(noisy, -5, 5))), random.exponential(2.0, total)
        table.y, table.event = np.minimum(death, leaving), (death <= leaving).astype(float)
    return table.take(slice(0, rows)), table.take(slice(rows, total))


# name: file, columns to drop, and the task that the speed benchmark gives it.
REAL = {
    "california": ("california.csv", [], "squared"),
    "california_raw": ("california_raw.csv", [], "squared"),
    "bike": ("bike_hour.csv", [], "squared"),
    "abalone": ("abalone.csv", [], "squared"),
    "red_wine": ("winequality-red.csv", [], "squared"),
    "white_wine": ("winequality-white.csv", [], "squared"),
    "adult": ("adult.csv.gz", [], "logistic"),
    "mammography": ("mammography.csv", [], "logistic"),
    "higgs": ("higgs_sample.csv", [], "logistic"),
    "letter": ("letter.csv", [], "softmax26"),
    "covertype": ("covertype_sample.csv", [], "softmax7"),
    "motor": ("fremtpl2_freq.csv.gz", [], "poisson"),
    "car_claims": ("datacar.csv", ["numclaims"], "tweedie"),
    "support": ("support.csv", [], "cox"),
    "rank": ("rank.train", [], "ranking"),
}


def load(folder, name):
    file, drop, task = REAL[name]
    if task == "ranking":
        from sklearn.datasets import load_svmlight_files

        paths = [Path(folder, f"rank.{part}") for part in ("train", "test")]
        X, y, X_test, y_test = load_svmlight_files([str(path) for path in paths])
        sizes = np.concatenate([np.loadtxt(f"{path}.query", dtype=int) for path in paths])
        X = scipy.sparse.vstack([X, X_test]).toarray().astype(np.float32)
        return Table(X, np.concatenate([y, y_test]), group=np.repeat(np.arange(len(sizes)), sizes))
    frame = pd.read_csv(Path(folder, file), sep=";" if "wine" in name else ",").drop(columns=drop)
    y = frame.pop(frame.columns[-1])
    y = pd.factorize(y, sort=True)[0] if task.startswith("softmax") else y.to_numpy(float)
    special = {
        c.lower(): frame.pop(c).to_numpy(float) for c in list(frame) if c.lower() in ("event", "exposure")
    }
    text = [column for column in frame if not pd.api.types.is_numeric_dtype(frame[column])]
    frame = frame.astype(dict.fromkeys(text, "category")).rename(
        columns=lambda column: column.replace(" ", "_")
    )
    return Table(frame if text else np.ascontiguousarray(frame, dtype=np.float32), y, **special)
