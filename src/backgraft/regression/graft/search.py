"""The default formula search from start to end: scout, walk on islands, finish on all rows."""

import math
from dataclasses import replace

import numpy as np

from backgraft.formula.operators import resolve_operators
from backgraft.regression.graft import finishing, scouting
from backgraft.regression.graft.front import Candidate, Front
from backgraft.regression.graft.island import Island
from backgraft.regression.graft.judge import Judge
from backgraft.regression.graft.options import Graft
from backgraft.regression.graft.pace import IsOver, Pace
from backgraft.regression.graft.sample import Sample
from backgraft.regression.graft.scouting import Lesson
from backgraft.regression.graft.seeds import linear_models, power_laws
from backgraft.regression.graft.tune import P
from backgraft.regression.problem import Dataset, Fit
from backgraft.regression.rows import observations
from backgraft.runtime.context import Context
from backgraft.runtime.progress import Progress


def search(dataset: Dataset, options: Graft, context: Context) -> Fit:
    with np.errstate(all="ignore"):  # drafts that overflow or leave a domain are routine, and are dropped
        return _Search(dataset, options, context).run()


class _Search:
    def __init__(self, dataset: Dataset, options: Graft, context: Context) -> None:
        self.names, self.max_size, self.context = dataset.names, int(options.max_size), context
        self.operators = resolve_operators(options.operators)
        self.table = Sample.of(dataset, *observations(dataset, np.random.default_rng(context.seed.spawn(1)[0])))
        self.pace = Pace(context, options.effort, self.table.columns.size)
        self.sample = self.table.head(int(min(P.get("rows", 2000) * self.pace.total ** P.get("rowe", 0.4), 20_000) + 200))
        self.front = Front(self.max_size)
        self.lesson = Lesson(P.get("doubt", 1.0))

    def run(self) -> Fit:
        first = self._new_island(self.sample)
        self._seed(first)
        self.front.merge(first.front)
        starts = []
        if self._scouting_share() and not first.is_exact:
            starts = self._scout()
        return self._finish(self._explore(first, starts))

    def _new_island(self, sample: Sample) -> Island:
        return Island(sample, self.operators, self.max_size, self.context.seed.spawn(1)[0])

    def _seed(self, island: Island) -> None:
        island.plant(linear_models(island.sample, self.max_size))
        island.plant(power_laws(island.sample, self.operators))

    def _scouting_share(self) -> float:
        rows = len(self.sample)
        if rows < 2 * scouting.FOLDS or rows > 3000 or len(self.table) > 2 * rows:
            return 0.0
        share = P.get("scout", 0.5) if rows < 400 else P.get("scout2", 0.3)
        return share if share * self.pace.total > 0.1 else 0.0

    def _scout(self) -> list[Candidate]:
        folds = scouting.folds_of(self.sample)
        scouts = [self._new_island(seen) for seen, _ in folds]

        def set_out(scout: Island, is_over: IsOver) -> None:
            with np.errstate(all="ignore"):
                self._seed(scout)
                scout.stand_on(scout.front.best(1.0))

        share = self._scouting_share()
        self.pace.run(scouts, set_out, 0.0)
        rounds = max(1, round(share * self.pace.total / len(scouts) / P.get("round", 0.12)))
        for done in range(rounds):
            self._round(scouts, share * (done + 1) / rounds, (done + 0.5) / rounds, [])
            if any(scout.is_exact for scout in scouts) or self.pace.spent >= 1:
                break
        judges = [Judge(held, self.operators, self.max_size) for _, held in folds]
        self.lesson = scouting.learn([scout.front for scout in scouts], judges, self.sample)
        return [scout.front.best(doubt) for scout in scouts for doubt in (0.5, 2.0)]

    def _round(self, islands: list[Island], until: float, progress: float, donors: list[Candidate]) -> None:
        aim = min(self.max_size - 1, 8 + self.max_size * progress / P.get("ramp", 0.01))

        def walk(island: Island, is_over: IsOver) -> None:
            with np.errstate(all="ignore"):
                island.restock([member.tree for member in donors or [island.front.best(0.5)]])
                island.walk(aim, 1 - progress, is_over)

        self.pace.run(islands, walk, until)
        best = self.front.best(self.lesson.doubt)
        r2 = 1 - best.error / self.sample.variation if self.sample.variation else 1.0
        self.context.report(Progress(min(self.pace.spent, 1.0), f"R2 {r2:z.4f} with {best.size} nodes"))

    def _explore(self, first: Island, starts: list[Candidate]) -> str:
        pace = self.pace
        most, fewest = P.get("isl", (4, 2)) if pace.total > 0.4 else (1, 1)
        first.plant(start.tree.tobytes() for start in starts)
        self.front.merge(first.front)
        islands = [first, *(self._new_island(self.sample) for _ in range(most - 1))]
        for k, island in enumerate(islands):
            if k and starts:
                island.plant([starts[2 * k % len(starts)].tree.tobytes()])
            elif k % 2:
                self._seed(island)
            island.stand_on(island.front.best(0.5))

        begin, end = pace.spent, 1 - self._finishing_share()
        improved, record = begin, math.inf
        while (spent := pace.spent) < end - 0.005:
            if self.front.best(1.0).error < 10 * first.judge.floor:
                return "exact fit"
            if (spent - improved) * pace.total > max(0.5, 0.4 * pace.total):
                return "stall"
            progress = (spent - begin) / (end - begin)
            length = len(islands) * P.get("round", 0.12) / pace.total
            until = end if spent + 1.5 * length > end else spent + length
            self._round(islands, until, progress + (until - spent) / 2, [island.front.best(0.5) for island in islands[:3]])
            for island in islands:
                self.front.merge(island.front)
            if (loss := self.front.best(self.lesson.doubt).priced(self.lesson.doubt)) < record - 0.002:
                improved, record = pace.spent, loss
            islands.sort(key=lambda island: island.front.best(0.5).priced(0.5))
            wanted = max(fewest, round(most * (fewest / most) ** (progress / P.get("cull", 0.4))))
            del islands[wanted:]
            if progress > P.get("join", 0.5):
                for island in islands[1:]:
                    island.front.merge(self.front)
                    island.stand_on(self.front.best(0.5))
        return "time limit" if pace.is_timed else "budget"

    def _finishing_share(self) -> float:
        if not self.pace.is_timed:
            return 0.0
        refits = len(self.table) > len(self.sample)
        each = 3e-4 + refits * len(self.table) * self.max_size * 2e-9
        return min(0.6, max(3 * each, min(12 * each, 0.06 * self.pace.total)) / self.pace.total + 0.01)

    def _finish(self, reason: str) -> Fit:
        table, doubt, budget = self.table, self.lesson.doubt, self.context.budget
        judge = Judge(table, self.operators, self.max_size)
        refits = len(table) > len(self.sample)
        allowance = self.pace.total * (1 - self.pace.spent if self.pace.is_timed else 0.3)
        if budget.interrupted:
            reason, allowance = "interrupted", 0.2

        def affordable(kept: list[Candidate]) -> bool:
            return sum(finishing.finishing_cost(member, len(table), refits) for member in kept) < allowance

        finalists = finishing.shortlist(self.front, doubt, affordable)
        if refits:
            refitted = (finishing.refit(member, judge, len(self.sample), 3) for member in finalists)
            finalists = [member for member in refitted if member]
        pairs = [(member, finishing.entry_of(member, judge, self.names, self.operators)) for member in finalists]
        pairs = [(member, entry) for member, entry in pairs if entry.size <= self.max_size]
        winner, chosen = min(pairs, key=lambda pair: pair[0].priced(doubt))
        P["info"] = (self.lesson, winner, self.front)
        expected = self.lesson.expected_error(replace(winner, error=chosen.rmse**2))
        expected_r2 = 1 - expected * len(table) / table.variation if table.variation else 1.0
        front = finishing.monotone([entry for _, entry in pairs], chosen)
        return Fit(front, chosen, math.sqrt(expected), expected_r2, budget.elapsed, reason)
