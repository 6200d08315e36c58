"""The metrics of a distribution against closed forms, and shared trees in what reads a model."""

import numpy as np
import pytest
from lossmith import Checkpoint, Loss, LossmithClassifier, LossmithRegressor, cv, load
from numpy.testing import assert_allclose
from scipy import special, stats


def test_crps_of_a_normal_equals_its_closed_form(table):
    X, y = table
    model = LossmithRegressor("normal", n_estimators=20).fit(X, y)
    mu, sigma = model.predict(X).T
    z = (y - mu) / sigma
    crps = sigma * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert model.evaluate(X, y, "crps")["crps"] == pytest.approx(crps.mean(), rel=1e-5)


def test_crps_of_a_laplace_that_is_written_by_hand_equals_its_closed_form(table):
    X, y = table
    loss = "b = softplus(f[1]); predict = [f[0], b]; 3*(abs(y - f[0])/b + log(b))"
    model = LossmithRegressor(loss, n_estimators=20).fit(X, y)
    mu, b = model.predict(X).T
    z = abs(y - mu) / b
    assert model.evaluate(X, y, "crps")["crps"] == pytest.approx(
        (b * (z + np.exp(-z) - 0.75)).mean(), rel=1e-5
    )


@pytest.mark.parametrize("levels", [[0.1, 0.5, 0.9], [0.4, 0.6], [0.8, 0.95]])
def test_crps_of_a_few_true_quantiles_is_that_of_their_distribution(levels, rng):
    X, y = np.zeros((20_000, 1)), rng.logistic(size=20_000)
    model = LossmithRegressor(Loss("multi_quantile", alpha=levels), n_estimators=1).fit(X, y)
    # The standard logistic distribution has an expected score of 1.
    assert model.evaluate(X, y, "crps")["crps"] == pytest.approx(1, rel=0.02)


def test_coverage_of_quantiles_counts_the_labels_between_them(table):
    X, y = table
    levels = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    model = LossmithRegressor(Loss("multi_quantile", alpha=list(levels)), n_estimators=20).fit(X, y)
    r = y[:, None] - model.predict(X)
    assert model.evaluate(X, y, "coverage@0.8")["coverage@0.8"] == pytest.approx(
        np.mean((r[:, 0] >= 0) & (r[:, -1] <= 0))
    )


def test_crps_of_calibrated_intervals_is_near_that_of_the_true_noise(rng):
    X = rng.normal(size=(8000, 2))
    y = X[:, 0] + rng.normal(size=8000)
    model = LossmithRegressor(max_depth=3).fit(X[:4000], y[:4000])
    assert model.evaluate(X[4000:], y[4000:], "crps")["crps"] == pytest.approx(np.pi**-0.5, rel=0.05)


def test_the_report_shows_how_well_intervals_cover(table, tmp_path):
    X, y = table
    model = LossmithRegressor(max_depth=3).fit(X[:400], y[:400])
    low, high = model.predict_interval(X[400:], level=0.9).T
    model.report(tmp_path / "report.html", X[400:], y[400:])
    covered = np.mean((low <= y[400:]) & (y[400:] <= high))
    assert f"{covered:.1%}" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_shap_values_of_a_shared_tree_add_up_in_every_output(table):
    X, y = table
    model = LossmithClassifier(n_estimators=10, multi_strategy="multi_output_tree")
    model.fit(X, np.digitize(y, [-3, -1, 1, 3]))
    assert_allclose(model.shap_values(X).sum(axis=-1), model.predict_raw(X), atol=1e-9)


STUDENT_T = "(nu + 1)/2*log1p(((y - f[0])/s)^2/nu) + log(s) + log(nu)/2 + lgamma(nu/2) - lgamma((nu + 1)/2)"


def arch(rng, rows):
    """Features, and a signal whose own distribution has lighter tails than a normal one."""
    X = rng.random((rows, 3))
    return X, 5 * np.sin(3 * X[:, 0])


