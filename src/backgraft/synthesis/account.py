"""How much of its budget a search has used."""

from collections.abc import Callable

from backgraft.runtime.budget import Budget


class Account:
    """Work is counted in about nanoseconds. With a time limit, the clock counts instead."""

    def __init__(self, budget: Budget, max_work: float, report: Callable[[float], None] = lambda used: None) -> None:
        self.budget, self.max_work, self.report = budget, max_work, report
        self.work = 0
        self.share = 1.0  # of the whole budget that may be used by now

    @property
    def used(self) -> float:
        return self.budget.elapsed / self.budget.time_limit if self.budget.time_limit else self.work / self.max_work

    @property
    def spent(self) -> bool:
        return self.budget.expired or self.used >= self.share

    def charge(self, work: float) -> None:
        self.work += int(work)
        self.report(min(1.0, self.used))
