"""One step down from the root: put an operation and a small sibling around the hole, and see what the hole then needs.

A wish scores the logarithm of the chance that a random term fulfils it. That is a sum over rows, so a table made once
for an operation scores every sibling with a lookup for each row. Scores are integers whose low digits are as good as
random, so two wishes have the same score only if they are the same wish.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.algebra import Algebra
from backgraft.logic.bits import ONE, ZERO, Words, trailing_zeros
from backgraft.runtime.jit import kernel, lean, scalar
from backgraft.synthesis.terms.index import BLOCK, BLOCK_WORDS, Index, Query, prepare, sift

SCORE, PARENT, MOVE, SIBLING = range(4)  # the columns of a step
NO_SIBLING = -1


class Moves(NamedTuple):
    """A move is an operation with the hole as one of its operands."""

    operations: NDArray[np.int32]
    sides: NDArray[np.int32]  # of the hole
    unary: NDArray[np.bool_]
    preimages: Words  # [move, sibling's value, result]: the values of the hole that give this result


def moves_of(algebra: Algebra) -> Moves:
    pairs = [
        (operation, side)
        for operation, table in enumerate(algebra.tables)
        for side in range(1 if (table == table.T).all() else algebra.arities[operation])
    ]
    elements = np.arange(algebra.n_values, dtype=np.uint64)
    results = np.array(
        [algebra.tables[operation] if side else algebra.tables[operation].T for operation, side in pairs]
    )
    preimages = ((results[:, :, None, :] == elements[:, None]) * (ONE << elements)).sum(axis=3, dtype=np.uint64)
    operations, sides = np.array(pairs, np.int32).T.copy()
    return Moves(operations, sides, np.array(algebra.arities)[operations] == 1, preimages)


@scalar
def _preimage(preimages: Words, results: np.uint64) -> np.uint64:
    values = ZERO
    while results:
        values |= preimages[trailing_zeros(results)]
        results &= results - ONE
    return values


@scalar
def _score(chances: NDArray[np.float64], values: np.uint64, scale: float) -> int:
    chance = 0.0
    while values:
        chance += chances[trailing_zeros(values)]
        values &= values - ONE
    return int(math.log(chance) * scale)


@kernel
def apply_steps(index: Index, moves: Moves, parents: Words, steps: NDArray[np.int64]) -> Words:
    """The wish that each step makes of the parent in the same row."""
    wishes = np.empty_like(parents)
    for number in range(len(steps)):
        move, sibling = steps[number, MOVE], steps[number, SIBLING]
        for row in range(parents.shape[1]):
            beside = 0 if sibling == NO_SIBLING else index.elements[sibling, row]
            wishes[number, row] = _preimage(moves.preimages[move, beside], parents[number, row])
    return wishes


class Harvest(NamedTuple):
    """Where `expand` puts the steps that it finds."""

    steps: NDArray[np.int64]
    floors: NDArray[np.int64]  # by sibling's size: the score that a step must beat
    totals: NDArray[np.int64]  # steps written, work done, and how often a limit cut the search short


WRITTEN, WORK, MISSED = range(3)


@kernel
def expand(
    index: Index,
    query: Query,
    moves: Moves,
    chances: NDArray[np.float64],
    wishes: Words,
    first_parent: int,
    allowances: NDArray[np.int64],
    n_siblings: int,
    harvest: Harvest,
    work_limit: int,
) -> int:
    """Try each wish with each move and the first siblings, as far as its allowance of work for a move goes.

    Returns how many wishes were done, which is fewer than all if the work limit is met or the harvest is half full.
    """
    n_rows, n_values = chances.shape
    weights, workable = np.empty((n_rows, n_values), np.int64), np.empty(n_rows, np.uint64)
    scale = 2.0**56 / n_rows
    for number in range(len(wishes)):
        if harvest.totals[WORK] > work_limit or 2 * harvest.totals[WRITTEN] > len(harvest.steps):
            return number
        for move in range(len(moves.sides)):
            harvest.totals[WORK] += 20 * n_rows * n_values
            if not _weigh(moves.preimages[move], chances, scale, wishes[number], weights, workable):
                continue
            if moves.unary[move]:
                score = 0
                for row in range(n_rows):
                    score += weights[row, 0]
                _offer(harvest, 0, score, first_parent + number, move, NO_SIBLING)
            else:
                n_tests, allowance = prepare(query, workable, n_values), allowances[number]
                _try_siblings(
                    index, query, n_tests, weights, n_siblings, allowance, first_parent + number, move, harvest
                )
    return len(wishes)


@lean
def _weigh(
    preimages: Words,
    chances: NDArray[np.float64],
    scale: float,
    wish: Words,
    weights: NDArray[np.int64],
    workable: Words,
) -> bool:
    """For each row, the sibling's values that leave the hole some value, and the score of each. False if none does."""
    for row in range(len(wish)):
        workable[row] = ZERO
        for beside in range(len(preimages)):
            values = _preimage(preimages[beside], wish[row])
            if values:
                workable[row] |= ONE << np.uint64(beside)
                weights[row, beside] = _score(chances[row], values, scale)
        if not workable[row]:
            return False
    return True


@lean
def _try_siblings(
    index: Index,
    query: Query,
    n_tests: int,
    weights: NDArray[np.int64],
    n_siblings: int,
    allowance: int,
    parent: int,
    move: int,
    harvest: Harvest,
) -> None:
    work_limit = harvest.totals[WORK] + allowance
    for block in range(-(-n_siblings // BLOCK)):
        harvest.totals[WORK] += sift(index, query, n_tests, block)
        for word in range(BLOCK_WORDS):
            passed = query.passed[word]
            while passed and harvest.totals[WORK] <= work_limit:
                sibling = block * BLOCK + 64 * word + trailing_zeros(passed)
                passed &= passed - ONE
                if sibling >= n_siblings:
                    return
                score, elements = 0, index.elements[sibling]
                for row in range(len(elements)):
                    score += weights[row, elements[row]]
                _offer(harvest, index.sizes[sibling], score, parent, move, sibling)
                harvest.totals[WORK] += len(elements) + 10
        if harvest.totals[WORK] > work_limit:
            harvest.totals[MISSED] += 1
            return


@scalar
def _offer(harvest: Harvest, sibling_size: int, score: int, parent: int, move: int, sibling: int) -> None:
    if score > harvest.floors[sibling_size]:
        if harvest.totals[WRITTEN] == len(harvest.steps):
            harvest.totals[MISSED] += 1
            return
        step = harvest.steps[harvest.totals[WRITTEN]]
        step[SCORE], step[PARENT], step[MOVE], step[SIBLING] = score, parent, move, sibling
        harvest.totals[WRITTEN] += 1
        harvest.totals[WORK] += 100  # sorting it in later
