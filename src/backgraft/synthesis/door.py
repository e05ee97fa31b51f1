"""The one way into every search for a Boolean formula, a circuit or a term."""

from dataclasses import replace
from typing import Any

import numpy as np

from backgraft.logic.algebra import AlgebraSpec
from backgraft.logic.circuit import Circuit
from backgraft.logic.equivalence import counterexample
from backgraft.logic.oracle import SEARCH_ROWS, Oracle
from backgraft.logic.reference import CircuitOracle
from backgraft.logic.spec import Spec
from backgraft.runtime.context import new_context
from backgraft.runtime.errors import InputError
from backgraft.runtime.progress import Progress, Reporter, silent
from backgraft.synthesis.methods import name_of
from backgraft.synthesis.problem import AnySpec, Method, Result


def synthesize(
    spec: AnySpec,
    method: Method,
    *,
    time_limit: float | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    report: Reporter = silent,
) -> Result:
    """Run a method and check its answer on every row. Ctrl-C ends the search with the best result so far."""
    approximate = getattr(method, "approximate", False)
    if isinstance(spec, Spec) and not approximate:
        spec.require_consistent()
    context = new_context(time_limit, seed, n_jobs, report)
    rng = np.random.default_rng(context.seed.spawn(1)[0])
    given = spec
    if isinstance(spec, Oracle) and not isinstance(given, method.accepts):
        given = spec.sample(SEARCH_ROWS, rng)
    if not isinstance(given, method.accepts):
        kind = "terms over an algebra" if isinstance(spec, AlgebraSpec) else "Boolean functions"
        raise InputError(f"the method {name_of(method)} does not search for {kind}")
    with context.budget.interruptible():
        found = method.run(given, context)
        seconds = context.budget.elapsed
        rows: Any = spec.sample(spec.check_rows, rng) if isinstance(spec, Oracle) else spec
        errors = rows.errors(found.program.simulate(rows.inputs))
        descends = found.lineage is not None and isinstance(found.program, Circuit) and found.program in found.lineage
    result = Result(
        program=found.program,
        method=name_of(method),
        errors=errors,
        rows_checked=rows.n_rows,
        wide=isinstance(spec, Oracle),
        equivalent=False,
        approximate=approximate,
        seconds=seconds,
        interrupted=context.budget.interrupted,
        statistics=found.statistics,
        history=found.history,
    )
    if errors or approximate or not isinstance(spec, CircuitOracle):
        return result
    # Random rows miss rare faults, such as a wide AND taken for 0, so a spec that has a circuit demands a proof.
    if not descends:
        report(Progress(1.0, "proving"))
        if counterexample(spec, result.circuit):
            return replace(result, errors=1, rows_checked=rows.n_rows + 1)
    return replace(result, equivalent=True)
