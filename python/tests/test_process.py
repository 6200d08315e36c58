"""The package as part of a Python process: imports, threads, signals and forks."""

import os
import threading

import pytest
from lossmith import Loss, LossmithRegressor


def test_a_loss_needs_only_numpy(run_python):
    printed = run_python("""
        import sys

        sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "polars", "tqdm", "dask"]))
        from lossmith import Loss

        print(Loss(lambda f, y: (f - y) ** 2).derivatives([3], [1]).gradient)
    """)
    assert printed == "[4.]"


def test_ctrl_c_from_another_thread_ends_an_endless_fit(run_python):
    # The timer's thread runs only if the fit has released the GIL.
    printed = run_python("""
        import signal, threading
        import numpy as np
        from lossmith import LossmithRegressor

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(20_000, 10))
        model = LossmithRegressor(n_estimators=2).fit(X, X[:, 0])
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        try:
            model.set_params(n_estimators=10**9).fit(X, X[:, 0])
        except KeyboardInterrupt:
            print("kept", model.n_estimators_)
    """)
    assert printed == "kept 2"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_trains_and_predicts(run_python):
    printed = run_python("""
        import multiprocessing
        import numpy as np
        from lossmith import Loss, LossmithRegressor

        X = np.random.default_rng(0).normal(size=(60_000, 5))

        def work():
            predictions = LossmithRegressor(n_estimators=10, n_jobs=2).fit(X, X[:, 0]).predict(X)
            return Loss("huber").derivatives(predictions, X[:, 0]).value.sum()

        in_parent = work()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(work) == in_parent)
    """)
    assert printed == "True"


def test_callbacks_run_on_the_calling_thread_and_the_loss_not_during_a_fit(table):
    threads, calls = set(), []

    def loss(f, y):
        calls.append(1)
        return (f - y) ** 2

    model = LossmithRegressor(Loss(loss), n_estimators=5)
    calls.clear()
    model.set_params(callbacks=[lambda _: threads.add(threading.get_ident())]).fit(*table)
    assert (threads, calls) == ({threading.get_ident()}, [])
