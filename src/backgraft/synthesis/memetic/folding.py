"""Folding the constants out of a Boolean tree, within its gates and without making it larger."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from backgraft.logic.algebra import GATES, gate_symbols
from backgraft.logic.tree import Tree

_CONSTANTS = [[GATES.first_constant], [GATES.first_constant + 1]]


def without_constants(tree: Tree, gates: str | Sequence[str]) -> Tree:
    """A constant stays only as the whole formula, or where it is the gates' one way to invert."""
    if not np.isin(tree.symbols, _CONSTANTS).any():
        return tree
    allowed = gate_symbols(gates)

    def simplify(gate: int, *operands: list[int]) -> list[int]:
        unchanged = [*(symbol for operand in operands for symbol in operand), gate]
        variable = [operand for operand in operands if operand not in _CONSTANTS]
        if len(variable) == len(operands):
            return unchanged
        if_zero, if_one = (
            GATES.tables[gate, *(_CONSTANTS.index(side) if side in _CONSTANTS else value for side in sides)]
            for value, sides in enumerate([(operands[0], operands[-1])] * 2)
        )
        if if_zero == if_one:
            return _CONSTANTS[if_zero]
        return variable[0] if if_one else _inverted(variable[0], allowed) or unchanged

    leaves = [[symbol] for symbol in range(GATES.first_constant, GATES.first_input + len(tree.input_names))]
    return replace(tree, symbols=np.array(tree.fold(leaves, simplify), np.int32))


def _inverted(tree: list[int], allowed: list[int]) -> list[int] | None:
    for gate in allowed:
        if len(tree) > 1 and GATES.arities[gate] == 2 and (GATES.tables[gate] != GATES.tables[tree[-1]]).all():
            return [*tree[:-1], gate]
    for gate in sorted(allowed, key=GATES.arities.__getitem__):
        inverts = GATES.tables[gate].diagonal().tolist() == [1, 0]
        if inverts and (GATES.arities[gate] == 1 or len(tree) == 1):
            return [*tree * GATES.arities[gate], gate]
    return None
