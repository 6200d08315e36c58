"""Tells a function's score, label, parameters and columns apart."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._columns import is_instance
from .errors import TraceError
from .text import RESERVED

# Words of an argument's name, from the most telling to the least: in `true_score` the first word decides.
# Each line has words for the label, then words for the score.
_WORDS = [
    (
        "true truth truths actual actuals obs observed observation observations gt measured gold",
        "pred preds predict predicted prediction predictions hat forecast forecasts fcst est estimate "
        "estimates estimated sim simulated simulation fitted modelled modeled",
    ),
    (
        "label labels target targets targ targs tgt real ref reference references desired correct",
        "logit logits score scores output outputs raw margin margins approx approxes prob probs proba "
        "probas probability probabilities model fit",
    ),
    ("", "f fx"),
]
# These tell less, and only as a whole name: `log_count` may well be a score, and so may `y_bar`.
_WHOLE_NAMES = [
    (
        "demand sales count counts claims outcome outcomes response relevance yt y_t",
        "input inputs out mu eta order params yp y_p yh y_out",
    ),
    ("y ys y_train y_test y_val y_valid y_batch", ""),
]
# Beside one of these, `y` is as often the score: textbooks call a network's output `y` and its target `t`.
_RIVALS_OF_Y = {"y", "ys", "t", "d", "expected", "data"}


def _words(name: str) -> list[str]:
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return words + [word[1:] for word in words if word[0] in "yf" and len(word) > 3]


def _evidence(name: str) -> int:
    """Above 0 for a label's name and below for a score's; the further, the more telling."""
    found = [*((line, _words(name)) for line in _WORDS), *((line, [name.lower()]) for line in _WHOLE_NAMES)]
    for rank, ((of_label, of_score), candidates) in enumerate(found):
        is_label, is_score = (not set(each.split()).isdisjoint(candidates) for each in (of_label, of_score))
        if is_label or is_score:
            return (len(found) - rank) * (is_label - is_score)
    return 0


def label_is_first(first: str, second: str) -> bool | None:
    """What the two names say, if anything. Of two labels' names, any other is surer than `y`."""
    a, b = _evidence(first), _evidence(second)
    only_y_tells = {a, b} == {0, 1}
    if only_y_tells and not _RIVALS_OF_Y.isdisjoint(_words(second if a else first)):
        return None
    return None if a == b or max(a, b) < 0 else a > b


def is_parameter(value: Any) -> bool:
    """Whether a formula can hold this under a name: a number, or a list of numbers."""
    if isinstance(value, list | tuple | np.ndarray):
        return 0 < len(value if np.iterable(value) else []) <= 1000 and all(map(_is_number, value))
    return _is_number(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and value == value


@dataclass(frozen=True)
class Arguments:
    parameters: list[inspect.Parameter]
    # The arguments after the first two that have a value, and those that have none.
    values: dict[str, Any]
    columns: list[str]
    # `None` where nothing tells.
    label_first: bool | None

    @classmethod
    def of(cls, function: Any, overrides: Mapping[str, Any], label_first: bool | None) -> "Arguments":
        signature = inspect.signature(
            function.forward if is_instance(function, "torch.nn", "Module") else function
        )
        variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        parameters = [each for each in signature.parameters.values() if each.kind not in variadic]
        if len(parameters) < 2:
            raise TraceError("a loss takes the raw score and the label, as in `def loss(f, y)`")
        further = {each.name: each.default for each in parameters[2:]}
        for name in further.keys() & RESERVED:
            raise TraceError(f"`{name}` means something else in a loss: rename that argument")
        for name in overrides.keys() - further.keys():
            raise ValueError(f"the loss has no parameter `{name}`; it has: {', '.join(further) or 'none'}")
        further.update(overrides)
        columns = [name for name, value in further.items() if value is inspect.Parameter.empty]
        values = {name: value for name, value in further.items() if name not in columns}
        if label_first is None:
            label_first = label_is_first(parameters[0].name, parameters[1].name)
        return cls(parameters, values, columns, label_first)

    def call(self, function: Callable[..., Any], f: Any, y: Any, further: Mapping[str, Any]) -> Any:
        values = [
            *((y, f) if self.label_first else (f, y)),
            *(further[each.name] for each in self.parameters[2:]),
        ]
        given = list(zip(self.parameters, values, strict=True))
        keywords = {each.name: value for each, value in given if each.kind is each.KEYWORD_ONLY}
        return function(*(value for each, value in given if each.name not in keywords), **keywords)

    def unclear_order(self) -> TraceError:
        first, second = (each.name for each in self.parameters[:2])
        return TraceError(
            f"the names `{first}` and `{second}` do not say which is the label, and the order changes the "
            f"loss. Write `Loss(function, label_first=True)` if `{first}` is the label, and "
            "`label_first=False` if it is the raw score; or name them as in `(f, y)` or `(y_true, y_pred)`"
        )
