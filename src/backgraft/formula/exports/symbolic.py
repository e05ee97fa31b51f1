"""Formulas as SymPy expressions. Only the operator table's own spellings are evaluated here, never a user's text."""

import builtins
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import sympy

from backgraft.formula.operators import CONSTANT, OPERATORS, POW, VARIABLE, Operator
from backgraft.formula.program import CustomOperator, Program, live_nodes
from backgraft.formula.round_numbers import as_round
from backgraft.formula.text.writing import Notation, Phrase, tree_size, write
from backgraft.runtime.errors import InputError

LARGEST_EXPRESSION = 20_000  # SymPy walks a graph as the tree that it unfolds to
_LARGEST_EXPONENT = 100  # that stays exact, as SymPy would work out all the digits of (2*x)**1000000000


def to_sympy(program: Program, names: Sequence[str]) -> sympy.Expr:
    refusal = InputError("this formula is too large to write out as one SymPy expression: export it to Python instead")
    program = program.inlined()
    if tree_size(program, LARGEST_EXPRESSION) > LARGEST_EXPRESSION:
        raise refusal
    try:
        expression = _build(program, names)
        if all(1e-300 < abs(number) < 1e300 for number in expression.atoms(sympy.Float) if number):
            return expression
        with sympy.evaluate(False):  # SymPy splits exp(x - 2000.0) into factors that no double can hold
            return _build(program, names)
    except RecursionError:
        raise refusal from None


def _build(program: Program, names: Sequence[str]) -> sympy.Expr:
    values: dict[int, sympy.Expr] = {}
    for node, op, left, right in live_nodes(program):
        if op == CONSTANT:
            values[node] = _number(float(program.constants[node]), "pi" not in names)
        elif op == VARIABLE:
            values[node] = sympy.Symbol(names[left])
        elif op == POW and values[right].is_number and abs(program.constants[right] or math.inf) > _LARGEST_EXPONENT:
            values[node] = values[left] ** values[right].evalf()
        else:
            values[node] = _function(op)(values[left], values[right])
    return values[len(program) - 1]


def _number(value: float, knows_pi: bool) -> sympy.Expr:
    """Exact where the text shows it so."""
    form = as_round(value)
    if form is None or not form.is_shown(knows_pi):
        return sympy.Float(value) if value else sympy.Integer(0)
    magnitude = sympy.Rational(abs(form.numerator), form.denominator) * sympy.pi**form.pi_power
    return (1 if value > 0 else -1) * (sympy.sqrt(magnitude) if form.is_root else magnitude)


@cache
def _function(op: int) -> Callable[[Any, Any], sympy.Expr]:
    return eval(f"lambda a, b: {OPERATORS[op].spelling('sympy').format('a', 'b')}", dict(vars(sympy)))


def _is_taken(identifier: str) -> bool:
    return not identifier.isascii() or hasattr(sympy, identifier) or hasattr(builtins, identifier)


class _Sympify(Notation):
    def exact(self, value: float) -> Phrase:
        return Phrase("pi") if value == math.pi else super().exact(value)

    def name(self, identifier: str) -> str:
        return f"Symbol({identifier!r})" if _is_taken(identifier) else identifier

    def apply(self, operator: Operator, arguments: Sequence[Phrase]) -> Phrase:
        if not operator.definition:
            return Phrase(operator.spelling("sympy").format(*self.operands(operator, arguments)), operator.precedence)
        # A lambda keeps the arguments from being written twice.
        parameters = ("a", "b")[: operator.arity]
        if isinstance(operator, CustomOperator):
            body = write(operator.body, parameters, self).result
        else:
            body = operator.spelling("sympy").format(*parameters)
        return Phrase(f"Lambda(({', '.join(parameters)},), {body})({', '.join(text for text, _ in arguments)})")


def sympy_text(program: Program, names: Sequence[str]) -> str:
    """Text for `sympify`, in which columns such as E and I stay symbols. Temporaries get a line each above it."""
    listing = write(program, names, _Sympify())
    return "\n".join([*(f"{name} = {definition}" for name, definition in listing.temporaries), listing.result])
