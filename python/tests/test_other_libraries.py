"""Against real XGBoost and LightGBM: our trees beside theirs, and our derivatives inside them."""

import pickle

import lightgbm
import numpy as np
import pytest
import xgboost
from lossmith import Loss, LossmithClassifier, LossmithRegressor
from numpy.testing import assert_allclose
from scipy.special import softmax

LIGHTGBM = {"verbose": -1, "num_threads": 1, "boost_from_average": False}


@pytest.fixture
def discrete(rng):
    """Few distinct values, so that each has a bin in either library."""
    X = rng.integers(12, size=(2000, 5)).astype(float)
    y = X[:, 0] - 0.1 * X[:, 1] * X[:, 2] + rng.normal(size=2000)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y, rng.uniform(0.5, 2, size=2000)


@pytest.mark.parametrize(("reg_alpha", "reg_lambda"), [(0, 1), (2.5, 0.1), (0.5, 10)])
@pytest.mark.parametrize("classify", [False, True])
def test_newton_steps_give_xgboosts_predictions(discrete, classify, reg_alpha, reg_lambda):
    X, y, weights = discrete
    y = y > 2 if classify else y
    settings = {"n_estimators": 20, "max_depth": 4, "learning_rate": 0.3, "min_child_weight": 3}
    settings |= {"reg_alpha": reg_alpha, "reg_lambda": reg_lambda}
    ours = (LossmithClassifier if classify else LossmithRegressor)(step="newton", base_score=0, **settings)
    theirs = (xgboost.XGBClassifier if classify else xgboost.XGBRegressor)(
        base_score=0.5 if classify else 0, tree_method="hist", n_jobs=1, **settings
    )
    ours.fit(X, y, sample_weight=weights)
    theirs.fit(X, y, sample_weight=weights)
    assert_allclose(ours.predict_raw(X), theirs.predict(X, output_margin=True), atol=1e-4)


def train_xgboost(data, objective, rounds=20, **params):
    own = {"objective": objective} if isinstance(objective, str) else {}
    booster = xgboost.train({"nthread": 1, **own, **params}, data, rounds, obj=None if own else objective)
    return booster.predict(data, output_margin=True)


def test_xgboost_on_our_log_loss_equals_its_own(discrete):
    X, y, weights = discrete
    weights[::7] = 0
    data = xgboost.DMatrix(X, y > 2, weight=weights, base_margin=np.zeros(len(y)))
    objective = Loss(lambda f, y: np.log(1 + np.exp(f)) - y * f).xgboost_objective()
    assert_allclose(train_xgboost(data, objective), train_xgboost(data, "binary:logistic"), atol=1e-5)


def test_lightgbm_on_our_log_loss_equals_its_own(discrete):
    X, y, weights = discrete

    def train(objective):
        booster = lightgbm.train(
            {**LIGHTGBM, "objective": objective}, lightgbm.Dataset(X, y > 2, weight=weights), 20
        )
        return booster.predict(X, raw_score=True)

    assert_allclose(train(Loss("logistic").lightgbm_objective()), train("binary"), atol=1e-5)


def test_their_estimators_take_the_objectives_and_pass_weights(discrete):
    X, y, weights = discrete
    loss = Loss("squared")
    for make, ours, own in [
        (
            lambda o: xgboost.XGBRegressor(objective=o, base_score=0, n_jobs=1),
            loss.xgboost_objective(),
            "reg:squarederror",
        ),
        (lambda o: lightgbm.LGBMRegressor(objective=o, **LIGHTGBM), loss.lightgbm_objective(), "l2"),
    ]:
        models = [
            make(each).set_params(n_estimators=5).fit(X, y, sample_weight=weights) for each in (ours, own)
        ]
        assert_allclose(pickle.loads(pickle.dumps(models[0])).predict(X), models[1].predict(X), atol=1e-4)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e5])
@pytest.mark.parametrize(
    "formula", ["abs(f - y)", "sqrt(1 + (f - y)^2)", "abs(f - y)/y", "max(9*(y - f), f - y)"]
)
def test_losses_without_a_usable_hessian_train_in_any_units(table, formula, unit):
    X, y = table[0], (table[1] + 20) * unit
    loss = Loss(formula)
    start = loss.base_score(y)
    fitted = train_xgboost(xgboost.DMatrix(X, y), loss.xgboost_objective(), rounds=60, base_score=start)
    best, before, after = (loss.derivatives(f, y).value.mean() for f in (y, start, fitted))
    assert after - best < 0.15 * (before - best)


@pytest.mark.parametrize("alpha", [0.5, 0.9])
def test_a_safe_curvature_comes_near_xgboosts_own_quantiles_on_new_rows(table, alpha):
    (X, y), loss = table, Loss("quantile", alpha=alpha)
    data, params = xgboost.DMatrix(X[:400], y[:400]), {"nthread": 1}
    ours = xgboost.train(
        params | {"base_score": loss.base_score(y[:400])}, data, 100, obj=loss.xgboost_objective()
    )
    own = xgboost.train(params | {"objective": "reg:quantileerror", "quantile_alpha": alpha}, data, 100)
    found, expected = (
        loss.derivatives(each.inplace_predict(X[400:]), y[400:]).value.mean() for each in (ours, own)
    )
    assert found < 1.6 * expected


def test_the_hessian_is_exact_or_positive_on_request(table):
    X, y = table[0], table[1].astype(np.float32)
    loss, data, f = Loss("log(1 + (f - y)^2)"), xgboost.DMatrix(X, y), np.zeros(len(y))
    _, gradient, hessian = loss.derivatives(f, y)
    assert hessian.min() < 0
    assert_allclose(loss.xgboost_objective(hessian="exact")(f, data), (gradient, hessian))
    scaled, curvature = loss.xgboost_objective(hessian="safe")(f, data)
    assert curvature.min() > 0
    assert_allclose(scaled / gradient, scaled[0] / gradient[0], rtol=1e-6)


