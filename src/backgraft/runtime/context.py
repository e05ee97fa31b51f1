"""How to run a search, as opposed to what to search for."""

from dataclasses import dataclass

import numpy as np

from backgraft.runtime.budget import Budget
from backgraft.runtime.options import require_whole
from backgraft.runtime.progress import Reporter
from backgraft.runtime.workers import worker_count


@dataclass(frozen=True)
class Context:
    budget: Budget
    seed: np.random.SeedSequence
    n_jobs: int | None
    report: Reporter


def new_context(time_limit: float | None, seed: int | None, n_jobs: int | None, report: Reporter) -> Context:
    """Check a user's settings and start the clock."""
    if seed is not None:
        require_whole("the seed", seed, 0)
    return Context(Budget(time_limit), np.random.SeedSequence(seed), worker_count(n_jobs), report)
