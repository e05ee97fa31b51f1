"""The libraries that the methods draw on."""

import numpy as np

from backgraft.evolution.trees import Forest, join, random_trees
from backgraft.logic.enumeration import Enumeration
from backgraft.logic.library import MAX_LIBRARY_WORDS, Library, library_of_subtrees
from backgraft.synthesis.memetic.problem import Problem, Run

_DRAWS_PER_ENTRY = 4  # few inputs have few distinct trees, so the draws must end before the library is full
_MAX_DRAWN_NODES = 1 << 24


def random_library(problem: Problem, size: int, depth: int, constants: bool | None, run: Run) -> Library:
    """The subtrees of random full trees."""
    n_trees = min(_DRAWS_PER_ENTRY * size, _MAX_DRAWN_NODES >> depth + 1)
    return subtree_library(
        problem, random_trees(problem.grammar, np.full(n_trees, depth), True, run.stream), size, constants
    )


def subtree_library(problem: Problem, forest: Forest, size: int, constants: bool | None) -> Library:
    if constants:
        forest = join(Forest(problem.constants, np.arange(len(problem.constants) + 1)), forest)
        size += len(problem.constants)
    return library_of_subtrees(problem.machine, forest, size)


def complete_library(problem: Problem, size: int, depth: int, constants: bool | None, run: Run) -> Library:
    """Every tree up to a depth; the smallest ones, if there are more than `size`."""
    machine, grammar = problem.machine, problem.grammar
    leaves = np.concatenate([problem.constants, grammar.leaves]) if constants else grammar.leaves
    capacity = min(size, MAX_LIBRARY_WORDS // machine.leaves.shape[1])
    enumeration = Enumeration(machine, grammar.functions, leaves, capacity, depth)
    while not run.expired and enumeration.grow():
        pass
    return enumeration.library()
