"""The linear learner's coefficients and standard errors agree with statsmodels'."""

import lossmith
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lossmith import FitWarning, Loss, LossmithClassifier, LossmithRegressor
from statsmodels.miscmodels.ordinal_model import OrderedModel

pytestmark = pytest.mark.filterwarnings("error::lossmith.FitWarning")
LOG = sm.families.links.Log()
ROWS = 1500


@pytest.fixture
def X(rng):
    """Two of the numbers are nearly collinear, which is what slows coordinate descent."""
    age = rng.uniform(18, 80, ROWS)
    licence = age - 18 + rng.normal(size=ROWS)
    city = rng.choice(["Bonn", "Jena", "Kiel", "Ulm"], ROWS, p=[0.5, 0.3, 0.17, 0.03])
    return pd.DataFrame({"age": age, "licence": licence, "value": rng.normal(2e4, 5e3, ROWS), "city": city})


@pytest.fixture
def design(X):
    return sm.add_constant(pd.get_dummies(X, drop_first=True, prefix_sep="=").astype(float))


@pytest.fixture
def signal(design):
    return design.to_numpy() @ [0.5, -0.03, 0.02, 2e-5, 0.3, -0.4, 0.5]


def linear(loss, kind=LossmithRegressor, **settings):
    return kind(loss, learner="linear", **settings)


def assert_agrees(found, values, errors, tolerance=1e-3):
    """Coefficients agree to a small share of their standard errors."""
    values, errors = np.asarray(values), np.asarray(errors)
    np.testing.assert_allclose(found[0] / errors, values / errors, rtol=0, atol=tolerance)
    np.testing.assert_allclose(found[1], errors, rtol=tolerance)


def both(found, which=slice(None)):
    return found.values[which], found.standard_errors[which]


GLMS = {
    "squared": (sm.families.Gaussian(), lambda rng, f: f + rng.normal(size=ROWS) * f),
    "poisson": (sm.families.Poisson(), lambda rng, f: rng.poisson(np.exp(f) * rng.gamma(4, 0.25, ROWS))),
    "gamma": (sm.families.Gamma(LOG), lambda rng, f: rng.gamma(2, 500 * np.exp(f))),
    "tweedie": (sm.families.Tweedie(LOG, 1.5), lambda rng, f: rng.gamma(rng.poisson(np.exp(f - 1)), 300)),
    "logistic": (sm.families.Binomial(), lambda rng, f: 1.0 * (rng.logistic(size=ROWS) < f)),
}


@pytest.mark.parametrize("loss", GLMS)
def test_glms_with_weights_and_an_offset(loss, X, design, signal, rng):
    family, draw = GLMS[loss]
    weights, offset = rng.uniform(0.2, 2, ROWS), rng.normal(0, 0.3, ROWS)
    y, given = draw(rng, signal + offset), {"sample_weight": weights, "base_margin": offset}
    model = linear(loss).fit(X, y, **given)
    glm = sm.GLM(y, design, family, offset=offset, var_weights=weights)
    classic = glm.fit(scale="X2", tol=1e-12)
    assert model.n_estimators_ < 40 and model.coef_names_ == list(design.columns[1:])
    np.testing.assert_allclose(
        model.predict(X, base_margin=offset), classic.fittedvalues, rtol=1e-5, atol=1e-7
    )
    np.testing.assert_allclose(
        design @ [model.intercept_, *model.coef_], model.predict_raw(X, base_margin=0.0)
    )

    found = model.coefficients(X, y, covariance="dispersion", **given)
    assert_agrees(both(found), classic.params, classic.bse)
    assert found.dispersion == pytest.approx(classic.scale)
    np.testing.assert_allclose(found.covariance, classic.cov_params(), rtol=1e-3)
    robust = glm.fit(classic.params, method="newton", cov_type="HC0")
    assert_agrees(both(model.coefficients(X, y, **given)), robust.params, robust.bse)


def test_a_likelihood_of_ones_own_and_its_scale(X, design, signal, rng):
    y, probit = 1.0 * (rng.normal(size=ROWS) < signal), "-log(normal_cdf((2*y - 1)*f))"
    plain, robust = (sm.Probit(y, design).fit(disp=0, cov_type=kind) for kind in ("nonrobust", "HC0"))
    model = linear(probit).fit(X, y)
    assert_agrees(both(model.coefficients(X, y, covariance="hessian")), plain.params, plain.bse)
    assert_agrees(both(linear(f"1e-6*({probit})").fit(X, y).coefficients(X, y)), robust.params, robust.bse)
    with pytest.raises(ValueError, match="`dispersion` is for a deviance"):
        model.coefficients(X, y, covariance="dispersion")


