"""Metrics agree with scikit-learn's."""

import numpy as np
import pytest
from lossmith import Loss, LossmithClassifier, LossmithRegressor
from scipy import optimize, stats
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


@pytest.mark.parametrize("loss", ["squared", "poisson", "tweedie", "predict = f^2; (f - sqrt(y))^2"])
def test_a_catalogue_loss_with_a_link_is_taken_at_the_predictions(loss, table, rng):
    X, y = table[0], 1 + rng.poisson(np.exp(table[1] / 5))
    model = LossmithRegressor(loss, n_estimators=5).fit(X, y)
    mean = model.predict(X)
    assert model.evaluate(X, y, ["poisson", "gamma", "tweedie", "rmsle"]) == pytest.approx(
        {
            "poisson": metrics.mean_poisson_deviance(y, mean) / 2,
            "gamma": metrics.mean_gamma_deviance(y, mean) / 2,
            "tweedie": metrics.mean_tweedie_deviance(y, mean, power=1.5) / 2,
            "rmsle": metrics.root_mean_squared_log_error(y, mean),
        }
    )


@pytest.mark.parametrize("loss", ["logistic", "exponential"])
def test_metrics_of_two_classes(loss, table, rng):
    X, y, w = table[0], table[1] + 3 * rng.normal(size=600) > 2, rng.random(600)
    model = LossmithClassifier(loss, n_estimators=5, max_depth=2).fit(X, y)
    p = model.predict_proba(X)[:, 1]
    names = ["logistic", "auc", "aucpr", "normalized_gini", "error"]
    assert model.evaluate(X, y, names, sample_weight=w) == pytest.approx(
        {
            "normalized_gini": 2 * metrics.roc_auc_score(y, p, sample_weight=w) - 1,
            "logistic": metrics.log_loss(y, p, sample_weight=w),
            "auc": metrics.roc_auc_score(y, p, sample_weight=w),
            "aucpr": metrics.average_precision_score(y, p, sample_weight=w),
            "error": metrics.zero_one_loss(y, model.predict(X), sample_weight=w),
        }
    )


def gini_by_pairs(rate, claims, exposure):
    """How much more often a claim has a higher rate than a year of exposure has, than a lower one."""
    return claims @ np.sign(rate[:, None] - rate) @ exposure / claims.sum() / exposure.sum()


def test_gini_is_the_same_however_the_exposure_is_given(table, rng):
    X, exposure = table[0], rng.uniform(0.1, 1, 600)
    claims = rng.poisson(exposure * np.exp(table[1] / 5))
    in_a_column = "predict = years*exp(f); years*exp(f) - y*f"
    other_link = "mu = years*softplus(f); predict = mu; mu - y*log(mu)"
    mean_second = "mu = exp(f[1]); predict = mu; (y - mu)^2*exp(-f[0]) + f[0]"
    for loss, y, given, for_one_year in [
        (other_link, claims, {"columns": {"years": exposure}}, {"columns": {"years": 1.0}}),
        (mean_second, claims, {"base_margin": np.log(exposure)}, {"base_margin": 0.0}),
        ("poisson", claims / exposure, {"sample_weight": exposure}, {}),
        ("poisson", claims, {"base_margin": np.log(exposure)}, {"base_margin": 0.0}),
        ("zero_inflated_poisson", claims, {"base_margin": np.log(exposure)}, {"base_margin": 0.0}),
        (in_a_column, claims, {"columns": {"years": exposure}}, {"columns": {"years": 1.0}}),
    ]:
        # So few leaves leave many ties.
        model = LossmithRegressor(loss, n_estimators=3, max_depth=1).fit(X, y, **given)
        index = gini_by_pairs(model.predict(X, **for_one_year).reshape(600, -1)[:, 0], claims, exposure)
        best = gini_by_pairs(claims / exposure, claims, exposure)
        assert index > 0.05
        assert model.evaluate(X, y, ["gini", "normalized_gini"], **given) == pytest.approx(
            {"gini": index, "normalized_gini": index / best}
        )
    with pytest.raises(ValueError, match="the labels must add up to more than 0"):
        model.evaluate(X, 0 * claims, "gini", **given)


def test_a_metric_that_does_not_fit_is_refused(table):
    X, y = table
    model = LossmithRegressor(n_estimators=5).fit(X, y)
    with pytest.raises(ValueError, match="does not give this model's predictions"):
        model.evaluate(X, abs(y), "poisson")
    with pytest.raises(ValueError, match="the catalogue's `tweedie` takes its place"):
        model.evaluate(X, y, "tweedie-nloglik@1.5")


