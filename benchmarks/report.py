"""The time and the size of a report, on small and large inputs. `python benchmarks/report.py [--part ...]`"""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import best_seconds, command, header, new_parser, row, timed

import backgraft
from backgraft.logic.circuit import AND, Circuit

TARGET = "2 s"
rng = np.random.default_rng(0)


def fitted(estimator, rows, columns, make_target):
    """A model and its rows. The search sees only some of them, since it is not what is timed."""
    X = rng.uniform(1, 3, (rows, columns))
    y = make_target(X, np.sin(2 * X[:, :10]).sum(axis=1) + X[:, 0] / X[:, 1] + rng.normal(0, 0.1, rows))
    return estimator(effort=0.2, random_state=0).fit(X[:1000], y[:1000]), X, y


def large_circuit(gates):
    chain = [(AND, 2 * node - 1, rng.integers(2, 2 * node - 2)) for node in range(33, 33 + gates)]
    names = [f"x{k}" for k in range(32)], [f"y{k}" for k in range(32)]
    circuit = Circuit.of(*names, chain, 2 * np.arange(gates + 1, gates + 33))
    return (replace(backgraft.synthesize("maj7", seed=0, effort=0.1), program=circuit),)


CASES = {
    "200 rows by 3 columns": lambda: fitted(backgraft.SymbolicRegressor, 200, 3, lambda X, y: y),
    "a million rows by 10 columns": lambda: fitted(backgraft.SymbolicRegressor, 10**6, 10, lambda X, y: y),
    "1,000 rows by 1,000 columns": lambda: fitted(backgraft.SymbolicRegressor, 1000, 1000, lambda X, y: y),
    "three classes, a million rows": lambda: fitted(
        backgraft.SymbolicClassifier, 10**6, 10, lambda X, y: np.digitize(y, np.quantile(y, [0.3, 0.6]))
    ),
    "a circuit of 10,000 gates": lambda: large_circuit(10_000),
}


def pages(path):
    header("write_report", "target", "seconds", "kB")
    write_report = backgraft.write_report  # which loads matplotlib
    for name, make in CASES.items():
        model, *rows = make()
        seconds, _ = timed(write_report, model, path, *rows)
        row(name, TARGET, f"{seconds:.2f}", path.stat().st_size // 1000)


def commands(path):
    header("command", "target", "seconds that --report adds, with loading matplotlib")
    for words in ("fit", "--example"), ("synth", "maj7"):
        plain = partial(command, *words, "--effort", 0.1)
        row(words[0], TARGET, f"{best_seconds(partial(plain, '--report', path), 3) - best_seconds(plain, 3):.2f}")


PARTS = {"pages": pages, "commands": commands}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in new_parser(__doc__, PARTS, data=False).parse_args().part:
            PARTS[part](Path(folder) / "report.html")
