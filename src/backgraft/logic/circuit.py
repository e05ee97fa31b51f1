"""A combinational circuit with shared two-input gates and any number of outputs.

Signals are literals, as in AIGER: `2 * node`, plus 1 if inverted. Node 0 is the constant false, nodes 1 to
`n_inputs` are the inputs, and the gates follow in dependency order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backgraft.logic.bits import ONE, ZERO, Words
from backgraft.runtime.jit import kernel, scalar

Literals = NDArray[np.int32]

FALSE, TRUE = 0, 1

# A gate's kind is its truth table: bit `a + 2 * b` is its output. NOT has the same literal on both sides.
AND, XOR, OR, NAND, NOR, XNOR, NOT = 0b1000, 0b0110, 0b1110, 0b0111, 0b0001, 0b1001, 0b0101
KIND_NAMES = {AND: "and", OR: "or", NAND: "nand", NOR: "nor", XOR: "xor", XNOR: "xnor", NOT: "not"}

_BLOCK_WORDS = 64


@dataclass(frozen=True, eq=False)
class Circuit:
    """Build one with `logic.builder.Builder`."""

    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    gates: Literals  # a row each: kind, first literal, second literal
    outputs: Literals

    @classmethod
    def of(
        cls, input_names: Sequence[str], output_names: Sequence[str], gates: ArrayLike, outputs: ArrayLike
    ) -> "Circuit":
        rows = np.array(gates, np.int32).reshape(-1, 3)
        return cls(tuple(input_names), tuple(output_names), rows, np.array(outputs, np.int32)).swept()

    @property
    def n_inputs(self) -> int:
        return len(self.input_names)

    @property
    def n_outputs(self) -> int:
        return len(self.output_names)

    @property
    def size(self) -> int:
        """The number of gates. An inverted literal is free."""
        return len(self.gates)

    @property
    def depth(self) -> int:
        """The most gates on any path from an input to an output."""
        return int(self.levels()[self.outputs >> 1].max(initial=0))

    def levels(self) -> Literals:
        """The depth of each node."""
        return _levels(self.n_inputs, self.gates)

    def heights(self) -> Literals:
        """For each node, the most gates between it and an output."""
        return _heights(self.n_inputs, self.gates)

    def simulate(self, inputs: Words) -> Words:
        """The packed outputs for packed inputs, one column a row. Bits past the last row mean nothing."""
        return self.probe(inputs, self.outputs)

    def probe(self, inputs: Words, literals: Literals) -> Words:
        """The packed values of any signals."""
        if len(inputs) != self.n_inputs:
            raise ValueError(f"the circuit has {self.n_inputs} inputs, not {len(inputs)}")
        return _simulate(self.gates, np.array(literals, np.int32), np.require(inputs, np.uint64, ["C", "W"]))

    def swept(self) -> "Circuit":
        """Without the gates that no output uses."""
        gates, outputs = _sweep(self.n_inputs, self.gates, self.outputs)
        return replace(self, gates=gates, outputs=outputs)

    def __repr__(self) -> str:
        return f"<Circuit: {self.n_inputs} inputs, {self.n_outputs} outputs, {self.size} gates, depth {self.depth}>"


@scalar
def inversion(literal: int) -> np.uint64:
    """The word to XOR with a node's values to get those of its literal."""
    return ZERO - (np.uint64(literal) & ONE)


@kernel
def _simulate(gates: Literals, literals: Literals, inputs: Words) -> Words:
    n_inputs, n_words = inputs.shape
    result = np.empty((len(literals), n_words), np.uint64)
    values = np.zeros((1 + n_inputs + len(gates), min(n_words, _BLOCK_WORDS)), np.uint64)
    for start in range(0, n_words, _BLOCK_WORDS):
        width = min(_BLOCK_WORDS, n_words - start)
        for index in range(n_inputs):
            for word in range(width):
                values[1 + index, word] = inputs[index, start + word]
        for index in range(len(gates)):
            kind, first, second = gates[index, 0], gates[index, 1], gates[index, 2]
            neither, only_a, only_b, both = (
                inversion(kind),
                inversion(kind >> 1),
                inversion(kind >> 2),
                inversion(kind >> 3),
            )
            for word in range(width):
                a, b = values[first >> 1, word] ^ inversion(first), values[second >> 1, word] ^ inversion(second)
                values[1 + n_inputs + index, word] = b & (a & both | ~a & only_b) | ~b & (a & only_a | ~a & neither)
        for index in range(len(literals)):
            for word in range(width):
                result[index, start + word] = values[literals[index] >> 1, word] ^ inversion(literals[index])
    return result


@kernel
def _levels(n_inputs: int, gates: Literals) -> Literals:
    levels = np.zeros(1 + n_inputs + len(gates), np.int32)
    for index in range(len(gates)):
        levels[1 + n_inputs + index] = 1 + max(levels[gates[index, 1] >> 1], levels[gates[index, 2] >> 1])
    return levels


@kernel
def _heights(n_inputs: int, gates: Literals) -> Literals:
    heights = np.zeros(1 + n_inputs + len(gates), np.int32)
    for index in range(len(gates) - 1, -1, -1):
        for side in range(1, 3):
            source = gates[index, side] >> 1
            heights[source] = max(heights[source], 1 + heights[1 + n_inputs + index])
    return heights


@kernel
def _sweep(n_inputs: int, gates: Literals, outputs: Literals) -> tuple[Literals, Literals]:
    first_gate = 1 + n_inputs
    moved = np.zeros(first_gate + len(gates), np.int32)  # first whether a node is used, then its new literal
    for literal in outputs:
        moved[literal >> 1] = 1
    count = 0
    for index in range(len(gates) - 1, -1, -1):
        if moved[first_gate + index]:
            moved[gates[index, 1] >> 1] = moved[gates[index, 2] >> 1] = 1
            count += 1
    kept, new_outputs = np.zeros((count, 3), np.int32), np.zeros(len(outputs), np.int32)
    count = 0
    for node in range(len(moved)):
        if node < first_gate:
            moved[node] = 2 * node
        elif moved[node]:
            kept[count, 0] = gates[node - first_gate, 0]
            for side in range(1, 3):
                literal = gates[node - first_gate, side]
                kept[count, side] = moved[literal >> 1] ^ (literal & 1)
            moved[node] = 2 * (first_gate + count)
            count += 1
    for index in range(len(outputs)):
        new_outputs[index] = moved[outputs[index] >> 1] ^ (outputs[index] & 1)
    return kept, new_outputs
