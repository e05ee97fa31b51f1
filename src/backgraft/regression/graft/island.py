"""One annealed walk through formulas, and the front that it leaves behind."""

import math
from collections.abc import Callable, Iterable, Iterator
from random import Random

import numpy as np

from backgraft.formula.operators import SUB, VARIABLE
from backgraft.regression.graft.bending import bend, loosen
from backgraft.regression.graft.front import LEAST_PRICE, Candidate, Front
from backgraft.regression.graft.functions import functions_among
from backgraft.regression.graft.growing import SITES, Grafts
from backgraft.regression.graft.judge import POLE_RISK, Judge, pass_cost
from backgraft.regression.graft.library import draw_library, subtrees_of
from backgraft.regression.graft.pruning import cuts
from backgraft.regression.graft.sample import Sample
from backgraft.regression.graft.trace import Trace, work_shape
from backgraft.regression.graft.tree import Move, Piece, Tree, constant
from backgraft.regression.graft.tune import P

_OVERSHOOT = 25  # nodes past the size limit that a walk may visit, to prune its way back


class Island:
    """A walk that accepts a move if it lowers the loss by more than the price of its nodes, give or take the heat.

    The price follows the size, rising while the formula is larger than the caller's aim.
    """

    def __init__(self, sample: Sample, operators: frozenset[int], max_size: int, seed: np.random.SeedSequence) -> None:
        self.sample, self._operators, self._max_size = sample, operators, max_size
        self._generator = np.random.default_rng(seed)
        self._random = Random(int(self._generator.integers(2**63)))  # far quicker for one number at a time
        self._functions = functions_among(operators)
        self.judge = Judge(sample, operators, max_size + _OVERSHOOT)
        # One holds the current formula's trace and the other a rival's. Pages that are never touched cost nothing.
        self._memories = [np.empty(math.prod(work_shape(self.judge.largest, len(sample)))) for _ in range(2)]
        self.front = Front(max_size)
        self.price = 0.003
        self._idle_steps = 0
        self.plant([constant(sample.mean)])

    @property
    def is_exact(self) -> bool:
        return self.front.best(1.0).error < 10 * self.judge.floor

    def plant(self, drafts: Iterable[Piece]) -> None:
        """Fit formulas from elsewhere and offer them to the front."""
        for draft in drafts:
            if candidate := self.judge.assess(draft):
                self.front.offer(candidate)

    def restock(self, donors: list[Tree]) -> None:
        """Draw a new library, with parts of the donors and with more of the columns that have proved useful."""
        sample, interest = self.sample, np.ones(len(self.sample.columns))
        for tree in donors:
            interest[tree["column"][tree["op"] == VARIABLE]] = 1 + len(interest) / 10
        families = [family for tree in donors for family in subtrees_of(Trace(tree, sample), self._generator)]
        self._library = draw_library(sample, self._operators, interest * (sample.spreads > 0), families, self._generator)
        self._grafts = None
        self.judge.work_done += 1.5e-3 + 8e-9 * self._library.values.size

    def stand_on(self, candidate: Candidate) -> None:
        self._arrive(candidate, Trace(candidate.tree, self.sample, self._memories[0]))

    def walk(self, aim: float, heat: float, is_over: Callable[[], bool]) -> None:
        """Step until `is_over`, keeping to about `aim` nodes."""
        steps_left = math.inf
        while steps_left and not is_over():
            self._step(aim, heat)
            if steps_left == math.inf and self.current.error < 10 * self.judge.floor:
                steps_left = 150  # enough to shorten an exact formula
            steps_left -= 1

    def _step(self, aim: float, heat: float) -> None:
        random, size, rows = self._random, self.current.size, len(self.sample)
        excess = max(-10.0, min(size - aim, 10.0))
        self.price = min(max(self.price * math.exp(P.get("adapt", 0.005) * excess), LEAST_PRICE), 0.2)
        price = max(self.price * math.exp(P.get("prop", 0.1) * excess), LEAST_PRICE)
        temperature = heat * (P.get("hp", 0.7) * price + P.get("hn", 1.0) / rows)
        bar = self.current.loss + price * size + temperature * random.expovariate(1)

        self._idle_steps += 1
        if self._idle_steps > P.get("idle", 40) + P.get("idles", 0.0) * size:
            self._escape(aim)
            return
        for move in self._moves(excess):
            if self._try(move, price, bar):
                break

    def _moves(self, excess: float) -> list[Move]:
        random, cost = self._random, pass_cost(self._trace.tree, len(self.sample))
        if random.random() < 0.3 + 0.01 * excess and (cut := self._next_cut()):
            return [cut]
        luck = random.random()
        if luck < P.get("pbend", 0.25):
            self.judge.work_done += 110e-6 + 90e-9 * len(self.sample)
            return bend(self._trace, self._functions, random)
        if luck < P.get("pbend", 0.25) + 0.08:
            self.judge.work_done += 60e-6 + 1.5 * cost
            return loosen(self._trace, self._generator)
        self._grafts = self._grafts or Grafts(self._trace, self._library, self._operators)
        self.judge.work_done += 170e-6 + 1.5 * cost + 5e-11 * SITES * self._library.values.size
        return self._grafts.propose(random, self._generator)

    def _next_cut(self) -> Move | None:
        if self._cuts is None:
            self._cuts = cuts(self._trace, SUB in self._operators, self._generator)
            self.judge.work_done += 150e-6 + 0.25e-6 * len(self._trace.tree) ** 2
        return next(self._cuts, None)

    def _escape(self, aim: float) -> None:
        """Leave a dead end by a step that is not worth its price: a few forced cuts, or a jump along the front."""
        random = self._random
        if random.random() < P.get("jump", 0.3):
            members = list(self.front)
            self.stand_on(members[int(len(members) * random.random() ** 0.5)])
            return
        for _ in range(random.randint(1, P.get("kicks", 3))):
            choices = list(cuts(self._trace, SUB in self._operators, self._generator))[: P.get("kickn", 6)]
            self.judge.work_done += 250e-6 + 0.3e-6 * len(self._trace.tree) ** 2
            if choices:
                self._try(random.choice(choices)._replace(forecast=math.nan), 0.0, self.current.loss + 1.0)
        self._idle_steps = 0

    def _try(self, move: Move, price: float, bar: float) -> bool:
        """Offer a move's result to the front, and go there if its priced loss is under `bar`."""
        judge, current = self.judge, self.current
        tree = judge.tidy(move.draft)
        if tree is None:
            return False
        size = int(tree["size"][-1])
        wanted = bar - price * size
        # The error that would do, if the new formula is about as trustworthy as this one.
        slack = (P.get("slack", 2) + 6 * (size < current.size)) / len(self.sample) + current.risk * (size < current.size)
        goal = current.error * math.exp(min(max(wanted, self.front.bar(size)) - current.loss + slack, 50))
        hope = current.error * (1 + move.forecast * (1.5 if move.forecast < 0 else 0.5))
        if (hope > goal and current.error > 10 * judge.floor) or (move.forecast > -0.5 and current.risk < POLE_RISK and move.forecast < 0 and judge.may_be_undefined(tree)):
            return False
        fitted = judge.fit(tree, goal, P.get("steps", 10), P.get("tol", 1e-3))
        if fitted is None:
            return False
        tree, error = fitted
        if error < 1e-3 * current.error:  # probably a law, which deserves all its digits
            tree, error = judge.fit(tree, steps=30) or fitted
        elif current.risk < POLE_RISK and error * math.exp(POLE_RISK) > goal and judge.may_be_undefined(tree):
            return False
        trace = Trace(tree, self.sample, self._memories[0])
        candidate = judge.weigh(tree, trace)
        if candidate is None:
            return False
        self.front.offer(candidate)
        if not candidate.loss + price * candidate.size < bar:
            return False
        if abs(candidate.loss - current.loss) < 2e-3 and candidate.size == current.size:
            idle = self._idle_steps  # a refit is no way out of a dead end
            self._arrive(candidate, trace)
            self._idle_steps = idle
        else:
            self._arrive(candidate, trace)
        return True

    def _arrive(self, candidate: Candidate, trace: Trace) -> None:
        self.current, self._trace = candidate, trace
        self._memories.reverse()
        self._grafts: Grafts | None = None
        self._cuts: Iterator[Move] | None = None
        self._idle_steps = 0
