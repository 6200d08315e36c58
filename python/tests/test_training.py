import numpy as np
import pandas as pd
import pytest
from lossmith import Checkpoint, Loss, LossmithClassifier, LossmithRegressor, Metric, load
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score


@pytest.fixture
def split(table):
    X, y = table
    return X[:400], y[:400], X[400:], y[400:]


def test_early_stopping_keeps_the_best_round(split):
    X, y, *valid = split
    model = LossmithRegressor(n_estimators=1000, learning_rate=0.5, early_stopping_rounds=5)
    curve = model.fit(X, y, eval_set=[valid]).evals_result_["validation_0"]["loss"]
    assert model.best_iteration_ == np.argmin(curve) == len(curve) - 6 == model.n_estimators_ - 1
    assert model.best_score_ == pytest.approx(np.mean((model.predict(valid[0]) - valid[1]) ** 2) / 2)


def test_a_share_can_be_held_out_even_with_a_rare_class(table):
    X, y = table[0], np.where(np.arange(600) == 0, 2, table[1] > 0)
    model = LossmithClassifier(n_estimators=1000, validation_fraction=0.25, early_stopping_rounds=5).fit(X, y)
    assert model.best_iteration_ == np.argmin(model.evals_result_["holdout"]["loss"]) < 900
    assert model.classes_.tolist() == [0, 1, 2]
    stump = LossmithRegressor(n_estimators=1, max_depth=1, validation_fraction=0.25).fit(*table)
    assert stump.importance("cover").sum() == 450


def test_metrics_are_names_formulas_and_functions(split, rng):
    (X, y, X_valid, y_valid), weights = split, rng.uniform(size=200)
    model = LossmithRegressor(n_estimators=5, eval_metric=["mae", "abs(f - y)", mean_absolute_error])
    model.fit(X, y, eval_set=[(X, y), (X_valid, y_valid)], sample_weight_eval_set=[None, weights])
    expected = [mean_absolute_error(y_valid, p, sample_weight=weights) for p in model.staged_predict(X_valid)]
    for name in ["mae", "abs(f - y)", "mean_absolute_error"]:
        assert_allclose(model.evals_result_["validation_1"][name], expected)
    assert model.evaluate(X_valid, y_valid, "mae", sample_weight=weights) == {
        "mae": pytest.approx(expected[-1])
    }


@pytest.mark.parametrize(
    "metric", ["auc", roc_auc_score, Metric(lambda y, p: roc_auc_score(y, p), "area", True)]
)
def test_early_stopping_watches_the_last_metric_in_its_direction(split, metric):
    X, y, X_valid, y_valid = split
    automatic = LossmithClassifier(early_stopping_rounds=3, eval_metric=["logloss", metric])
    plain = LossmithClassifier(**automatic.get_params() | {"n_estimators": 100})
    for model in (automatic, plain):
        model.fit(X, y > 0, eval_set=[(X_valid, y_valid > 0)])
        area = roc_auc_score(y_valid > 0, model.predict_proba(X_valid)[:, 1])
        assert model.best_score_ == pytest.approx(area)
    assert plain.best_score_ == max([*plain.evals_result_["validation_0"].values()][-1])


def test_many_classes_by_stages_rounds_and_single_rows(table):
    X, y = table[0], np.array(["low", "mid", "high"])[np.digitize(table[1], [-1, 1])]
    model = LossmithClassifier(n_estimators=6, eval_metric=log_loss).fit(X, y, eval_set=[(X, y)])
    stages = list(model.staged_predict_proba(X))
    assert_allclose(model.evals_result_["validation_0"]["log_loss"], [log_loss(y, p) for p in stages])
    assert_array_equal(stages[2], model.predict_proba(X, rounds=3))
    assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))
    assert_array_equal(next(model.staged_predict_raw(X)), model.predict_raw(X, rounds=1))
    for method in (model.predict, model.predict_proba, model.predict_raw):
        assert_array_equal(method(X[7:8]), method(X)[7:8])


def test_several_targets_and_several_outputs(table):
    X, y = table
    both = LossmithRegressor(n_estimators=5).fit(X, pd.DataFrame({"up": y, "down": -y}))
    assert_allclose(both.base_score_, [y.mean(), -y.mean()])
    assert_allclose(both.predict(X)[:, 0], -both.predict(X)[:, 1], atol=1e-6)
    spread = LossmithRegressor("normal", n_estimators=5).fit(X, y)
    assert_allclose(spread.predict(X)[:, 1], np.exp(spread.predict_raw(X)[:, 1]))