@pytest.mark.parametrize(("ours", "theirs"), [("hessian", "nonrobust"), ("sandwich", "HC0")])
def test_a_learned_constant_is_estimated_with_the_coefficients(ours, theirs, X, design, signal, rng):
    y = rng.poisson(np.exp(signal) * rng.gamma(2, 0.5, ROWS))
    found = linear("negative_binomial").fit(X, y).coefficients(X, y, covariance=ours)
    start = [*sm.GLM(y, design, sm.families.Poisson()).fit().params, 0.5]
    known = sm.NegativeBinomial(y, design).fit(start, method="newton", disp=0, cov_type=theirs)
    assert_agrees(both(found, slice(-1)), known.params[:-1], known.bse[:-1])
    # Ours is the logarithm of the reciprocal of their alpha.
    alpha, error = known.params.iloc[-1], known.bse.iloc[-1]
    assert_agrees(both(found, -1), -np.log(alpha), error / alpha, 0.01)


@pytest.mark.parametrize(("ours", "theirs"), [("hessian", "nonrobust"), ("sandwich", "HC0")])
def test_classes_are_counted_from_the_first(ours, theirs, X, design, signal, rng):
    y = (np.outer(signal, [0, 1, -1]) + rng.gumbel(size=(ROWS, 3))).argmax(axis=1)
    model = linear(None, LossmithClassifier).fit(X, y)
    found = model.coefficients(X, y, covariance=ours)
    known = sm.MNLogit(y, design).fit(disp=0, cov_type=theirs)
    assert_agrees(both(found, slice(7, None)), np.ravel(known.params.T), np.ravel(known.bse.T), 0.01)
    assert (
        model.coef_.shape == (3, 6) and not model.coef_[0].any() and np.isnan(found.standard_errors[:7]).all()
    )
    assert found.to_pandas().coefficient["2", "age"] == model.coef_[2, 0]


def test_a_spread_is_fitted_together_with_its_mean(X, design, signal, rng):
    y = signal + rng.normal(size=ROWS) * np.exp(X.age / 50)
    model = linear("normal").fit(X, y)
    found, sigma = model.coefficients(X, y), model.predict(X)[:, 1]
    # At the joint optimum, each half is the GLM that the other half leaves.
    mean = sm.WLS(y, design, sigma**-2).fit()
    variance = sm.GLM(mean.resid**2, design, sm.families.Gamma(LOG)).fit(tol=1e-12)
    assert (abs(found.values - [*mean.params, *variance.params / 2]) < 1e-3 * found.standard_errors).all()


def test_an_intercept_that_cuts_replace_has_no_error(X, design, signal, rng):
    y = np.digitize(3 * signal + rng.logistic(size=ROWS), [0, 1.5, 3])
    found = linear("ordinal", LossmithClassifier).fit(X, y).coefficients(X, y, covariance="hessian")
    scales = design.std().iloc[1:]
    known = OrderedModel(y, design.iloc[:, 1:] / scales, distr="logit").fit(method="bfgs", gtol=1e-8, disp=0)
    assert_agrees(both(found, slice(1, 7)), known.params[:6] / scales, known.bse[:6] / scales, 0.01)
    assert np.isnan(found.standard_errors[0])


def test_rows_that_are_coupled(X, design, signal, rng):
    time, event = rng.exponential(np.exp(-signal)), {"event": rng.random(ROWS) < 0.7}
    model = linear("cox").fit(X, time, columns=event)
    found = model.coefficients(X, time, covariance="hessian", columns=event)
    known = sm.PHReg(time, design.iloc[:, 1:], event["event"]).fit()
    assert_agrees(both(found, slice(1, None)), known.params, known.bse)
    assert np.isnan(found.standard_errors[0])
    with pytest.raises(ValueError, match="the loss couples rows"):
        model.coefficients(X, time, columns=event)


def test_a_loss_with_a_kink_converges_but_has_no_errors(X, design, signal, rng):
    y = signal + rng.standard_t(3, ROWS)
    model = linear(Loss("quantile", alpha=0.8)).fit(X, y)
    residuals = sm.QuantReg(y, design).fit(0.8).resid
    assert model.evaluate(X, y)["loss"] == pytest.approx(
        np.mean(residuals * (0.8 - (residuals < 0))), rel=1e-3
    )
    with pytest.raises(ValueError, match="no curvature"):
        model.coefficients(X, y)
    # This one has a Hessian on one side, from which the errors would be twice too large.
    with pytest.raises(ValueError, match="has a kink"):
        linear("where(f < y, 8*(y - f), (f - y)^2)").fit(X, y).coefficients(X, y)
    assert np.isfinite(linear("huber").fit(X, y).coefficients(X, y).standard_errors).all()


def test_powers_of_a_year_are_told_apart(rng):
    year = rng.integers(2015, 2022, ROWS)[:, None]
    y = rng.poisson(np.exp(0.03 * (year[:, 0] - 2018) ** 3))
    known = sm.GLM(y, (year - 2018.0) ** [0, 1, 2, 3], sm.families.Poisson()).fit()
    X = (1.0 * year) ** [1, 2, 3]
    np.testing.assert_allclose(linear("poisson").fit(X, y).predict(X), known.fittedvalues, rtol=1e-4)


