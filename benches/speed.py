"""Times lossmith beside other boosters in one process: fit, predict, peak memory and test loss.

A cell is a table and then settings, such as `1000000x28`, `100000x200,sparse,logistic,depth=8` or
`adult,leaves=31,threads=1,valid`. Real tables are read from `--data`.
Without cells, it runs the whole matrix.

For peak memory, set MALLOC_MMAP_THRESHOLD_=65536: otherwise a library can reuse what the last one freed.
That slows every library, so take times without it.
"""

import argparse
import ctypes
import gc
import re
import time
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
import tables
from libraries import LIBRARIES, Job, UnsupportedError, test_loss

MATRIX = [
    *["1000x8", "16512x8,trees=1000", "100000x28", "1000000x28", "10000000x8", "100000x200", "10000x2000"],
    *["200000x30,missing", "200000x30,categorical", "200000x220,onehot", "200000x1000,sparse"],
    *[
        "200000x30,depth=3",
        "200000x30,depth=9",
        "200000x30,depth=12",
        "200000x30,leaves=31",
        "200000x30,leaves=255",
    ],
    *[
        f"200000x30,{task}"
        for task in ("logistic", "absolute", "quantile", "tweedie", "focal", "ranking", "cox")
    ],
    *[
        "50000x30,softmax7",
        "50000x30,softmax26",
        "200000x30,threads=1",
        "200000x30,valid",
        "1000000x28,logistic",
    ],
    # Narrow tables and shallow trees leave the least to gain.
    *["30000x12,logistic", "100000x8,logistic,threads=1", "1000000x8,logistic", "1000000x10,depth=3"],
]

# The same libraries with their own ways of looking at fewer rows or fewer bits, and lossmith without its way.
VARIANTS = {
    "lossmith-all": ("lossmith", {"split_rows": "all"}),
    "hessboost-half": ("hessboost", {"subsample": 0.5}),
    "xgboost-half": ("xgboost", {"subsample": 0.5}),
    "lightgbm-goss": ("lightgbm", {"data_sample_strategy": "goss"}),
    "lightgbm-quantised": ("lightgbm", {"use_quantized_grad": True}),
}


@dataclass
class Result:
    fit: float
    first_call: float
    predict: float
    one_row: float
    memory: float
    loss: float


