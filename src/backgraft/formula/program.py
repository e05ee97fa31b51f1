"""A real-valued program as flat arrays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backgraft.formula.operators import BUILT_IN, CONSTANT, FIRST_CUSTOM, MOST_CUSTOM, OPERATORS, VARIABLE, Operator

_NODE_CODES = {op.name: code for code, op in enumerate(BUILT_IN)} | {"constant": CONSTANT, "variable": VARIABLE}


@dataclass(frozen=True, kw_only=True)
class CustomOperator(Operator):
    """A user's operator. All that it does follows from its body, which has only built-in operators."""

    parameters: tuple[str, ...]
    body: "Program"
    text: str  # such as "gauss(x) = exp(-x**2)", from which `custom.define` makes it again


Customs = tuple[CustomOperator, ...]


def custom_opcodes(customs: Customs) -> dict[int, CustomOperator]:
    return {FIRST_CUSTOM + MOST_CUSTOM * (custom.arity - 1) + place: custom for place, custom in enumerate(customs)}


def table_with(customs: Customs) -> tuple[Operator, ...]:
    """The operator of each opcode."""
    filled = custom_opcodes(customs)
    return tuple(filled.get(code, op) for code, op in enumerate(OPERATORS)) if filled else OPERATORS


@dataclass(frozen=True, eq=False)
class Program:
    """Nodes in dependency order with the output last. Children may be shared, so this holds graphs as well as trees."""

    ops: NDArray[np.int32]
    left: NDArray[np.int32]  # the first argument's node, or a variable's column
    right: NDArray[np.int32]  # the second argument's node; equal to `left` for other arities
    constants: NDArray[np.float64]  # 0 except at constant nodes
    customs: Customs = ()  # what the opcodes from FIRST_CUSTOM on mean; not all need be used

    def __len__(self) -> int:
        return len(self.ops)

    @property
    def table(self) -> tuple[Operator, ...]:
        return table_with(self.customs)

    @property
    def used_customs(self) -> Customs:
        return tuple(custom for code, custom in custom_opcodes(self.customs).items() if code in self.ops)

    def operator_names(self) -> list[str]:
        """Each node's kind by name, which is how programs are stored."""
        names = [*(operator.name for operator in self.table), "constant", "variable"]
        return [names[op] for op in self.ops.tolist()]

    @classmethod
    def from_names(
        cls, names: Sequence[str], left: ArrayLike, right: ArrayLike, constants: ArrayLike, customs: Customs = ()
    ) -> "Program":
        """The inverse of `operator_names`. Raises KeyError for a name that is neither built in nor among `customs`."""
        codes = {custom.name: code for code, custom in custom_opcodes(customs[:MOST_CUSTOM]).items()} | _NODE_CODES
        ops = np.array([codes[name] for name in names], np.int32)
        links = np.asarray(left, np.int32), np.asarray(right, np.int32)
        return cls(ops, *links, np.asarray(constants, np.float64), customs[:MOST_CUSTOM])

    def inlined(self) -> "Program":
        """The same function with each custom operator replaced by its body."""
        if not self.customs:
            return self
        builder = ProgramBuilder()
        return builder.build(builder.insert(self, builder.variable))

    def with_columns(self, columns: Sequence[int]) -> "Program":
        """This program reading column `columns[k]` wherever it read column k."""
        is_variable = self.ops == VARIABLE
        left, right = self.left.copy(), self.right.copy()
        left[is_variable] = right[is_variable] = np.asarray(columns)[left[is_variable]]
        return replace(self, left=left, right=right)


class ProgramBuilder:
    """Appends nodes and returns their indices."""

    def __init__(self, customs: Customs = ()) -> None:
        self._customs = customs
        self._nodes: list[tuple[int, int, int, float]] = []

    def constant(self, value: float) -> int:
        return self._append(CONSTANT, 0, 0, value)

    def variable(self, column: int) -> int:
        return self._append(VARIABLE, column, column, 0.0)

    def apply(self, op: int, *arguments: int) -> int:
        return self._append(op, arguments[0], arguments[-1], 0.0)

    def insert(self, program: Program, variable: Callable[[int], int]) -> int:
        """Append a program, its custom operators inlined, with the node `variable(k)` in place of its variable k."""
        customs, places = custom_opcodes(program.customs), [0] * len(program)
        for node, op, left, right in live_nodes(program):
            if op == CONSTANT:
                places[node] = self.constant(float(program.constants[node]))
            elif op == VARIABLE:
                places[node] = variable(left)
            elif op in customs:
                places[node] = self.insert(customs[op].body, (places[left], places[right]).__getitem__)
            else:
                places[node] = self.apply(op, places[left], places[right])
        return places[-1]

    def build(self, output: int | None = None) -> Program:
        """The program whose output is this node, or the last one appended."""
        ops, left, right, constants = zip(*self._nodes[: None if output is None else output + 1], strict=True)
        links = np.array([ops, left, right], np.int32)
        return Program(links[0], links[1], links[2], np.array(constants, np.float64), self._customs)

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


def used_columns(programs: Iterable[Program]) -> list[int]:
    return sorted({column for program in programs for _, op, column, _ in live_nodes(program) if op == VARIABLE})


def used_operators(programs: Iterable[Program]) -> list[Operator]:
    """Each operator once, after any that its body uses."""
    used: dict[str, Operator] = {}
    for program in programs:
        for op in sorted({op for _, op, _, _ in live_nodes(program) if op < CONSTANT}):
            operator = program.table[op]
            inner = used_operators([operator.body]) if isinstance(operator, CustomOperator) else []
            used |= {each.name: each for each in (*inner, operator)}
    return list(used.values())
