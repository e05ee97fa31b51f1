"""From a draft to a candidate: tidy it, fit its constants, and weigh how far its error can be trusted."""

import math

import numpy as np

from backgraft.formula.operators import ADD, ARITY, CONSTANT, DIV, MUL, OPERATORS, POW, SQUARE, VARIABLE
from backgraft.regression.graft.fitting import BLOCK, fit_constants
from backgraft.regression.graft.front import Candidate
from backgraft.regression.graft.normal_form import normalize
from backgraft.regression.graft.ranges import output_width
from backgraft.regression.graft.redundancy import is_redundant
from backgraft.regression.graft.sample import Sample
from backgraft.regression.graft.trace import Trace, work_shape
from backgraft.regression.graft.tree import NODE, Piece, Tree, unpack
from backgraft.regression.graft.tune import P

POLE_RISK = 1.5  # a formula that may be undefined within the columns' ranges must cut the squared error 4.5-fold
EXACT = 1e-20  # a squared error this far below the target's variation is rounding

_IS_FUNCTION = (ARITY == 1) | (np.arange(len(ARITY)) == POW)
_IS_PERIODIC = np.array([op.turns is not None and op.turns.period < math.inf for op in OPERATORS] + [False, False])


def pass_cost(tree: Tree, rows: int) -> float:
    """About the seconds that one pass of fitting takes. Budgets count these, never a clock, so that seeds reproduce."""
    nodes = len(tree)
    return 3e-6 + 1e-9 * ((rows + 40) * nodes * (1.1 + 0.016 * nodes))


class Judge:
    """Judges drafts on one sample. It owns scratch memory, so each thread needs its own."""

    def __init__(self, sample: Sample, operators: frozenset[int], largest: int) -> None:
        self.sample, self.largest = sample, largest
        self.work_done = 0.0
        self.floor = max(EXACT * sample.variation, 1e-30 * sample.mean**2 * len(sample), 1e-300)
        self._has_powers = {POW, SQUARE} <= operators
        room = 4 * largest + 40  # a draft may hold a subtree twice, with a node for each constant
        self._nodes, self._stack = np.empty(room, NODE), np.empty(room, np.int64)
        self._keys, self._bounds = np.empty(room), np.empty((room, 2))
        self._work = np.empty(work_shape(largest, BLOCK))

        # Twice the log of the number of alternatives to each node: what the best of them gains on noise, times rows.
        self._choices = np.where(_IS_FUNCTION, P.get("cf", 6.0), 0.0) + P.get("cp", 5.0) * _IS_PERIODIC
        self._choices[[MUL, DIV]] = P.get("cm", 5.0)
        self._choices[VARIABLE] = P.get("cv", 1.0) * math.log(len(sample.columns) + 1)
        self._choices[[ADD, CONSTANT]] = 0.0
        self._target_range = float(np.ptp(sample.target)) or 1.0
        offsets = np.nan_to_num(sample.columns[:, 0] / sample.spreads, posinf=0, neginf=0)
        self._natural_cancellation = 1e5 * max(1.0, float(np.max(offsets**2, initial=0))) * (sample.variation + self.floor * 1e10)

    def tidy(self, draft: Piece) -> Tree | None:
        """The draft in normal form, unless that is too large or can be simplified at sight."""
        self.work_done += 12e-6
        length = normalize(unpack(draft), self._nodes, self._stack)
        tree = self._nodes[:length]
        if not length or tree["size"][-1] > self.largest or is_redundant(tree, self._has_powers, self._keys, self._stack):
            return None
        return tree.copy()

    def may_be_undefined(self, tree: Tree) -> bool:
        return not output_width(tree, self.sample.ranges, self._bounds) < math.inf

    def fit(self, tree: Tree, goal: float = math.inf, steps: int = 10, tolerance: float = 1e-3) -> tuple[Tree, float] | None:
        """The fitted tree and its squared error, if that is under `goal`."""
        sample, tree = self.sample, tree.copy()
        error, passes, _, _ = fit_constants(
            tree, sample.columns, sample.target, sample.weights, self._work, steps, goal, tolerance
        )
        self.work_done += 15e-6 + passes * pass_cost(tree, len(sample))
        fitted = self.tidy(tree.tobytes()) if error < goal else None
        return None if fitted is None else (fitted, error)

    def error_of(self, tree: Tree) -> float:
        """The squared error with the constants as they are."""
        sample = self.sample
        return fit_constants(tree.copy(), sample.columns, sample.target, sample.weights, self._work, 0, math.inf, 0.0)[0]

    def weigh(self, tree: Tree, trace: Trace) -> Candidate | None:
        """None if the formula has a constant for every row, or is not finite."""
        rows = len(self.sample)
        self.work_done += 70e-6 + 2.2 * pass_cost(tree, rows)
        left_out, constants = trace.leave_one_out()
        freedom = rows - round(constants, 1) if constants < math.inf else 0
        if not left_out < math.inf or (freedom < 1 and len(tree) > 1):
            return None
        error = trace.error + self.floor
        inflation = math.log((left_out + self.floor) / error)
        luck = self._choice_cost(tree) / max(freedom, 1)
        return Candidate(tree, int(tree["size"][-1]), error, inflation, luck, self._risk(tree, trace))

    def assess(self, draft: Piece, steps: int = 10) -> Candidate | None:
        """All three steps at once."""
        tree = self.tidy(draft)
        fitted = None if tree is None else self.fit(tree, steps=steps)
        return fitted and self.weigh(fitted[0], Trace(fitted[0], self.sample))

    def _choice_cost(self, tree: Tree) -> float:
        functions = np.flatnonzero(_IS_FUNCTION[tree["op"]])
        nested = np.arange(len(functions)) - np.searchsorted(functions, tree["first"][functions])
        return float(self._choices[tree["op"]].sum() + P.get("cn", 3.0) * nested.sum())

    def _risk(self, tree: Tree, trace: Trace) -> float:
        width = output_width(tree, self.sample.ranges, self._bounds) / self._target_range
        if not width < math.inf:
            return POLE_RISK
        wildness = math.log(max(width / P.get("w0", 10), 1.0))
        # Huge parts that nearly cancel need every digit of their constants, and usually stand for something simpler.
        parts = trace.sensitivities[:, :32] * trace.values[:, :32]
        cancellation = float(np.max(parts * parts)) * len(self.sample) / self._natural_cancellation
        return min(POLE_RISK, P.get("w1", 0.005) * wildness * max(1, P.get("wn", 1000) / len(self.sample)) + 0.01 * math.log(max(cancellation, 1.0)))
