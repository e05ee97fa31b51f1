"""Every feature through Python and through the command, on a small and a large input that no search was tuned on.

    python benchmarks/everything.py [--part fits|models|logic|papers] [--effort 0.2]

Searches get a fifth of their default work, and the papers' methods five generations, so that what surrounds a search
shows. Python starts from a frame in memory. The command's time includes its start, and reading and writing files.
"""

import json
import tempfile
import warnings
from contextlib import chdir
from functools import cached_property, partial
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from common import command, header, new_parser, row, timed

import backgraft
from backgraft.files.exports import Language

GENERATIONS = 5
KNOWLEDGE = {
    "guesses": {"guesses": "a*x0*x1/(x2 + b)"},
    "template": {"template": "f(x0, x1)/(x2 + c) + g(x3)"},
    "units": {"units": "x0=m/s, x1=s, x3=m**2", "target_unit": "m"},
    "custom operator": {"operators": "default, damp(u) = 1/(1 + u)"},
    "huber loss": {"loss": "huber"},
}
CONSTRAINTS = {
    "shape": {"increasing": "x0, x1", "decreasing": "x2", "min_output": 0},
    "limits on structure": {"max_depth": 4, "forbid_nesting": "sin(any)", "operator_costs": "exp=3"},
}


def flags(options):
    return [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]


class Table:
    """Columns with two noisy laws and three classes in them, as frames and as files in the working folder."""

    def __init__(self, rows, columns):
        random, self.name = np.random.default_rng(rows), f"{rows:,} by {columns}"
        self.X = X = pd.DataFrame(random.uniform(1, 4, (rows, columns)).round(4)).add_prefix("x")
        noise = random.normal(0, 0.2, (2, rows))
        y = 1.7 * X.x0 * X.x1 / (X.x2 + 0.6) + np.sqrt(X.x3) + noise[0]
        kind = pd.qcut(y, 3, labels=["low", "middle", "high"]).astype(str)
        self.targets = pd.DataFrame({"y": y, "z": X.x1 * np.log(X.x3) - X.x0 + noise[1], "kind": kind}).round(4)
        self.y, self.path, self.model_path = self.targets.y, f"{rows}.csv", f"{rows}.json"
        X.join(self.targets).to_csv(self.path, index=False)

    def fit_words(self, *targets):
        others = self.targets.columns.difference(targets)
        roles = [*(("--target", name) for name in targets), *(("--ignore", name) for name in others)]
        return ["fit", self.path, *(word for pair in roles for word in pair)]


class Logic:
    """The high bits of a product of two sums of shuffled inputs, as a whole table and as examples with idle inputs."""

    def __init__(self, n_inputs, n_examples, n_idle):
        self.random, self.n_inputs = np.random.default_rng(n_inputs), n_inputs
        self.name, self.path = f"{n_inputs} inputs", f"{n_inputs}.truth"
        self.top_path = f"top-{self.path}"  # the first output alone
        self.weights = self.random.integers(1, 6, (n_inputs, 2))
        every_row = np.arange(1 << n_inputs)[::-1, None] >> np.arange(n_inputs) & 1
        lines = ["".join(map(str, output)) + "\n" for output in self.outputs(every_row).T]
        Path(self.path).write_text("".join(lines))
        Path(self.top_path).write_text(lines[0])
        bits = self.random.integers(2, size=(n_examples, n_inputs + n_idle))
        self.X, self.y = pd.DataFrame(bits).add_prefix("x"), self.outputs(bits[:, :n_inputs])[:, 0]
        self.X.assign(y=self.y).to_csv(f"{self.path}.csv", index=False)

    def outputs(self, bits):
        sixteenths = (bits @ self.weights).prod(axis=1) * 16 // self.weights.sum(axis=0).prod()
        return np.minimum(sixteenths, 7)[:, None] >> np.array([2, 1, 0]) & 1

    @cached_property
    def algebra(self):
        """A file of one random operation, and a file of the rows of a term over it."""
        size = self.n_inputs // 2
        op, (x, y, z) = self.random.integers(size, size=(size, size)), np.indices([size] * 3).reshape(3, -1)
        Path(f"{size}.json").write_text(json.dumps({"op": op.tolist()}))
        rows = pd.DataFrame({"x": x, "y": y, "z": z, "out": op[op[op[x, y], z], op[op[z, x], op[y, y]]]})
        rows.to_csv(f"{size}.csv", index=False)
        return f"{size}.json", f"{size}.csv"


# Each of these gives, for one input, rows of a feature's name, its call, and its command's words if it has one.
def fits(table, effort):
    X, y, targets, budget = table.X, table.y, table.targets, {"effort": effort, "random_state": 0}
    regressor = partial(backgraft.SymbolicRegressor, **budget)

    def words(*names):
        return [*table.fit_words(*names), "--effort", effort]

    yield "fit", lambda: regressor().fit(X, y), words("y")
    yield "two targets", lambda: regressor().fit(X, targets[["y", "z"]]), words("y", "z")
    yield "three classes", lambda: backgraft.SymbolicClassifier(**budget).fit(X, targets.kind), words("kind")
    yield "transformer", lambda: backgraft.SymbolicTransformer(**budget).fit_transform(X, y), None
    for name, options in (KNOWLEDGE | CONSTRAINTS).items():
        estimator = regressor(constraints=options) if name in CONSTRAINTS else regressor(**options)
        yield name, partial(estimator.fit, X, y), [*words("y"), *flags(options)]


