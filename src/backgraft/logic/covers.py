"""Sums of products as gates. A cube is a set of a builder's literals."""

from collections import Counter
from collections.abc import Callable
from functools import reduce
from itertools import chain

from backgraft.logic.builder import Builder
from backgraft.logic.circuit import FALSE

_DEEPEST_FACTOR = 200

Cube = frozenset[int]
Cover = list[Cube]


def factored(builder: Builder, cover: Cover, combine: Callable[[int, int], int], depth: int = 0) -> int:
    """Pull out the commonest literal, again and again. `combine` is the builder's OR or XOR."""
    total = FALSE
    while len(cover) > 1 and any(cover) and depth < _DEEPEST_FACTOR:
        common = Counter(chain.from_iterable(cover)).most_common(1)[0][0]
        inside = [cube for cube in cover if common in cube]
        shared = frozenset.intersection(*inside)
        rest = factored(builder, [cube - shared for cube in inside], combine, depth + 1)
        total = combine(total, reduce(builder.and_, sorted(shared), rest))
        cover = [cube for cube in cover if common not in cube]
    return reduce(combine, (builder.all_of(sorted(cube)) for cube in cover), total)
