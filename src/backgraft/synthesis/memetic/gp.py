"""Koza's genetic programming, and the frame in which every population method here runs."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.evolution.loop import Mating, evolve
from backgraft.evolution.selection import Fitness
from backgraft.evolution.trees import Forest, Symbols, forest_of, join, ramped_half_and_half
from backgraft.evolution.variation import vary
from backgraft.synthesis.memetic.options import Gp
from backgraft.synthesis.memetic.problem import Problem, Run

Operator = Callable[[Forest, Mating], Forest]

_INITIAL_DEPTHS = (2, 6)


class Generation(NamedTuple):
    forest: Forest
    errors: NDArray[np.int64]
    fitness: Fitness


def gp(problem: Problem, options: Gp, start: Symbols | None, run: Run) -> Symbols:
    crossover = _subtree_operator(problem, options, run, crossover_rate=1.0)
    return evolve_trees(problem, options, first_forest(problem, options, start, run), crossover, run)


def _subtree_operator(problem: Problem, options: Gp, run: Run, crossover_rate: float) -> Operator:
    """Koza's crossover, or else his mutation."""
    return partial(
        vary,
        grammar=problem.grammar,
        rng=run.rng,
        stream=run.stream,
        crossover_rate=crossover_rate,
        mutation_rate=1 - crossover_rate,
        max_depth=options.max_depth,
    )


def first_forest(problem: Problem, options: Gp, start: Symbols | None, run: Run) -> Forest:
    """Ramped half-and-half, beside the tree found on an earlier sample if there is one."""
    kept = [] if start is None else [start]
    least, most = (min(depth, options.max_depth) for depth in _INITIAL_DEPTHS)
    fresh = ramped_half_and_half(problem.grammar, options.population_size - len(kept), least, most, run.stream)
    return join(forest_of(kept), fresh)


def evolve_trees(
    problem: Problem,
    options: Gp,
    forest: Forest,
    main_operator: Operator,
    run: Run,
    *,
    mutation: Operator | None = None,
    fitness: Callable[[Forest, NDArray[np.int64]], Fitness] = lambda forest, errors: errors,
    n_elites: int = 0,
) -> Symbols:
    """Evolve until a tree is exact, and return the best tree of any generation.

    The two operators each make a child for every mother that they are given. Mutation is Koza's by default.
    """
    total = options.generations
    if total is None:
        total = options.usual_generations if run.budget.time_limit is None else 1 << 62
    mutate = mutation or _subtree_operator(problem, options, run, crossover_rate=0.0)
    best, best_score = forest.tree(0), (np.inf, 0)

    def assess(forest: Forest) -> Generation:
        errors = problem.errors(forest.symbols)
        return Generation(forest, errors, fitness(forest, errors))

    def breed(parents: Generation, mating: Mating) -> Generation:
        run.counts["generations"] += 1
        mutated = run.rng.random(len(mating.mothers)) < options.mutation_rate
        children = [parents.forest.take(mating.elites)]
        for operator, share in ((main_operator, ~mutated), (mutate, mutated)):
            if share.any():
                part = Mating(mating.generation, mating.elites[:0], mating.mothers[share], mating.fathers[share])
                children.append(operator(parents.forest, part))
        return assess(join(*children))

    def observe(_: int, generation: Generation) -> bool:
        nonlocal best, best_score
        sizes = generation.forest.sizes
        leader = int(np.lexsort((sizes, generation.errors))[0])
        if (score := (int(generation.errors[leader]), int(sizes[leader]))) < best_score:
            best, best_score = generation.forest.tree(leader).copy(), score
        run.history.append(score[0])
        run.report(run.counts["generations"] / max(1, total), int(best_score[0]))
        return score[0] == 0 or run.expired

    run.counts["generations"] += 0  # reported even if the first generation holds an exact tree
    evolve(
        assess(forest),
        breed,
        generations=total - run.counts["generations"],
        tournament_size=options.tournament_size,
        n_elites=n_elites,
        rng=run.rng,
        budget=run.budget,
        observe=observe,
    )
    return best
