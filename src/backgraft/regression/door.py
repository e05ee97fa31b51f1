"""The one way into every formula search."""

import numpy as np

from backgraft.regression.graft.options import Graft
from backgraft.regression.problem import Context, Dataset, Fit, Method
from backgraft.runtime.budget import Budget
from backgraft.runtime.errors import InputError
from backgraft.runtime.progress import Reporter, silent
from backgraft.runtime.workers import single_threaded_blas, worker_count

DEFAULT_METHOD = Graft()


def fit(
    dataset: Dataset,
    method: Method = DEFAULT_METHOD,
    *,
    time_limit: float | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    report: Reporter = silent,
) -> Fit:
    """Search for a formula. Ctrl-C ends the search with the best result so far."""
    if seed is not None and seed < 0:
        raise InputError(f"the seed cannot be negative, and {seed} is")
    context = Context(Budget(time_limit), np.random.SeedSequence(seed), worker_count(n_jobs), report)
    with context.budget.interruptible(), single_threaded_blas():
        return method.run(dataset, context)