def models(table, effort):
    X, y, path = table.X, table.y, table.model_path
    fitted = backgraft.SymbolicRegressor(effort=effort, random_state=0).fit(X, y)
    yield "save and load", lambda: (fitted.save(path), backgraft.load_model(path)), None
    yield "predict", lambda: fitted.predict(X), ["predict", path, table.path]
    yield "intervals", lambda: fitted.predict_interval(X), ["predict", path, table.path, "--interval", 0.95]
    for to in get_args(Language):
        yield f"export to {to}", partial(backgraft.export_model, fitted.model_, to), ["export", path, "--to", to]
    words = [*table.fit_words("y"), "--effort", effort, "--report", "report.html"]
    yield "fit with a report", lambda: backgraft.write_report(fitted.fit(X, y), "report.html", X, y), words


def synthesis(spec, **options):
    return partial(backgraft.synthesize, spec, seed=0, **options), ["synth", spec, *flags(options)]


def logic(spec, effort):
    call, words = synthesis(spec.path, effort=effort)
    yield "circuit", call, words
    yield "circuit with a report", lambda: backgraft.write_report(call(), "r.html"), [*words, "--report", "r.html"]
    yield "circuit with XOR gates", *synthesis(spec.path, effort=effort, gates="xaig")
    yield "formula of one output", *synthesis(spec.top_path, effort=effort, form="formula")
    yield "learning from examples", *synthesis(f"{spec.path}.csv", effort=effort, target="y")
    yield "rules", lambda: backgraft.RuleClassifier(effort=effort, random_state=0).fit(spec.X, spec.y), None
    algebra, rows = spec.algebra
    yield "term over an algebra", *synthesis(rows, effort=effort, target="out", algebra=algebra)
    circuit = call().circuit
    for suffix in "aig", "aag", "blif", "v", "dot", "c", "py":
        yield f"write .{suffix}", partial(backgraft.write_circuit, circuit, f"{spec.path}.{suffix}"), None
    for suffix in "aig", "blif", "v":
        files = spec.path, f"{spec.path}.{suffix}"
        yield f"verify .{suffix}", partial(backgraft.verify, *files), ["verify", *files]


def psxo_methods(table, _effort):
    short = {"generations": GENERATIONS}
    estimators = {
        "gp": backgraft.GPRegressor(**short),
        "gsgp": backgraft.GSGPRegressor(**short),
        "hybrid": backgraft.GSGPRegressor(local_search=True, **short),
        **{name: backgraft.PSXORegressor(name, **short) for name in ("gpinv", "gpinv-mod")},
        **{name: backgraft.PSXORegressor(name) for name in ("lc", "inv", "inv-mod")},
    }
    for name, estimator in estimators.items():
        options = {"method": name} | (short if estimator.generations == GENERATIONS else {})
        call = partial(estimator.set_params(random_state=0).fit, table.X, table.y)
        yield name, call, [*table.fit_words("y"), *flags(options)]


def memetic_methods(spec, _effort):
    for name in "ilti", "glti":
        yield name, *synthesis(spec.top_path, method=name, steps=20 * GENERATIONS)
    for name in "gp", "rdo", "agx", "bp4a", "memetic":
        yield name, *synthesis(spec.top_path, method=name, generations=GENERATIONS)


def command_cell(words):
    if words is None:
        return ""
    seconds, ended = command(*words, check=False)
    if ended.returncode not in (0, 3):  # 3 is a search that ended inexact
        raise SystemExit(f"backgraft {words}: {ended.stderr}")
    return f"{seconds:.2f}"


def compare(features, small, large, effort):
    titles = [f"{way}, {each.name}" for each in (small, large) for way in ("Python", "command")]
    header("seconds", *titles)
    for (name, *on_small), (_, *on_large) in zip(features(small, effort), features(large, effort), strict=True):
        on_small[0]()  # loads the kernels and libraries
        cells = [(f"{timed(call)[0]:.3f}", command_cell(words)) for call, words in (on_small, on_large)]
        row(name, *cells[0], *cells[1])


TABLES, SPECS = (Table, (120, 4), (100_000, 20)), (Logic, (6, 100, 6), (14, 10_000, 50))
PARTS = {
    "fits": [(fits, TABLES)],
    "models": [(models, TABLES)],
    "logic": [(logic, SPECS)],
    "papers": [(psxo_methods, (Table, (120, 4), (3000, 20))), (memetic_methods, SPECS)],  # lc is cubic in the rows
}

if __name__ == "__main__":
    parser = new_parser(__doc__, PARTS, data=False)
    parser.add_argument("--effort", type=float, default=0.2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in arguments.part:
            for features, (make, small, large) in PARTS[part]:
                compare(features, make(*small), make(*large), arguments.effort)
