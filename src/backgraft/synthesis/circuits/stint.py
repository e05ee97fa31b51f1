"""A share of a search's budget: on the clock if there is a time limit, and otherwise in counted work."""

from dataclasses import dataclass, field, replace

from backgraft.runtime import clock
from backgraft.runtime.budget import Budget

WORK_PER_SECOND = 7e8  # what one core does, roughly


@dataclass
class Stint:
    """It starts on creation. Unless it is `timed`, its seconds are only a unit of work."""

    budget: Budget
    seconds: float
    timed: bool = False
    span: tuple[float, float] = (0.0, 1.0)  # its place in the whole search
    _started: float = field(init=False, default_factory=clock.now)
    spent: float = field(init=False, default=0.0)

    @property
    def work(self) -> float:
        """The work that the whole stint is good for."""
        return self.seconds * WORK_PER_SECOND

    @property
    def progress(self) -> float:
        used = clock.now() - self._started if self.timed else self.spent / WORK_PER_SECOND
        return 1.0 if used >= self.seconds or self.budget.expired else used / self.seconds

    @property
    def over(self) -> bool:
        return self.progress >= 1

    @property
    def overall(self) -> float:
        """The progress of the whole search."""
        return self._overall(self.progress)

    def spend(self, work: float) -> None:
        self.spent += work

    def part(self, fraction: float) -> "Stint":
        """Hand over a fraction of what is left."""
        done = self.progress
        span = self._overall(done), self._overall(done + fraction * (1 - done))
        part = replace(self, seconds=fraction * (1 - done) * self.seconds, span=span)
        self.spend(part.work)
        return part

    def _overall(self, progress: float) -> float:
        return self.span[0] + progress * (self.span[1] - self.span[0])
