"""What the benchmark scripts share: arguments, tables, plots, timing, memory, and the regression sets."""

import argparse
import resource
import subprocess
import sys
import time
import timeit
from pathlib import Path

import numpy as np

CAP_BYTES, CAP_SECONDS = 2 << 30, 120

# A child's ru_maxrss starts from its parent's, so the child reads its own high-water mark as it exits.
_REPORT_PEAK = """import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
"""


def new_parser(description, parts, *, data=True):
    """The arguments that run.py gives to every script."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if data:
        parser.add_argument("data", type=Path)
    parser.add_argument("--part", nargs="+", choices=list(parts), default=list(parts))
    return parser


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def met(is_met):
    return "yes" if is_met else "**no**"


def plot_against_time(path, measure, panels):
    """Save a row of plots. `panels` maps each title to its curves, and those map a name to (seconds, value) pairs."""
    from matplotlib.figure import Figure

    figure = Figure((max(4.5, 2.4 * len(panels)), 3.2), layout="constrained")
    plots = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, curves) in zip(plots, panels.items(), strict=True):
        for (name, points), style in zip(curves.items(), ("o-", "s--"), strict=True):
            axes.semilogx(*np.transpose(points), style, label=name, markersize=4)
        axes.set(title=title, xlabel="seconds")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    plots[0].set_ylabel(measure)
    figure.legend(handles=plots[0].get_lines(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def timed(task, *arguments, **options):
    """The seconds that a call took, and what it gave."""
    started = time.perf_counter()
    result = task(*arguments, **options)
    return time.perf_counter() - started, result


def best_seconds(task, repeat=5):
    return min(timeit.repeat(task, number=1, repeat=repeat))


def python(*arguments, **settings):
    """The seconds that a new interpreter took, and the finished process."""
    settings = {"capture_output": True, "text": True, "check": True} | settings
    return timed(subprocess.run, [sys.executable, *map(str, arguments)], **settings)


def command(*arguments, **settings):
    return python("-m", "backgraft", *arguments, **settings)


def capped(*arguments, **settings):
    """The seconds, exit status and last message of an interpreter that has only so much memory and time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

    seconds, ended = python(*arguments, check=False, preexec_fn=cap, timeout=CAP_SECONDS, **settings)
    return seconds, ended.returncode, ended.stderr.strip().rpartition("\n")[2]


def peak_megabytes(script, *arguments):
    """The most memory that a Python script holds, run in a process of its own."""
    return int(python("-c", _REPORT_PEAK + script, *arguments)[1].stderr.split()[-1]) / 1024


def load(path):
    """X and y from a CSV file with a header and the target last."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def splits(path, count=3, test_size=0.25):
    """The seed, X, X_test, y and y_test of each split of such a file."""
    from sklearn.model_selection import train_test_split

    X, y = load(path)
    for seed in range(count):
        yield seed, *train_test_split(X, y, test_size=test_size, random_state=seed)


def load_formula_kernels():
    """One fit on noisy rows: an exact law would end the search before it had used every kernel."""
    from backgraft import SymbolicRegressor

    a, b, noise = np.random.default_rng(0).uniform(1, 3, (3, 200))
    SymbolicRegressor(effort=0.3, random_state=0).fit(np.column_stack([a, b]), np.sin(a * b) + a / b + 0.1 * noise)


def new_ridge():
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15)))