@pytest.mark.parametrize("noise", [0.3, 2])
def test_a_student_t_with_three_outputs_is_nearly_as_good_as_the_truth(noise, rng):
    X, mean = arch(rng, 4000)
    y = mean + noise * rng.standard_t(3, 4000)
    model = LossmithRegressor("s = exp(f[1]); nu = 2 + exp(f[2]); " + STUDENT_T, n_estimators=60)
    mu, log_s, log_nu = model.fit(X[:2000], y[:2000]).predict(X[2000:]).T
    found = stats.t.logpdf(y[2000:], 2 + np.exp(log_nu), mu, np.exp(log_s))
    assert found.mean() > stats.t.logpdf(y, 3, mean, noise)[2000:].mean() - 0.08


def test_learned_degrees_of_freedom_are_those_of_the_noise(rng):
    X, mean = arch(rng, 2500)
    y = mean + 0.3 * np.exp(2 * X[:, 1] - 1) * rng.standard_t(8, 2500)
    model = LossmithRegressor("s = exp(f[1]); nu = exp(learn(1.0)); " + STUDENT_T, n_estimators=100)
    assert 5 < model.fit(X, y).constants_["nu"] < 20


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_intervals_grow_with_exposures_beyond_those_of_training(loss, rng):
    X = rng.random((4000, 2))
    exposure = np.r_[np.exp(1.5 * rng.normal(size=3000)), np.full(1000, 300)]
    mean = 5 * exposure
    y = rng.poisson(mean) if loss == "poisson" else rng.gamma(4, mean / 4)
    model = LossmithRegressor(loss, n_estimators=5, max_depth=1, validation_fraction=0.7)
    model.fit(X[:3000], y[:3000], base_margin=np.log(exposure[:3000]))
    low, high = model.predict_interval(X[3000:], level=0.9, base_margin=np.log(exposure[3000:])).T
    truth = stats.poisson(1500) if loss == "poisson" else stats.gamma(4, scale=1500 / 4)
    assert 0.65 < np.median(high - low) / np.ptp(truth.interval(0.9)) < 1.6


def test_intervals_do_not_grow_with_an_offset_that_only_shifts_the_label(rng):
    X, offset = rng.random((3000, 2)), rng.uniform(100, 200, 3000)
    model = LossmithRegressor(n_estimators=5, max_depth=1, validation_fraction=0.7)
    model.fit(X, offset + rng.normal(size=3000), base_margin=offset)
    low, high = model.predict_interval(X, level=0.9, base_margin=100 * offset).T
    assert np.median(high - low) == pytest.approx(2 * 1.645, rel=0.2)


@pytest.mark.parametrize("loss", ["aft", "where(event, abs(y - f), max(y - f, 0))"])
def test_censored_labels_calibrate_no_intervals(loss, rng):
    X = rng.random((1000, 2))
    time, end = np.exp(X[:, 0] + rng.normal(size=1000)), rng.exponential(4, 1000)
    model = LossmithRegressor(loss, n_estimators=10, validation_fraction=0.5)
    assert model.fit(X, time, columns={"event": 1}).predict_interval(X).shape == (1000, 2)
    model.fit(X, np.minimum(time, end), columns={"event": time < end})
    with pytest.raises(ValueError, match="Censored"):
        model.predict_interval(X)


def test_successes_in_none_or_all_of_the_trials_are_not_censored(rng):
    X, trials = rng.random((1000, 2)), {"n": rng.integers(1, 6, 1000)}
    y, loss = rng.binomial(trials["n"], X[:, 0]), "predict = n*sigmoid(f); n*softplus(f) - y*f"
    model = LossmithRegressor(loss, n_estimators=10, validation_fraction=0.5).fit(X, y, columns=trials)
    low, high = model.predict_interval(X, level=0.9, columns=trials).T
    assert np.mean((low <= y) & (y <= high)) > 0.85


