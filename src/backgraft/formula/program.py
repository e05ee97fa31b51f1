"""A real-valued program as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backgraft.formula.operators import CONSTANT, OPERATORS, VARIABLE

_NODE_NAMES = (*(operator.name for operator in OPERATORS), "constant", "variable")
_NODE_CODES = {name: code for code, name in enumerate(_NODE_NAMES)}


@dataclass(frozen=True, eq=False)
class Program:
    """Nodes in dependency order with the output last. Children may be shared, so this holds graphs as well as trees."""

    ops: NDArray[np.int32]
    left: NDArray[np.int32]  # the first argument's node, or a variable's column
    right: NDArray[np.int32]  # the second argument's node; equal to `left` for other arities
    constants: NDArray[np.float64]  # 0 except at constant nodes

    def __len__(self) -> int:
        return len(self.ops)

    def operator_names(self) -> list[str]:
        """Each node's kind by name, which is how programs are stored."""
        return [_NODE_NAMES[op] for op in self.ops.tolist()]

    @classmethod
    def from_names(cls, names: Sequence[str], left: ArrayLike, right: ArrayLike, constants: ArrayLike) -> "Program":
        """The inverse of `operator_names`. Raises KeyError for a name that the table lacks."""
        ops = np.array([_NODE_CODES[name] for name in names], np.int32)
        return cls(ops, np.asarray(left, np.int32), np.asarray(right, np.int32), np.asarray(constants, np.float64))

    def with_columns(self, columns: Sequence[int]) -> "Program":
        """This program reading column `columns[k]` wherever it read column k."""
        is_variable = self.ops == VARIABLE
        left, right = self.left.copy(), self.right.copy()
        left[is_variable] = right[is_variable] = np.asarray(columns)[left[is_variable]]
        return replace(self, left=left, right=right)


class ProgramBuilder:
    """Appends nodes and returns their indices."""

    def __init__(self) -> None:
        self._nodes: list[tuple[int, int, int, float]] = []

    def constant(self, value: float) -> int:
        return self._append(CONSTANT, 0, 0, value)

    def variable(self, column: int) -> int:
        return self._append(VARIABLE, column, column, 0.0)

    def apply(self, op: int, *arguments: int) -> int:
        return self._append(op, arguments[0], arguments[-1], 0.0)

    def build(self, output: int | None = None) -> Program:
        """The program whose output is this node, or the last one appended."""
        ops, left, right, constants = zip(*self._nodes[: None if output is None else output + 1], strict=True)
        links = np.array([ops, left, right], np.int32)
        return Program(links[0], links[1], links[2], np.array(constants, np.float64))

    def _append(self, op: int, left: int, right: int, constant: float) -> int:
        self._nodes.append((op, left, right, constant))
        return len(self._nodes) - 1


def last_uses(program: Program) -> list[int]:
    """For each node, the last node that reads it: `len(program)` for the output, and -1 where the output needs none."""
    ops, left, right = program.ops.tolist(), program.left.tolist(), program.right.tolist()
    last = [-1] * len(ops)
    last[-1] = len(ops)
    for node in range(len(ops) - 1, -1, -1):
        if last[node] >= 0 and ops[node] < CONSTANT:
            if last[left[node]] < 0:
                last[left[node]] = node
            if last[right[node]] < 0:
                last[right[node]] = node
    return last


def live_nodes(program: Program) -> list[tuple[int, int, int, int]]:
    """(node, op, left, right) of each node that the output depends on, in dependency order."""
    nodes = zip(range(len(program)), program.ops.tolist(), program.left.tolist(), program.right.tolist(), strict=True)
    return [node for node, last in zip(nodes, last_uses(program), strict=True) if last >= 0]
