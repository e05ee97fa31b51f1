"""A share of a search's budget: on the clock if there is a time limit, and otherwise in counted work."""

from dataclasses import dataclass, field, replace

from backgraft.runtime import clock
from backgraft.runtime.budget import Budget
from backgraft.runtime.progress import Progress, Reporter, silent

WORK_PER_SECOND = 7e8  # what one core does, roughly


@dataclass
class Stint:
    """It starts on creation. Unless it is `timed`, its seconds are only a unit of work."""

    budget: Budget
    seconds: float
    timed: bool = False
    report: Reporter = silent
    span: tuple[float, float] = (0.0, 1.0)  # its place in the whole search
    _started: float = field(init=False, default_factory=clock.now)
    _spent: float = field(init=False, default=0.0)

    @property
    def work(self) -> float:
        """The work that the whole stint is good for."""
        return self.seconds * WORK_PER_SECOND

    @property
    def progress(self) -> float:
        used = clock.now() - self._started if self.timed else self._spent / WORK_PER_SECOND
        return 1.0 if used >= self.seconds or self.budget.expired else used / self.seconds

    @property
    def over(self) -> bool:
        return self.progress >= 1

    def spend(self, work: float) -> None:
        self._spent += work

    def tell(self, size: int) -> None:
        self.report(Progress(self._overall(self.progress), f"{size:,} gates"))

    def part(self, fraction: float) -> "Stint":
        """Hand over a fraction of what is left."""
        done = self.progress
        part = self._between(done, done + fraction * (1 - done))
        self.spend(part.work)
        return part

    def turn(self, index: int, count: int) -> "Stint":
        """One of `count` equal turns. On the clock, it ends on time even if it starts late."""
        return self._between(self.progress if self.timed else index / count, (index + 1) / count)

    def _between(self, start: float, end: float) -> "Stint":
        return replace(
            self, seconds=max(0.0, end - start) * self.seconds, span=(self._overall(start), self._overall(end))
        )

    def _overall(self, progress: float) -> float:
        return self.span[0] + progress * (self.span[1] - self.span[0])
