"""Formulas as SymPy expressions. Only the operator table's own spellings are evaluated here, never a user's text."""

import builtins
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import sympy

from backgraft.formula.operators import CONSTANT, OPERATORS, POW, VARIABLE, Operator
from backgraft.formula.program import Program, live_nodes
from backgraft.formula.text import Notation, Phrase, tree_size, write
from backgraft.runtime.errors import InputError

LARGEST_EXPRESSION = 20_000  # SymPy walks a graph as the tree that it unfolds to


def to_sympy(program: Program, names: Sequence[str]) -> sympy.Expr:
    refusal = InputError("this formula is too large to write out as one SymPy expression: export it to Python instead")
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
            values[node] = sympy.Float(float(program.constants[node]))
        elif op == VARIABLE:
            values[node] = sympy.Symbol(names[left])
        else:
            exponent = program.constants[right]
            is_whole_power = op == POW and 0 < abs(exponent) <= 100 and exponent == math.floor(exponent)
            values[node] = _function(op)(
                values[left], sympy.Integer(int(exponent)) if is_whole_power else values[right]
            )
    return values[len(program) - 1]


@cache
def _function(op: int) -> Callable[[Any, Any], sympy.Expr]:
    operator = OPERATORS[op]
    scope = {"where": lambda condition, yes, no: sympy.Piecewise((yes, condition), (no, True)), **vars(sympy)}
    return eval(f"lambda a, b: {operator.definition or _spelling(operator).format('a', 'b')}", scope)


def _spelling(operator: Operator) -> str:
    """SymPy's functions have the table's names (asin), not NumPy's (arcsin)."""
    _, bracket, arguments = operator.python.partition("(")
    return f"{operator.name}({arguments}" if bracket else operator.python


@cache
def _lambda_text(op: int) -> str:
    parameters = "(a, b)" if OPERATORS[op].arity == 2 else "a"
    return f"Lambda({parameters}, {_function(op)(*sympy.symbols('a b'))})"


class _Sympify(Notation):
    def name(self, identifier: str) -> str:
        is_plain = identifier.isascii() and not hasattr(sympy, identifier) and not hasattr(builtins, identifier)
        return identifier if is_plain else f"Symbol({identifier!r})"

    def apply(self, operator: Operator, arguments: Sequence[Phrase]) -> Phrase:
        if operator.definition:  # a lambda keeps the arguments from being written twice
            function = _lambda_text(OPERATORS.index(operator))
            return Phrase(f"{function}({', '.join(argument.text for argument in arguments)})")
        return Phrase(_spelling(operator).format(*self.operands(operator, arguments)), operator.precedence)


def sympy_text(program: Program, names: Sequence[str]) -> str:
    """Text for `sympify`, in which columns such as E and I stay symbols. Temporaries get a line each above it."""
    listing = write(program, names, _Sympify())
    return "\n".join([*(f"{name} = {definition}" for name, definition in listing.temporaries), listing.result])
