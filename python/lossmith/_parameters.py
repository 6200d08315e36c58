"""The constructor that all estimators share."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import wraps
from typing import Any, Literal, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator

from . import _core
from .callbacks import Callback
from .loss import Loss, LossLike
from .metrics import MetricLike

Directions = Sequence[int] | Mapping[str, int]

_TRAINING_PARAMETERS = dict(_core.parameters())
_OWN_PARAMETERS = {
    "loss": "A catalogue name, a formula, the path of a `.loss` file, a function or a `Loss`.",
    "eval_metric": "Metrics to record beside the loss; early stopping watches the last.",
    "callbacks": "Functions that get a `Round` after each round, and may return `True` to stop.",
    "importance_type": "What `feature_importances_` counts: `gain`, `count` or `cover`.",
    "verbose": "Whether to show a progress bar; 0 and -1 are silent.",
}
PARAMETERS_DOC = "\n\n    Parameters\n    ----------\n" + "".join(
    f"    {name}\n        {meaning}\n" for name, meaning in (_OWN_PARAMETERS | _TRAINING_PARAMETERS).items()
)


_Constructor = TypeVar("_Constructor", bound=Callable[..., None])


def _refuse_unknown(estimator: Any, names: Iterable[str], error: type[Exception]) -> None:
    known = estimator._get_param_names()
    for name in names:
        if name.partition("__")[0] not in known:
            nearest = "".join(f"did you mean `{each}`?" for each in get_close_matches(name, known, n=1))
            advice = _core.in_place_of(name) or nearest or f"it has {', '.join(known)}"
            raise error(f"{type(estimator).__name__} has no parameter `{name}`; {advice}") from None


def _advising(constructor: _Constructor) -> _Constructor:
    """Says what replaces an unknown keyword. scikit-learn wants no `**keywords` in the signature."""

    @wraps(constructor)
    def construct(self: Any, *arguments: Any, **keywords: Any) -> None:
        try:
            constructor(self, *arguments, **keywords)
        except TypeError:
            _refuse_unknown(self, keywords, TypeError)
            raise

    return cast(_Constructor, construct)


class Parameters(BaseEstimator):
    """As scikit-learn requires, parameters are stored as they are given, and checked by `fit`."""

    @_advising
    def __init__(
        self,
        loss: "LossLike | None" = None,
        *,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        symmetric: bool | None = None,
        multi_strategy: str | None = None,
        max_bin: int = 256,
        reg_lambda: float | None = None,
        reg_alpha: float = 0.0,
        min_split_loss: float = 0.0,
        min_child_weight: float | None = None,
        min_child_samples: int = 1,
        max_delta_step: float = 0.0,
        subsample: float | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        threshold_share: float | None = None,
        monotone_constraints: Directions | Sequence[Directions] | str | None = None,
        interaction_constraints: Sequence[Sequence[int | str]] | str | None = None,
        categorical_features: Sequence[int | str] | None = None,
        also_features: Sequence[str] | None = None,
        early_stopping_rounds: int | None = None,
        validation_fraction: float | None = None,
        split: str | None = None,
        time_limit: float | None = None,
        base_score: float | None = None,
        learner: Literal["tree", "linear"] = "tree",
        step: Literal["auto", "newton", "gradient"] = "auto",
        split_rows: Literal["auto", "all"] = "auto",
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        eval_metric: MetricLike | Sequence[MetricLike] | None = None,
        callbacks: Sequence[Callback] | None = None,
        importance_type: Literal["gain", "count", "cover"] = "gain",
        verbose: bool | int = False,
    ) -> None:
        self.loss = loss
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.symmetric = symmetric
        self.multi_strategy = multi_strategy
        self.max_bin = max_bin
        self.reg_lambda = reg_lambda
        self.reg_alpha = reg_alpha
        self.min_split_loss = min_split_loss
        self.min_child_weight = min_child_weight
        self.min_child_samples = min_child_samples
        self.max_delta_step = max_delta_step
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.colsample_bylevel = colsample_bylevel
        self.colsample_bynode = colsample_bynode
        self.threshold_share = threshold_share
        self.monotone_constraints = monotone_constraints
        self.interaction_constraints = interaction_constraints
        self.categorical_features = categorical_features
        self.also_features = also_features
        self.early_stopping_rounds = early_stopping_rounds
        self.validation_fraction = validation_fraction
        self.split = split
        self.time_limit = time_limit
        self.base_score = base_score
        self.learner = learner
        self.step = step
        self.split_rows = split_rows
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.eval_metric = eval_metric
        self.callbacks = callbacks
        self.importance_type = importance_type
        self.verbose = verbose

    def set_params(self, **parameters: Any) -> Self:
        """As in scikit-learn. `loss__alpha` sets the parameter `alpha` of the loss."""
        of_loss = {
            name.removeprefix("loss__"): parameters.pop(name)
            for name in list(parameters)
            if name.startswith("loss__")
        }
        _refuse_unknown(self, parameters, ValueError)
        super().set_params(**parameters)
        if of_loss:
            if self.loss is None:
                raise ValueError(f"`loss__{next(iter(of_loss))}` needs a `loss` that has this parameter")
            self.loss = Loss(self.loss, **of_loss)
        return self

    def _training_parameters(self) -> dict[str, Any]:
        parameters = {name: getattr(self, name) for name in _TRAINING_PARAMETERS}
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            parameters["random_state"] = int.from_bytes(self.random_state.bytes(4))
        return parameters

    def __getstate__(self) -> dict[str, Any]:
        """A function is pickled as its formula: a lambda works, and loading needs no user code."""
        state = super().__getstate__()
        return {**state, "loss": Loss(self.loss)} if callable(self.loss) else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that came after the release that made the pickle gets its default."""
        parameters = inspect.signature(type(self).__init__).parameters.values()
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        super().__setstate__(defaults | state)
