"""A formula as a tree: Boolean, or a term over a finite algebra. Its evaluation here shares no code with a search."""

import ast
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.algebra import GATES, Algebra
from backgraft.logic.bits import ONES
from backgraft.logic.builder import Builder
from backgraft.logic.circuit import KIND_NAMES, Circuit
from backgraft.logic.equations import port_identifiers
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import clean_names
from backgraft.runtime.wording import listed

Value = TypeVar("Value")

_BITWISE: dict[str, Callable[..., Any]] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xor": np.bitwise_xor,
    "xnor": lambda a, b: ~(a ^ b),
    "not": np.invert,
}
_SIGNS = {"and": "&", "or": "|", "xor": "^"}
_COMPLEMENTS = {"nand": "and", "nor": "or", "xnor": "xor"}
_PARSED: dict[type, str] = {ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    symbols: NDArray[np.int32]  # in postfix order, numbered as `Algebra` says
    input_names: tuple[str, ...]
    algebra: Algebra = GATES

    @classmethod
    def parse(cls, text: str, input_names: Sequence[str], algebra: Algebra = GATES) -> "Tree":
        """Read what `str` writes. The text is parsed, never run."""
        try:
            with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
                pending: list[ast.expr] = [ast.parse(text.strip(), mode="eval").body]
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"cannot read the formula: {error}") from None
        inputs, operations = _spellings(input_names, algebra)
        backwards = []
        while pending:
            symbol, operands = _read_node(pending.pop(), inputs, operations, algebra)
            backwards.append(symbol)
            pending += operands
        return cls(np.array(backwards[::-1], np.int32), tuple(input_names), algebra)

    @property
    def size(self) -> int:
        """Operations plus leaves."""
        return len(self.symbols)

    @property
    def n_operations(self) -> int:
        return int((self.symbols < self.algebra.first_constant).sum())

    @cached_property
    def depth(self) -> int:
        leaves = [0] * (self.algebra.n_values + len(self.input_names))
        return self.fold(leaves, lambda _, *depths: 1 + max(depths))

    def fold(self, leaves: Sequence[Value], combine: Callable[..., Value]) -> Value:
        """Work up from a value for each constant and input, calling `combine(operation, *operands)` at each node."""
        arities, stack = self.algebra.arities, []
        for symbol in self.symbols.tolist():
            if symbol >= len(arities):
                stack.append(leaves[symbol - len(arities)])
            else:
                stack[-arities[symbol] :] = [combine(symbol, *stack[-arities[symbol] :])]
        return stack[0]

    def simulate(self, inputs: NDArray[Any]) -> NDArray[Any]:
        """The output for inputs laid out as in a spec: packed bits, or else elements, with a row for each input."""
        if self.algebra is GATES:
            gates, zeros = [_BITWISE[name] for name in GATES.names], np.zeros(inputs.shape[1], np.uint64)
            return self.fold([zeros, zeros | ONES, *inputs], lambda gate, *operands: gates[gate](*operands))
        tables = self.algebra.tables
        constants = [np.full(inputs.shape[1], value, np.uint8) for value in range(self.algebra.n_values)]
        return self.fold([*constants, *inputs], lambda table, *operands: tables[table, operands[0], operands[-1]])

    @property
    def legend(self) -> dict[str, str]:
        """The label of each input and operation that the text spells differently."""
        inputs, operations = _spellings(self.input_names, self.algebra)
        pairs = zip([*inputs, *operations], [*self.input_names, *self.algebra.names], strict=False)  # gates are signs
        return {name: label for name, label in pairs if name != label}

    def __repr__(self) -> str:
        return f"<Tree {self}>"

    def __str__(self) -> str:
        """A Python expression. Names that are not identifiers are made so."""
        inputs, operations = _spellings(self.input_names, self.algebra)
        leaves = [*map(str, range(self.algebra.n_values)), *inputs]
        if self.algebra is GATES:
            return self.fold([(leaf, "") for leaf in leaves], _gate_text)[0]
        return self.fold(leaves, lambda operation, *operands: f"{operations[operation]}({', '.join(operands)})")


