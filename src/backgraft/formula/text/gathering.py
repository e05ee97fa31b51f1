"""Reading `3*p*V/2` or `q/(4*pi*r**2)` as a product with one constant, which is what tidy.py wrote it from."""

import ast
import math

from backgraft.formula.operators import DIV, MUL
from backgraft.formula.round_numbers import as_round

# Syntax still to read, an opcode, a constant, a shorthand's name, or a hole's name and arity.
Postfix = list[ast.expr | int | float | str | tuple[str, int]]

_ROUNDING = 1e-15  # of a few multiplications
_DEEPEST = 5  # operators within one exact number


def round_constant(syntax: ast.expr, knows_pi: bool) -> float | None:
    """The value of syntax such as `1/3` or `sqrt(2*pi)`."""
    value = _exact(syntax, knows_pi)
    form = None if value is None else as_round(value, _ROUNDING)
    return form.value if form else None


def product(syntax: ast.expr, knows_pi: bool) -> Postfix:
    """A run of multiplications and divisions, its whole numbers and pis gathered in front if they make a round one."""
    steps: list[tuple[int, ast.expr]] = []
    while isinstance(syntax, ast.BinOp) and isinstance(syntax.op, ast.Mult | ast.Div):
        steps.append((MUL if isinstance(syntax.op, ast.Mult) else DIV, syntax.right))
        syntax = syntax.left
    steps.reverse()
    return _gathered(syntax, steps, knows_pi) or [syntax, *(item for op, factor in steps for item in (factor, op))]


def _gathered(first: ast.expr, steps: list[tuple[int, ast.expr]], knows_pi: bool) -> Postfix | None:
    constant, has_numbers, rest = 1.0, False, Postfix()
    if isinstance(first, ast.UnaryOp) and isinstance(first.op, ast.USub):
        constant, first = -1.0, first.operand
    for op, operand in [(MUL, first), *steps]:
        kept: Postfix = []
        for factor in _factors(operand) if op == DIV else [operand]:
            if value := _exact(factor, knows_pi):
                constant, has_numbers = constant * value if op == MUL else constant / value, True
            elif isinstance(factor.operand if isinstance(factor, ast.UnaryOp) else factor, ast.Constant):
                return None
            else:
                kept += [factor, MUL] if kept else [factor]
        rest += [*kept, op] if kept else []
    form = as_round(constant, _ROUNDING) if has_numbers else None
    return [form.value, *rest] if form and form.is_shown() else None


def _factors(syntax: ast.expr) -> list[ast.expr]:
    factors = []
    while isinstance(syntax, ast.BinOp) and isinstance(syntax.op, ast.Mult):
        factors.append(syntax.right)
        syntax = syntax.left
    return [syntax, *reversed(factors)]


def _exact(syntax: ast.expr, knows_pi: bool, depth: int = _DEEPEST) -> float | None:
    """The value of a few products, quotients and roots of pi and whole numbers. None for other syntax, and for 0."""

    def inner(part: ast.expr) -> float | None:
        return _exact(part, knows_pi, depth - 1) if depth else None

    match syntax:
        case ast.Constant(int(whole)) if type(whole) is int and 0 < whole < 1e15:
            return float(whole)
        case ast.Name("pi") if knows_pi:
            return math.pi
        case ast.BinOp(ast.Name("pi"), ast.Pow(), ast.Constant(int(2))) if knows_pi:
            return math.pi**2
        case ast.UnaryOp(ast.USub(), operand) if value := inner(operand):
            return -value
        case ast.Call(ast.Name("sqrt"), [operand], []) if (value := inner(operand)) and value > 0:
            return math.sqrt(value)
        case ast.BinOp(left, ast.Mult() | ast.Div() as op, right) if (b := inner(right)) and (a := inner(left)):
            return a * b if isinstance(op, ast.Mult) else a / b
    return None
