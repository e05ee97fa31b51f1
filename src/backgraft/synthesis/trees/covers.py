"""Covers made from the rows themselves, for any number of inputs and for gates that cannot invert."""

from collections.abc import Callable
from functools import reduce
from operator import and_ as both

from backgraft.logic.covers import Cover, Cube
from backgraft.synthesis.trees.decomposition import Abandoned


def greedy_cover(literals: dict[int, int], on: int, off: int, give_up: Callable[[int], bool]) -> Cover:
    """An OR of ANDs of the literals. Sets of rows are integers, and each literal comes with its own."""
    cubes: Cover = []
    while on:
        if give_up(len(cubes)):
            raise Abandoned
        row = 1 << on.bit_length() - 1
        cube = _cube({literal: rows for literal, rows in literals.items() if rows & row}, on, off)
        cubes.append(cube)
        on &= ~reduce(both, map(literals.__getitem__, cube), on)
    return cubes


def _cube(literals: dict[int, int], on: int, off: int) -> Cube:
    """Add the literal that leaves the purest rows until none is off; then drop those that turn out needless."""
    chosen, left = [], off
    while left:
        useful = [literal for literal, rows in literals.items() if left & ~rows]
        if not useful:
            raise Abandoned
        best = min(useful, key=lambda one: ((left & literals[one]).bit_count() + 1) / (on & literals[one]).bit_count())
        chosen.append(best)
        on, left = on & literals[best], left & literals[best]
    for literal in chosen[:]:
        if not reduce(both, (literals[other] for other in chosen if other != literal), off):
            chosen.remove(literal)
    return frozenset(chosen)
