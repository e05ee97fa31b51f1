"""`backgraft.synthesize`: the Python face of the synthesis methods."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from backgraft.files.specs import AlgebraLike, load_spec
from backgraft.report.progress import progress_display
from backgraft.runtime.progress import silent
from backgraft.synthesis import door
from backgraft.synthesis.choice import choose_method
from backgraft.synthesis.problem import Result


def synthesize(
    spec: Any,
    method: str | None = None,
    *,
    form: str | None = None,
    target: str | Sequence[str] | None = None,
    algebra: AlgebraLike | None = None,
    n_inputs: int | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **options: Any,
) -> Result:
    """Find a Boolean formula, a circuit or a term over an algebra, and check it on every row.

    `spec` is a benchmark's name (`"par9"`), a file, an expression, a circuit, a pair `(inputs, outputs)` of arrays or
    frames with a row for each example, or a function. The result is a circuit unless `form` is `"formula"`.
    A table file needs its `target` column. `algebra` is `{"op": table}` or a JSON file of that form. `n_inputs` is
    for a function that takes `*inputs` or one sequence. `options`, such as `gates` and `max_depth`, go to the method.

    A search that ends inexact raises nothing: look at the result's `exact` and `errors`.
    """
    loaded = load_spec(spec, target=target, algebra=algebra, n_inputs=n_inputs)
    chosen = choose_method(loaded, method, options, form)
    with progress_display() if verbose else nullcontext(silent) as report:
        return door.synthesize(loaded, chosen, time_limit=time_limit, seed=seed, n_jobs=n_jobs, report=report)
