"""The PSXO paper's methods against their targets, on one core.

    python benchmarks/psxo.py DATA --slim-python PYTHON [--part ...]

DATA holds regression/NAME.csv, each with a header and the target last. PYTHON is an interpreter that has slim_gsgp.
The evaluator's race needs pyoperon in this one.
"""

import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from common import best_seconds, header, load, met, new_parser, new_ridge, peak_megabytes, row, splits

from backgraft import GSGPRegressor, PSXORegressor
from backgraft.formula.kernels.batch import evaluate_nodes
from backgraft.formula.operators import OPCODES
from backgraft.formula.program import ProgramBuilder

ABOVE_RIDGE = ("airfoil", "concrete", "energy_heating", "yacht")
WIDE = ("bioavailability", "ld50", "ppb")
DEFAULTS = {
    "gsgp": GSGPRegressor(),
    "hybrid": GSGPRegressor(local_search=True),
    "gpinv": PSXORegressor("gpinv"),
    "gpinv-mod": PSXORegressor("gpinv-mod"),
}

# Our rates, tournament and depth, with slim_gsgp's logging off. It has no copying, so it mutates the other 40%.
SLIM = """
import sys, time, numpy, torch
from slim_gsgp.main_gsgp import gsgp
torch.set_num_threads(1)
table = torch.tensor(numpy.load(sys.argv[1] + "/table.npy"), dtype=torch.float32)
table = (table - table.mean(0)) / table.std(0)
started = time.perf_counter()
gsgp(X_train=table[:, :-1], y_train=table[:, -1], dataset_name="table", pop_size=100, n_iter=300, p_xo=0.6,
     tournament_size=4, init_depth=6, reconstruct=True, test_elite=False, verbose=0, log_level=0,
     log_path=sys.argv[1] + "/log.csv")
print(time.perf_counter() - started)
"""

LONG_RUN = """
import sys, numpy, backgraft
table = numpy.load(sys.argv[1] + "/table.npy")
model = backgraft.GSGPRegressor(generations=5000, random_state=0).fit(table[:, :-1], table[:, -1])
model.save(sys.argv[1] + "/model.json")
model.predict(table[:100, :-1])
"""


def verdict(what, target, figure, is_met=None):
    row(what, target, figure, "" if is_met is None else met(is_met))


def fit_seconds(model, table, repeat=3):
    return best_seconds(partial(model.set_params(random_state=0).fit, table[:, :-1], table[:, -1]), repeat)


@contextmanager
def folder_with(table):
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "table.npy", table)
        yield folder


def whole_table(folder, name):
    return np.column_stack(load(folder / "regression" / f"{name}.csv"))


def speed(options):
    table = whole_table(options.data, "concrete")[:1000]
    gsgp, gpinv = (fit_seconds(model, table, repeat=5) for model in (GSGPRegressor(), PSXORegressor()))
    what, target = "GSGP, population 100, 300 generations, 1,000 rows", "50x slim_gsgp"
    if options.slim_python:
        with folder_with(table) as folder:
            slim = float(subprocess.check_output([options.slim_python, "-c", SLIM, folder]).split()[-1])
        verdict(what, target, f"{slim / gsgp:.0f}x: {gsgp:.3f} s against {slim:.1f} s", slim >= 50 * gsgp)
    else:
        verdict(what, target, f"{gsgp:.3f} s; give --slim-python to compare")
    verdict("GPinv on the same", "at most 5x GSGP's time", f"{gpinv / gsgp:.1f}x: {gpinv:.3f} s", gpinv <= 5 * gsgp)


def scaling(options):
    houses = whole_table(options.data, "pmlb_537_houses")
    large = houses[np.random.default_rng(0).permutation(len(houses))[:10_000]]
    for name, kind in ("GSGP", GSGPRegressor), ("GPinv", PSXORegressor):
        base = fit_seconds(kind(), large[:1000])
        for what, model, table in ("generations", kind(generations=3000), large[:1000]), ("rows", kind(), large):
            ratio = fit_seconds(model, table, repeat=2) / base
            verdict(f"{name}, 10x the {what}", "at most 12x the time", f"{ratio:.1f}x", ratio <= 12)
    with folder_with(large) as folder:
        peak = peak_megabytes(LONG_RUN, folder)
    verdict("GSGP, 5,000 generations on 10,000 rows, saved and used", "under 1 GB", f"{peak:.0f} MB", peak < 1000)


