"""Clusters of this test's own, on loopback, against one process."""

import os
import pickle
import threading
import warnings
from contextlib import contextmanager

import dask.array as da
import dask.dataframe as dd
import lightgbm
import lossmith
import numpy as np
import pandas as pd
import pytest
import xgboost.dask
from distributed import Client, LocalCluster, futures_of, wait
from lossmith.dask import LossmithClassifier, LossmithRegressor, _pauses
from numpy.testing import assert_allclose, assert_array_equal

LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": "127.0.0.1:0",
    "threads_per_worker": 1,
}
SMALL = {"n_estimators": 6, "max_depth": 4, "min_child_samples": 20}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=3, processes=False, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


def spread(client, frame, ends, workers=3):
    """The frame cut at these rows, with its partitions dealt out to so many workers."""
    addresses = sorted(client.nthreads())[:workers]
    parts = [
        client.submit(frame.iloc[start:end].copy, workers=[addresses[at % workers]], pure=False)
        for at, (start, end) in enumerate(zip([0, *ends], [*ends, len(frame)], strict=True))
    ]
    return dd.from_delayed(parts, meta=frame.iloc[:0], verify_meta=False)


@pytest.fixture
def frame(rng):
    """Sorted by `a`, which also decides the town and much of the label."""
    a, b = np.sort(rng.normal(size=2000)), rng.normal(size=2000)
    town = np.array(["Oslo", "Rome", "Baku", "Lima"])[np.digitize(a, [-1, 0, 1])]
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "town": np.where(a < -1.2, None, town),
            "exposure": rng.uniform(0.5, 2, size=2000),
            "y": np.exp(0.5 * a + np.sin(2 * b) / 2 + (town == "Rome") + rng.normal(scale=0.2, size=2000)),
            "weight": rng.integers(3, size=2000).astype(float),
        }
    )


FEATURES = ["a", "b", "town", "exposure"]
UNEVEN = [100, 100, 700, 750, 1900]


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_sampled_splits_give_the_model_of_one_process(client, workers, rng):
    table = pd.DataFrame(rng.normal(size=(30_000, 40))).add_prefix("x")
    y = table.x0 * table.x1 + np.sin(table.x2) + rng.normal(size=len(table))
    parts = spread(client, table.assign(y=y), [1000, 9000, 9000, 20_000, 26_000], workers)
    params = {"loss": lambda f, y: abs(f - y) ** 1.5, "n_estimators": 6, "subsample": 0.8}
    model = LossmithRegressor(**params).fit(parts.drop(columns="y"), parts.y)
    expected = lossmith.LossmithRegressor(**params).fit(table, y)
    assert_allclose(model.predict(table), expected.predict(table), atol=1e-5)


@pytest.mark.parametrize(
    "loss",
    [
        None,
        "mu = exposure*exp(f); predict = mu; mu - y*log(mu)",
        "adaptive_huber",
        "normal",
        "(f - y)^2 + 5*(mean(f) - 2)^2",
    ],
)
def test_losses_with_weights_categories_and_uneven_partitions(client, frame, loss):
    parts = spread(client, frame, UNEVEN)
    model = LossmithRegressor(loss, **SMALL).fit(parts[FEATURES], parts.y, sample_weight=parts.weight)
    expected = lossmith.LossmithRegressor(loss, **SMALL).fit(
        frame[FEATURES], frame.y, sample_weight=frame.weight
    )
    lazy = model.predict(parts)
    assert lazy.npartitions == parts.npartitions
    assert_allclose(lazy.compute(), expected.predict(frame), rtol=1e-5)


@pytest.mark.parametrize("names", [["low", "mid", "high"], [False, True, True]])
def test_partitions_may_lack_classes(client, frame, names):
    frame["y"] = np.array(names)[np.digitize(frame.a + frame.b / 10, [-0.5, 1.5])]
    parts = spread(client, frame, [0, 300, 300, 300, 1500])
    model = LossmithClassifier(**SMALL).fit(parts[FEATURES], parts.y)
    expected = lossmith.LossmithClassifier(**SMALL).fit(frame[FEATURES], frame.y)
    assert_array_equal(model.predict(parts).compute(), expected.predict(frame))
    probabilities = model.predict_proba(parts).compute()
    assert list(probabilities) == sorted(set(names))
    assert_allclose(probabilities, expected.predict_proba(frame), atol=1e-6)


