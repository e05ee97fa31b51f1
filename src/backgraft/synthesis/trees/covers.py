"""Starting trees made from the rows themselves, for any number of inputs and for gates that cannot invert."""

from collections import Counter
from collections.abc import Callable
from functools import reduce
from operator import and_ as both

from backgraft.synthesis.trees.decomposition import Abandoned
from backgraft.synthesis.trees.tree import FALSE, TRUE, Tree, and_, or_

Cube = frozenset[Tree]


def factored_cover(literals: dict[Tree, int], on: int, off: int, give_up: Callable[[int], bool]) -> Tree:
    """An OR of ANDs of the literals, factored. Sets of rows are integers, and each literal comes with its own."""
    cubes: list[Cube] = []
    while on:
        if give_up(len(cubes)):
            raise Abandoned
        row = 1 << on.bit_length() - 1
        cube = _cube({literal: rows for literal, rows in literals.items() if rows & row}, on, off)
        cubes.append(cube)
        on &= ~reduce(both, map(literals.__getitem__, cube), on)
    return _factored(cubes)


def _cube(literals: dict[Tree, int], on: int, off: int) -> Cube:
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


def _factored(cubes: list[Cube]) -> Tree:
    tree = FALSE
    while cubes:
        if not all(cubes):
            return TRUE
        common = Counter(literal for cube in cubes for literal in sorted(cube)).most_common(1)[0][0]
        tree = or_(tree, and_(common, _factored([cube - {common} for cube in cubes if common in cube])))
        cubes = [cube for cube in cubes if common not in cube]
    return tree
