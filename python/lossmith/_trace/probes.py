"""The small tables on which a function and its formula are compared."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .form import Form

Draw = Callable[[np.random.Generator, Any], np.ndarray]


def _between(low: float, high: float) -> Draw:
    # Single precision holds these exactly, so every library sees the same numbers.
    return lambda rng, shape: np.asarray(rng.uniform(low, high, shape), np.float32).astype(float)


def _whole(low: int, count: int) -> Draw:
    """Whole numbers from `low`, with the greatest among them and the others as far as there is room."""

    def draw(rng: np.random.Generator, shape: Any) -> np.ndarray:
        cells = np.resize([count - 1, *rng.permutation(count - 1)], np.prod(shape))
        return low + rng.permutation(cells).reshape(shape).astype(float)

    return draw


_FRACTIONS, _POSITIVE, _BINARY, _LARGE = (
    _between(0.1, 0.9),
    _between(0.5, 4),
    _whole(0, 2),
    _between(20, 2000),
)

# The rows, and how scores, labels and columns are drawn. Each kind of loss is finite on some of these, and
# the numbers of rows are prime so that no quantile falls between two rows.
_TABLES: list[tuple[int, Draw, Draw, Draw]] = [
    (7, _FRACTIONS, _FRACTIONS, _FRACTIONS),
    (11, _between(-3, 3), _BINARY, _BINARY),
    (13, _POSITIVE, _whole(1, 3), _whole(1, 3)),
    (7, _between(-4, 4), _between(-4, 4), _POSITIVE),
    (11, _FRACTIONS, _BINARY, _whole(1, 2)),
    (13, _LARGE, _LARGE, _POSITIVE),
]

# For each number of rows, the labels or classes, where the function leaves them open.
_WIDTHS = {7: 3, 11: 5, 13: 2}


class Probe(NamedTuple):
    # Rows by outputs, and rows by labels.
    f: np.ndarray
    y: np.ndarray
    columns: dict[str, np.ndarray]

    @property
    def classes(self) -> int:
        """As the compiled core counts them."""
        return self.f.shape[1] if self.f.shape[1] > 1 else int(max(self.y.max(), 1)) + 1

    @property
    def is_large(self) -> bool:
        return bool(self.f.min() >= 20)

    def take(self, rows: Any) -> "Probe":
        return Probe(
            self.f[rows], self.y[rows], {name: values[rows] for name, values in self.columns.items()}
        )


def levels(form: Form) -> dict[str, list[str]]:
    """For each column of text, the levels that the loss names, and one that it does not."""
    named: dict[str, list[str]] = {}
    for column, level in form.recording.levels.values():
        named.setdefault(column, []).append(level)
    return {column: [*each, "_".join(each) + "_"] for column, each in named.items()}


def probes(form: Form) -> Iterator[Probe]:
    rng, active, text = np.random.default_rng(0), form.recording, levels(form)
    shapes = {rows: form.shape_near(width) for rows, width in _WIDTHS.items()}

    def draw(name: str, usual: Draw, at: int, classes: int) -> Draw:
        if name in text:
            return _whole(0, len(text[name]))
        if name == "y" and form.needs_classes:
            return _whole(0, min(classes, active.indices.get("y") or classes))
        if at % 2 and name in active.indices:
            return _whole(0, active.indices[name] or classes)
        return _BINARY if at % 2 and name in active.conditions else usual

    for at, (rows, score, label, column) in enumerate(_TABLES):
        labels, classes, outputs = shapes[rows]
        names = dict.fromkeys([*form.run.arguments.columns, *sorted(active.columns)])
        columns = {name: draw(name, column, at, classes)(rng, rows) for name in names}
        probe = Probe(
            score(rng, (rows, outputs)), draw("y", label, at, classes)(rng, (rows, labels)), columns
        )
        if active.has_quantile and not form.reading.by_row:
            # Libraries differ in how a quantile lies between two rows. Among many equal rows they agree.
            probe = probe.take(np.tile(np.arange(rows), 101 if form.calls("pairs") else 1001))
        yield probe
