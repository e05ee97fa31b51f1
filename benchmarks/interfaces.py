"""What the command and the estimator cost beside the search: python benchmarks/interfaces.py [--skip-first-use]"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_seconds, header, row

from backgraft import Formula, SymbolicRegressor
from backgraft.files.dataset import to_dataset
from backgraft.files.table import read_table

FORMULA = (
    "1.5*x0*x1/(x2 + 2.0) - 0.3*exp(-0.5*x3**2) + 2.0*log(x4 + 1.0)*sqrt(x5) + 0.7*tanh(x6 - x7) - (x8 - 0.5)**2*x9"
)


def command(*arguments, **environment):
    line = [sys.executable, "-m", "backgraft", *map(str, arguments)]
    return best_seconds(lambda: subprocess.run(line, env=os.environ | environment, check=True, capture_output=True), 1)


def time_commands(folder, first_use):
    tiny, model = folder / "tiny.csv", folder / "model.json"
    tiny.write_text("a,b,y\n" + "".join(f"{a},{b},{2 * a * b + 1}\n" for a in range(1, 6) for b in range(1, 5)))
    if first_use:
        row("`fit` on 20 rows, first use", "20 s", f"{command('fit', tiny, NUMBA_CACHE_DIR=str(folder)):.1f} s")
    for what, target, arguments in (
        ("`fit` on 20 rows of an exact law", "2 s", ("fit", tiny, "-o", model)),
        ("`fit --example`, 150 noisy rows", "2 s", ("fit", "--example")),
        ("`predict` on 20 rows", "", ("predict", model, tiny)),
        ("`--help`", "", ("--help",)),
    ):
        row(what, target, f"{min(command(*arguments) for _ in range(3)):.2f} s")


def time_estimator(random):
    inputs = random.normal(size=(1000, 10))
    target = inputs[:, 0] * inputs[:, 1] + np.sin(inputs[:, 2]) + random.normal(size=1000)
    model = SymbolicRegressor(time_limit=0.1, random_state=0).fit(inputs, target)
    for kind, table in ("array", inputs), ("pandas frame", pd.DataFrame(inputs).add_prefix("c")):
        runs = []
        for _ in range(7):
            started = time.perf_counter()
            model.fit(table, target)
            seconds = time.perf_counter() - started
            runs.append((seconds, seconds - model.result_.seconds))
        seconds, overhead = np.median(runs, axis=0)
        outside = f"{1e3 * overhead:.1f} ms outside the search"
        row(f"`time_limit=0.1`, {kind} of 1,000 by 10", "0.1 s", f"{seconds:.3f} s, {outside}")


def time_predictions(random):
    for text in FORMULA, "2.0*x0 + x1":
        formula = Formula.parse(text)
        for order, layout in ("C", "row-major"), ("F", "column-major"):
            inputs = np.asarray(random.random((1_000_000, 10)), order=order)
            scope = vars(np) | {f"x{k}": column for k, column in enumerate(inputs.T)}
            ours = best_seconds(lambda: formula.predict(inputs))  # noqa: B023
            plain = best_seconds(lambda: eval(text, scope))  # noqa: B023
            figure = f"{1e3 * ours:.1f} ms against {1e3 * plain:.1f} ms"
            row(f"`Formula.predict`, {formula.size} nodes, a million {layout} rows", "faster than NumPy", figure)


def time_reading(folder, random):
    path = folder / "large.csv"
    names = ",".join(f"c{k}" for k in range(20))
    np.savetxt(path, random.normal(size=(200_000, 20)), "%.6g", ",", header=names, comments="")
    ours, theirs = best_seconds(lambda: to_dataset(read_table(path), 19), 2), best_seconds(lambda: pd.read_csv(path), 2)
    row("reading 200,000 rows by 20 columns", "", f"{ours:.2f} s against {theirs:.2f} s for `pandas.read_csv`")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-first-use", action="store_true", help="do not time the compilation")
    first_use = not parser.parse_args().skip_first_use
    random = np.random.default_rng(0)
    header("what", "target", "measured")
    with tempfile.TemporaryDirectory() as folder:
        time_commands(Path(folder), first_use)
        time_estimator(random)
        time_predictions(random)
        time_reading(Path(folder), random)


if __name__ == "__main__":
    main()