@pytest.mark.parametrize("rate", [0.1, 0.5, 1.0])
def test_a_spread_follows_the_noise_at_any_learning_rate(rate, rng):
    X = rng.random((3000, 2))
    y = X[:, 0] + rng.normal(0, np.where(X[:, 1] > 0.5, 2, 0.5))
    model = LossmithRegressor("normal", n_estimators=20, learning_rate=rate, max_depth=2).fit(X, y)
    sigma = model.predict(X)[:, 1]
    np.testing.assert_allclose(
        [np.median(sigma[X[:, 1] < 0.5]), np.median(sigma[X[:, 1] > 0.5])], [0.5, 2], rtol=0.3
    )


@pytest.mark.parametrize("usual", [0, -3.7])
def test_an_interval_holds_a_label_that_nearly_all_such_rows_have(usual, rng):
    X = rng.random((6000, 3))
    is_quiet = X[:, 0] < 0.6
    y = usual + rng.poisson(np.where(is_quiet, 0.01, 3 * X[:, 1]))
    model = LossmithRegressor(n_estimators=50, validation_fraction=0.4).fit(X[:4000], y[:4000])
    low, high = model.predict_interval(X[4000:], level=0.9)[is_quiet[4000:]].T
    assert np.mean((low <= usual) & (usual <= high)) > 0.98


def test_intervals_hold_labels_that_have_no_noise(rng):
    X = rng.integers(0, 10, (3000, 2))
    y = np.where(X[:, 0] < 5, 0.3, 7.1) + (X[:, 1] < 3)
    low, high = LossmithRegressor().fit(X[:2000], y[:2000]).predict_interval(X[2000:], level=0.9).T
    assert np.mean((low <= y[2000:]) & (y[2000:] <= high)) >= 0.9 and (high - low).max() < 0.1


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(
    "loss",
    [
        "predict = [f[0], f[1]^-0.5]; f[1]*(y - f[0])^2 - log(f[1])",
        "predict = [f[0], sqrt(2)/f[1]]; f[1]*abs(y - f[0]) - log(f[1])",
    ],
)
def test_a_precision_without_a_link_follows_the_units(loss, unit, rng):
    X, mean = arch(rng, 600)
    model = LossmithRegressor(loss, n_estimators=40, max_depth=2).fit(X, unit * rng.laplace(mean))
    mu, deviation = model.predict(X).T / unit
    assert np.abs(mu - mean).mean() < 0.4
    assert np.median(deviation) == pytest.approx(np.sqrt(2), rel=0.2)


def standardised_deviation(model, X, y):
    mu, sigma = model.predict(X).T
    return np.std((y - mu) / sigma)


def test_a_spread_is_honest_from_a_base_score(rng):
    X, mean = arch(rng, 5000)
    y = rng.normal(mean, 0.3 + X[:, 1])
    model = LossmithRegressor("normal", n_estimators=100, base_score=0).fit(X[:1000], y[:1000])
    assert standardised_deviation(model, X[1000:], y[1000:]) == pytest.approx(1, abs=0.15)


def test_a_spread_is_honest_after_an_earlier_model_of_the_same_rows(rng):
    X, mean = arch(rng, 5000)
    y = rng.normal(mean, 0.3 + X[:, 1])
    earlier = LossmithRegressor("normal", n_estimators=100).fit(X[:1000], y[:1000])
    model = LossmithRegressor("normal", n_estimators=20).fit(X[:1000], y[:1000], init_model=earlier)
    assert standardised_deviation(model, X[1000:], y[1000:]) == pytest.approx(1, abs=0.15)