@pytest.mark.parametrize("loss", ["ordinal", "softmax"])
def test_probabilities_of_classes_stand_for_their_mean(loss, table):
    X, ranks = table[0], np.digitize(table[1], [-1, 2])
    y = np.array([3, 5, 10])[ranks]
    model = LossmithClassifier(loss, n_estimators=5).fit(X, y)
    p = model.predict_proba(X)
    assert model.evaluate(X, y, ["rmse", "abs(f - y)"]) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, p @ model.classes_),
            "abs(f - y)": metrics.mean_absolute_error(ranks, p @ [0, 1, 2]),
        }
    )


def test_a_scorer_with_a_link_is_taken_at_any_estimators_predictions(table, rng):
    X, y = table[0], 1 + rng.poisson(np.exp(table[1] / 5))
    for model in [
        LossmithRegressor(n_estimators=5),
        LossmithRegressor("gamma"),
        DecisionTreeRegressor(max_depth=2),
    ]:
        expected = metrics.mean_poisson_deviance(y, model.fit(X, y).predict(X)) / 2
        assert Loss("poisson").scorer()(model, X, y) == pytest.approx(-expected)
    for model in [LossmithClassifier("exponential", n_estimators=5), DecisionTreeClassifier(max_depth=4)]:
        expected = metrics.log_loss(y > 2, model.fit(X, y > 2).predict_proba(X))
        assert Loss("logistic").scorer()(model, X, y > 2) == pytest.approx(-expected)


@pytest.mark.parametrize(
    ("loss", "shares"),
    [
        ("multi_quantile", [0, 1, 0]),
        (Loss("multi_quantile", alpha=[0.05, 0.1, 0.25, 0.5]), [0, 0, 0, 1]),
        (Loss("multi_quantile", alpha=[0.2, 0.6]), [0.25, 0.75]),
        (Loss("multi_quantile", alpha=[0.7, 0.9]), [1, 0]),
        ("total(where(f < y, [0.9, 0.5, 0.1], [0.1, 0.5, 0.9])*(f - y)^2)", [0, 1, 0]),
        ("predict = exp(f); r = exp(f) - y; total(max([-0.1, -0.5]*r, [0.9, 0.5]*r))", [0, 1]),
        ("normal", [1, 0]),
    ],
)
def test_of_several_quantiles_the_median_is_compared_with_the_label(loss, shares, table):
    X, y = table[0], table[1] + 20
    model = LossmithRegressor(loss, n_estimators=5, eval_metric="mae").fit(X, y, eval_set=[(X, y)])
    centre = model.predict(X) @ shares
    mae, rmse = metrics.mean_absolute_error(y, centre), metrics.root_mean_squared_error(y, centre)
    assert list(model.evaluate(X, y, ["mae", "abs(f - y)", "rmse"]).values()) == pytest.approx(
        [mae, mae, rmse]
    )
    assert model.evals_result_["validation_0"]["mae"][-1] == pytest.approx(mae)


def test_learned_constants_of_a_metric_are_the_models_or_are_fitted(table, rng):
    X, y = table[0], rng.negative_binomial(5, 5 / (5 + np.exp(1 + table[1] / 5)))

    def surprise(theta, mean):
        return -stats.nbinom.logpmf(y, theta, theta / (theta + mean)).mean()

    own = LossmithRegressor("negative_binomial", n_estimators=5).fit(X[:300], y[:300])
    expected = surprise(own.constants_["theta"], own.predict(X))
    assert own.evaluate(X, y, "negative_binomial")["negative_binomial"] == pytest.approx(expected)
    other = LossmithRegressor("poisson", n_estimators=5).fit(X, y)
    least = optimize.minimize_scalar(surprise, bounds=(0.1, 100), args=(other.predict(X),)).fun
    assert other.evaluate(X, y, "negative_binomial")["negative_binomial"] == pytest.approx(least)
    assert Loss("negative_binomial").scorer()(other, X, y) == pytest.approx(-least)


def test_a_tweedie_rate_weighted_by_exposure_keeps_the_total(rng):
    """As the catalogue advises. Short policies claim more a year here, as they do in real tables."""
    exposure = rng.uniform(0.02, 1, 4000)
    X, amounts = np.ones((4000, 1)), rng.poisson(0.3 * exposure**0.5) * rng.gamma(2, 500, 4000)
    rate = LossmithRegressor("tweedie", n_estimators=1).fit(X, amounts / exposure, sample_weight=exposure)
    assert rate.predict(X) @ exposure == pytest.approx(amounts.sum(), rel=1e-4)
    offset = LossmithRegressor("tweedie", n_estimators=1).fit(X, amounts, base_margin=np.log(exposure))
    assert offset.predict(X, base_margin=np.log(exposure)).sum() > 1.05 * amounts.sum()
