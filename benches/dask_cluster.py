"""Times lossmith.dask beside xgboost.dask on one local cluster, and counts what the workers exchange.

python benches/dask_cluster.py --rows 5000000 --features 20 --rounds 50 --workers 2
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from lossmith.dask import LossmithRegressor
from xgboost import collective
from xgboost.dask import DaskXGBRegressor

PARTITION_ROWS = 250_000
MEGABYTE = 1e6


def make_table(rows: int, features: int, seed: int) -> tuple[Any, Any]:
    """A table that the workers generate, so that it never passes through the client."""
    random = da.random.default_rng(seed)
    X = random.standard_normal((rows, features), chunks=(PARTITION_ROWS, -1), dtype=np.float32)
    signal = X[:, 0] * X[:, 1] + da.sin(2 * X[:, 2]) + abs(X[:, 3]) + X[:, 4:].mean(axis=1)
    return X, signal + 0.5 * random.standard_normal(rows, chunks=PARTITION_ROWS, dtype=np.float32)


def client_peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def timed(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {
        "rows": 5_000_000,
        "features": 20,
        "rounds": 50,
        "workers": 2,
        "threads": 1,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    settings = {"n_estimators": args.rounds, "max_depth": 6, "learning_rate": 0.1}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=args.workers, threads_per_worker=args.threads, **loopback)

    with cluster, Client(cluster) as client:
        X, y = client.persist(make_table(args.rows, args.features, seed=0))
        X_test, y_test = client.compute(make_table(100_000, args.features, seed=1), sync=True)
        wait([X, y])
        ours = LossmithRegressor(**settings)
        theirs = DaskXGBRegressor(**settings, coll_cfg=collective.Config(tracker_host_ip="127.0.0.1"))
        # The workers import both libraries before any clock starts.
        client.run(lambda: [__import__(name).__name__ for name in ("lossmith.dask", "xgboost.dask")])

        before = client_peak_bytes()
        our_seconds = timed(lambda: ours.fit(X, y))
        growth = client_peak_bytes() - before
        start = LossmithRegressor(**settings | {"n_estimators": 0}).fit(X, y).traffic_
        their_seconds = timed(lambda: theirs.fit(X, y))

    for name, seconds, predictions in [
        ("lossmith", our_seconds, ours.predict(X_test)),
        ("xgboost", their_seconds, theirs.get_booster().inplace_predict(X_test)),
    ]:
        error = np.sqrt(np.mean((predictions - y_test) ** 2))
        print(f"{name:9} {seconds:6.2f} s  {seconds / our_seconds:5.2f}x  test RMSE {error:.4f}")
    print(f"table {X.nbytes / MEGABYTE:.0f} MB; the client's peak memory grew by {growth / MEGABYTE:.1f} MB")
    print(f"before the first tree: {start.exchanges} exchanges, {start.bytes / MEGABYTE:.2f} MB a worker")
    exchanges = (ours.traffic_.exchanges - start.exchanges) / args.rounds
    sent = (ours.traffic_.bytes - start.bytes) / args.rounds
    print(f"each tree: {exchanges:.1f} exchanges, {sent / MEGABYTE:.2f} MB a worker")


if __name__ == "__main__":
    main()
