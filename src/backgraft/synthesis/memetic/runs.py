"""What all the tree methods share: a search for each output, repeated runs, and samples with counterexamples."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from backgraft.evolution.trees import Symbols
from backgraft.logic.algebra import GATES, AlgebraSpec
from backgraft.logic.bits import unpack
from backgraft.logic.oracle import Oracle
from backgraft.logic.semantics import CARE, DESIRED, encode, run_trees
from backgraft.logic.spec import Spec
from backgraft.logic.tree import Formulas, Tree
from backgraft.runtime.context import Context
from backgraft.runtime.progress import Progress
from backgraft.runtime.random import new_stream
from backgraft.runtime.workers import parallel_map
from backgraft.synthesis.memetic.constants import without_constants
from backgraft.synthesis.memetic.options import PAPER_GATES, TreeMethod
from backgraft.synthesis.memetic.problem import Problem, Run
from backgraft.synthesis.problem import AnySpec, Found

# Given the tree found on an earlier sample, if any, a solver returns the best tree that it meets.
Solver = Callable[[Problem, Any, Symbols | None, Run], Symbols]

_CLEAN_SAMPLES = 3  # of an oracle's rows that a tree must pass, so that the door's check rarely finds a fault


class _Outcome(NamedTuple):
    errors: int
    tree: Symbols
    run: Run


def search(spec: AnySpec, options: TreeMethod, context: Context, solve: Solver) -> Found:
    seeds = context.seed.spawn(len(spec.output_names) * options.runs)
    done = np.zeros(len(seeds))

    def attempt(index: int) -> _Outcome | None:
        output, repeat = divmod(index, options.runs)
        if repeat and context.budget.expired:
            return None

        def report(fraction: float, errors: int) -> None:
            done[index] = fraction
            limit = context.budget.time_limit
            share = context.budget.elapsed / limit if limit else done.mean()
            context.report(Progress(min(1.0, share), f"{spec.output_names[output]}: {errors:,} rows wrong"))

        for_numpy, for_kernels = seeds[index].spawn(2)
        run = Run(np.random.default_rng(for_numpy), new_stream(for_kernels), context.budget, report)
        errors, tree = _solve_output(spec, output, options, solve, run)
        done[index] = 1
        return _Outcome(errors, tree, run)

    outcomes = parallel_map(attempt, range(len(seeds)), context.n_jobs)
    groups = [outcomes[first : first + options.runs] for first in range(0, len(outcomes), options.runs)]
    best = [min(filter(None, group), key=lambda outcome: (outcome.errors, len(outcome.tree))) for group in groups]
    if isinstance(spec, AlgebraSpec):
        trees = [Tree(outcome.tree, spec.input_names, spec.algebra) for outcome in best]
    else:
        gates = options.gates or PAPER_GATES
        trees = [without_constants(Tree(outcome.tree, spec.input_names), gates) for outcome in best]
    counts = best[0].run.counts
    for outcome in best[1:]:
        counts.update(outcome.run.counts)
    history = np.concatenate([np.array(outcome.run.history, np.int64) for outcome in best])
    return Found(Formulas(tuple(trees), spec.output_names), dict(counts), history)


def _solve_output(spec: AnySpec, output: int, options: TreeMethod, solve: Solver, run: Run) -> tuple[int, Symbols]:
    if isinstance(spec, AlgebraSpec):
        problem = Problem.of(spec, output, options)
        term = solve(problem, options, None, run)
        return int(problem.errors(term)[0]), term
    rows = spec.sample(options.sample_rows, run.rng) if isinstance(spec, Oracle) else spec
    cared = np.flatnonzero(unpack(rows.care[output], rows.n_rows))
    if not spec.input_names or not len(cared):
        return 0, np.array([GATES.first_constant + rows.outputs[output].any()], np.int32)
    sample, is_whole = rows.output(output), rows is spec and len(cared) <= options.sample_rows
    if len(cared) > options.sample_rows:
        cared = run.rng.choice(cared, options.sample_rows, replace=False)
    if len(cared) < rows.n_rows:
        sample = sample.take(cared)
    tree: Symbols | None = None
    best: tuple[int, Symbols] | None = None
    while True:
        problem = Problem.of(sample, 0, options)
        tree = solve(problem, options, tree, run)
        sample_errors = int(problem.errors(tree)[0])
        if is_whole:
            return sample_errors, tree
        n_errors, counterexamples = _counterexamples(spec, output, tree, options.sample_rows // 8, run)
        if best is None or n_errors < best[0]:
            best = n_errors, tree
        if not n_errors or sample_errors or run.budget.expired:
            return best
        run.counts["counterexamples"] += counterexamples.n_rows
        sample = _joined(sample, counterexamples)


def _counterexamples(spec: Spec | Oracle, output: int, tree: Symbols, limit: int, run: Run) -> tuple[int, Spec]:
    """How many rows the tree gets wrong, and some of them."""
    for _ in range(_CLEAN_SAMPLES if isinstance(spec, Oracle) else 1):
        rows = spec.sample(spec.check_rows, run.rng) if isinstance(spec, Oracle) else spec
        machine, wish = encode(rows, output)
        wrong = np.flatnonzero(unpack((run_trees(machine, tree)[0] ^ wish[DESIRED]) & wish[CARE], rows.n_rows))
        run.work += 4 * len(tree) * rows.n_words
        if len(wrong) or run.budget.expired:
            break
    return len(wrong), rows.output(output).take(run.rng.choice(wrong, min(limit, len(wrong)), replace=False))


def _joined(*specs: Spec) -> Spec:
    inputs = np.vstack([unpack(spec.inputs, spec.n_rows).T for spec in specs])
    return Spec.from_rows(inputs, np.vstack([unpack(spec.outputs, spec.n_rows).T for spec in specs]))