def test_the_curves_of_two_stages_end_at_the_model_that_is_kept(rng):
    X, mean = arch(rng, 1500)
    y = rng.normal(mean, 0.1 + X[:, 1])
    model = LossmithRegressor("normal", n_estimators=500, early_stopping_rounds=10)
    model.fit(X[:1000], y[:1000], eval_set=[(X[1000:], y[1000:])])
    losses = -stats.norm.logpdf(y, *model.predict(X).T)
    assert model.evals_result_["train"]["loss"][-1] == pytest.approx(losses[:1000].mean())
    assert model.evals_result_["validation_0"]["loss"][-1] == pytest.approx(losses[1000:].mean())


def test_the_held_out_score_is_that_of_both_stages(rng):
    X, mean = arch(rng, 1000)
    y = rng.normal(mean, 0.1 + X[:, 1])
    model = LossmithRegressor("normal", max_depth=3).fit(X, y)
    losses = -stats.norm.logpdf(y, *model.out_of_fold_.T)
    assert model.settings_["held_out_score"] == pytest.approx(losses.mean())
    model.fit(X[:700], y[:700], eval_set=[(X[700:], y[700:])])
    losses = -stats.norm.logpdf(y, *model.predict(X).T)
    assert model.settings_["held_out_score"] == pytest.approx(losses[700:].mean())


SHAPE_AND_RATE = "a = exp(f[0]); b = exp(f[1]); predict = [a, b]; b*y - a*log(b*y) + lgamma(a)"


def gamma_table(rng, rows):
    """Features, labels, and their true shapes and rates."""
    X, signal = arch(rng, rows)
    shape = 6 * np.exp(2 * X[:, 1] - 1)
    rate = shape / np.exp(signal / 2)
    return X, rng.gamma(shape, 1 / rate), shape, rate


def test_a_gamma_in_its_shape_and_rate_is_nearly_as_good_as_the_truth(rng):
    X, y, shape, rate = gamma_table(rng, 4000)
    a, b = LossmithRegressor(SHAPE_AND_RATE, n_estimators=100).fit(X[:1000], y[:1000]).predict(X).T
    shortfall = stats.gamma.logpdf(y, shape, scale=1 / rate) - stats.gamma.logpdf(y, a, scale=1 / b)
    assert shortfall[1000:].mean() < 0.2
    assert np.corrcoef(np.log(a), np.log(shape))[0, 1] > 0.6


def test_a_dirichlet_is_nearly_as_good_as_the_truth(rng):
    def log_density(a):
        return special.gammaln(a.sum(axis=1)) + ((a - 1) * np.log(y) - special.gammaln(a)).sum(axis=1)

    X = rng.random((4000, 3))
    weights = 40 * special.softmax(2 * X, axis=1)
    y = rng.gamma(weights)
    y /= y.sum(axis=1, keepdims=True)
    loss = "a = exp(f); predict = a; total(lgamma(a) - a*log(y)) - lgamma(total(a))"
    found = LossmithRegressor(loss, n_estimators=100).fit(X[:1000], y[:1000]).predict(X)
    assert (log_density(weights) - log_density(found))[1000:].mean() < 0.25


def test_a_spread_in_all_outputs_is_resumed_explained_and_cross_validated(rng, tmp_path):
    (X, y, _, _), path = gamma_table(rng, 600), tmp_path / "checkpoint.json"
    settings = {"n_estimators": 20, "max_depth": 3}
    model = LossmithRegressor(SHAPE_AND_RATE, callbacks=[Checkpoint(path, every=15)], **settings).fit(X, y)
    a, b = load(path).predict(X).T
    assert np.corrcoef(a / b, y)[0, 1] > 0.6
    resumed = LossmithRegressor(SHAPE_AND_RATE, **settings).fit(X, y, resume=path)
    assert_allclose(resumed.predict(X), model.predict(X), rtol=1e-6)
    assert_allclose(model.shap_values(X).sum(axis=-1), model.predict_raw(X), atol=1e-9)
    (result,) = cv(X, y, SHAPE_AND_RATE, folds=3, **settings)
    assert result.rounds == 20 and result.curves["loss"].shape == (3, 20)
