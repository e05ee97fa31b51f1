"""What the benchmark scripts share: tables, timing, memory, and the regression sets with their baseline."""

import subprocess
import sys
import timeit

import numpy as np

# A child's ru_maxrss starts from its parent's, so the child reads its own high-water mark as it exits.
_REPORT_PEAK = """import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
"""


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def best_seconds(task, repeat=5):
    return min(timeit.repeat(task, number=1, repeat=repeat))


def peak_megabytes(script, *arguments):
    """The most memory that a Python script holds, run in a process of its own."""
    command = [sys.executable, "-c", _REPORT_PEAK + script, *map(str, arguments)]
    return int(subprocess.run(command, check=True, capture_output=True).stderr.split()[-1]) / 1024


def splits(path, count=3, test_size=0.25):
    """For a CSV file with the target last: the seed, X, X_test, y and y_test of each split."""
    from sklearn.model_selection import train_test_split

    table = np.loadtxt(path, delimiter=",", skiprows=1)
    for seed in range(count):
        yield seed, *train_test_split(table[:, :-1], table[:, -1], test_size=test_size, random_state=seed)


def new_ridge():
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15)))
