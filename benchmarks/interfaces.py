"""What the command and the estimator cost beside the search: python benchmarks/interfaces.py [--part PART]"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_seconds, header, row

from backgraft import Formula, SymbolicRegressor

PARTS = ("commands", "estimator", "predict")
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
    by_rows = random.random((1_000_000, 10))
    by_columns = np.asfortranarray(by_rows)
    frame = pd.DataFrame(by_columns).add_prefix("x")
    for text in FORMULA, "0.7*x0*x1/(x2 + 0.3)**2 - 1.2*x0", "2.0*x0 + x1":
        formula = Formula.parse(text)
        for layout, table in ("row-major", by_rows), ("column-major", by_columns), ("a pandas frame", frame):
            estimator = SymbolicRegressor(effort=0.01).fit(table[:50], by_rows[:50, 0])
            estimator.formula_ = formula
            ways = formula.predict, estimator.model_.predict, estimator.predict
            tasks = [partial(way, table) for way in ways] + [partial(in_numpy, text, formula.variables, table)]
            figure = "`Formula` {:.2f}, `Model` {:.2f}, estimator {:.2f} ms against {:.2f} ms".format(
                *1e3 * race(*tasks)
            )
            row(f"`predict`, {formula.size} nodes, a million rows, {layout}", "faster than NumPy", figure)


def in_numpy(text, names, table):
    is_frame = isinstance(table, pd.DataFrame)
    columns = {name: table[name].to_numpy() if is_frame else table[:, int(name[1:])] for name in names}
    return eval(compiled(text), vars(np), columns)


@cache
def compiled(text):
    return compile(text, "formula", "eval")


def race(*tasks):
    """The best time of each. They take turns, so that a busy moment slows all alike."""
    return np.min([[best_seconds(task, 2) for task in tasks] for _ in range(7)], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-first-use", action="store_true", help="do not time the compilation")
    parser.add_argument("--part", choices=PARTS, help="run only this part")
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    header("what", "target", "measured")
    with tempfile.TemporaryDirectory() as folder:
        tasks = (
            partial(time_commands, Path(folder), not arguments.skip_first_use),
            partial(time_estimator, random),
            partial(time_predictions, random),
        )
        for part, task in zip(PARTS, tasks, strict=True):
            if arguments.part in (None, part):
                task()


if __name__ == "__main__":
    main()
