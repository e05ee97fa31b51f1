"""What the holes, the named constants and the units of a finished formula came to be, and how the guesses score."""

import math
from dataclasses import replace

import numpy as np

from backgraft.formula.formula import Formula
from backgraft.formula.operators import CONSTANT, VARIABLE
from backgraft.regression.findings import Guess, Parts, Trial
from backgraft.regression.graft.knowledge.expressions import HOLE, expression_of, program_of
from backgraft.regression.graft.knowledge.matching import match
from backgraft.regression.graft.knowledge.template import Template, plain_tree
from backgraft.regression.graft.knowledge.units import Units
from backgraft.regression.losses import SQUARED, LogLoss
from backgraft.regression.problem import Dataset


def parts_of(formula: Formula, template: Template | None, units: Units | None) -> Parts:
    whole, holes, constants = expression_of(formula.program), {}, {}
    if template and (found := match(template.root, whole)):
        constants = {template.constants[place]: value for place, value in sorted(found.constants.items())}
        for place, body in sorted(found.holes.items()):
            parameters = _parameters(template, place, formula.names)
            heading = f"{template.holes[place]}({', '.join(parameters)})"
            holes[heading] = Formula(program_of(body, formula.program.customs), parameters)
    if units is None:
        return Parts(holes, constants)
    tree = plain_tree(whole)
    is_constant, originals = tree["op"] == CONSTANT, np.arange(len(tree))
    tree["shifted"] = is_constant & np.isin(tree["offset"], list(constants.values()))
    for node in np.flatnonzero(tree["shifted"]):
        originals[node] = np.argmax(tree["shifted"] & (tree["offset"] == tree["offset"][node]))
    return Parts(holes, constants, tuple(dict.fromkeys(units.of_constants(tree, originals))))


def _parameters(template: Template, hole: int, names: tuple[str, ...]) -> list[str]:
    """The columns of a hole's first call if that has nothing else, and otherwise u, v, w or u1, u2, ..."""
    arguments = next(expr.arguments for expr in template.root.walk() if (expr.op, expr.place) == (HOLE, hole))
    if all(argument.op == VARIABLE for argument in arguments) and len(set(arguments)) == len(arguments):
        return [names[argument.place] for argument in arguments]
    return list("uvw"[: len(arguments)]) if len(arguments) <= 3 else [f"u{k + 1}" for k in range(len(arguments))]


def scored(guess: Guess, dataset: Dataset, loss: str) -> Guess:
    """A guess with the figures of its trials on all rows."""
    weights = np.ones(len(dataset.target)) if dataset.weights is None else dataset.weights / dataset.weights.max()
    rows = slice(None) if weights.all() else weights > 0
    measure = LogLoss() if loss == LogLoss.name else SQUARED  # which knows what the output stands for

    def with_figures(trial: Trial | None) -> Trial | None:
        if trial is None or not np.isfinite(output := trial.formula.predict(dataset.inputs)[rows]).all():
            return None
        rmse, r2, _ = measure.figures(dataset.target[rows], output, weights[rows] / weights.sum())
        return replace(trial, rmse=rmse, r2=r2) if math.isfinite(rmse + r2) else None

    return replace(guess, given=with_figures(guess.given), fitted=with_figures(guess.fitted))