def test_softmax_trains_in_both(table):
    X, y = table[0], np.digitize(table[1], [-1, 1])
    loss = Loss("softmax")
    ours = train_xgboost(xgboost.DMatrix(X, y), loss.xgboost_objective(), num_class=3)
    params = {**LIGHTGBM, "objective": loss.lightgbm_objective(), "num_class": 3}
    theirs = lightgbm.train(params, lightgbm.Dataset(X, y), 30).predict(X)
    assert min((scores.argmax(axis=1) == y).mean() for scores in (ours, theirs)) > 0.93


def test_groups_and_columns_come_along(table, rng):
    X, y = table
    f, cost, group = rng.normal(size=600), rng.uniform(1, 2, size=600), np.arange(600) // 20
    loss = Loss("cost*(mean(f, by=group) - y)^2")
    expected = loss.derivatives(f, y, cost=cost, group=group)[1:]
    options = {"hessian": "exact", "columns": {"cost": cost}}
    assert_allclose(
        loss.xgboost_objective(**options)(f, xgboost.DMatrix(X, y, qid=group)), expected, atol=1e-6
    )
    data = lightgbm.Dataset(X, y, group=[20] * 30, params=LIGHTGBM).construct()
    assert_allclose(loss.lightgbm_objective(**options)(f, data), expected, atol=1e-6)


def test_one_objective_serves_every_fold(table):
    data, objective = xgboost.DMatrix(*table), Loss("absolute").xgboost_objective()
    scores = xgboost.cv({"nthread": 1, "eval_metric": "mae"}, data, 30, nfold=3, obj=objective)[
        "test-mae-mean"
    ]
    assert scores.iloc[-1] < 0.3 * np.abs(table[1]).mean()


def test_with_num_class_xgboost_needs_telling_what_to_predict(table):
    X, y = table[0], np.digitize(table[1], [-1, 1])
    data, objective = xgboost.DMatrix(X, y), Loss("softmax").xgboost_objective()

    def train(**params):
        return xgboost.train({"nthread": 1, "num_class": 3, **params}, data, 5, obj=objective)

    raw = train().predict(data, output_margin=True)
    assert_allclose(train().predict(data), raw.argmax(axis=1))
    assert_allclose(train(objective="multi:softprob").predict(data), softmax(raw, axis=1), atol=1e-6)


@pytest.mark.parametrize("hessian", ["exact", "safe"])
@pytest.mark.parametrize("name", ["pairwise", "lambdarank"])
def test_a_querys_weight_counts_once(name, hessian, table, rng):
    X, y = table[0], np.digitize(table[1], [-1, 1])
    f, query, weights = rng.normal(size=600), np.arange(600) // 20, rng.integers(4, size=30).astype(float)
    loss = Loss(name)
    plain = loss.xgboost_objective(hessian=hessian)(f, xgboost.DMatrix(X, y, qid=query))
    found = loss.xgboost_objective(hessian=hessian)(f, xgboost.DMatrix(X, y, qid=query, weight=weights))
    assert_allclose(found, weights[query] * plain)
    data = lightgbm.Dataset(X, y, group=[20] * 30, weight=weights[query], params=LIGHTGBM).construct()
    assert_allclose(loss.lightgbm_objective(hessian=hessian)(f, data), found)


@pytest.fixture
def costs(table, rng):
    """A loss that reads as a column what the libraries' own squared error takes as weights."""
    return Loss("cost*(f - y)^2/2"), rng.uniform(0.1, 5, size=600).astype(np.float32)


def test_columns_follow_the_rows_into_xgboosts_folds(table, costs):
    # With few distinct values, weights do not move XGBoost's bins.
    X, y, (loss, cost) = table[0].round(), table[1], costs
    objective = loss.xgboost_objective(hessian="exact", columns={"cost": cost})

    def validate(data, **options):
        def error(f, fold):
            return "error", np.abs(f - fold.get_label()).mean()

        params = {"nthread": 1, "base_score": 0, "max_depth": 2}
        return xgboost.cv(params, data, 5, custom_metric=error, **options)["test-error-mean"]

    with pytest.raises(ValueError, match=r"`cost` has 600 rows.*number_rows"):
        validate(xgboost.DMatrix(X, y), obj=objective)
    found = validate(objective.number_rows(xgboost.DMatrix(X, y)), obj=objective)
    assert_allclose(found, validate(xgboost.DMatrix(X, y, weight=cost)), rtol=1e-5)
    with pytest.raises(ValueError, match="has its own label_lower_bound"):
        objective.number_rows(xgboost.DMatrix(X, label_lower_bound=abs(y), label_upper_bound=abs(y)))


@pytest.mark.parametrize("rows", [None, range(0, 600, 2)])
def test_columns_follow_the_rows_into_lightgbms_folds(rows, table, costs):
    (X, y), (loss, cost) = table, costs

    def validate(objective, **options):
        def error(f, fold):
            return "error", np.abs(f - fold.get_label()).mean(), False

        data = lightgbm.Dataset(X, y, **options)
        params = {**LIGHTGBM, "objective": objective, "num_leaves": 4}
        data = data if rows is None else data.subset(list(rows))
        return lightgbm.cv(params, data, 5, nfold=3, stratified=False, feval=error)["valid error-mean"]

    objective = loss.lightgbm_objective(hessian="exact", columns={"cost": cost})
    assert_allclose(validate(objective), validate("l2", weight=cost), rtol=1e-5)
