"""Circuits for arithmetic on unsigned words. A word is a list of literals, least significant first."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from backgraft.logic.builder import Builder
from backgraft.logic.circuit import FALSE, TRUE, Circuit
from backgraft.synthesis.circuits.sums import add_columns

Word = list[int]


def _add(builder: Builder, a: Word, b: Word, carry: int = FALSE) -> Word:
    digits = []
    for x, y in zip(a, b, strict=True):
        digits.append(builder.xor(builder.xor(x, y), carry))
        carry = builder.or_(builder.and_(x, y), builder.and_(builder.or_(x, y), carry))
    return [*digits, carry]


def _subtract(builder: Builder, a: Word, b: Word) -> Word:
    """The digits of `a - b`, then whether `a >= b`."""
    return _add(builder, a, [bit ^ 1 for bit in b], TRUE)


def _multiply(builder: Builder, a: Word, b: Word) -> Word:
    columns: list[Word] = [[] for _ in a + b]
    for i, x in enumerate(a):
        for j, y in enumerate(b):
            columns[i + j].append(builder.and_(x, y))
    return add_columns(builder, columns, len(columns))


def _reduced(builder: Builder, rest: Word, by: Word) -> tuple[Word, int]:
    """Subtract `by` if it fits, and say whether it did. It may be the longer word."""
    *difference, fits = _subtract(builder, rest, (by + [FALSE] * len(rest))[: len(rest)])
    for bit in reversed(by[len(rest) :]):
        fits = builder.and_(fits, bit ^ 1)
    return [builder.mux(fits, new, old) for new, old in zip(difference, rest, strict=True)], fits


def _divide(builder: Builder, a: Word, b: Word) -> Word:
    """The quotient, then the remainder."""
    quotient: Word = []
    rest: Word = []
    for bit in reversed(a):
        rest, fits = _reduced(builder, [bit, *rest], b)
        quotient.insert(0, fits)
    return quotient + rest


def _root(builder: Builder, a: Word) -> Word:
    """The integer square root, a digit for each two."""
    a = a + [FALSE] * (len(a) % 2)
    root: Word = []
    rest: Word = []
    for place in range(len(a) - 2, -1, -2):
        rest, fits = _reduced(builder, (a[place : place + 2] + rest)[: len(root) + 3], [TRUE, FALSE, *root])
        root.insert(0, fits)
    return root


class Operation(NamedTuple):
    name: str
    n_words: int
    max_width: int  # of each word; the circuits that grow with its square stop sooner
    build: Callable[..., Word]


OPERATIONS = (
    Operation("a sum", 2, 1024, _add),
    Operation("a difference or comparison", 2, 1024, _subtract),
    Operation("a product", 2, 32, _multiply),
    Operation("a quotient or remainder", 2, 32, _divide),
    Operation("a square root", 1, 64, _root),
    Operation("a square", 1, 32, lambda builder, a: _multiply(builder, a, a)),
)


@lru_cache(maxsize=256)
def template(operation: Operation, width: int) -> Circuit:
    """The operation on words laid end to end, with an output for each digit of the result."""
    builder = Builder(operation.n_words * width, xor_gates=True)
    words = [builder.inputs[start : start + width] for start in range(0, len(builder.inputs), width)]
    return builder.circuit(operation.build(builder, *words))
