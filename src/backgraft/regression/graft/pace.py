"""Sharing a budget among rounds and islands. The budget is seconds on the clock, or seconds' worth of counted work."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from backgraft.regression.graft.island import Island, IsOver
from backgraft.runtime import clock
from backgraft.runtime.context import Context
from backgraft.runtime.workers import parallel_map

_USUAL_SECONDS, _USUAL_CELLS = 3.0, 10_000  # the default budget grows with the root of the table, within bounds


class Pace:
    def __init__(self, context: Context, effort: float, cells: int) -> None:
        self._budget = context.budget
        self.is_timed = context.budget.time_limit is not None
        self.workers = context.n_jobs or 1
        size_factor = min(max(math.sqrt(cells / _USUAL_CELLS), 0.12), 1.5)
        self.total = context.budget.time_limit or effort * _USUAL_SECONDS * size_factor
        self.crumb = min(0.005 / self.total, 0.04)  # a share too small to start a round with
        self._work = 0.0

    @property
    def spent(self) -> float:
        """The share of the budget that is gone."""
        if self._budget.interrupted:
            return 1.0
        return (self._budget.elapsed if self.is_timed else self._work) / self.total

    def has_stalled(self, since: float) -> bool:
        """Whether it has been too long since the share `since`, the last that brought a better formula."""
        return (self.spent - since) * self.total > max(0.5, min(0.4 * self.total, 10 + since * self.total))

    def run(self, islands: Sequence[Island], task: Callable[[Island, IsOver], None], until: float) -> None:
        """Run `task` on each island, side by side, for equal parts of the budget up to the share `until`."""
        turns = math.ceil(len(islands) / self.workers) if self.is_timed else len(islands)
        slot = (until - self.spent) * self.total / turns

        def take_turn(island: Island) -> float:
            meter = clock.now if self.is_timed else lambda: island.judge.work_done
            start = meter()
            with np.errstate(all="ignore"):  # which each thread sets for itself
                task(island, lambda: meter() - start >= slot or self._budget.expired)
            return meter() - start

        self._work += sum(parallel_map(take_turn, islands, min(self.workers, len(islands))))