def random_tree(builder, size, functions, rng):
    """A tree of exactly `size` nodes over ten variables, as our node and as Operon's text."""
    if size == 1:
        column = int(rng.integers(10))
        return builder.variable(column), f"X{column + 1}"
    if functions and (size == 2 or rng.random() < len(functions) / (len(functions) + 4)):
        name = rng.choice(functions)
        node, text = random_tree(builder, size - 1, functions, rng)
        return builder.apply(OPCODES[name], node), f"{name}({text})"
    left = int(rng.integers(1, size - 1)) if functions else 2 * int(rng.integers(size // 2)) + 1
    (first, first_text), (second, second_text) = (
        random_tree(builder, n, functions, rng) for n in (left, size - 1 - left)
    )
    sign = rng.choice(list("+-*/"))
    return builder.apply(OPCODES[sign], first, second), f"({first_text} {sign} {second_text})"


def evaluator(_options):
    import pyoperon

    rng = np.random.default_rng(0)
    for label, functions in ("arithmetic", []), ("with exp, log and sin", ["exp", "log", "sin"]):
        builder = ProgramBuilder()
        roots, texts = zip(*(random_tree(builder, 49, functions, rng) for _ in range(100)), strict=True)
        program, roots = builder.build(), np.array(roots, np.int32)
        for rows in 1000, 10_000, 100_000:
            columns = rng.uniform(0.5, 2, (10, rows)).astype(np.float32)
            dataset = pyoperon.Dataset(np.asfortranarray(columns.T))
            hashes = {variable.Name: variable.Hash for variable in dataset.Variables}
            trees = [pyoperon.InfixParser.Parse(text, hashes) for text in texts]
            ours, theirs = np.zeros((2, len(trees), rows), np.float32)
            repeat, span = max(3, 100_000 // rows), pyoperon.Range(0, rows)
            seconds = (
                best_seconds(partial(evaluate_nodes, program, roots, columns, ours), repeat),
                best_seconds(partial(pyoperon.EvaluateTrees, trees, dataset, span, theirs.ravel(), 1), repeat),
            )
            defined = np.isfinite(theirs)
            if np.isclose(ours[defined], theirs[defined], rtol=1e-3, atol=1e-3).mean() < 0.95:
                raise SystemExit("the two evaluators disagree")
            our_rate, their_rate = (49 * ours.size / taken / 1e9 for taken in seconds)
            figure = f"{our_rate / their_rate:.1f}x: {our_rate:.1f} against {their_rate:.1f} billion node-rows a second"
            verdict(f"49-node trees, {label}, {rows:,} rows, float32", "ahead of Operon", figure, our_rate > their_rate)


def accuracy(options):
    def median_r2(model, path):
        scores = []
        for seed, X, X_test, y, y_test in splits(path, options.splits):
            if "random_state" in model.get_params():
                model.set_params(random_state=seed)
            scores.append(model.fit(X, y).score(X_test, y_test))
        return np.median(scores)

    for name in ABOVE_RIDGE + WIDE:
        path = options.data / "regression" / f"{name}.csv"
        floor = -0.25 if name in WIDE else median_r2(new_ridge(), path)
        scores = {method: median_r2(model, path) for method, model in DEFAULTS.items()}
        target = "above -0.25" if name in WIDE else f"above ridge's {floor:.3f}"
        figure = ", ".join(f"{method} {score:.3f}" for method, score in scores.items())
        verdict(f"{name}, median test R2 of {options.splits} splits", target, figure, min(scores.values()) > floor)


def main():
    parts = {part.__name__: part for part in (speed, scaling, evaluator, accuracy)}
    parser = new_parser(__doc__, parts)
    parser.add_argument("--slim-python", help="an interpreter that has slim_gsgp")
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    header("what", "target", "measured", "met")
    for name in options.part:
        parts[name](options)


if __name__ == "__main__":
    main()
