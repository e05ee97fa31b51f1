"""The default formula search from start to end: seed, scout, walk on islands, finish on all rows."""

import math
from functools import cached_property
from itertools import chain

import numpy as np

from backgraft.regression.error_bars import with_error_bars
from backgraft.regression.graft import costs, scouting
from backgraft.regression.graft.finishing import finish
from backgraft.regression.graft.front import Candidate
from backgraft.regression.graft.island import Island, IsOver
from backgraft.regression.graft.judge import Judge
from backgraft.regression.graft.options import Graft
from backgraft.regression.graft.pace import Pace
from backgraft.regression.graft.printing import to_formula
from backgraft.regression.graft.priors import Priors
from backgraft.regression.graft.rover import Rover
from backgraft.regression.graft.sample import Sample
from backgraft.regression.graft.seeds import linear_models, power_laws
from backgraft.regression.problem import Dataset, Fit
from backgraft.regression.rows import observations
from backgraft.runtime.context import Context
from backgraft.runtime.progress import Progress

_SHORTEST_TURN, _LONGEST_TURN = 0.05, 0.4  # seconds that an island walks between exchanges
_ROUNDS = 40  # of exchanges, in searches long enough for it
_LAWFUL_R2, _CLEAN_R2 = 0.97, 0.998
_MOST_SAMPLE_ROWS, _MOST_SAMPLE_CELLS = 20_000, 4_000_000


def search(dataset: Dataset, options: Graft, context: Context) -> Fit:
    with np.errstate(all="ignore"):  # drafts that overflow or leave a domain are routine, and are dropped
        run = _Search(dataset, options, context)
        return with_error_bars(run.run(), dataset, run.table.loss)


