"""Functions that are written with PyTorch mean what PyTorch makes of them. `scripts/test-torch` runs this."""

import numpy as np
import pytest
from lossmith import Loss, TraceError, ops
from lossmith._trace.libraries import torch as rules
from numpy.testing import assert_allclose
from tracing import draw

torch = pytest.importorskip("torch")
nn, F, D = torch.nn, torch.nn.functional, torch.distributions

WEIGHTS = torch.tensor([1.0, 2.0, 4.0, 0.5], dtype=torch.float64)


def assert_is_that_of_torch(function, kind="real"):
    loss, rng = Loss(function), np.random.default_rng(1)
    for rows in (10, 37):
        f, y = draw(kind, rows, rng)
        scores = torch.tensor(f, requires_grad=True)
        expected = function(scores * 1, torch.tensor(y)).mean()
        expected.backward()
        found = loss.derivatives(f, y)
        assert_allclose(found.value.mean(), expected.item(), rtol=1e-6, atol=1e-7)
        assert_allclose(found.gradient / rows, scores.grad, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("module", "options", "kind"),
    [
        (nn.MSELoss, {}, "real"),
        (nn.MSELoss, {}, "labels"),
        (nn.L1Loss, {}, "real"),
        (nn.HuberLoss, {"delta": 0.7}, "real"),
        (nn.SmoothL1Loss, {"beta": 0.4}, "real"),
        (nn.BCEWithLogitsLoss, {}, "binary"),
        (nn.BCEWithLogitsLoss, {"pos_weight": torch.tensor([3.0])}, "binary"),
        (nn.BCEWithLogitsLoss, {"pos_weight": WEIGHTS, "weight": WEIGHTS + 1}, "labels"),
        (nn.CrossEntropyLoss, {}, "classes"),
        (nn.CrossEntropyLoss, {"label_smoothing": 0.1}, "labels"),
        (nn.CrossEntropyLoss, {"weight": WEIGHTS, "label_smoothing": 0.2, "ignore_index": 1}, "classes"),
        (nn.NLLLoss, {"weight": WEIGHTS}, "classes"),
        (nn.MultiMarginLoss, {"p": 2, "weight": WEIGHTS}, "classes"),
        (nn.MultiLabelSoftMarginLoss, {}, "labels"),
        (nn.SoftMarginLoss, {}, "real"),
        (nn.HingeEmbeddingLoss, {}, "binary"),
        (nn.PoissonNLLLoss, {"full": True}, "counts"),
        (nn.KLDivLoss, {}, "positive"),
    ],
)
@pytest.mark.filterwarnings("ignore:reduction")
def test_each_loss_module(module, options, kind, reduction):
    assert_is_that_of_torch(module(reduction=reduction, **options), kind)


def weighs_without_gradient(f, y):
    with torch.no_grad():
        weights = torch.exp(-(f - y).abs())
        weights /= weights.mean()
    return (weights * (f - y) ** 2).mean()


def changes_in_place(f, y):
    error = (f - y).clone()
    alias = error
    alias.mul_(2).add_(1)
    error[y > 0] = 3 * error[y > 0]
    total = torch.tensor(0.0, dtype=torch.float64)
    total += error.pow(2).sum()
    return total


def scatters(f, y):
    targets = torch.zeros(f.size(), device=f.device).scatter_(1, y.view(-1, 1), 1)
    return -(targets * f.log_softmax(1)).sum(1)


class Combined(nn.Module):
    def __init__(self):
        super().__init__()
        self.base = nn.L1Loss()
        self.register_buffer("levels", torch.tensor([0.25, 0.5, 0.75]))

    def pinball(self, error):
        return torch.max(self.levels * error, (self.levels - 1) * error).sum() / len(error)

    def forward(self, preds, target):
        assert not target.requires_grad and preds.size(0) == target.size(0)
        return self.pinball(target.unsqueeze(1) - preds) + self.base(preds[:, 1], target)