def test_workers_agree_on_the_formula_of_a_function(client, frame):
    def squared_by_class(f, y):
        return sum((f[:, k] - (y == k)) ** 2 for k in range(f.shape[1]))

    frame["y"] = np.digitize(frame.a + frame.b / 10, [-0.5, 1.5])
    parts = spread(client, frame, [0, 300, 300, 300, 1500])
    model = LossmithClassifier(squared_by_class, **SMALL).fit(parts[FEATURES], parts.y)
    expected = lossmith.LossmithClassifier(squared_by_class, **SMALL).fit(frame[FEATURES], frame.y)
    assert model.loss_ == expected.loss_
    assert_array_equal(model.predict(parts).compute(), expected.predict(frame))


def test_intervals_are_calibrated_on_the_cluster_and_predicted_lazily(client, frame):
    parts = spread(client, frame[::2], [300, 300, 700])
    model = LossmithRegressor("gamma", max_depth=2, learning_rate=0.3).fit(parts[FEATURES], parts.y)
    found = model.predict_interval(spread(client, frame[1::2], [500]), level=0.8).compute()
    assert_array_equal(found, model.to_local().predict_interval(frame[1::2], level=0.8))
    assert frame.y[1::2].between(found.low, found.high).mean() == pytest.approx(0.8, abs=0.07)


def test_ordered_labels_keep_their_order(client, frame):
    ranks = np.digitize(frame.a + frame.b, [-0.5, 1.5])
    frame["y"] = pd.Categorical.from_codes(ranks, ["low", "mid", "high"], ordered=True)
    parts = spread(client, frame, UNEVEN)
    model = LossmithClassifier("ordinal", **SMALL).fit(parts[FEATURES], parts.y)
    expected = lossmith.LossmithClassifier("ordinal", **SMALL).fit(frame[FEATURES], frame.y)
    assert model.class_order_.tolist() == ["low", "mid", "high"]
    assert_allclose(model.predict_proba(parts).compute(), expected.predict_proba(frame), atol=1e-5)


def test_ordered_and_listed_categories_are_those_of_one_process(client, frame):
    frame["town"] = pd.Categorical(frame.town, ["Oslo", "Rome", "Baku", "Lima"], ordered=True)
    frame["b"] = frame.b.round() + frame.a.round()
    params = {**SMALL, "monotone_constraints": {"town": 1}, "categorical_features": ["b"]}
    parts = spread(client, frame, UNEVEN)
    model = LossmithRegressor(**params).fit(parts[FEATURES], parts.y)
    expected = lossmith.LossmithRegressor(**params).fit(frame[FEATURES], frame.y)
    assert_allclose(model.predict(frame), expected.predict(frame), atol=1e-5)


def test_arrays_with_validation_and_early_stopping(client, table, tmp_path, capsys):
    X, y = table
    margin = X[:, 0]
    params = {
        "n_estimators": 200,
        "learning_rate": 1,
        "max_depth": 2,
        "early_stopping_rounds": 3,
        "eval_metric": "mae",
    }

    def fit(kind, wrap):
        training = wrap(X[:400], (90, 3)), wrap(y[:400], 250)
        valid = {
            "eval_set": [(wrap(X[400:], 200), wrap(y[400:], 200))],
            "base_margin_eval_set": [wrap(margin[400:], 50)],
        }
        return kind(**params).fit(*training, base_margin=wrap(margin[:400], 400), **valid, verbose=True)

    expected = fit(lossmith.LossmithRegressor, lambda values, _: values)
    capsys.readouterr()
    model = fit(LossmithRegressor, da.from_array)
    assert f"{model.best_iteration_ + 4}/200" in capsys.readouterr().err
    assert (model.best_iteration_, model.best_score_) == (
        expected.best_iteration_,
        pytest.approx(expected.best_score_),
    )
    lazy = model.predict(da.from_array(X, (250, 2)), base_margin=da.from_array(margin))
    assert lazy.chunks == ((250, 250, 100),)
    model.save(tmp_path / "model.json")
    for ordinary in [
        lossmith.load(tmp_path / "model.json"),
        model.to_local(),
        pickle.loads(pickle.dumps(model)),
    ]:
        assert_array_equal(ordinary.predict(X, base_margin=margin), lazy.compute())


