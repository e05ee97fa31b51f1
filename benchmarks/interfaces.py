"""What the command and the estimator cost beside the search: python benchmarks/interfaces.py [--part PART]"""

import os
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import best_seconds, command, header, new_parser, row, timed

from backgraft import Formula, SymbolicRegressor

SUBCOMMANDS = ("fit", "predict", "export", "synth", "verify", "reproduce ilti", "reproduce psxo")
FORMULA = (
    "1.5*x0*x1/(x2 + 2.0) - 0.3*exp(-0.5*x3**2) + 2.0*log(x4 + 1.0)*sqrt(x5) + 0.7*tanh(x6 - x7) - (x8 - 0.5)**2*x9"
)


def time_first_use(_random):
    for words, target in ("fit --example", "20 s"), ("synth maj5", ""):
        with tempfile.TemporaryDirectory() as empty:
            seconds, _ = command(*words.split(), env=os.environ | {"NUMBA_CACHE_DIR": empty})
        row(f"`{words}`, first use", target, f"{seconds:.1f} s")


def time_commands(_random):
    with tempfile.TemporaryDirectory() as folder:
        tiny, model = Path(folder, "tiny.csv"), Path(folder, "model.json")
        tiny.write_text("a,b,y\n" + "".join(f"{a},{b},{2 * a * b + 1}\n" for a in range(1, 6) for b in range(1, 5)))
        for what, target, arguments in (
            ("`fit` on 20 rows of an exact law", "2 s", ("fit", tiny, "-o", model)),
            ("`fit --example`, 150 noisy rows", "2 s", ("fit", "--example")),
            ("`predict` on 20 rows", "", ("predict", model, tiny)),
            ("`--help`", "0.3 s", ("--help",)),
            *((f"`{name} --help`", "", (*name.split(), "--help")) for name in SUBCOMMANDS),
        ):
            row(what, target, f"{best_seconds(partial(command, *arguments), 3):.2f} s")


def time_estimator(random):
    inputs = random.normal(size=(1000, 10))
    target = inputs[:, 0] * inputs[:, 1] + np.sin(inputs[:, 2]) + random.normal(size=1000)
    model = SymbolicRegressor(time_limit=0.1, random_state=0).fit(inputs, target)
    for kind, table in ("array", inputs), ("pandas frame", pd.DataFrame(inputs).add_prefix("c")):
        runs = []
        for _ in range(7):
            seconds, _ = timed(model.fit, table, target)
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


PARTS = {
    "first-use": time_first_use,
    "commands": time_commands,
    "estimator": time_estimator,
    "predict": time_predictions,
}

if __name__ == "__main__":
    parts = new_parser(__doc__, PARTS, data=False).parse_args().part
    header("what", "target", "measured")
    for part in parts:
        PARTS[part](np.random.default_rng(0))