def parse(cell, data, seed):
    table, *words = cell.split(",")
    numbers = {name: float(value) for name, _, value in (word.partition("=") for word in words) if value}
    layout = next((word for word in words if word in tables.LAYOUTS), "dense")
    tasks = [word for word in words if "=" not in word and word not in (*tables.LAYOUTS, "valid")]
    if table in tables.REAL:
        task = tasks[0] if tasks else tables.REAL[table][2]
        train, test = tables.load(data, table).split([0.8, 0.2], seed)
    else:
        task = tasks[0] if tasks else "squared"
        train, test = tables.generate(
            layout, *map(int, table.split("x")), task, seed, numbers.pop("noise", 0.5)
        )
    job = Job(task, **{name: value if name == "rate" else int(value) for name, value in numbers.items()})
    return job, train, test.take(slice(0, len(train.y) // 4)) if "valid" in words else None, test


def resident_megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def best_time(work, budget, most):
    """The least time of up to `most` runs, as many as fit in `budget` seconds, and the last result."""
    times = []
    while not times or (sum(times) + min(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def measure(fit, job, train, valid, test, budget):
    # Hand freed memory back and reset the peak, so that each library starts from the same state.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_megabytes("VmRSS")
    seconds, predict = best_time(lambda: fit(job, train, valid), 0, 1)
    memory = resident_megabytes("VmHWM") - before
    if 2 * seconds < budget:
        seconds = min(seconds, best_time(lambda: fit(job, train, valid), budget - seconds, 7)[0])
    first_call = best_time(lambda: predict(test), 0, 1)[0]
    batch, scores = best_time(lambda: predict(test), budget / 8, 5)
    row = test.take(slice(0, 1))
    # A first call for one row may lay out the trees anew, and would use up the time for all others.
    predict(row)
    one_row = best_time(lambda: predict(row), 0.03, 300)[0]
    return Result(seconds, first_call, min(first_call, batch), one_row, memory, test_loss(job, scores, test))


def run(cell, arguments):
    """Each library's best figures. They take turns, so that a slow spell of the machine falls on all."""
    parsed = parse(cell, arguments.data, arguments.seed)
    turns = [take_turn(*parsed, arguments) for _ in range(arguments.turns)]
    return {name: Result(*np.min([astuple(turn[name]) for turn in turns], axis=0)) for name in turns[0]}


def take_turn(job, train, valid, test, arguments):
    results = {}
    for name in arguments.libraries.split(","):
        library, options = VARIANTS.get(name, (name, {}))
        if name == "xgboost-jax":
            from traced import fit_xgboost_with_jax

            results[name] = measure(fit_xgboost_with_jax, job, train, valid, test, arguments.budget)
            continue
        __import__("sklearn.ensemble" if library == "sklearn" else library)
        try:
            results[name] = measure(
                LIBRARIES[library], replace(job, options=options), train, valid, test, arguments.budget
            )
        except UnsupportedError:
            continue
    return results


def print_details(cell, results):
    ours = next(iter(results.values()))
    times = {
        "fit": ("fit, ms", 1e3),
        "first_call": ("first call, ms", 1e3),
        "predict": ("predict, ms", 1e3),
        "one_row": ("one row, us", 1e6),
    }
    titles = "".join(f"{title:>17}" for title, _ in times.values())
    print(f"\n{cell}\n{'':<20}{titles}{'memory, MB':>12}{'test loss':>20}")
    for name, result in results.items():
        line = f"{name:<20}"
        for field, (_, unit) in times.items():
            seconds = getattr(result, field)
            line += f"{unit * seconds:>10.1f}{seconds / getattr(ours, field):>6.1f}x"
        gap = result.loss / ours.loss - 1
        print(f"{line}{result.memory:>12.0f}{result.loss:>12.5g}{gap:>+8.1%}", flush=True)


SUMMARY = [
    "Cell",
    "Fit, s",
    "Fastest peer",
    "Fit",
    "All rows",
    "Test loss",
    "First call",
    "Predict",
    "One row",
]
MOST_SEEDS = 30


def loss_gap(cell, peer, first, arguments):
    """Our test loss over the peer's, and its standard error, from as many seeds as the time allows."""
    gaps, start = [np.log(first)], time.perf_counter()
    while len(gaps) < MOST_SEEDS and time.perf_counter() - start < arguments.loss_budget:
        job, train, valid, test = parse(cell, arguments.data, arguments.seed + 1000 * len(gaps))
        ours, theirs = (
            test_loss(job, LIBRARIES[name](job, train, valid)(test), test) for name in ("lossmith", peer)
        )
        gaps.append(np.log(ours / theirs))
    error = f" ± {np.std(gaps, ddof=1) / np.sqrt(len(gaps)):.1%}" if len(gaps) > 2 else ""
    return f"{np.expm1(np.mean(gaps)):+.1%}{error}"


def print_summary(cell, results, arguments):
    """One Markdown row, against the fastest peer on its defaults. CatBoost's trees predict apart."""
    ours = results["lossmith"]
    peers = {name: result for name, result in results.items() if name in LIBRARIES and name != "lossmith"}
    name, fastest = min(peers.items(), key=lambda item: item[1].fit)
    ordinary = [result for name, result in peers.items() if name != "catboost"]
    cells = [
        f"`{cell}`",
        f"{ours.fit:.3f}",
        name,
        f"{fastest.fit / ours.fit:.1f}x",
        f"{fastest.fit / results['lossmith-all'].fit:.1f}x" if "lossmith-all" in results else "",
        loss_gap(cell, name, ours.loss / fastest.loss, arguments),
        f"{min(result.first_call for result in ordinary) / ours.first_call:.1f}x",
        f"{min(result.predict for result in ordinary) / ours.predict:.1f}x",
        f"{min(result.one_row for result in ordinary) / ours.one_row:.1f}x",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*")
    parser.add_argument("--data", help="the folder of real tables")
    parser.add_argument(
        "--libraries", default=",".join(LIBRARIES), help=f"also: {', '.join(VARIANTS)}, xgboost-jax"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, default=2.0, help="seconds in which a fit is repeated")
    parser.add_argument(
        "--loss-budget", type=float, default=0.0, help="seconds for further seeds of the summary's test loss"
    )
    parser.add_argument("--turns", type=int, default=1, help="how often each library is measured")
    parser.add_argument("--summary", action="store_true", help="one Markdown row for each cell")
    arguments = parser.parse_args()
    if arguments.summary:
        print(f"| {' | '.join(SUMMARY)} |\n" + "|---" * len(SUMMARY) + "|")
    # One-off costs, such as imports, stay out of the first cell.
    run(
        "200x4,trees=2",
        argparse.Namespace(
            **{**vars(arguments), "budget": 0, "libraries": arguments.libraries.replace(",xgboost-jax", "")}
        ),
    )
    for cell in arguments.cells or MATRIX + (list(tables.REAL) if arguments.data else []):
        if arguments.summary:
            print_summary(cell, run(cell, arguments), arguments)
        else:
            print_details(cell, run(cell, arguments))


if __name__ == "__main__":
    main()
