"""Completes the arguments that go with each table."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any

from . import _core
from ._table import Columns, named_columns
from ._warnings import warn_user


def among(model: _core.Model, wanted: list[str], names: list[str]) -> list[str]:
    """Those of the `wanted` columns that a frame has. A feature's column matches no other spelling."""
    if not wanted:
        return []
    found = _core.match_columns([*wanted, *model.feature_names], names)
    return [name for name, at in zip(wanted, found, strict=False) if at is not None]


def unread_columns(columns: Columns | None, read: Collection[str], metrics: Any) -> list[str]:
    """The keys of `columns` that are not among those `read`, nor in a metric's formula."""
    others = [name for name in columns or {} if name not in (*read, "group")]
    return [name for name in others if not is_mentioned(name, metrics)]


def is_mentioned(name: str, metrics: Any) -> bool:
    """Whether a metric's formula may read this column."""
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(metrics)) is not None


def warn_unread(names: Iterable[str]) -> None:
    for name in names:
        warn_user(f"the loss does not read the column `{name}`, so it has no effect")


def check_columns(model: _core.Model, columns: Columns, metrics: Any) -> None:
    """Refuses an unread key that looks meant to replace a column of `X`, and warns of any other."""
    read = model.loss.columns
    unread = unread_columns(columns, [*read, *model.also_features], metrics)
    for name in unread:
        if name in model.feature_names:
            raise ValueError(f"`{name}` is a feature, which `columns` does not replace: change it in X")
        if not columns.keys() >= set(read):
            advice = [
                f"did you mean `{each}`?" for each in get_close_matches(name.strip().lower(), read, n=1)
            ]
            advice.append(f"it reads {', '.join(read)}")
            raise ValueError(f"the loss does not read the column `{name}`; {advice[0]}")
    warn_unread(unread)


def with_roles(model: _core.Model, names: list[str], extras: dict[str, Any]) -> dict[str, Any]:
    """Fills in the arguments that are `None` with the columns that had these roles in training."""
    weight, offsets, group = model.role_columns
    present = among(model, [name for name in (weight, group) if name is not None], names)
    roles = {
        "sample_weight": weight if weight in present else None,
        "base_margin": offsets if names and offsets else None,
        "group": group if group in present else None,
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
