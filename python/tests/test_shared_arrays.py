"""Arrays are read in place, so nothing may change them during a call, and the call must leave them as they were."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from lossmith import Loss, LossmithRegressor, cv


def fit(X, y, callback=None, learner="tree", **extras):
    model = LossmithRegressor(n_estimators=4, learner=learner, callbacks=callback and [callback])
    return model.fit(X, y, **extras)


def test_a_callback_cannot_write_to_the_features_or_to_the_array_that_they_are_part_of(table):
    whole = np.column_stack(table)
    X, validation, before = whole[:, :-1], table[0].copy(), whole.copy()
    refusals = []

    def write(_):
        for array in X, whole, whole[:5], validation:
            with pytest.raises(ValueError, match="read-only") as refusal:
                array[0] = 7
            refusals.append(refusal)

    fit(X, table[1], write, eval_set=[(validation, table[1])])
    assert len(refusals) == 16 and np.array_equal(whole, before)
    assert X.flags.writeable and whole.flags.writeable and validation.flags.writeable


def test_a_callback_cannot_free_the_features(table):
    X, y = table
    with pytest.raises(ValueError, match="cannot resize"):
        fit(X, y, lambda _: X.resize((1, 1), refcheck=False))
    assert X.shape == (600, 4)


@pytest.mark.parametrize("learner", ["tree", "linear"])
def test_labels_and_weights_are_those_that_the_fit_began_with(table, learner):
    X, y = table
    weights = np.linspace(1, 2, len(y))
    expected = fit(X, y, learner=learner, sample_weight=weights).predict(X)
    views = y[:], weights[:]

    def write(_):
        for view in views:
            view[:] = np.nan

    assert np.array_equal(fit(X, y, write, learner, sample_weight=weights).predict(X), expected)


def test_trees_do_not_see_a_write_through_an_older_view(table):
    X, y = table
    given, expected = X.copy(), fit(X, y).predict(X)
    view = given[:]
    assert np.array_equal(fit(given, y, lambda _: view.fill(1e30)).predict(X), expected)


@pytest.mark.skipif(int(pd.__version__.split(".")[0]) < 3, reason="needs copy-on-write")
def test_a_frame_that_is_written_to_leaves_the_fit_its_values(table):
    X, y = table
    frame = pd.DataFrame(np.tile(X, (2, 1)), columns=list("abcd")).iloc[:600]
    expected = fit(frame, y, learner="linear").predict(X)

    def write(_):
        frame.iloc[:300, 0] = 100.0

    assert np.array_equal(fit(frame, y, write, "linear").predict(X), expected)
    frame.iloc[0, 1] = 5.0
    assert frame.iloc[0, :2].tolist() == [100.0, 5.0]


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_fit_that_raises_releases_the_features_while_its_traceback_lives(table, error):
    X, y = table

    def fail(_):
        raise error

    with pytest.raises(error) as raised:
        fit(X, y, fail)
    assert raised.tb is not None and X.flags.writeable
    with pytest.raises(ValueError, match="row 0") as raised:
        fit(X, np.full_like(y, np.nan))
    assert raised.tb is not None and X.flags.writeable


def test_every_kind_of_array_keeps_its_flag(table, tmp_path):
    X, y = table
    frozen, whole = X.copy(), X.copy()
    view_of_frozen = whole[:]
    frozen.flags.writeable = whole.flags.writeable = False
    np.save(tmp_path / "X.npy", X)
    mapped = [np.load(tmp_path / "X.npy", mmap_mode=mode) for mode in ("r", "r+")]
    arrays = [frozen, view_of_frozen, *mapped, np.lib.stride_tricks.as_strided(X), X]
    for array in arrays:
        model = fit(array, y)
        model.predict(array)
        model.shap_values(array)
    assert [array.flags.writeable for array in [*arrays, whole]] == [0, 1, 0, 1, 1, 1, 0]


def test_the_last_of_overlapping_calls_releases_the_features(table):
    X, y = table
    model, first_began, second_began, seen = fit(X, y), threading.Event(), threading.Event(), []

    def in_first(_):
        first_began.set()
        assert second_began.wait(60)

    def in_second(_):
        second_began.set()
        first.result(60)
        model.predict(X)
        seen.append(X.flags.writeable)

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(fit, X, y, in_first)
        assert first_began.wait(60)
        with pytest.raises(ValueError, match="read-only"):
            X[0] = 0
        fit(X, y, in_second)
    assert seen == [False] * 4 and X.flags.writeable


@pytest.mark.parametrize("call", ["predict", "shap_values", "apply", "derivatives"])
def test_another_thread_finds_the_array_read_only_during_a_call(table, call):
    X, y = table
    model, array, seen = fit(X, y), np.tile(X, (50, 1)), threading.Event()
    scores = array.ravel()

    def repeat():
        for _ in range(2000):
            if seen.is_set():
                break
            Loss("squared").derivatives(scores, 0.0) if call == "derivatives" else getattr(model, call)(array)

    with ThreadPoolExecutor(1) as pool:
        calls = pool.submit(repeat)
        while not (calls.done() or seen.wait(1e-4)):
            if not array.flags.writeable:
                seen.set()
        calls.result()
    assert seen.is_set() and array.flags.writeable


def test_a_metric_cannot_write_to_the_features_of_a_cross_validation(table):
    X, y = table

    def metric(labels, predictions):
        X[0] = 0
        return 0.0

    with pytest.raises(ValueError, match="read-only"):
        cv(X, y, n_estimators=2, metric=metric)
    assert X.flags.writeable


def test_an_unfinished_iterator_does_not_hold_the_features(table):
    X, y = table
    stages = fit(X, y).staged_predict(X)
    next(stages)
    assert X.flags.writeable