class Derived(nn.MSELoss):
    def forward(self, input, target):
        return super().forward(input, target).sqrt()


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (weighs_without_gradient, "real"),
        (changes_in_place, "real"),
        (scatters, "classes"),
        (Combined(), "three outputs"),
        (Derived(), "real"),
        (lambda f, y: (f - y) ** 2 / (f - y).abs().max().detach() + f * f.mean().item(), "real"),
        (lambda f, y: (F.one_hot(y) * f.softmax(1)).sum(0).log().mean(), "classes"),
        (
            lambda f, y: torch.std(f - y) + f.var() + f.std(unbiased=False) + torch.var(f, correction=2),
            "real",
        ),
        (lambda f, y: torch.where(f > y, f - y, torch.zeros_like(f)) * f.detach() + f.clamp(max=0.5), "real"),
        (lambda f, y: (f.unsqueeze(1) - f.unsqueeze(0)).masked_fill(y[:, None] <= y[None], 0).tanh(), "real"),
        (lambda f, y: torch.dot(f, y) / f.norm() + torch.linalg.norm(f - y, 1) + f.numel(), "real"),
        (lambda f, y: -torch.corrcoef(torch.stack([f, y]))[0, 1] + torch.logsumexp(f, 0), "real"),
        (lambda f, y: torch.masked_select(f - y, y.gt(0)).square().mean().to(y.device).type_as(y), "real"),
        (lambda f, y: F.binary_cross_entropy(f.sigmoid(), y) + F.softplus(f, beta=2).mean(), "binary"),
        (lambda f, y: F.gaussian_nll_loss(f[:, 0], y, f[:, 1].exp(), full=True), "two outputs"),
        (lambda f, y: F.margin_ranking_loss(*f.unbind(1), y.sign(), margin=0.5), "two outputs"),
        (lambda f, y: F.kl_div(f.log_softmax(1), y.softmax(dim=1), reduction="batchmean"), "labels"),
        (lambda f, y: 1 - F.cosine_similarity(f, y) + F.pairwise_distance(F.normalize(f), y), "labels"),
        (lambda f, y: (f - y).max(dim=1).values + f.min(1)[0] + f.sort(descending=True)[0][:, 1], "labels"),
        (lambda f, y: torch.cat([f, y], 1).cumsum(-1).mean(1, True) + (f - y).abs().amax(1, True), "labels"),
        (lambda f, y: (F.one_hot(y, f.shape[1]) - f.softmax(-1)).pow(2).sum(-1), "classes"),
        (lambda f, y: WEIGHTS[y] * (f @ WEIGHTS - f[torch.arange(len(y)), y]), "classes"),
        (lambda f, y: -D.Categorical(logits=f).log_prob(y), "classes"),
        (
            lambda f, y: -D.NegativeBinomial(2.5, logits=f).log_prob(y) - D.Poisson(f.exp()).log_prob(y),
            "counts",
        ),
        (lambda f, y: -D.Gamma(2.0, f).log_prob(y) - D.Weibull(f, 1.5).log_prob(y), "positive"),
        (lambda f, y: -D.LogNormal(f, 2.0).log_prob(y) - D.Exponential(f).log_prob(y), "positive"),
        (lambda f, y: -D.StudentT(3.0, f, 2.0).log_prob(y) + D.Normal(0.0, 1.0).cdf(f - y), "real"),
    ],
)
def test_values_and_gradients_are_those_of_torch(function, kind):
    assert_is_that_of_torch(function, kind)


@pytest.mark.parametrize(
    "name", sorted(rules.FUNCTIONAL.keys() - {"one_hot", "normalize", "softmax", "log_softmax"})
)
def test_each_activation_keeps_its_meaning(name):
    assert_is_that_of_torch(lambda f, y: getattr(F, name)(3 * (f - y)))


@pytest.mark.parametrize(
    "name",
    [
        "abs",
        "acos",
        "asin",
        "asinh",
        "atan",
        "atanh",
        "cos",
        "cosh",
        "digamma",
        "erf",
        "erfc",
        "exp",
        "exp2",
        "expm1",
        "i0",
        "lgamma",
        "log",
        "log10",
        "log1p",
        "log2",
        "logit",
        "neg",
        "reciprocal",
        "relu",
        "rsqrt",
        "sigmoid",
        "sin",
        "sinh",
        "sqrt",
        "square",
        "tan",
        "tanh",
    ],
)
def test_each_function_is_also_a_method(name):
    assert_is_that_of_torch(
        lambda f, y: getattr(torch, name)(f.sigmoid()) + getattr((f * y).sigmoid(), name)()
    )


def test_a_metric_that_detaches_everything_is_its_value():
    def metric(y_true, y_pred):
        return np.abs(y_true.detach().cpu().numpy() - y_pred.detach().cpu().numpy()).mean()

    assert Loss(metric).formula == "abs(y - f)"
    assert Loss(lambda f, y: F.mse_loss(f, y).item()).formula == "(f - y)^2"


def test_ops_take_tensors():
    def function(f, y, group):
        return torch.square(ops.mean(f.exp(), by=group) - y)

    assert Loss(function).formula == "(mean(exp(f), by=group) - y)^2"


def test_no_grad_around_the_trace_is_not_the_loss_s():
    with torch.no_grad():
        assert Loss(nn.MSELoss()).formula == "(f - y)^2"


SCALE = nn.Parameter(torch.ones(1))


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda f, y: torch.logcumsumexp(f, 0) - y, "logcumsumexp` cannot be traced"),
        (lambda f, y: (f.sort()[0] - y.sort()[0]).abs(), "order of the rows"),
        (lambda f, y: F.dropout(f - y), "dropout` cannot be traced"),
        (lambda f, y: SCALE * (f - y) ** 2, "ops.learn"),
    ],
)
def test_what_cannot_be_traced_gets_our_error(function, advice):
    with pytest.raises(TraceError, match=f"(?s){advice}.*test_trace_torch.py"):
        Loss(function)
