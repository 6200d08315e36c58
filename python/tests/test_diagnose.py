import warnings
from xml.etree import ElementTree

import lossmith
import numpy as np
import pytest
from lossmith import FitWarning, Loss, LossmithRegressor, diagnose

rng = np.random.default_rng(0)
AMOUNTS = np.exp(3 + 0.6 * rng.normal(size=1501))
FLAGS = 1.0 * (rng.random(1501) < 0.3)


@pytest.mark.parametrize(
    ("loss", "words", "best"),
    [
        ("squared", "the mean", AMOUNTS.mean()),
        ("poisson", "the mean", AMOUNTS.mean()),
        ("y/f + log(f)", "the mean", AMOUNTS.mean()),
        ("abs(log(f/y))", "the median", np.median(AMOUNTS)),
        (Loss("quantile", alpha=0.8), "the 80% quantile", np.quantile(AMOUNTS, 0.8)),
        ("(log(f) - log(y))^2", "geometric mean", np.exp(np.log(AMOUNTS).mean())),
        ("(f - y)^2/y", "harmonic mean", 1 / np.mean(1 / AMOUNTS)),
    ],
)
def test_the_estimand_and_the_best_constant(loss, words, best):
    found = diagnose(loss, AMOUNTS)
    assert words in found.estimates and words in repr(found)
    assert found.best_constant == pytest.approx(best, rel=1e-6)


def test_a_loss_that_is_only_near_a_statistic_is_not_given_its_name():
    assert diagnose("log(1 + ((f - y)/50)^2)", AMOUNTS).estimates not in ("the mean", "the median")
    assert "probability" in diagnose("logistic", FLAGS).estimates
    assert diagnose("logistic", FLAGS).estimates != diagnose("focal", FLAGS).estimates


def test_weights_count():
    weights = 1 + np.arange(len(AMOUNTS)) % 5 * AMOUNTS
    found, mean = diagnose("(f - y)^2", AMOUNTS, sample_weight=weights), np.average(AMOUNTS, weights=weights)
    assert found.best_constant == pytest.approx(mean)
    assert found.mean_loss == pytest.approx(np.average((AMOUNTS - mean) ** 2, weights=weights))


def test_convexity_flat_parts_and_the_domain():
    plain, capped = diagnose("absolute", AMOUNTS), diagnose("min(abs(f - y), 5)", AMOUNTS)
    assert (plain.convex, plain.no_slope, plain.domain) == (True, {}, (-np.inf, np.inf))
    assert capped.convex is False and capped.no_slope
    for (_, below), (above, _) in capped.no_slope.values():
        assert above - below == pytest.approx(10, rel=0.02)
    assert diagnose("squared_log", AMOUNTS).domain == pytest.approx((-1, np.inf), abs=1e-6)


def test_the_plot_is_well_formed_and_a_notebook_shows_it():
    found = diagnose("normal", AMOUNTS)
    assert found.best_constant == pytest.approx([AMOUNTS.mean(), AMOUNTS.std()])
    assert ElementTree.fromstring(found.svg).tag.endswith("svg")
    assert "<svg" in found._repr_html_()


def test_a_loss_without_a_minimum_is_refused():
    with pytest.raises(ValueError, match="no minimum"):
        diagnose("f - y", AMOUNTS)


def test_a_stalled_fit_warns_at_the_callers_line_and_a_good_one_does_not():
    X = np.log(AMOUNTS)[:, None]
    with pytest.warns(FitWarning, match="stalled.*auto") as caught:
        LossmithRegressor("absolute", step="newton", n_estimators=20).fit(X, AMOUNTS)
    assert caught[0].filename == __file__
    with pytest.warns(FitWarning, match="stalled"):
        lossmith.cv(X, AMOUNTS, "absolute", step="newton", n_estimators=20)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        LossmithRegressor("absolute", n_estimators=20).fit(X, AMOUNTS)