def test_parquet_files_with_categories_of_their_own(client, frame, tmp_path):
    frame["town"] = np.digitize(frame.a, [-1, 0, 1]).astype(str)
    for at in range(8):
        frame[250 * at : 250 * at + 250].astype({"town": "category"}).to_parquet(tmp_path / f"{at}.parquet")
    parts = dd.read_parquet(tmp_path)
    model = LossmithRegressor(**SMALL).fit(parts[FEATURES], parts.y)
    expected = lossmith.LossmithRegressor(**SMALL).fit(frame[FEATURES], frame.y)
    assert_allclose(parts.assign(p=model.predict(parts)).compute().p, expected.predict(frame), rtol=1e-5)


def test_groups_must_lie_on_one_worker(client, frame):
    frame["query"], frame["y"] = np.arange(2000) // 50, frame.y.clip(0, 3).round()
    model = LossmithRegressor("pairwise", **SMALL)
    whole, cut = spread(client, frame, UNEVEN), spread(client, frame, [1025])
    model.fit(whole[FEATURES], whole.y, group=whole["query"])
    expected = lossmith.LossmithRegressor("pairwise", **SMALL).fit(
        frame[FEATURES], frame.y, group=frame["query"]
    )
    assert_allclose(model.predict(frame), expected.predict(frame), atol=1e-5)
    with pytest.raises(ValueError, match="Partition the table by the group"):
        model.fit(cut[FEATURES], cut.y, group=cut["query"])


def test_an_error_on_one_worker_ends_the_fit_with_that_error(client, frame):
    frame.loc[705, "y"] = -1
    parts = spread(client, frame, UNEVEN)
    X, y = parts[FEATURES], parts.y
    with pytest.raises(ValueError, match=r"partition 3, row 5 .*y = -1"):
        LossmithRegressor("poisson").fit(X, y)
    with pytest.raises(ZeroDivisionError):
        LossmithRegressor(callbacks=[lambda state: 1 / (3 - state.done)]).fit(X, y)
    with pytest.raises(FileNotFoundError):
        LossmithRegressor(callbacks=[lossmith.Checkpoint("no/such/folder/model.json", 1)]).fit(X, y)
    with pytest.raises(ZeroDivisionError):
        LossmithRegressor().fit(X, y.map_partitions(lambda part: 1 / 0, meta=y))
    with pytest.raises(ValueError, match="in partition 3, y has 49 rows"):
        LossmithRegressor().fit(X, y[y > 0])
    with pytest.raises(TypeError, match="y must be a Dask"):
        LossmithRegressor().fit(X, frame.y)
    model = LossmithRegressor(callbacks=[lambda state: state.done == 2]).fit(X, y)
    assert model.n_estimators_ == 2
    with pytest.raises(TypeError, match="whole table"):
        model.evaluate(X, y)


def test_names_and_single_numbers_serve_every_partition(client, frame):
    frame["query"] = np.arange(2000) // 50
    parts, loss = spread(client, frame, UNEVEN), "mu = scale*exp(f); predict = mu; mu - y*log(mu)"
    given = {
        "sample_weight": "weight",
        "base_margin": "log(exposure)",
        "group": "query",
        "columns": {"scale": 2},
    }

    def fit(kind, table):
        X = table.drop(columns="y")
        return kind(loss, **SMALL).fit(
            X, table.y, eval_set=[(X, table.y)], columns_eval_set=[{"scale": 2}], **given
        )

    model, expected = fit(LossmithRegressor, parts), fit(lossmith.LossmithRegressor, frame)
    assert model.feature_names_in_.tolist() == ["a", "b", "town"]
    assert_allclose(*(each.evals_result_["validation_0"]["loss"] for each in (model, expected)), rtol=1e-5)
    for margin in (None, "b", 0.5):
        options = {"base_margin": margin, "columns": {"scale": np.float64(3)}}
        assert_allclose(
            model.predict(parts, **options).compute(), expected.predict(frame, **options), rtol=1e-5
        )


@pytest.mark.parametrize(("loss", "edges"), [("ordinal", [-1, 1]), ("softmax", [0])])
def test_lazy_decisions_have_the_shape_of_local_ones(client, frame, loss, edges):
    frame["y"] = np.digitize(frame.a + frame.b, edges)
    parts = spread(client, frame, UNEVEN)
    model = LossmithClassifier(loss, **SMALL).fit(parts[FEATURES], parts.y)
    assert_array_equal(model.decision_function(parts).compute(), model.decision_function(frame))


