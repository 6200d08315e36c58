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


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="threads are counted as on Linux")
def test_threads_obey_the_cores_and_n_jobs_and_else_the_limit_that_joblib_sets(run_python):
    printed = run_python("""
        import os
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        from joblib import Parallel, delayed, parallel_config
        from lossmith import LossmithRegressor

        def threads(n_jobs):
            X, seen = np.random.default_rng(0).normal(size=(20_000, 5)), []
            running = lambda: set(os.listdir("/proc/self/task"))
            before = running()
            callbacks = [lambda _: seen.append(running())]
            model = LossmithRegressor(n_estimators=1, n_jobs=n_jobs, callbacks=callbacks).fit(X, X[:, 0])

            # A calling thread keeps its last pool, so a new one shows the size of that.
            def pool_of_evaluate():
                before = running()
                model.evaluate(X, X[:, 0])
                return len(running() - before)

            with ThreadPoolExecutor(1) as caller:
                # A fit has one more thread, which waits for its pool.
                return len(seen[0] - before) - 1, caller.submit(pool_of_evaluate).result()

        with parallel_config("loky", inner_max_num_threads=1):
            print(Parallel(2)(delayed(threads)(n_jobs) for n_jobs in [None, 2]))
        os.environ.pop("OMP_NUM_THREADS", None)
        print(threads(1))
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(threads(3))
    """)
    two = min(2, len(os.sched_getaffinity(0)))
    assert printed.splitlines() == [f"[(1, 1), ({two}, {two})]", "(1, 1)", "(1, 1)"]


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