def _spellings(input_names: Sequence[str], algebra: Algebra) -> tuple[Sequence[str], Sequence[str]]:
    names = clean_names([*input_names, *([] if algebra is GATES else map(_in_words, algebra.names))])
    return names[: len(input_names)], names[len(input_names) :]


def _in_words(operation: str) -> str:
    """`+` becomes `plus sign`. Left alone it would be given a numbered name, and pass for an input."""
    if any(map(str.isalnum, operation)):
        return operation
    return " ".join(unicodedata.name(sign, "op") for sign in operation).lower()


def _gate_text(symbol: int, *operands: tuple[str, str]) -> tuple[str, str]:
    """Join (text, outermost sign) pairs. Only the left operand of the same sign goes without brackets."""
    gate = GATES.names[symbol]
    sign = _SIGNS.get(_COMPLEMENTS.get(gate, gate), "")
    bare = [("", sign), ("",)]
    texts = [text if outer in bare[side] else f"({text})" for side, (text, outer) in enumerate(operands)]
    if gate == "not":
        return f"~{texts[0]}", ""
    joined = f" {sign} ".join(texts)
    return (f"~({joined})", "") if gate in _COMPLEMENTS else (joined, sign)


def _read_node(
    node: ast.expr, inputs: Sequence[str], operations: Sequence[str], algebra: Algebra
) -> tuple[int, list[ast.expr]]:
    match node:
        case ast.Name(id=name) if name in inputs:
            return algebra.first_input + inputs.index(name), []
        case ast.Constant(value=int(value)) if value < algebra.n_values:
            return algebra.first_constant + value, []
        case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]) if name in operations:
            if len(operands) == algebra.arities[operations.index(name)]:
                return operations.index(name), operands
        case ast.BinOp(left, sign, right) if algebra is GATES and type(sign) in _PARSED:
            return GATES.names.index(_PARSED[type(sign)]), [left, right]
        case ast.UnaryOp(ast.Invert(), ast.BinOp(left, sign, right)) if algebra is GATES and type(sign) in _PARSED:
            inverted = {plain: gate for gate, plain in _COMPLEMENTS.items()}[_PARSED[type(sign)]]
            return GATES.names.index(inverted), [left, right]
        case ast.UnaryOp(ast.Invert(), operand) if algebra is GATES:
            return GATES.names.index("not"), [operand]
    allowed = f"the inputs {listed(inputs)} and the operations {listed(operations) or '& | ^ ~'}"
    raise InputError(f"cannot read the formula at column {node.col_offset + 1}: it may use only {allowed}")


@dataclass(frozen=True, eq=False)
class Formulas:
    """A tree for each output of a spec."""

    trees: tuple[Tree, ...]
    output_names: tuple[str, ...]

    @property
    def size(self) -> int:
        return sum(tree.size for tree in self.trees)

    @property
    def depth(self) -> int:
        return max(tree.depth for tree in self.trees)

    def simulate(self, inputs: NDArray[Any]) -> NDArray[Any]:
        return np.array([tree.simulate(inputs) for tree in self.trees])

    def circuit(self) -> Circuit:
        """The same Boolean gates as a circuit, with equal subtrees shared."""
        input_names = self.trees[0].input_names
        kinds = {name: kind for kind, name in KIND_NAMES.items()}
        builder = Builder(len(input_names))

        def gate(symbol: int, *operands: int) -> int:
            return builder.verbatim(kinds[GATES.names[symbol]], operands[0], operands[-1])

        outputs = [tree.fold([0, 1, *builder.inputs], gate) for tree in self.trees]
        return builder.circuit(outputs, input_names, self.output_names)

    def __str__(self) -> str:
        """The lone formula, or a line `name = formula` for each output."""
        if len(self.trees) == 1:
            return str(self.trees[0])
        names = port_identifiers(self.trees[0].input_names, self.output_names)[-len(self.trees) :]
        return "\n".join(f"{name} = {tree}" for name, tree in zip(names, self.trees, strict=True))
