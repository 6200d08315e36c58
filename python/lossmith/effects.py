"""An additive model as a base and one table for each feature or pair."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from . import _core


@dataclass(frozen=True)
class Band:
    """The values of one feature that share a row of a table."""

    label: str
    """In words, such as `above 24 up to 30`."""
    above: float | None
    up_to: float | None
    """It holds the numbers in `above < x <= up_to`. Dates are seconds since 1970."""
    levels: list[str]
    missing: bool
    """Whether it holds missing values, and levels that training did not see."""
    per_unit: bool
    """Whether the effect is a slope, to be multiplied by the value."""


@dataclass(frozen=True, eq=False)
class EffectTable:
    """What one feature, or a pair, adds to one raw score. Each array has an axis for each feature."""

    name: str
    output: int
    features: list[str]
    bands: list[list[Band]] = field(repr=False)
    """The bands of each feature."""
    effects: np.ndarray = field(repr=False)
    relativities: np.ndarray | None = field(repr=False)
    """Under a log link, the factors by which the effects multiply the prediction."""
    weights: np.ndarray | None = field(repr=False)
    """If rows were given, their weight in each cell, times their exposure if the model has one."""

    def to_pandas(self) -> Any:
        """A frame with one row for each cell, indexed by the bands' labels."""
        import pandas as pd

        labels = [[band.label for band in bands] for bands in self.bands]
        index = pd.MultiIndex.from_product(labels, names=self.features)
        columns = {"effect": self.effects, "relativity": self.relativities, "weight": self.weights}
        known = {name: values.ravel() for name, values in columns.items() if values is not None}
        return pd.DataFrame(known, index if len(labels) > 1 else index.get_level_values(0))


class Effects:
    """A model as tables. `effects["age"]` and `effects["age:power"]` are two of them.

    Attributes
    ----------
    base
        A row's raw score is its offset, plus this, plus its effect in each table. With several outputs it is
        an array.
    base_relativity
        Under a log link, what the relativities multiply. It is NaN for an output that has no such link.
    tables
        Output by output: linear effects, then single features, then pairs.
    model
        The estimator whose scores the tables give. After banding it is a new one.
    loss
        Its mean loss on the rows, if any were given.
    cost
        How far banding raised that loss.
    """

    def __init__(self, found: _core.Effects, model: Any) -> None:
        self._found, self.model = found, model
        bases = np.array(found.bases(), dtype=float).T
        self.base, self.base_relativity = bases if bases.shape[1] > 1 else bases[:, 0].tolist()
        self.loss, self.cost = found.loss_and_cost()
        self.tables = [_table(**fields) for fields in found.tables()]

    def __getitem__(self, name: str) -> EffectTable:
        for table in self.tables:
            if table.name == name:
                return table
        raise KeyError(f"there is no table `{name}`, only {[table.name for table in self.tables]}")

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Writes the base and all tables to one file, as `lossmith effects` does."""
        _core.write_csv(path, self._records)

    def __repr__(self) -> str:
        sizes = (f"{table.name} ({' by '.join(map(str, table.effects.shape))})" for table in self.tables)
        return f"<Effects: {', '.join(['a base', *sizes])}>"

    def _repr_html_(self) -> str:
        return self._html

    @cached_property
    def _records(self) -> list[list[str]]:
        return self._found.records()

    @cached_property
    def _html(self) -> str:
        return self._found.html()

    def __getstate__(self) -> dict[str, Any]:
        """The compiled tables cannot be pickled, so all that is made from them takes their place."""
        return {**vars(self), "_records": self._records, "_html": self._html, "_found": None}


def _table(bands: list[list[dict[str, Any]]], **fields: Any) -> EffectTable:
    for name in ("effects", "relativities", "weights"):
        if len(bands) == 1 and fields[name] is not None:
            fields[name] = fields[name][:, 0]
    return EffectTable(bands=[[Band(**band) for band in each] for each in bands], **fields)