@contextmanager
def short_of_memory(client, address):
    """Has Dask itself pause a worker. It gives a function that ends the pause."""
    (worker,) = (each for each in client.cluster.workers.values() if each.address == address)
    manager, usual = worker.memory_manager, worker.memory_manager.memory_pause_fraction

    def pause_above(fraction, status):
        manager.memory_pause_fraction = fraction
        while client.cluster.scheduler.workers[worker.address].status.name != status:
            threading.Event().wait(0.02)

    pause_above(1e-9, "paused")
    try:
        yield lambda: pause_above(usual, "running")
    finally:
        pause_above(usual, "running")


@pytest.mark.parametrize("is_computed", [True, False])
def test_a_paused_worker_is_named_and_not_waited_for_for_ever(client, frame, is_computed, monkeypatch):
    monkeypatch.setattr(_pauses, "_WARNING_SECONDS", 0)
    rows = frame[["a", "b"]].to_numpy()
    X, y = client.persist([da.from_array(each, 500) + 0 for each in (rows, frame.y.to_numpy())])
    wait([X, y])
    address = min(min(holders) for holders in client.who_has(futures_of(X)).values())
    with short_of_memory(client, address) as resume:
        if not is_computed:
            X = da.from_delayed(client.submit(rows.copy, workers=[address], pure=False), rows.shape, float)
        cause = f"{address} is paused for want of memory"
        with monkeypatch.context() as impatient:
            impatient.setattr(_pauses, "_PATIENCE_SECONDS", 0)
            with pytest.warns(lossmith.FitWarning, match=cause), pytest.raises(MemoryError, match=cause):
                LossmithRegressor(**SMALL).fit(X, y)
        with warnings.catch_warnings():
            warnings.simplefilter("always", lossmith.FitWarning)
            warnings.showwarning = lambda message, *_: cause in str(message) and resume()
            model = LossmithRegressor(**SMALL).fit(X, y)
    expected = lossmith.LossmithRegressor(**SMALL).fit(rows, frame.y)
    assert_allclose(model.predict(rows), expected.predict(rows), rtol=1e-5)


TRACKER = xgboost.collective.Config(tracker_host_ip="127.0.0.1")


@pytest.mark.parametrize(
    ("loss", "params"),
    [("absolute", {}), ("adaptive_huber", {}), ("ordinal", {}), ("cauchy", {}), ("normal", {"num_class": 2})],
)
def test_our_objective_gives_xgboost_dask_the_model_of_one_process(client, loss, params, rng):
    # Each worker's labels have another scale, and one has none.
    frame = pd.DataFrame(
        {"a": rng.integers(4, size=900), "y": rng.exponential(np.repeat([0.3, 20], [600, 300]))}
    )
    frame["y"] = np.digitize(frame.y, [0.3, 10]) if loss == "ordinal" else frame.y
    parts, objective = spread(client, frame, [600, 600]), lossmith.Loss(loss).xgboost_objective()
    params = {"nthread": 1, "base_score": 0.5, "max_depth": 2, **params}
    data = xgboost.dask.DaskDMatrix(client, parts[["a"]], parts.y)
    found = xgboost.dask.train(client, params, data, 10, obj=objective, coll_cfg=TRACKER)["booster"]
    data = xgboost.DMatrix(frame[["a"]], frame.y)
    expected = xgboost.train(params, data, 10, obj=objective)
    # The start is searched from a sample, which depends on the order of the workers.
    assert_allclose(*(each.predict(data, output_margin=True) for each in (found, expected)), atol=0.02)


def test_lightgbm_dask_is_refused_where_workers_would_disagree(frame):
    # The refusal can leave a LightGBM worker waiting for ever, so these workers are processes of their own.
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster) as client:
        parts = spread(client, frame.sample(frac=1, random_state=0), [1000], workers=2)

        def fit(loss):
            objective = lossmith.Loss(loss).lightgbm_objective()
            model = lightgbm.DaskLGBMRegressor(
                objective=objective, n_estimators=20, verbose=-1, client=client
            )
            return model.fit(parts[["a", "b"]], parts.y).to_local()

        assert fit("squared").score(frame[["a", "b"]], frame.y) > 0.6
        with pytest.raises(ValueError, match="no way to reach its other workers"):
            fit("absolute")


