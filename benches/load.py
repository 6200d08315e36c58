"""Times fits with more threads than cores, and beside a process that keeps one core busy.

Cells are those of `speed.py`. Each time is a median, and the numbers of threads take turns.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
from libraries import fit_lossmith
from speed import parse

CELLS = ["16512x8,trees=300", "30000x12,logistic", "100000x28", "500000x10,logistic"]


def median_times(job, train, thread_counts, repeats):
    def seconds(threads):
        start = time.perf_counter()
        fit_lossmith(replace(job, threads=threads), train, None)
        return time.perf_counter() - start

    return np.median([[seconds(threads) for threads in thread_counts] for _ in range(repeats)], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", default=CELLS)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    print(f"| Cell | 1 thread, s | {cores} | {4 * cores} | Beside a busy process, 1 | {cores} |")
    print("|---" * 6 + "|")
    for cell in arguments.cells:
        job, train, _, _ = parse(cell, None, arguments.seed)
        alone = median_times(job, train, [1, cores, 4 * cores], arguments.repeats)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside = median_times(job, train, [1, cores], arguments.repeats)
            finally:
                busy.kill()
        print(f"| `{cell}` | {' | '.join(f'{seconds:.3f}' for seconds in [*alone, *beside])} |", flush=True)


if __name__ == "__main__":
    main()
