"""Programs as text, in any notation. Nothing here recurses or grows faster than the program."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from backgraft.formula.operators import ARITY, CONSTANT, OPERATORS, POW, VARIABLE, Operator, Precedence
from backgraft.formula.program import Program, live_nodes
from backgraft.formula.text.tidy import spelled_out

LARGEST_EXPANSION = 1000  # a graph is written out as a tree only up to this size
_DEEPEST_NESTING = 150  # Python refuses 200 nested brackets
_DEEPEST_TIDIED = 140  # leaves room for the operators within a round constant
_LARGEST_TERM = 180  # of a round constant's fraction, which `digits` must not cut
_ARITY = ARITY.tolist()


class Phrase(NamedTuple):
    text: str
    precedence: int = Precedence.ATOM


class Listing(NamedTuple):
    """Straight-line code. Most formulas need no temporaries."""

    temporaries: list[tuple[str, str]]  # name and definition
    result: str


@dataclass(frozen=True)
class Notation:
    """Python's notation. Subclasses spell other languages."""

    digits: int | None = None  # significant digits of constants; None for as many as round-trip
    is_tidy: bool = True  # write 0.5*x as x/2, which may round otherwise than `predict` does

    def number(self, value: float) -> Phrase:
        text = repr(value) if self.digits is None else short_number(value, self.digits)
        return Phrase(text, Precedence.SIGN if text[0] == "-" else Precedence.ATOM)

    def exact(self, value: float) -> Phrase:
        """Pi, or a whole number without a sign."""
        return Phrase(self.name("pi")) if value == math.pi else self.whole(value)

    def whole(self, value: float) -> Phrase:
        text, precedence = (self if value > _LARGEST_TERM else replace(self, digits=None)).number(value)
        return Phrase(text.removesuffix(".0"), precedence)

    def name(self, identifier: str) -> str:
        return identifier

    def bracket(self, text: str) -> str:
        return f"({text})"

    def apply(self, operator: Operator, arguments: Sequence[Phrase]) -> Phrase:
        if operator is OPERATORS[POW] and arguments[1].text == "2":
            arguments = arguments[0], Phrase("2.0")  # `**2` spells the square
        return Phrase(operator.python.format(*self.operands(operator, arguments)), operator.precedence)

    def operands(self, operator: Operator, arguments: Sequence[Phrase]) -> list[str]:
        """The arguments, bracketed where the text would otherwise be grouped in another order."""
        return [
            self.bracket(argument.text) if argument.precedence < loosest else argument.text
            for argument, loosest in zip(arguments, _LOOSEST_OPERANDS[operator.precedence], strict=False)
        ]


_LOOSEST_OPERANDS = {
    Precedence.SUM: (Precedence.SUM, Precedence.PRODUCT),
    Precedence.PRODUCT: (Precedence.PRODUCT, Precedence.SIGN),
    Precedence.SIGN: (Precedence.POWER,),
    Precedence.POWER: (Precedence.ATOM, Precedence.SIGN),
    Precedence.ATOM: (Precedence.SUM, Precedence.SUM),
}
PYTHON, LITERAL = Notation(), Notation(is_tidy=False)


def rounded(value: float, digits: int) -> float:
    shorter = float(f"{value:.{digits}g}")
    return shorter if math.isfinite(shorter) else value


def short_number(value: float, digits: int) -> str:
    """`value` to so many significant digits, with an exponent where Python uses one or it saves a run of zeros."""
    text = repr(rounded(value, digits)).removesuffix(".0")
    if "." not in text and "e" not in text and text.endswith("00000"):
        return f"{float(text):.{len(text.strip('-0')) - 1}e}"
    return text


def tree_size(program: Program, limit: int = LARGEST_EXPANSION) -> int:
    """The size with every shared node written out, counted no further than just past `limit`."""
    sizes: list[int] = []
    for op, left, right in zip(program.ops.tolist(), program.left.tolist(), program.right.tolist(), strict=True):
        size = 1 if op >= CONSTANT else 1 + sizes[left] + (sizes[right] if _ARITY[op] == 2 else 0)
        sizes.append(size if size <= limit else limit + 1)
    return sizes[-1]


def text_size(program: Program) -> int:
    """The operators, variables and constants in the program's text. What a temporary stands for counts once."""
    if (size := tree_size(program)) <= LARGEST_EXPANSION:
        return size
    is_leaf = (program.ops >= CONSTANT).tolist()
    return sum(
        1 + is_leaf[left] + (is_leaf[right] and _ARITY[op] == 2)
        for _, op, left, right in live_nodes(program)
        if op < CONSTANT
    )


def write(program: Program, names: Sequence[str], notation: Notation = PYTHON) -> Listing:
    """Spell the program. Shared nodes of a large graph, and very deep ones, become temporaries."""
    is_large = tree_size(program) > LARGEST_EXPANSION
    exact: set[int] = set()
    if notation.is_tidy and not is_large and _depth(program) <= _DEEPEST_TIDIED:
        program, exact = spelled_out(program, knows_pi="pi" not in names)
    nodes, table = live_nodes(program), program.table
    readers = [0] * len(program)
    if is_large:
        for _, op, *arguments in nodes:
            for argument in arguments[: _ARITY[op]]:
                readers[argument] += 1
    temporary_name = _temporary_namer([*names, *(custom.name for custom in program.customs)])
    temporaries: list[tuple[str, str]] = []
    phrases: dict[int, Phrase] = {}
    depths = [0] * len(program)
    constants = program.constants.tolist()
    for node, op, left, right in nodes:
        if op == CONSTANT:
            phrase = (notation.exact if node in exact else notation.number)(constants[node])
        elif op == VARIABLE:
            phrase = Phrase(notation.name(names[left]))
        else:
            phrase = notation.apply(table[op], (phrases[left], phrases[right])[: _ARITY[op]])
            depths[node] = 1 + max(depths[left], depths[right])
            for argument in (left, right):
                if readers[argument] == 1:
                    phrases.pop(argument, None)
            if readers[node] > 1 or (depths[node] >= _DEEPEST_NESTING and node < len(program) - 1):
                name = notation.name(temporary_name(len(temporaries) + 1))
                temporaries.append((name, phrase.text))
                phrase, depths[node] = Phrase(name), 0
        phrases[node] = phrase
    return Listing(temporaries, phrases[len(program) - 1].text)


def _depth(program: Program) -> int:
    depths = [0] * len(program)
    for node, op, left, right in live_nodes(program):
        depths[node] = 1 + max(depths[left], depths[right]) if op < CONSTANT else 0
    return depths[-1]


def _temporary_namer(names: Sequence[str]) -> Callable[[int], str]:
    prefix = "t"
    while any(name.startswith(prefix) and name[len(prefix) :].isdigit() for name in names):
        prefix += "t"
    return lambda number: f"{prefix}{number}"


def expression(listing: Listing) -> str:
    """One Python expression. Temporaries are named with `:=`, a line each, in a tuple that ends with the result."""
    if not listing.temporaries:
        return listing.result
    lines = [f"{name} := {definition}" for name, definition in listing.temporaries]
    return "(" + ",\n ".join([*lines, listing.result]) + ")[-1]"
