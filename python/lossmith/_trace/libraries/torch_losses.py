"""The losses of `torch.nn.functional`, which the modules of `torch.nn` call too."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from ..arrays import indexing, products, reductions
from ..arrays.axes import Rows
from ..arrays.broadcast import call, where
from ..arrays.shapes import expand_dims
from ..arrays.traced import Traced, lift
from ..errors import ShapeError, TraceError
from .ufuncs import huber

LOSSES: dict[str, Callable[..., Traced]] = {}


def _loss(function: Callable[..., Any]) -> Callable[..., Any]:
    """Enters a function for each element's loss, and for its weight in the mean if that is not 1."""

    @wraps(function)
    def reduced(*arguments: Any, reduction: str = "mean", **options: Any) -> Traced:
        if any(options.pop(name, None) is not None for name in ("size_average", "reduce")):
            raise TraceError("`size_average` and `reduce` cannot be traced: write `reduction=`")
        losses = function(*arguments, **options)
        losses, weights = losses if isinstance(losses, tuple) else (losses, None)
        if reduction == "none":
            return losses
        if reduction in ("sum", "batchmean"):
            return reductions.total(losses) / (1 if reduction == "sum" else losses.shape[0])
        return reductions.mean(losses) if weights is None else np.sum(losses) / np.sum(weights)

    LOSSES[function.__name__] = reduced
    return function


def _alike(scores: Any, target: Any) -> tuple[Traced, Traced]:
    a, b = lift(scores), lift(target)
    if a.ndim != b.ndim:
        raise ShapeError(f"the input has the shape {a.axes}, but the target has {b.axes}")
    return a, b


def _weighted(losses: Any, weight: Any) -> Any:
    return losses if weight is None else (losses * weight, weight + np.zeros_like(losses))


@_loss
def mse_loss(scores: Any, target: Any, weight: Any = None) -> Any:
    return _weighted(np.subtract(*_alike(scores, target)) ** 2, weight)


@_loss
def l1_loss(scores: Any, target: Any, weight: Any = None) -> Any:
    return _weighted(abs(np.subtract(*_alike(scores, target))), weight)


@_loss
def huber_loss(scores: Any, target: Any, *, delta: Any = 1.0, weight: Any = None) -> Traced:
    return huber(delta, np.subtract(*_alike(scores, target))) * (1 if weight is None else weight)


@_loss
def smooth_l1_loss(scores: Any, target: Any, *, beta: Any = 1.0) -> Traced:
    error = abs(np.subtract(*_alike(scores, target)))
    return where(error < beta, error**2 / (2 * beta), error - beta / 2)


@_loss
def binary_cross_entropy(scores: Any, target: Any, weight: Any = None) -> Traced:
    p, y = _alike(scores, target)
    return -(call("xlogy", y, p) + call("xlogy", 1 - y, 1 - p)) * (1 if weight is None else weight)


@_loss
def binary_cross_entropy_with_logits(
    scores: Any, target: Any, weight: Any = None, *, pos_weight: Any = None
) -> Any:
    f, y = _alike(scores, target)
    if pos_weight is None:
        losses = call("softplus", f) - y * f
    else:
        losses = pos_weight * y * call("softplus", -f) + (1 - y) * call("softplus", f)
    return losses * (1 if weight is None else weight)


def _by_class(scores: Any) -> Traced:
    x = lift(scores)
    if x.ndim not in (1, 2) or isinstance(x.axes[-1], Rows):
        raise ShapeError(f"this loss needs rows by classes, not the shape {x.axes}")
    return x


def _at_class(x: Traced, target: Traced) -> Traced:
    return indexing.take_along_axis(x, expand_dims(target, -1))[..., 0]


def _class_weights(target: Traced, weight: Any, ignore_index: Any) -> tuple[Any, Any]:
    """Whether each row counts, and its weight; `None` where they are 1."""
    counts = None if ignore_index < 0 else target != ignore_index
    weights = None if weight is None else lift(weight)[target]
    return counts, weights if counts is None else where(counts, 1.0 if weights is None else weights, 0)


