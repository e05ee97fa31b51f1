"""A real-valued program as flat arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from backgraft.formula.operators import CONSTANT, VARIABLE


@dataclass(frozen=True, eq=False)
class Program:
    """Nodes in dependency order with the output last. Children may be shared, so this holds graphs as well as trees."""

    ops: NDArray[np.int32]
    left: NDArray[np.int32]  # the first argument's node, or a variable's column
    right: NDArray[np.int32]  # the second argument's node; equal to `left` for other arities
    constants: NDArray[np.float64]  # 0 except at constant nodes

    def __len__(self) -> int:
        return len(self.ops)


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

    def build(self) -> Program:
        """The program whose output is the last node appended."""
        ops, left, right, constants = zip(*self._nodes, strict=True)
        links = np.array([ops, left, right], np.int32)
        return Program(links[0], links[1], links[2], np.array(constants, np.float64))

    def _append(self, op: int, left: int, right: int, constant: float) -> int:
        self._nodes.append((op, left, right, constant))
        return len(self._nodes) - 1
