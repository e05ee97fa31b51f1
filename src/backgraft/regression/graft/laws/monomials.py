"""Enumerating products of powers, briefest first."""

from functools import lru_cache

import numpy as np

from backgraft.regression.graft.laws.brevity import EXPONENTS, MENTION
from backgraft.regression.graft.linear import Floats, Indices

_STEPS = (0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 4.0, -4.0, 0.5, -0.5)


@lru_cache(64)
def exponent_vectors(is_signed: tuple[bool, ...], count: int) -> tuple[Floats, Floats]:
    """The briefest products of powers of the columns, and their costs. The first is the empty product."""
    vectors, costs = np.zeros((1, 0)), np.zeros(1)
    for signed in is_signed:
        steps = np.array([step for step in _STEPS if not (signed and step % 1)])
        prices = np.array([step and MENTION + EXPONENTS[step] + 0.01 * (step < 0) + (step % 1 > 0) for step in steps])
        kept, step = cheapest_pairs(costs, prices, count)
        vectors, costs = np.column_stack([vectors[kept], steps[step]]), costs[kept] + prices[step]
    return vectors, costs


def cheapest_pairs(first: Floats, second: Floats, count: int) -> tuple[Indices, Indices]:
    return np.divmod(np.argsort((first[:, None] + second).ravel(), kind="stable")[:count], max(len(second), 1))