class _Search:
    def __init__(self, dataset: Dataset, options: Graft, context: Context) -> None:
        self.names, self.priors, self.context = dataset.names, Priors.of(options, dataset), context
        self.table = Sample.of(dataset, *observations(dataset, np.random.default_rng(context.seed.spawn(1)[0])))
        self.table = self.table.with_loss(options.loss)
        self.pace = Pace(context, options.effort, self.table.columns.size)
        self.lesson = scouting.Lesson()
        self._known: set[Candidate] = set()  # of the rover's finds
        self._exact_rounds = 0
        # A longer search can tell smaller gains apart, and needs more rows to do so.
        rows = min(2000 * self.pace.total**0.4, _MOST_SAMPLE_ROWS, _MOST_SAMPLE_CELLS / len(self.table.columns))
        self._rows = np.arange(min(200 + int(rows), len(self.table)))  # of the table, in the sample
        self.home = self._new_island(self.table.head(len(self._rows)))  # its front gathers every island's

    def run(self) -> Fit:
        pace = self.pace
        pace.run([self.home], self._seed, until=0.4)
        self._scout()
        reason = self._explore()
        allowance = pace.total * (1 - pace.spent if pace.is_timed else 0.3)
        if self.context.budget.interrupted:
            reason, allowance = "interrupted", 0.2
        judge = Judge(self.table, self.priors)
        return finish(self.home, judge, self.lesson, self.names, allowance, reason, self.context.budget)

    def _new_island(self, sample: Sample) -> Island:
        return Island(sample, self.priors, self.context.seed.spawn(1)[0])

    def _seed(self, island: Island, is_over: IsOver) -> None:
        sample, priors = island.sample, self.priors
        seeds = priors.starts(sample), power_laws(sample, priors.operators), linear_models(sample, priors.max_size)
        island.plant(chain(*seeds), is_over)

    def _scout(self) -> None:
        """Search without each fold in turn, learn from the folds, and hand the finds to the main search."""
        pace, sample = self.pace, self.home.sample
        share = scouting.budget_share(len(sample), len(self.table), pace.total)
        if not share or self.home.judge.is_exact(self.home.best) or pace.spent >= share:
            return
        folds = scouting.folds_of(sample)
        scouts = [self._new_island(seen) for seen, _ in folds]
        pace.run(scouts, self._seed, until=share)
        self._report(scouts[0])
        while pace.spent < share - pace.crumb:
            self._round(scouts, share)
            self._report(scouts[0])
            if any(scout.sample.r2(scout.best.error) > _CLEAN_R2 for scout in scouts):
                break
        judges = [Judge(held, self.priors) for _, held in folds]
        self.lesson = scouting.learn([scout.front for scout in scouts], judges, sample)
        self._adopt([pick for scout in scouts for pick in dict.fromkeys([scout.best, scout.front.best(2.0)])])

    def _explore(self) -> str:
        """Walk until the budget is spent, and say why it ended. After each round the walks all join the best one."""
        pace = self.pace
        count = 1 if pace.total < 6 * _SHORTEST_TURN else max(2, pace.workers * pace.is_timed)
        end = 1 - self._finishing_share()
        walkers, improved, record = [self.home], pace.spent, math.inf
        while pace.spent < end - pace.crumb:
            walkers += [self._new_island(self.home.sample) for _ in range(count - len(walkers))]
            self._walk_together(walkers, end)
            if self._is_exact():
                if not self._learn_missed_rows():
                    return "exact fit"
                walkers, improved, record = [self.home], pace.spent, math.inf
            elif (loss := self.home.best.priced()) < record - 0.002:
                improved, record = pace.spent, loss
            elif pace.has_stalled(since=improved):
                return "stall"
        return "time limit" if pace.is_timed else "budget"

    def _walk_together(self, walkers: list[Island], end: float) -> None:
        """One round. The rover stands in for a walker while the table looks lawful, or is short."""
        for island in walkers[1:]:
            island.front.merge(self.home.front)
            island.stand_on(self.home.best)
        sample = self.home.sample
        lawful = sample.r2(self.home.best.error) > _LAWFUL_R2
        roves = len(walkers) > 1 and (lawful or (len(sample) < scouting.SHORT_ROWS and self.pace.spent < 0.75))
        self._round([*walkers[:-1], self.rover] if roves else walkers, end)

        walkers.sort(key=lambda island: island.best.priced())
        self.home = walkers[0]
        for island in walkers[1:]:
            self.home.front.merge(island.front)
        if roves:
            news = [member for member in self.rover.front if member not in self._known]
            self._known.update(news)
            self._adopt(news)
        self._report(self.home)

    def _round(self, islands: list[Island], end: float) -> None:
        """One turn for each island. Those on the same rows borrow parts from each other."""
        spent = self.pace.spent
        turn = min(max(self.pace.total / _ROUNDS / len(islands), _SHORTEST_TURN), _LONGEST_TURN)
        length = min(len(islands) * turn / self.pace.total, 0.15)
        until = end if spent + 1.5 * length > end else spent + length
        heat = 1 - (spent + until) / 2 / end
        donors = {a: [b.best for b in islands if b.sample is a.sample][:3] for a in islands}
        self.pace.run(islands, lambda island, is_over: island.walk(donors[island], heat, is_over), until)

    def _adopt(self, finds: list[Candidate]) -> None:
        """Refit formulas that were found on other rows, and offer them to the main front."""
        drafts = [find.tree.tobytes() for find in sorted(finds, key=Candidate.priced)]
        self.pace.run([self.home], lambda home, is_over: home.plant(drafts, is_over), until=1.0)

    @cached_property
    def rover(self) -> Rover:
        return Rover(self.home.sample, self.priors, self.context.seed.spawn(1)[0])

    def _is_exact(self) -> bool:
        """Whether there is an exact formula, and nothing shorter is likely to turn up."""
        if not self.home.judge.is_exact(self.home.best):
            return False
        self._exact_rounds += 1
        return self.home.best.size < 4 + 3 * self._exact_rounds or self._exact_rounds > 4

    def _learn_missed_rows(self) -> bool:
        """If a formula that is exact on the sample misses other rows, add the worst of them and go on."""
        table, sample, best = self.table, self.home.sample, self.home.best
        if len(sample) == len(table):
            return False
        misses = np.nan_to_num(abs(table.misses(to_formula(best.tree, self.names, self.priors.operators))), nan=np.inf)
        if np.sum(misses**2) < 1e4 * self.home.judge.floor * len(table) / len(sample):
            return False
        self._rows = np.union1d(self._rows, np.argsort(-misses)[: len(sample) // 10])
        known = list(self.home.front)
        self.home = self._new_island(table.take(self._rows))
        self.home.plant(member.tree.tobytes() for member in known)
        return True

    def _finishing_share(self) -> float:
        """What a time limit must keep back for refitting and writing out the front."""
        if not self.pace.is_timed:
            return 0.0
        each = costs.finishing(self.priors.max_size, len(self.table) * (len(self.table) > len(self.home.sample)))
        return min(0.6, max(2.5 * each, min(12 * each, 0.06 * self.pace.total)) / self.pace.total)

    def _report(self, island: Island) -> None:
        best = island.front.best(self.lesson.doubt)
        status = f"R2 {island.sample.r2(best.error):z.4f} with {best.size} nodes"
        self.context.report(Progress(min(self.pace.spent, 1.0), status))
