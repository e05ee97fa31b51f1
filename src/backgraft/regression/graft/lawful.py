"""The law search's place in the default search: how long it runs, what it hands over, and when its law is chosen."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from backgraft.formula.formula import Formula
from backgraft.formula.operators import DIV
from backgraft.regression.graft.fitting.sample import Sample
from backgraft.regression.graft.fitting.screening import promising_columns
from backgraft.regression.graft.fitting.trace import Trace
from backgraft.regression.graft.front import Candidate
from backgraft.regression.graft.judge import POLE_RISK, Judge
from backgraft.regression.graft.laws import choice, noise
from backgraft.regression.graft.laws.bench import FINE, Bench
from backgraft.regression.graft.laws.conversion import law_of, tree_of
from backgraft.regression.graft.laws.law import Term
from backgraft.regression.graft.laws.pool import LONGEST
from backgraft.regression.graft.laws.search import LawSearch
from backgraft.regression.graft.trees.printing import to_formula
from backgraft.regression.graft.trees.tree import Tree
from backgraft.regression.graft.walking.island import Island
from backgraft.regression.graft.walking.pace import Pace
from backgraft.runtime import clock

_MOST_COLUMNS, _SCREENED_COLUMNS = 12, 8
_FEWEST_ROWS = 5
# Shares of the target's variation: the most that a law leaves, and what is left of tables with little or no noise.
_LAWFUL, _SMOOTH, _CLEAN = 0.04, 1.5e-3, 3e-4
_BRIEF = 85.0  # nats
_USUAL_SHARE, _LARGEST_SHARE = 0.06, 0.6  # of the budget, on a table that shows no sign of a law and on one that does
_SHORTEST_START = 0.03  # seconds; the first step is not worth beginning with less
_JUDGED_ROWS = 50_000
_RELATIVE_EVIDENCE = 12.0  # nats
_BREAKDOWNS = (ArithmeticError, np.linalg.LinAlgError)  # on numbers too wild for a law. The default search goes on


class Lawful:
    """Looks for a law on the home island's sample, in the columns that could be in one."""

    def __init__(self, home: Island, pace: Pace, finds_weights: bool) -> None:
        self._pace, self._priors, sample = pace, home.judge.priors, home.sample
        self._columns = np.flatnonzero(sample.spreads > 1e-10 * abs(sample.columns[:, 0])).tolist()
        self._finds_weights, self._seconds = finds_weights, 0.0
        self._search: LawSearch | None = None
        self._has_ended = False
        self._is_allowed = True  # whether the priors let the best law be the result
        is_possible = len(sample) >= _FEWEST_ROWS and np.ptp(sample.target) > 0 and DIV in self._priors.operators
        if is_possible and self._columns and self._priors.template is None and sample.loss.name != "log":
            if len(self._columns) > _MOST_COLUMNS:
                self._columns = sorted(set(promising_columns(sample, _SCREENED_COLUMNS).tolist()) & {*self._columns})
            dimensions = self._priors.dimensions
            dimensions = None if dimensions is None else dimensions[[*self._columns, -1]]
            with suppress(*_BREAKDOWNS):
                self._search = LawSearch(self._narrowed(sample), self._priors.law_operators, dimensions)
                self._steps = self._search.steps()

    @property
    def is_exact(self) -> bool:
        return bool(self._search and self._search.pool.is_exact and self._is_allowed)

    @property
    def is_settled(self) -> bool:
        """Whether a brief law leaves little, and only noise, and no better one has turned up for a while."""
        return bool(self._search and self._has_law and self._is_allowed and self._search.has_settled)

    @property
    def _has_law(self) -> bool:
        assert self._search
        return self._search.pool.best.error < _LAWFUL and self._search.pool.best.cost < _BRIEF

    def advance(self, home: Island) -> bool:
        """Search for as long as the table deserves, and plant the finds. Returns whether there was any searching."""
        search, pace, stepped = self._search, self._pace, False
        if search is None or self._has_ended:
            return False
        meter = clock.now if pace.is_timed else lambda: search.work_done
        start, before = meter() - self._seconds, self._seconds
        while not (self._has_ended or pace.is_stopped) and meter() - start + _SHORTEST_START < self._allowance(home):
            if before and not stepped:
                laws = (law_of(member.tree, search.pool.bench, self._columns) for member in home.front)
                search.offer([law for law in laws if law][-6:])
            self._has_ended = stepped = True
            with suppress(*_BREAKDOWNS):
                self._has_ended = next(self._steps, True) or self.is_settled
        self._seconds = max(meter() - start, 1e-9)
        # Only the usual share comes off a counted budget, so that a table that merely looks lawful loses no more.
        pace.count(max(min(self._seconds, _USUAL_SHARE * pace.total) - before, 0.0))
        if stepped or not before:
            laws = [search.pool.best.law, *islice((fitted.law for fitted in search.pool.front()), 12)]
            best = self._tree_of(laws[0])
            candidate = None if best is None else home.judge.assess(best.tobytes())
            self._is_allowed = candidate is not None and candidate.size <= self._priors.max_size
            home.plant(tree.tobytes() for tree in map(self._tree_of, laws) if tree is not None)
        return stepped

    def _allowance(self, home: Island) -> float:
        """In seconds."""
        assert self._search
        pace, best = self._pace, self._search.pool.best
        left = min(best.error, 1 - home.sample.r2(home.best.error))
        if pace.is_timed:
            most = min(_LARGEST_SHARE * pace.total, self._seconds + 0.8 * (1 - pace.spent) * pace.total)
            usual = _USUAL_SHARE * pace.total
        else:
            most = pace.effort * min(0.7 + 0.03 * len(home.sample), 4.0)
            usual = max(_USUAL_SHARE * pace.total, 0.25 * min(pace.effort, 1.0))
        if left < _CLEAN or (self._has_law and self._search.is_at_noise):
            return most
        return min(most, usual * (5 if self._search.is_gaining or left < _SMOOTH else 2 if self._has_law else 1))

    def calls_for_relative_loss(self, sample: Sample) -> bool:
        """Whether the loss is ours to choose, and the noise around a law clearly grows in proportion to it."""
        if not (
            self._finds_weights and sample.is_squared and self._search and self._has_law and self._search.is_at_noise
        ):
            return False
        if self._search.pool.best.error < FINE:
            return False
        part = self._narrowed(sample)
        trace = Bench(part.columns, part.target, part.weights).trace(self._search.pool.best.law)
        return trace is not None and noise.relative_evidence(trace.residual, trace.value(())) > _RELATIVE_EVIDENCE

    def law(self, ranked: list[Candidate], judge: Judge, names: tuple[str, ...]) -> tuple[Candidate, Formula] | None:
        """The formula to choose, if the table follows a law.

        `ranked` are the finalists, best first, and `judge` has the rows that they were fitted on.
        """
        search = self._search
        if search is None:
            return None
        sample = self._narrowed(judge.sample.head(_JUDGED_ROWS))
        rivals = [law_of(candidate.tree, search.pool.bench, self._columns) for candidate in ranked[:3]]
        laws = [search.pool.best, *search.pool.leaders(2 / search.pool.bench.rows, 5)]
        laws = [*dict.fromkeys(fitted.law for fitted in laws if fitted.cost < LONGEST)]
        if not (self._has_law or self.is_exact):
            if not rivals[0] or judge.sample.r2(ranked[0].error) < 1 - _LAWFUL:
                return None
            laws = []
        laws += [law for law in rivals if law]
        bench = choice.bench_for(sample, laws[0], self._finds_weights)
        best = choice.briefest(bench, laws)
        if (
            best is None
            or best.cost > (LONGEST if best.is_exact else _BRIEF)
            or (tree := self._tree_of(best.law)) is None
        ):
            return None
        found = _judged(tree, judge, names, has_all_rows=best.is_exact or len(judge.sample) <= _JUDGED_ROWS)
        if found is None or (not rivals[0] and found[0].error > ranked[0].error * math.exp(30 / len(sample))):
            return None
        # Few rows cannot vouch for a formula that may have a pole among new ones.
        return found if found[0].risk < POLE_RISK or best.error < 1e-3 or len(sample) > 300 else None

    def _narrowed(self, sample: Sample) -> Sample:
        return replace(sample, columns=sample.columns[self._columns])

    def _tree_of(self, law: Term) -> Tree | None:
        return tree_of(law, self._columns, self._priors.law_operators)


def _judged(tree: Tree, judge: Judge, names: tuple[str, ...], has_all_rows: bool) -> tuple[Candidate, Formula] | None:
    """None if the law breaks the priors. It keeps its spelling and constants, unless it is yet to see some rows."""
    priors, table, part = judge.priors, judge.sample, Judge(judge.sample.head(_JUDGED_ROWS), judge.priors)
    tidy = judge.tidy(tree.tobytes())
    if tidy is None or (candidate := part.weigh(tidy, Trace(tidy, part.sample))) is None:
        return None
    if not has_all_rows and (fitted := judge.fit(tidy, steps=3, tolerance=0.01 / len(table))):
        tree = tidy = fitted[0]
    formula = to_formula(tidy if priors.units or priors.limits else tree, names, judge.operators)
    error = float(np.sum(table.misses(formula) ** 2))
    if not (error < math.inf and formula.size <= judge.largest and priors.admits(formula)):
        return None
    return replace(candidate, tree=tidy, error=error + judge.floor, is_law=True), formula