def test_a_wide_table_reaches_the_optimum(X, signal, rng):
    X, y = X.assign(street=rng.integers(0, 600, ROWS).astype(str)), signal + rng.normal(size=ROWS)
    design = pd.get_dummies(X).to_numpy(float)
    known = design @ np.linalg.lstsq(design, y, rcond=None)[0]
    np.testing.assert_allclose(linear("squared").fit(X, y).predict(X), known, atol=1e-5)


def test_outputs_and_constants_that_stand_in_for_each_other(design, signal, rng):
    X, price = design[["age"]].to_numpy(), rng.uniform(6.8, 7, ROWS)
    y = rng.poisson(np.exp(signal + 2 * (7 - price)))
    model = linear("m = f[0] + f[1]*price; exp(m) - y*m").fit(X, y, columns={"price": price})
    known = sm.GLM(y, np.c_[np.ones(ROWS), X, price, X[:, 0] * price], sm.families.Poisson()).fit()
    found = model.coefficients(X, y, covariance="hessian", columns={"price": price})
    assert_agrees(both(found), known.params, known.bse)

    licence = {"licence": design.licence}
    model = linear("slope = learn(0); (f + slope*licence - y)^2").fit(X, y, columns=licence)
    known = sm.OLS(y, design[["const", "age", "licence"]]).fit(cov_type="HC0")
    assert_agrees(both(model.coefficients(X, y, columns=licence)), known.params, known.bse)


def test_a_long_shallow_valley_has_a_start(rng):
    for _ in range(30):
        price = rng.uniform(6.8, 7, 500)
        y = rng.poisson(np.exp(2 * (7 - price)))
        model = LossmithRegressor("m = f[0] + f[1]*price; exp(m) - y*m", n_estimators=0)
        known = sm.GLM(y, sm.add_constant(price), sm.families.Poisson()).fit()
        start = model.fit(np.zeros((500, 1)), y, columns={"price": price}).base_score_
        np.testing.assert_allclose(start, known.params, atol=1e-3)


def test_collinear_constant_and_missing_features(X, design, signal, rng):
    y, gaps = signal + rng.normal(size=ROWS), rng.random((2, ROWS)) < 0.1
    X = X.assign(value=X.value.mask(gaps[0]), city=X.city.mask(gaps[1]), twice=2 * X.age, one=1.0)
    design["value"] = X.value.fillna(X.value.mean())
    design.iloc[gaps[1], 4:] = 0.0
    known = sm.OLS(y, design.assign(no_city=1.0 * gaps[1])).fit()
    model = linear("squared").fit(X, y)
    np.testing.assert_allclose(model.predict(X), known.fittedvalues, atol=1e-6)
    found = model.coefficients(X, y, covariance="dispersion")
    assert_agrees(both(found, slice(2, 7)), known.params[2:7], known.bse[2:7])
    assert found.to_pandas().standard_error[["age", "twice", "one"]].isna().all()


def test_an_unseen_level_gets_the_mean_of_the_others(X, signal):
    model = linear("squared").fit(X[["city"]], signal)
    assert model.predict({"city": "Rome"}) == pytest.approx(signal.mean(), abs=1e-5)


def test_a_level_without_claims_is_warned_of(X, signal, rng):
    y = rng.poisson(np.exp(signal)) * (X.city != "Ulm")
    with pytest.warns(FitWarning, match="`city=Ulm` has no finite optimum"):
        linear("poisson").fit(X, y)
    with pytest.warns(FitWarning, match="has no finite optimum"):
        linear(None, LossmithClassifier).fit(X, X.age > 40)


def test_errors_are_refused_away_from_the_optimum(X, signal, rng):
    y = rng.poisson(np.exp(signal))
    for model in [linear("poisson", n_estimators=10).fit(X, y), linear("poisson").fit(X[:500], y[:500])]:
        with pytest.raises(ValueError, match="not at the loss's optimum on these rows"):
            model.coefficients(X, y)
    assert not hasattr(LossmithRegressor(n_estimators=2).fit(X, y), "coef_")


@pytest.mark.parametrize("settings", [{}, {"n_estimators": 6}])
def test_checkpoints_files_and_folds(settings, X, signal, rng, tmp_path):
    y, kept = rng.poisson(np.exp(signal)), []
    model = linear("poisson", callbacks=[lambda state: kept.append(state.checkpoint())], **settings).fit(X, y)
    model.save(tmp_path / "model.lossmith")
    for again in [
        linear("poisson").fit(X, y, resume=kept[1]),
        lossmith.load(tmp_path / "model.lossmith").fit(X, y),
    ]:
        assert again.n_estimators_ == model.n_estimators_
        np.testing.assert_allclose(again.coef_, model.coef_, rtol=1e-6)
    assert lossmith.cv(X, y, "poisson", learner="linear", **settings)[0].rounds < 40