def test_a_loss_column_comes_from_the_frame_or_from_columns(table, rng):
    X, exposure = table[0], rng.uniform(0.5, 2, size=600)
    y, loss = rng.poisson(exposure * np.exp(X[:, 0])), "mu = exposure*exp(f); predict = mu; mu - y*log(mu)"
    frame = pd.DataFrame(X, columns=list("abcd")).assign(exposure=exposure)
    named = LossmithRegressor(loss, n_estimators=5).fit(frame, y)
    plain = LossmithRegressor(loss, n_estimators=5).fit(X, y, columns={"exposure": exposure})
    assert list(named.feature_names_in_) == list("abcd")
    assert_array_equal(2 * named.predict(frame), plain.predict(X, columns={"exposure": 2 * exposure}))
    for rows in (X, X[:1]):
        with pytest.raises(ValueError, match="`exposure`"):
            plain.predict(rows)


def test_a_base_margin_is_part_of_the_score(table):
    X, y = table
    margin = 3 * X[:, 0]
    model = LossmithRegressor(n_estimators=5).fit(X, y, base_margin=margin)
    rest = LossmithRegressor(n_estimators=5).fit(X, y - margin)
    assert_allclose(model.predict(X, base_margin=margin), margin + rest.predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="base margin"):
        model.predict(X[:1])


def test_groups_may_be_text_and_need_not_be_adjacent(table):
    X, y = table[0], np.digitize(table[1], [-2, 0, 2])
    group = [f"query {row % 30}" for row in range(600)]
    model = LossmithRegressor("lambdarank", n_estimators=20, eval_metric="ndcg@5")
    model.fit(X, y, group=group, eval_set=[(X, y)], group_eval_set=[group])
    assert model.evaluate(X, y, "ndcg@5", group=group)["ndcg@5"] > 0.97


def test_importance_and_constraints(table):
    X, y = pd.DataFrame(table[0], columns=list("abcd")), table[1]
    model = LossmithRegressor(
        n_estimators=10, max_depth=np.int64(2), interaction_constraints=[["a", "c"], [1]]
    )
    model.fit(X, y)
    assert (model.feature_importances_.argmax(), model.feature_importances_.sum()) == (0, pytest.approx(1))
    assert (model.importance("count").sum(), model.importance("cover").sum()) == (30, pytest.approx(12_000))
    for directions in [{"a": -1}, "(-1,0,0,0)", np.array([-1, 0, 0, 0])]:
        falling = LossmithRegressor(n_estimators=10, monotone_constraints=directions).fit(X, y)
        assert (falling.predict(X.assign(a=X.a + 1)) <= falling.predict(X)).all()


@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": -1},
        {"max_depth": 2.5},
        {"n_estimators": True},
        {"learning_rate": np.nan},
        {"subsample": 0},
        {"step": "fast"},
        {"max_bin": object()},
        {"early_stopping_rounds": 5, "n_estimators": 9},
        {"time_limit": 0},
        {"threshold_share": 2},
        {"split": "random"},
        {"monotone_constraints": {"nothing": 1}},
    ],
    ids=lambda settings: ",".join(settings),
)
def test_a_bad_parameter_is_named(params, table):
    with pytest.raises((ValueError, TypeError), match=f"`{next(iter(params))}`"):
        LossmithRegressor(**params).fit(*table)


def test_the_seed_matters_and_the_threads_do_not(rng):
    X = rng.normal(size=(5000, 6))

    def predictions(**params):
        return (
            LossmithRegressor("huber", n_estimators=5, subsample=0.5, **params)
            .fit(X, X[:, 0] ** 2)
            .predict(X)
        )

    assert_array_equal(predictions(random_state=1, n_jobs=1), predictions(random_state=1, n_jobs=3))
    assert (predictions(random_state=1) != predictions(random_state=np.random.RandomState(1))).any()


def test_a_callback_sees_each_round_and_can_stop(split, capsys):
    X, y, *valid = split
    seen = []
    model = LossmithRegressor(
        n_estimators=100, callbacks=[seen.append, lambda state: state.done == 4], verbose=True
    )
    model.fit(X, y, eval_set=[valid])
    assert [state.scores["validation_0"]["loss"] for state in seen] == model.evals_result_["validation_0"][
        "loss"
    ]
    assert model.n_estimators_ == 4
    assert "4/100" in capsys.readouterr().err
    with pytest.raises(ValueError, match="only while the callback runs"):
        seen[0].checkpoint()


@pytest.mark.parametrize(
    "params", [{"callbacks": [lambda state: 1 / 0]}, {"eval_metric": lambda y, p: 1 / 0}]
)
def test_the_users_exception_ends_the_fit(params, table):
    with pytest.raises(ZeroDivisionError):
        LossmithRegressor(n_estimators=10**9, **params).fit(*table, eval_set=[table])


