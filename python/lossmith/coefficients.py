"""A linear model's coefficients, with their standard errors."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _core


@dataclass(frozen=True, eq=False)
class Coefficients:
    """For each output, the intercept and then each feature's. The loss's learned constants come last."""

    names: list[str]
    """Such as `(intercept)`, `age` and `city=Ulm`. A category's levels are counted from its first."""
    outputs: list[int | None] = field(repr=False)
    """The raw score that each adds to, or `None` for a learned constant."""
    values: np.ndarray
    standard_errors: np.ndarray | None
    """If rows were given. It is NaN for a coefficient that they do not determine."""
    covariance: np.ndarray | None = field(repr=False)
    dispersion: float | None
    """Pearson's estimate, under `covariance="dispersion"`."""
    _records: list[list[str]] = field(repr=False)

    def to_pandas(self) -> Any:
        """A frame indexed by name, and with several outputs, first by output."""
        import pandas as pd

        header, *records = self._records
        keys = header[: header.index("coefficient")]
        frame = pd.DataFrame(records, columns=header).set_index(keys)[[]].assign(coefficient=self.values)
        return frame if self.standard_errors is None else frame.assign(standard_error=self.standard_errors)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Writes the file that `lossmith coefficients` does."""
        _core.write_csv(path, self._records)


def find_coefficients(model: _core.Model, table: _core.Table | None, covariance: str) -> Coefficients:
    fields = _core.coefficients(model, table, covariance)
    for name in ("values", "standard_errors"):
        fields[name] = None if fields[name] is None else np.array(fields[name])
    return Coefficients(_records=fields.pop("records"), **fields)
