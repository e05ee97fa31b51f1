"""From a formula's text to its program. Python's parser reads the text, and nothing runs it."""

import ast
import re
import sys
from collections.abc import Sequence

from backgraft.formula.names import FUNCTION_NAMES
from backgraft.formula.operators import ADD, DIV, MUL, NEG, OPCODES, OPERATORS, POW, SQUARE, SUB
from backgraft.formula.program import Program, ProgramBuilder
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import default_names, listed

_INFIX = {ast.Add: ADD, ast.Sub: SUB, ast.Mult: MUL, ast.Div: DIV, ast.Pow: POW}
_NUMBERED = re.compile(r"x(0|[1-9][0-9]{0,4})")


def parse(text: str, names: Sequence[str] | None = None) -> tuple[Program, tuple[str, ...]]:
    """The program and its variables. Without `names`, `xK` is column K, and other names count up as they appear."""
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except SyntaxError as error:
        raise InputError(f"not a formula: {error.msg} (line {error.lineno}, column {error.offset})") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError("not a formula: the text is nested too deeply or holds a NUL") from None
    reader = _Reader(names)
    match tree:
        case ast.Subscript(ast.Tuple([*steps, result]), ast.UnaryOp(ast.USub(), ast.Constant(1))):
            for step in steps:
                reader.define(step)
        case _:
            result = tree
    output = reader.read(result)
    program = reader.builder.build(output)
    found = tuple(reader.columns)
    if names is None and found and all(map(_NUMBERED.fullmatch, found)):
        numbers = [int(name[1:]) for name in found]
        return program.with_columns(numbers), default_names(max(numbers) + 1)
    return program, found


class _Reader:
    def __init__(self, names: Sequence[str] | None) -> None:
        self.builder = ProgramBuilder()
        self.columns = {name: column for column, name in enumerate(names or ())}
        self._takes_new_names = names is None
        self._temporaries: dict[str, int] = {}

    def define(self, step: ast.expr) -> None:
        if not isinstance(step, ast.NamedExpr):
            raise _refusal(step, "expected `name := value`")
        self._temporaries[step.target.id] = self.read(step.value)

    def read(self, root: ast.expr) -> int:
        pending: list[ast.expr | int] = [root]  # syntax to read, and operators that wait for their arguments
        nodes: list[int] = []
        while pending:
            item = pending.pop()
            if isinstance(item, int):
                arity = OPERATORS[item].arity
                nodes[-arity:] = [self.builder.apply(item, *nodes[-arity:])]
            elif isinstance(item, ast.Name):
                nodes.append(self._named(item))
            elif (value := _number(item)) is not None:
                nodes.append(self.builder.constant(value))
            else:
                pending += reversed(_postfix(item))
        return nodes[0]

    def _named(self, syntax: ast.Name) -> int:
        name = syntax.id
        if name in self._temporaries:
            return self._temporaries[name]
        if name in FUNCTION_NAMES:
            raise _refusal(syntax, f"{name} is a function and needs an argument")
        if name not in self.columns and not self._takes_new_names:
            raise _refusal(syntax, f"unknown variable {name!r}: the variables are {listed(self.columns)}")
        return self.builder.variable(self.columns.setdefault(name, len(self.columns)))


def _number(syntax: ast.expr) -> float | None:
    sign = 1.0
    if isinstance(syntax, ast.UnaryOp) and isinstance(syntax.op, ast.USub):
        sign, syntax = -1.0, syntax.operand
    if not isinstance(syntax, ast.Constant) or not isinstance(syntax.value, int | float):
        return None
    if isinstance(syntax.value, bool) or syntax.value > sys.float_info.max:
        raise _refusal(syntax, "a constant must be a finite number")
    return sign * syntax.value


def _postfix(syntax: ast.expr) -> list[ast.expr | int]:
    """The arguments, then the operator."""
    match syntax:
        case ast.BinOp(base, ast.Pow(), ast.Constant(int(2))):
            return [base, SQUARE]
        case ast.BinOp(left, op, right) if type(op) in _INFIX:
            return [left, right, _INFIX[type(op)]]
        case ast.BinOp(_, ast.BitXor()):
            raise _refusal(syntax, "write powers with **, not ^")
        case ast.UnaryOp(ast.USub(), operand):
            return [operand, NEG]
        case ast.UnaryOp(ast.UAdd(), operand):
            return [operand]
        case ast.Call(ast.Name(name), arguments, []):
            if name not in OPCODES:
                raise _refusal(syntax, f"unknown function {name!r}: choose from {', '.join(sorted(FUNCTION_NAMES))}")
            if len(arguments) != (arity := OPERATORS[OPCODES[name]].arity):
                raise _refusal(syntax, f"{name} takes {'two arguments' if arity == 2 else 'one argument'}")
            return [*arguments, OPCODES[name]]
    raise _refusal(syntax, "only numbers, variables, arithmetic and known functions are allowed")


def _refusal(syntax: ast.expr, cause: str) -> InputError:
    return InputError(f"not a formula: {cause} (line {syntax.lineno}, column {syntax.col_offset + 1})")
