"""Completes the arguments that go with each table."""

from typing import Any

from . import _core
from ._table import named_columns


def with_roles(model: _core.Model, names: list[str], extras: dict[str, Any]) -> dict[str, Any]:
    """Fills in the arguments that are `None` with the columns that had these roles in training."""
    weight, offsets, group = model.role_columns
    roles = {
        "sample_weight": weight if weight in names else None,
        "base_margin": offsets if names and offsets else None,
        "group": group if group in names else None,
    }
    return {name: roles.get(name) if given is None else given for name, given in extras.items()}


def validation_sets(eval_set: Any, extras: dict[str, Any], training: dict[str, Any]) -> list[dict[str, Any]]:
    """The arguments for each pair of `eval_set`. Columns that those for `training` name keep their roles."""
    pairs = [] if eval_set is None else eval_set
    if not isinstance(pairs, list | tuple) or any(
        not isinstance(p, list | tuple) or len(p) != 2 for p in pairs
    ):
        raise TypeError("eval_set must be a list of pairs, as in `eval_set=[(X_valid, y_valid)]`")
    given = {name: entries for name, entries in extras.items() if entries is not None}
    for name, entries in given.items():
        if not isinstance(entries, list | tuple) or len(entries) != len(pairs):
            raise ValueError(f"{name}_eval_set must be a list with one entry for each pair of eval_set")
    named = {name: value for name, value in training.items() if named_columns(name, value)}
    own = [{name: entries[at] for name, entries in given.items()} for at in range(len(pairs))]
    return [{"X": X, "y": y, **named, **each} for (X, y), each in zip(pairs, own, strict=True)]