def test_two_fits_share_a_cluster(client, frame):
    parts, models = spread(client, frame, UNEVEN), [LossmithRegressor(**SMALL) for _ in range(2)]
    threads = [threading.Thread(target=model.fit, args=(parts[FEATURES], parts.y)) for model in models]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert_array_equal(models[0].predict(frame), models[1].predict(frame))


def test_training_goes_on_when_a_worker_dies(tmp_path):
    log = tmp_path / "rounds"

    def note_and_die_once(state):
        with log.open("a") as file:
            print(state.done, file=file)
        if len(log.read_text().split()) == 5:
            os._exit(1)

    X = da.random.default_rng(0).normal(size=(24_000, 5), chunks=(3000, 5))
    y = X[:, 0] * X[:, 1] + da.sin(X[:, 2])
    params = {"loss": "huber", "n_estimators": 10, "subsample": 0.8}
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        model = LossmithRegressor(**params, callbacks=[note_and_die_once])
        model.client = client
        X, y = client.persist([X, y])
        model.fit(X, y)
        X, y = client.compute([X, y], sync=True)
    assert list(map(int, log.read_text().split())) == list(range(1, 11))
    assert_allclose(model.predict(X), lossmith.LossmithRegressor(**params).fit(X, y).predict(X), atol=1e-6)


def test_a_function_that_needs_the_number_of_classes_takes_many(client, frame):
    def smoothed(logits, labels):
        classes = logits.shape[1]
        shares = 0.9 * np.eye(classes)[labels] + 0.1 / classes
        return np.log(np.exp(logits).sum(axis=1)) - np.sum(shares * logits, axis=1)

    frame = frame[["a", "b"]].assign(label=np.arange(2000) * 12 // 2000)
    parts = spread(client, frame, [500, 1200])
    ours = LossmithClassifier(smoothed, **SMALL).fit(parts[["a", "b"]], parts.label)
    local = lossmith.LossmithClassifier(smoothed, **SMALL).fit(frame[["a", "b"]], frame.label)
    assert_allclose(ours.predict_proba(frame), local.predict_proba(frame), atol=1e-6)


def test_an_automatic_fit_stops_on_a_holdout_whoever_holds_the_rows(client, rng):
    X = pd.DataFrame(rng.normal(size=(1200, 2)), columns=["a", "b"])
    table = X.assign(y=X["a"] + rng.normal(size=1200))
    models = []
    for workers in (3, 2):
        parts = spread(client, table, [100, 100, 700], workers)
        models.append(LossmithRegressor().fit(parts[["a", "b"]], parts["y"]))
    assert models[0].settings_["judged_on"] == "a shuffled holdout"
    assert np.sqrt(np.mean((models[0].predict(X) - X["a"]) ** 2)) < 0.25
    assert_allclose(models[0].predict(X), models[1].predict(X), atol=1e-6)


def test_a_prediction_that_reads_groups_needs_each_in_one_partition(client, frame):
    frame = frame[["a", "b", "y"]].assign(race=[f"race {row // 10}" for row in range(len(frame))])
    whole, cut = spread(client, frame, [500, 500, 1200]), spread(client, frame, [505, 1200])
    loss = "predict = exp(f)/sum(exp(f), by=race); (f - y)^2"
    model = LossmithRegressor(loss, **SMALL).fit(whole.drop(columns="y"), whole.y)
    assert_allclose(model.predict(whole).compute(), model.to_local().predict(frame))
    assert_allclose(model.predict_raw(cut).compute(), model.to_local().predict_raw(frame))
    with pytest.raises(ValueError, match="several partitions"):
        model.predict(cut)
    with pytest.raises(ValueError, match="several workers"):
        model.set_params(eval_metric="rmse").fit(whole.drop(columns="y"), whole.y, eval_set=[(cut, cut.y)])


def test_several_labels_are_classified(client, frame):
    frame = frame[["a", "b"]].assign(high=frame.a > 0, wide=frame.b.abs() > 1)
    table = spread(client, frame, [700, 1400])
    model = LossmithClassifier(**SMALL).fit(table[["a", "b"]], table[["high", "wide"]])
    predicted = model.predict(table).compute()
    assert predicted.dtypes.tolist() == [bool, bool]
    assert np.mean(predicted.to_numpy() == frame[["high", "wide"]].to_numpy()) > 0.95
