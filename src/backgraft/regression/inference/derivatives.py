"""How a printed formula's value responds to each of its constants, by a reverse pass in NumPy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from backgraft.formula.operators import ADD, CONSTANT, DIV, LOG, MUL, POW, SUB, VARIABLE, Operator
from backgraft.formula.program import Program, live_nodes
from backgraft.runtime.arrays import Floats

_STEP = 6e-6  # the cube root of the machine's precision, which suits a central difference


def derivatives(program: Program, constants: Sequence[int], columns: Mapping[int, Floats], rows: int) -> Floats:
    """Constants by rows. `columns[k]` holds variable k. A slope that does not exist, as at sqrt(0), counts as 0."""
    nodes, table = live_nodes(program), program.table
    values: dict[int, Any] = {}
    slopes: dict[int, Any] = {len(program) - 1: np.ones(rows)}
    varies = set(constants)
    with np.errstate(all="ignore"):
        for node, op, left, right in nodes:
            if op in (CONSTANT, VARIABLE):
                values[node] = program.constants[node] if op == CONSTANT else columns[left]
                continue
            values[node] = table[op].numpy(*(values[left], values[right])[: table[op].arity])
            if left in varies or right in varies:
                varies.add(node)
        for node, op, *children in reversed(nodes):
            if node in varies and op != CONSTANT:
                arguments = [values[child] for child in children[: table[op].arity]]
                for side, child in enumerate(children[: len(arguments)]):
                    if child in varies:
                        slopes[child] = slopes.get(child, 0.0) + slopes[node] * _slope(table, op, side, arguments)
    result = np.array([slopes[node] for node in constants]).reshape(len(constants), rows)
    return np.where(np.isfinite(result), result, 0.0)


def _slope(table: Sequence[Operator], op: int, side: int, arguments: list[Any]) -> Any:
    """Arithmetic is exact, since a column far from zero needs every digit. Functions take a central difference."""
    a, b = arguments[0], arguments[-1]
    if op in (ADD, SUB):
        return -1.0 if op == SUB and side else 1.0
    if op == MUL:
        return a if side else b
    if op == DIV:
        return -a / b / b if side else 1 / b
    at = arguments[side]
    is_scale_free = op == LOG or table[op].degree is not None or (op == POW and not side)
    step = _STEP * (abs(at) if is_scale_free else 1 + 1e-6 * abs(at))
    low, high = at - step, at + step
    below, above = (table[op].numpy(*arguments[:side], end, *arguments[side + 1 :]) for end in (low, high))
    return (above - below) / (high - low)