def test_resuming_gives_the_unbroken_model(split, tmp_path):
    (X, y, *valid), path = split, tmp_path / "checkpoint.json"
    model = LossmithRegressor("absolute", n_estimators=20, subsample=0.7)
    unbroken = model.fit(X, y, eval_set=[valid]).predict(X), model.evals_result_
    model.set_params(callbacks=[Checkpoint(path, every=5), lambda state: state.done == 12]).fit(
        X, y, eval_set=[valid]
    )
    assert load(path).n_estimators_ == 10
    model.set_params(callbacks=None).fit(X, y, eval_set=[valid], resume=path)
    assert_array_equal(model.predict(X), unbroken[0])
    assert model.evals_result_ == unbroken[1]


def test_a_saved_model_needs_nothing_but_its_file(table, tmp_path, run_python):
    X, y = table[0], table[1] > 0
    model = LossmithRegressor("predict = sigmoid(f); softplus(f) - y*f", n_estimators=10).fit(X, y)
    model.save(tmp_path / "model.json")
    np.savez(tmp_path / "table.npz", X=X, y=y)
    run_python("""
        import numpy as np
        import lossmith

        X, y = np.load("table.npz").values()
        longer = lossmith.LossmithRegressor(n_estimators=10).fit(X, y, init_model="model.json")
        np.save("predictions.npy", [lossmith.load("model.json").predict(X), longer.predict(X)])
    """)
    loaded, longer = np.load(tmp_path / "predictions.npy")
    assert_array_equal(loaded, model.predict(X))
    assert log_loss(y, longer) < 0.7 * log_loss(y, loaded)


def test_load_gives_back_the_estimator_with_its_parameters(table, tmp_path):
    (X, y), path = table, tmp_path / "model.json"
    focal = Loss("focal", gamma=1)
    model = LossmithClassifier(focal, n_estimators=4, max_depth=2).fit(X, np.where(y > 0, "up", "down"))
    model.save(path)
    loaded = load(path)
    assert (type(loaded), loaded.max_depth, loaded.loss, loaded.loss.name) == (
        LossmithClassifier,
        2,
        focal,
        "focal",
    )
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(LossmithRegressor.load(path).predict(X), model.predict_proba(X)[:, 1])
    path.write_text(path.read_text()[:200])
    with pytest.raises(ValueError, match="cut short"):
        load(path)
    with pytest.raises(FileNotFoundError):
        model.save(tmp_path / "nowhere" / "model.json")


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e5, 0), (1, 1000)])
def test_a_loss_on_the_relative_spread_of_the_scores_starts_at_the_labels(unit, shift, rng):
    def modified_kling_gupta(obs, sim):
        r, bias = np.corrcoef(obs, sim)[0, 1], sim.mean() / obs.mean()
        return np.sqrt((r - 1) ** 2 + (bias - 1) ** 2 + (sim.std() / obs.std() / bias - 1) ** 2)

    X = rng.random((1000, 3))
    mean = shift + 5 * unit * np.sin(3 * X[:, 0])
    y = mean + unit * rng.normal(size=1000)
    model = LossmithRegressor(modified_kling_gupta, n_estimators=60).fit(X, y)
    assert modified_kling_gupta(y, model.predict(X)) < modified_kling_gupta(y, mean)


CORRELATION = """
    predict = p; dp = p - mean(p); dy = y - mean(y)
    c = mean(dp*dy)/sqrt(mean(dp^2)*mean(dy^2))
"""


@pytest.mark.parametrize(("link", "unit"), [("exp(f)", 1), ("exp(f)", 1e4), ("sigmoid(f)", 0.05)])
def test_the_kling_gupta_efficiency_trains_under_a_link(link, unit, rng):
    def distance(p):
        return np.linalg.norm(np.r_[np.corrcoef(p, y)[0, 1], p.std() / y.std(), p.mean() / y.mean()] - 1)

    X = rng.random((1000, 3))
    mean = unit * (3 + 5 * np.sin(3 * X[:, 0]))
    y = mean * rng.gamma(30, 1 / 30, 1000)
    loss = "sqrt((c - 1)^2 + (sqrt(mean(dp^2)/mean(dy^2)) - 1)^2 + (mean(p)/mean(y) - 1)^2)"
    model = LossmithRegressor(f"p = {link}{CORRELATION}{loss}", n_estimators=60).fit(X, y)
    assert distance(model.predict(X)) < distance(mean)


@pytest.mark.parametrize("link", ["sigmoid(f)", "softplus(f)", "f^2", "abs(f)", "relu(f)"])
def test_a_correlation_trains_under_a_link_that_levels_off_or_turns(link, rng):
    for _ in range(4):
        X = rng.random((500, 3))
        mean = np.sin(3 * X[:, 0])
        y = mean + 0.2 * rng.normal(size=500)
        model = LossmithRegressor(f"p = {link}{CORRELATION}1 - c", n_estimators=30).fit(X, y)
        assert np.corrcoef(model.predict(X), y)[0, 1] > np.corrcoef(mean, y)[0, 1] - 0.02
