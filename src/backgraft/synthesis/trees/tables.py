"""Partly specified functions as truth tables in Python integers, which decomposition cuts up."""

from functools import cache
from typing import NamedTuple

from backgraft.synthesis.trees.tree import FIRST_INPUT, XOR, Tree, fold, input_of


@cache
def _low_rows(n_inputs: int, position: int) -> int:
    """The rows on which the input at this position is 0."""
    rows = (1 << (1 << position)) - 1
    for doubling in range(position + 1, n_inputs):
        rows |= rows << (1 << doubling)
    return rows


class Partial(NamedTuple):
    """The rows on which a function is 1, and those on which it is 0. `inputs[p]` is bit `p` of the row number."""

    on: int
    off: int
    inputs: tuple[int, ...]

    @property
    def everywhere(self) -> int:
        return (1 << (1 << len(self.inputs))) - 1

    def inverted(self, inverted: int = 1) -> "Partial":
        return Partial(self.off, self.on, self.inputs) if inverted else self

    def where(self, position: int, value: int) -> int:
        """The rows on which an input has this value."""
        return _low_rows(len(self.inputs), position) << (value << position)

    def fixed(self, rows: int, position: int, value: int) -> int:
        """The cofactor of a set of rows, spread over both values of the input."""
        half = rows >> (value << position) & _low_rows(len(self.inputs), position)
        return half | half << (1 << position)

    def either(self, rows: int, position: int) -> int:
        """The rows, and those that differ from them in this input alone."""
        half = (rows | rows >> (1 << position)) & _low_rows(len(self.inputs), position)
        return half | half << (1 << position)

    def cofactor(self, position: int, value: int) -> "Partial":
        return Partial(self.fixed(self.on, position, value), self.fixed(self.off, position, value), self.inputs)

    def needs(self, position: int) -> bool:
        return bool(self.either(self.on, position) & self.off)

    def can_be_monotone(self) -> bool:
        """Whether no row that is 0 lies above a row that is 1."""
        above = self.on
        for position in range(len(self.inputs)):
            above |= self.fixed(above, position, 0)
        return not above & self.off

    def without(self, position: int) -> "Partial":
        """Drop an input that is not needed. The last input takes its position."""
        last = len(self.inputs) - 1

        def halved(rows: int) -> int:
            rows = self.either(rows, position)
            low, high = rows & _low_rows(last + 1, last), rows >> (1 << last)
            return low if position == last else low & self.where(position, 0) | high & self.where(position, 1)

        inputs = (*self.inputs[:position], self.inputs[last], *self.inputs[position + 1 :])
        return Partial(halved(self.on), halved(self.off), inputs[:last])

    def rows_of(self, tree: Tree) -> int:
        """The rows on which a tree over these inputs is 1."""
        everywhere = self.everywhere

        def at_leaf(code: int) -> int:
            if code < FIRST_INPUT:
                return everywhere * (code & 1)
            return self.where(self.inputs.index(input_of(code)), ~code & 1)

        return fold(tree, at_leaf, lambda code, a, b: (a ^ b if code & XOR else a & b) ^ everywhere * (code & 1))


def merged(parts: list[Partial]) -> Partial | None:
    """One function that agrees with all of these, if there is one."""
    on = off = 0
    for part in parts:
        on, off = on | part.on, off | part.off
    return None if on & off else Partial(on, off, parts[0].inputs)
