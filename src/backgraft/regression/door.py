"""The one way into every formula search."""

from backgraft.regression.graft.options import Graft
from backgraft.regression.problem import Dataset, Fit, Method
from backgraft.runtime.context import new_context
from backgraft.runtime.progress import Reporter, silent
from backgraft.runtime.workers import single_threaded_blas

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
    context = new_context(time_limit, seed, n_jobs, report)
    with context.budget.interruptible(), single_threaded_blas():
        return method.run(dataset, context)