@_loss
def nll_loss(scores: Any, target: Any, weight: Any = None, *, ignore_index: Any = -100) -> Any:
    counts, weights = _class_weights(lift(target), weight, ignore_index)
    losses = -_at_class(_by_class(scores), lift(target)) * (1 if weights is None else weights)
    return losses if counts is None else where(counts, losses, 0), weights


@_loss
def cross_entropy(
    scores: Any, target: Any, weight: Any = None, *, ignore_index: Any = -100, label_smoothing: Any = 0.0
) -> Any:
    logs, target = reductions.log_softmax(_by_class(scores), -1), lift(target)
    weighted = logs if weight is None else logs * weight
    if target.ndim == logs.ndim:
        losses, weights, counts = -reductions.total(weighted * target, -1), None, None
    else:
        losses, weights = nll_loss(logs, target, weight, ignore_index=ignore_index)
        counts = _class_weights(target, None, ignore_index)[0]
    if isinstance(label_smoothing, Traced) or label_smoothing:
        uniform = -reductions.mean(weighted, -1) * (1 if counts is None else counts)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform
    return losses, weights


@_loss
def multi_margin_loss(scores: Any, target: Any, p: Any = 1, margin: Any = 1.0, weight: Any = None) -> Traced:
    x, target = _by_class(scores), lift(target)
    margins = call("relu", margin - expand_dims(_at_class(x, target), -1) + x) ** p
    losses = reductions.mean(where(indexing.is_at(target, x.axes[-1]), 0, margins), -1)
    return losses * (1 if weight is None else lift(weight)[target])


@_loss
def multilabel_soft_margin_loss(scores: Any, target: Any, weight: Any = None) -> Traced:
    return reductions.mean(binary_cross_entropy_with_logits(_by_class(scores), target, weight), -1)


@_loss
def soft_margin_loss(scores: Any, target: Any) -> Traced:
    return call("softplus", -np.multiply(*_alike(scores, target)))


@_loss
def hinge_embedding_loss(scores: Any, target: Any, margin: Any = 1.0) -> Traced:
    x, y = _alike(scores, target)
    return where(y != -1, x, 0) + where(y != 1, call("relu", margin - x), 0)


@_loss
def margin_ranking_loss(input1: Any, input2: Any, target: Any, margin: Any = 0) -> Traced:
    return call("relu", margin - lift(target) * (lift(input1) - input2))


@_loss
def kl_div(scores: Any, target: Any, *, log_target: bool = False) -> Traced:
    logs, y = _alike(scores, target)
    return np.exp(y) * (y - logs) if log_target else call("xlogy", y, y) - y * logs


@_loss
def poisson_nll_loss(
    scores: Any, target: Any, log_input: bool = True, full: bool = False, *, eps: Any = 1e-8
) -> Any:
    x, y = _alike(scores, target)
    losses = np.exp(x) - y * x if log_input else x - y * np.log(x + eps)
    return losses + where(y > 1, y * np.log(y) - y + np.log(2 * math.pi * y) / 2, 0) if full else losses


@_loss
def gaussian_nll_loss(scores: Any, target: Any, var: Any, full: bool = False, eps: Any = 1e-6) -> Traced:
    error, variance = np.subtract(*_alike(scores, target)), np.maximum(lift(var), eps)
    variance = expand_dims(variance, -1) if 0 < variance.ndim < error.ndim else variance
    return (np.log(variance) + error**2 / variance + (math.log(2 * math.pi) if full else 0)) / 2


def _cosine_similarity(x1: Any, x2: Any, axis: Any = 1, eps: Any = 1e-8) -> Traced:
    a, b = (x / np.maximum(products.norm(x, 2, axis, True), eps) for x in (lift(x1), lift(x2)))
    return reductions.total(a * b, axis)


LOSSES["cosine_similarity"] = _cosine_similarity
LOSSES["pairwise_distance"] = lambda x1, x2, p=2.0, eps=1e-6, keepdims=False: products.norm(
    lift(x1) - x2 + eps, p, -1, keepdims
)
