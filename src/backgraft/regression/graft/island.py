"""One annealed walk through formulas, and the front that it leaves behind."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from random import Random

import numpy as np

from backgraft.formula.operators import SUB, VARIABLE
from backgraft.regression.graft import costs
from backgraft.regression.graft.bending import bend, loosen
from backgraft.regression.graft.front import LEAST_PRICE, SEARCH_DOUBT, Candidate, Front
from backgraft.regression.graft.functions import functions_among
from backgraft.regression.graft.growing import Grafts
from backgraft.regression.graft.judge import POLE_RISK, Judge
from backgraft.regression.graft.library import columns_of, draw_library, subtrees_of
from backgraft.regression.graft.priors import Priors
from backgraft.regression.graft.pruning import cuts
from backgraft.regression.graft.sample import Sample
from backgraft.regression.graft.snapping import snaps
from backgraft.regression.graft.trace import Trace, work_shape
from backgraft.regression.graft.tree import Move, Piece, constant

IsOver = Callable[[], bool]

_OVERSHOOT = 25  # nodes past the size limit that a walk may visit, to prune its way back
_CUT_SHARE = 0.3
_SNAP_SHARE, _BEND_SHARE, _LOOSEN_SHARE = 0.03, 0.25, 0.08  # of the other steps; grafts take the rest
_PATIENCE = 100  # steps without a move that make a dead end
_QUICKLY_SHORTENED = 30  # nodes; up to this size, tidying the best formula after a turn takes no time to speak of


class Island:
    """A walk that accepts a move if it lowers the loss by more than the price of its nodes, give or take the heat.

    The price follows the size: it rises while the formula is over the limit, and falls while it is under.
    """

    _FRONT = Front
    _grafts: Grafts | None  # of the current formula, prepared when first needed
    _cuts: Iterator[Move] | None

    def __init__(self, sample: Sample, priors: Priors, seed: np.random.SeedSequence) -> None:
        self.sample, self._operators, self._max_size = sample, priors.operators, priors.max_size
        self._generator = np.random.default_rng(seed)
        self._random = Random(int(self._generator.integers(2**63)))  # far quicker for one number at a time
        self._functions, self._columns = functions_among(priors.operators), columns_of(sample)
        self.judge = Judge(sample, priors, _OVERSHOOT)
        # For a rival's trace, then the current formula's. Pages that are never touched cost nothing.
        self._memories = [np.empty(math.prod(work_shape(self.judge.largest, len(sample)))) for _ in range(2)]
        self.front = self._FRONT(priors.max_size)
        self._price = 0.003
        self._idle_steps = 0
        self.plant([constant(sample.mean)])

    @property
    def best(self) -> Candidate:
        return self.front.best(SEARCH_DOUBT)

    def plant(self, drafts: Iterable[Piece], is_over: IsOver = lambda: False) -> None:
        """Fit formulas from elsewhere, offer them to the front, and go to its best."""
        for draft in drafts:
            if candidate := self.judge.assess(draft):
                self.front.offer(candidate)
            if is_over():
                break
        self.stand_on(self.best)

    def stand_on(self, candidate: Candidate) -> None:
        self._arrive(candidate, Trace(candidate.tree, self.sample, self._memories[0]))
        self._idle_steps = 0

    def walk(self, donors: list[Candidate], heat: float, is_over: IsOver) -> None:
        """Draw a new library, with parts of the donors, then step until `is_over`. The heat runs from 1 to 0."""
        self._restock(donors)
        while not is_over():
            if self.judge.is_exact(self._current):
                self._shorten(is_over)
                if self._current.size <= self._max_size:
                    return
                self.stand_on(self._random.choice(list(self.front)))
            self._step(heat)
        walker = self._current
        self.stand_on(self.best)
        self._shorten(lambda: self._current.size > _QUICKLY_SHORTENED)
        self.stand_on(walker)

    def _shorten(self, is_over: IsOver) -> None:
        """Take every snap that pays and, if the formula is exact, every cut that keeps it so."""
        while not is_over():
            drafts = list(snaps(self._current.tree, self._operators))
            if self.judge.is_exact(self._current):
                drafts += [cut.draft for cut in self._new_cuts()]
            bar = self._current.priced() - 1e-9
            if not any(self._try(Move(draft, math.nan), LEAST_PRICE, bar) for draft in drafts):
                break

    def _restock(self, donors: list[Candidate]) -> None:
        sample, interest = self.sample, np.ones(len(self.sample.columns))
        families = [self._columns]
        for donor in donors:
            interest[donor.tree["column"][donor.tree["op"] == VARIABLE]] = 1 + len(interest) / 10
            families.append(subtrees_of(Trace(donor.tree, sample, self._memories[0]), self._generator))
        self._library = draw_library(sample, self._operators, families, interest, self._generator)
        self._grafts = None
        self.judge.work_done += costs.restocking(self._library.values.size)

    def _step(self, heat: float) -> None:
        size = self._current.size
        excess = max(-10, min(size + 1 - self._max_size, 10))
        self._price = min(max(self._price * math.exp(0.003 * excess), LEAST_PRICE), 1.0)
        price = max(self._price * math.exp(0.07 * excess), LEAST_PRICE)
        temperature = heat * (price + 0.5 / len(self.sample))
        bar = self._current.loss + price * size + temperature * self._random.expovariate(1)

        self._idle_steps += 1
        if self._idle_steps > _PATIENCE:
            self._escape()
        else:
            any(self._try(move, price, bar) for move in self._moves(excess))

    def _moves(self, excess: int) -> list[Move]:
        """A few moves of one random kind, best first."""
        trace, rows = self._trace, len(self.sample)
        if self._random.random() < _CUT_SHARE + 0.01 * excess:
            self._cuts = self._cuts or self._new_cuts()
            if cut := next(self._cuts, None):
                return [cut]
        draw = self._random.random()
        if draw < _SNAP_SHARE:
            drafts = list(snaps(trace.tree, self._operators))
            return [Move(self._random.choice(drafts), math.nan)] if drafts else []
        if draw < _SNAP_SHARE + _BEND_SHARE:
            self.judge.work_done += costs.bending(rows)
            return bend(trace, self._functions, self._random)
        if draw < _SNAP_SHARE + _BEND_SHARE + _LOOSEN_SHARE:
            self.judge.work_done += costs.loosening(len(trace.tree), rows)
            return loosen(trace, self._generator)
        self._grafts = self._grafts or Grafts(trace, self._library, self._operators)
        self.judge.work_done += costs.grafting(len(trace.tree), rows, self._library.values.size)
        return self._grafts.propose(self._random, self._generator)

    def _new_cuts(self) -> Iterator[Move]:
        self.judge.work_done += costs.cutting(len(self._trace.tree))
        return cuts(self._trace, SUB in self._operators, self._generator)

    def _escape(self) -> None:
        """Leave a dead end by a jump along the front, or by a cut or two that are not worth their price."""
        random = self._random
        if random.random() < 0.4:
            members = list(self.front)
            self.stand_on(members[int(len(members) * random.random() ** 0.5)])
            return
        for _ in range(random.randint(1, 2)):
            if cheapest := list(islice(self._new_cuts(), 6)):
                self._try(Move(random.choice(cheapest).draft, math.nan), 0.0, self._current.loss + 1.0)
        self._idle_steps = 0

    def _try(self, move: Move, price: float, bar: float) -> bool:
        """Offer a move's result to the front, and go there if its priced loss is under `bar`."""
        judge, current = self.judge, self._current
        tree = judge.tidy(move.draft)
        if tree is None:
            return False
        size = int(tree["size"][-1])
        goal = self._error_needed(max(bar - price * size, self.front.bar(size)), size)
        hope = current.error * (1 + move.forecast * (1.5 if move.forecast < 0 else 0.5))
        avoids_poles = current.risk < POLE_RISK
        if hope > goal or (avoids_poles and -0.5 < move.forecast < 0 and judge.may_be_undefined(tree)):
            return False

        fitted = judge.fit(tree, goal)
        if fitted is None:
            return False
        tree, error = fitted
        if error < 0.02 * current.error or judge.is_exact(current):  # probably a law, which deserves all its digits
            tree, error = judge.fit(tree, steps=30) or fitted
        elif avoids_poles and error * math.exp(POLE_RISK) > goal and judge.may_be_undefined(tree):
            return False

        trace = Trace(tree, self.sample, self._memories[0])
        candidate = judge.weigh(tree, trace)
        if candidate is None:
            return False
        self.front.offer(candidate)
        if not candidate.loss + price * candidate.size < bar:
            return False
        if candidate.size != current.size or abs(candidate.loss - current.loss) > 2e-3:  # more than a refit
            self._idle_steps = 0
        self._arrive(candidate, trace)
        return True

    def _error_needed(self, loss: float, size: int) -> float:
        """The squared error that would reach this loss, if a smaller formula is a little more trustworthy."""
        current = self._current
        slack = 8 / len(self.sample) + current.risk if size < current.size else 1 / len(self.sample)
        return current.error * math.exp(min(loss - current.loss + slack, 50))

    def _arrive(self, candidate: Candidate, trace: Trace) -> None:
        self._current, self._trace = candidate, trace
        self._memories.reverse()
        self._grafts = self._cuts = None
