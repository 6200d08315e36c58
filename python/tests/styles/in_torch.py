"""Losses as people write them with PyTorch, with no thought of tracing."""

import math

import torch
import torch.nn.functional as F
from torch import nn


def focal(inputs, targets, alpha=0.25, gamma=2, reduction="mean"):
    p = torch.sigmoid(inputs)
    ce = F.binary_cross_entropy_with_logits(inputs, targets.float(), reduction="none")
    p_t = p * targets + (1 - p) * (1 - targets)
    loss = (alpha * targets + (1 - alpha) * (1 - targets)) * ce * (1 - p_t) ** gamma
    if reduction == "mean":
        return loss.mean()
    return loss.sum()


class DiceLoss(nn.Module):
    def __init__(self, smooth=1.0):
        super().__init__()
        self.smooth = smooth

    def forward(self, logits, targets):
        probs = logits.sigmoid().view(-1)
        targets = targets.contiguous().view(-1)
        intersection = (probs * targets).sum()
        return 1 - (2.0 * intersection + self.smooth) / (probs.sum() + targets.sum() + self.smooth)


def pinball(output, target, tau=0.9):
    error = target - output
    return torch.mean(torch.max(tau * error, (tau - 1) * error))


def blended(input, target):
    return 0.7 * F.smooth_l1_loss(input, target, beta=0.5) + 0.3 * torch.sqrt(nn.MSELoss()(input, target))


def multiclass_focal(logits, target, gamma=2.0):
    ce = F.cross_entropy(logits, target.long(), reduction="none")
    pt = torch.exp(-ce)
    return ((1 - pt).pow(gamma) * ce).mean()


def smoothed_nll(x, target, smoothing=0.1):
    logprobs = F.log_softmax(x, dim=-1)
    nll = -logprobs.gather(dim=-1, index=target.long().unsqueeze(1)).squeeze(1)
    return ((1.0 - smoothing) * nll - smoothing * logprobs.mean(dim=-1)).mean()


def wing(pred, target, omega=10.0, epsilon=2.0):
    delta = (target - pred).abs()
    near = delta[delta < omega]
    far = delta[delta >= omega]
    C = omega - omega * math.log(1 + omega / epsilon)
    inner = omega * torch.log(1 + near / epsilon)
    outer = far - C
    return (inner.sum() + outer.sum()) / (len(inner) + len(outer))


def pearson(preds, labels):
    vx = preds - torch.mean(preds)
    vy = labels - torch.mean(labels)
    corr = torch.sum(vx * vy) / (torch.sqrt(torch.sum(vx**2) + 1e-8) * torch.sqrt(torch.sum(vy**2)))
    return 1 - corr + 0.1 * F.mse_loss(preds, labels)


def normal_likelihood(out, y):
    mu, log_sigma = out.chunk(2, dim=1)
    dist = torch.distributions.Normal(mu.squeeze(-1), log_sigma.squeeze(-1).clamp(-5, 5).exp())
    return -dist.log_prob(y).mean()


def shrinkage(pred, gt, a=10.0, c=0.2):
    error = torch.abs(pred - gt)
    weight = torch.ones_like(gt)
    weight[gt > 1] = 2.0
    loss = weight * error**2 / (1 + torch.exp(a * (c - error.detach())))
    return loss.sum() / pred.size(0)


LOSSES = {
    focal: "binary",
    DiceLoss(): "binary",
    pinball: "real",
    blended: "real",
    multiclass_focal: "classes",
    smoothed_nll: "classes",
    wing: "real",
    pearson: "real",
    normal_likelihood: "two outputs",
    shrinkage: "real",
}
