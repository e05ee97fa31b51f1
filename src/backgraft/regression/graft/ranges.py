"""Interval arithmetic: is a formula finite wherever new rows may fall, and how far can it stray there?"""

import math

import numpy as np

from backgraft.formula.interpreter import value_at
from backgraft.formula.operators import CONSTANT, OPERATORS, VARIABLE, Points
from backgraft.regression.graft.linear import Floats
from backgraft.regression.graft.tree import Tree
from backgraft.runtime.jit import kernel, lean

_NOWHERE = Points(math.nan)
_TURNS = np.array([op.turns or _NOWHERE for op in OPERATORS])
_POLES = np.array([op.poles or _NOWHERE for op in OPERATORS])
_RARE = 0.06  # a count whose lowest value is on fewer of the rows than this may have lower ones
_TAIL = 5  # how many of a column's extreme values tell how much further new ones may go


def likely_ranges(columns: Floats) -> Floats:
    """Each column's lowest and highest value, pushed outwards by the spread of its few most extreme ones.

    A bound that many rows share stays where it is. A column keeps its sign, and a sparse count may reach zero.
    """
    tail = min(_TAIL, columns.shape[1] - 1)
    ranges = np.empty((len(columns), 2))
    for end, sign in enumerate((1.0, -1.0)):
        lowest = np.array([np.partition(sign * column, tail)[: tail + 1] for column in columns])
        lowest.sort(axis=1)
        edge, inner = lowest[:, 0], lowest[:, -1]
        by_ratio, by_difference = edge * (edge / inner) ** 2, edge - 2.0 * (inner - edge)
        reach = np.where(edge >= 0, np.fmax(by_difference, by_ratio), by_difference)
        for k in np.flatnonzero(
            (edge > 0) & (np.diff(lowest) == 0).any(axis=1) & (np.isin(edge, (1, 2)) | (by_difference <= 0))
        ):
            if np.mean(sign * columns[k] == edge[k]) < _RARE:
                reach[k] = 0.0
        ranges[:, end] = sign * reach
    return ranges


@kernel
def output_width(tree: Tree, ranges: Floats, bounds: Floats) -> float:
    """The width of an interval that holds the output for all inputs within `ranges`; infinite if it may be undefined.

    `bounds` is scratch for each node's interval.
    """
    for index in range(len(tree)):
        node = tree[index]
        low, high = 0.0, 0.0
        if node.op == VARIABLE:
            low, high = ranges[node.column, 0], ranges[node.column, 1]
        elif node.op != CONSTANT:
            left, right = bounds[node.left], bounds[node.right]
            if _next_point(_POLES[node.op], right[0]) <= right[1]:
                return np.inf
            # Extremes lie at the ends of the arguments' intervals, or where the function turns round.
            turn = _next_point(_TURNS[node.op], left[0])
            low, high = np.inf, -np.inf
            for corner in range(6 if turn <= left[1] else 4):
                a = left[corner % 2] if corner < 4 else min(turn if corner == 4 else turn + _TURNS[node.op, 1], left[1])
                value = value_at(node.op, a, right[corner // 2 % 2])
                if not abs(value) < np.inf:
                    return np.inf
                low, high = min(low, value), max(high, value)
        low, high = node.scale * low + node.offset, node.scale * high + node.offset
        bounds[index, 0], bounds[index, 1] = min(low, high), max(low, high)
    return bounds[len(tree) - 1, 1] - bounds[len(tree) - 1, 0]


@lean
def _next_point(points: Floats, start: float) -> float:
    """The least of the points that is at or above `start`; NaN if there is none."""
    first, period = points[0], points[1]
    if period < np.inf:
        return first + period * np.ceil((start - first) / period)
    return first if first >= start else np.nan
