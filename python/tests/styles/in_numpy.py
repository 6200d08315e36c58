"""Losses as people write them with NumPy and SciPy, with no thought of tracing."""

import numpy as np
from scipy import special, stats


def rmsle(y_true, y_pred):
    y_true = np.asarray(y_true, dtype=float)
    y_pred = np.asarray(y_pred, dtype=float)
    assert y_true.shape == y_pred.shape
    y_pred = np.maximum(y_pred, 0)
    return float(np.sqrt(np.mean(np.square(np.log1p(y_pred) - np.log1p(y_true)))))


def huber_by_masks(y_true, y_pred, delta=1.0):
    error = y_true - y_pred
    small = np.abs(error) <= delta
    loss = np.zeros_like(error)
    loss[small] = 0.5 * error[small] ** 2
    loss[~small] = delta * (np.abs(error[~small]) - 0.5 * delta)
    return loss.sum() / len(loss)


def smape(actual, forecast):
    actual, forecast = np.array(actual), np.array(forecast)
    return 100 / len(actual) * np.sum(2 * np.abs(forecast - actual) / (np.abs(actual) + np.abs(forecast)))


def newsvendor(demand, order, underage=9.0, overage=1.0):
    shortage = np.clip(demand - order, 0, None)
    leftover = (order - demand).clip(min=0)
    return (underage * shortage + overage * leftover).mean()


def nash_sutcliffe(simulated, observed):
    valid = ~np.isnan(observed)
    simulated, observed = simulated[valid], observed[valid]
    return np.sum((observed - simulated) ** 2) / np.sum((observed - np.nanmean(observed)) ** 2)


def kling_gupta(obs, sim):
    r = np.corrcoef(obs, sim)[0, 1]
    alpha = np.std(sim, ddof=1) / np.std(obs, ddof=1)
    beta = sim.mean() / obs.mean()
    return np.sqrt((r - 1) ** 2 + (alpha - 1) ** 2 + (beta - 1) ** 2)


def concordance(y_true, y_pred):
    covariance = np.cov(y_true, y_pred, bias=True)[0][1]
    return 1 - 2 * covariance / (y_true.var() + y_pred.var() + (y_true.mean() - y_pred.mean()) ** 2)


def relative_error(prediction, truth):
    return np.linalg.norm(prediction.ravel() - truth.ravel()) / np.linalg.norm(truth.ravel())


def cross_entropy_by_dot(Y, Z):
    m = Y.shape[0]
    A = 1 / (1 + np.exp(-Z))
    cost = -(np.dot(Y.T, np.log(A)) + np.dot((1 - Y).T, np.log(1 - A))) / m
    return np.squeeze(cost)


def balanced_log_loss(y_true, y_pred, eps=1e-15):
    p = np.clip(special.expit(y_pred), eps, 1 - eps)
    n_1 = np.count_nonzero(y_true)
    n_0 = y_true.size - n_1
    return (-np.log(1 - p[y_true == 0]).sum() / n_0 - np.log(p[y_true == 1]).sum() / n_1) / 2


def smooth_auc(labels, scores):
    positives = scores[labels == 1]
    negatives = scores[labels == 0]
    margins = positives[:, np.newaxis] - negatives[np.newaxis, :]
    return np.mean(np.log1p(np.exp(-margins)))


def softmax_loss(scores, y):
    N = scores.shape[0]
    shifted = scores - np.max(scores, axis=1, keepdims=True)
    probs = np.exp(shifted)
    probs /= probs.sum(axis=1, keepdims=True)
    return -np.sum(np.log(probs[np.arange(N), y.astype(int)])) / N


def multiclass_hinge(scores, y):
    rows = np.arange(len(y))
    y = y.astype(np.int64)
    margins = np.maximum(0, scores - scores[rows, y].reshape(-1, 1) + 1.0)
    margins[rows, y] = 0
    return np.mean(np.sum(margins**2, axis=1))


def gaussian_likelihood(y, params):
    mu, log_sigma = params[:, 0], params[:, 1]
    return -stats.norm.logpdf(y, loc=mu, scale=np.exp(log_sigma)).mean()


def mean_columnwise_rmse(y_trues, y_preds):
    column_mse = np.mean(np.square(y_trues - y_preds), axis=0)
    return np.mean(np.sqrt(column_mse))


def weighted_poisson_deviance(y_true, raw_prediction, exposure):
    mu = np.exp(raw_prediction)
    deviance = 2 * (special.xlogy(y_true, y_true / mu) - y_true + mu)
    return np.average(deviance, weights=exposure)


def von_mises(theta, output):
    mu, kappa = output[:, 0], np.exp(output[:, 1])
    return -np.mean(kappa * np.cos(theta - mu) - np.log(2 * np.pi * special.i0(kappa)))


def prognostics_score(true_rul, pred_rul):
    d = pred_rul - true_rul
    score = np.empty(d.shape, dtype=np.float64)
    early = d < 0
    score[early] = np.exp(-d[early] / 13) - 1
    score[np.logical_not(early)] = np.exp(d[np.logical_not(early)] / 10) - 1
    return score.sum()


def tariff(y, y_hat):
    knots = [-50, -2, -0.5, 0, 0.5, 2, 50]
    costs = [400, 8, 1, 0, 0.25, 3, 150]
    return np.interp(y_hat - y, knots, costs).mean()


def quantile_set(y_true, y_pred):
    quantiles = [0.1, 0.5, 0.9]
    losses = []
    for i, q in enumerate(quantiles):
        errors = y_true - y_pred[:, i]
        losses.append(np.maximum(q * errors, (q - 1) * errors))
    return np.mean(np.column_stack(losses))


LOSSES = {
    rmsle: "positive",
    huber_by_masks: "real",
    smape: "positive",
    newsvendor: "positive",
    nash_sutcliffe: "real",
    kling_gupta: "positive",
    concordance: "real",
    relative_error: "real",
    cross_entropy_by_dot: "binary",
    balanced_log_loss: "binary",
    smooth_auc: "binary",
    softmax_loss: "classes",
    multiclass_hinge: "classes",
    gaussian_likelihood: "two outputs",
    mean_columnwise_rmse: "three labels",
    weighted_poisson_deviance: "counts",
    von_mises: "two outputs",
    prognostics_score: "real",
    tariff: "real",
    quantile_set: "three outputs",
}
