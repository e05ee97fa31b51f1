"""From a formula's text to its program. Python's parser reads the text, and nothing runs it."""

import ast
import math
import re
import sys
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from backgraft.formula.names import FUNCTION_NAMES
from backgraft.formula.operators import ADD, NEG, OPCODES, OPERATORS, POW, SQUARE, SUB, VARIABLE
from backgraft.formula.program import Customs, Program, ProgramBuilder, custom_opcodes
from backgraft.formula.text.gathering import Postfix, product, round_constant
from backgraft.formula.text.shorthands import CONDITIONS, SHORTHANDS
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import default_names
from backgraft.runtime.wording import listed

LONGEST_TEXT = 1_000_000  # characters
DEEPEST_BRACKETS = 190  # Python's own limit is 200

_INFIX: dict[type, int] = {ast.Add: ADD, ast.Sub: SUB, ast.Pow: POW}
_COMPARISONS = {ast.Gt: ">", ast.Lt: "<", ast.GtE: ">=", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!="}
_NUMBERED = re.compile(r"x(0|[1-9][0-9]{0,4})")
_MODULE = re.compile(r"(?<![\w.])(?:np|numpy|math)\.(?=[a-z])")
# Strings, braces and a number that runs into a keyword would make Python's parser warn, or labour over its message.
_FOREIGN = re.compile(r"""["'{}\\#\0]|(?<![\w.])[\d.][\w.]*?(?:and|else|for|i[fns]|not|or)""")
_ONLY = "only numbers, variables, arithmetic and known functions are allowed"


class Call(NamedTuple):
    name: str
    arguments: tuple[int, ...]  # nodes of the program, which its output need not reach


class OpenFormula(NamedTuple):
    """The program's variables are the columns, then the free constants, then the values of the calls."""

    program: Program
    constants: tuple[str, ...]
    calls: tuple[Call, ...]


def parse(text: str, names: Sequence[str] | None = None, customs: Customs = ()) -> tuple[Program, tuple[str, ...]]:
    """The program and its variables. Without `names`, `xK` is column K, and other names count up as they appear."""
    reader = _Reader(names or (), customs, takes_new_names=names is None)
    program, found = reader.program(text), tuple(map(str, reader.variables))
    if names is None and found and all(map(_NUMBERED.fullmatch, found)):
        numbers = [int(name[1:]) for name in found]
        return program.with_columns(numbers), default_names(max(numbers) + 1)
    return program, found


def parse_open(text: str, names: Sequence[str], customs: Customs = ()) -> OpenFormula:
    """Read text in which an unknown name is a free constant, and an unknown function is a hole."""
    reader = _Reader(names, customs, takes_new_names=True, takes_holes=True)
    program, unknowns = reader.program(text), list(reader.variables)[len(names) :]
    constants = tuple(name for name in unknowns if isinstance(name, str))
    calls = tuple(call for call in unknowns if isinstance(call, Call))
    places = {variable: place for place, variable in enumerate([*names, *constants, *calls])}
    return OpenFormula(program.with_columns([places[variable] for variable in reader.variables]), constants, calls)


@cache
def shorthand(name: str) -> tuple[Program, int]:
    """The program that a shorthand or a condition stands for, and how many arguments it takes."""
    program, _ = parse((SHORTHANDS | CONDITIONS)[name], "abc")
    return program, int(program.left[program.ops == VARIABLE].max()) + 1


def _syntax(text: str) -> ast.expr:
    if not isinstance(text, str):
        raise InputError(f"a formula must be text, not {type(text).__name__}")
    if len(text) > LONGEST_TEXT:
        raise InputError(f"not a formula: the text is longer than the limit of {LONGEST_TEXT:,} characters")
    text = _MODULE.sub("", text.strip()).replace("^", "**")
    if foreign := _FOREIGN.search(text):
        line, column = text.count("\n", 0, foreign.start()) + 1, foreign.start() - text.rfind("\n", 0, foreign.start())
        raise InputError(f"not a formula: {_ONLY} (line {line}, column {column})")
    depth = 0
    for bracket in re.findall(r"[][()]", text):
        if (depth := depth + (1 if bracket in "([" else -1)) > DEEPEST_BRACKETS:
            raise InputError(f"not a formula: brackets are nested more than {DEEPEST_BRACKETS} deep")
    try:
        return ast.parse(text, mode="eval").body
    except SyntaxError as error:
        raise InputError(f"not a formula: {error.msg} (line {error.lineno}, column {error.offset})") from None
    except (RecursionError, MemoryError):
        raise InputError("not a formula: too many operators are nested or chained in one expression") from None
    except ValueError as error:
        raise InputError(f"not a formula: {error}") from None


class _Reader:
    def __init__(
        self, names: Sequence[str], customs: Customs, takes_new_names: bool, takes_holes: bool = False
    ) -> None:
        self.variables: dict[str | Call, int] = {name: column for column, name in enumerate(names)}
        self._takes_new_names, self._takes_holes = takes_new_names, takes_holes
        self._builder = ProgramBuilder(customs)
        self._customs = {custom.name: code for code, custom in custom_opcodes(customs).items()}
        self._temporaries: dict[str, int] = {}

    def program(self, text: str) -> Program:
        match _syntax(text):
            case ast.Subscript(ast.Tuple([*steps, result]), ast.UnaryOp(ast.USub(), ast.Constant(1))):
                for step in steps:
                    if not isinstance(step, ast.NamedExpr):
                        raise _refusal(step, "expected `name := value`")
                    self._temporaries[step.target.id] = self._read(step.value)
            case result:
                pass
        return self._builder.build(self._read(result))

    def _read(self, root: ast.expr) -> int:
        pending: Postfix = [root]
        nodes: list[int] = []
        while pending:
            match pending.pop():
                case float(value):
                    nodes.append(self._builder.constant(value))
                case int(op):
                    nodes[-OPERATORS[op].arity :] = [self._builder.apply(op, *nodes[-OPERATORS[op].arity :])]
                case str(name):
                    body, arity = shorthand(name)
                    nodes[-arity:] = [self._builder.insert(body, nodes[-arity:].__getitem__)]
                case ast.Name() as syntax if syntax.id != "pi" or not self._knows_pi:
                    nodes.append(self._named(syntax))
                case (str(name), int(arity)):
                    call = Call(name, tuple(nodes[-arity:]))
                    nodes[-arity:] = [self._builder.variable(self.variables.setdefault(call, len(self.variables)))]
                case ast.expr() as syntax:
                    pending += reversed(self._postfix(syntax))
        return nodes[0]

    @property
    def _knows_pi(self) -> bool:
        return "pi" not in self.variables and "pi" not in self._temporaries

    def _named(self, syntax: ast.Name) -> int:
        name = syntax.id
        if name in self._temporaries:
            return self._temporaries[name]
        if name not in self.variables and (name in FUNCTION_NAMES or name in self._customs):
            raise _refusal(syntax, f"{name} is a function and needs an argument")
        if name not in self.variables and not self._takes_new_names:
            raise _refusal(syntax, f"unknown variable {name!r}: the variables are {listed(self.variables)}")
        return self._builder.variable(self.variables.setdefault(name, len(self.variables)))

    def _postfix(self, syntax: ast.expr) -> Postfix:
        """The arguments, then the operator."""
        if (value := round_constant(syntax, self._knows_pi) or _number(syntax)) is not None:
            return [value]
        match syntax:
            case ast.BinOp(_, ast.Mult() | ast.Div()):
                return product(syntax, self._knows_pi)
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(2))):
                return [base, SQUARE]
            case ast.BinOp(left, op, right) if type(op) in _INFIX:
                return [left, right, _INFIX[type(op)]]
            case ast.UnaryOp(ast.USub(), operand):
                return [operand, NEG]
            case ast.UnaryOp(ast.UAdd(), operand):
                return [operand]
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(syntax, name, arguments)
            case ast.IfExp(condition, chosen, other):
                return self._call(syntax, "where", [condition, chosen, other])
        return _condition(syntax, _ONLY)

    def _call(self, syntax: ast.expr, name: str, arguments: list[ast.expr]) -> Postfix:
        if name not in self._customs and name not in OPCODES and name not in SHORTHANDS:
            if name in self.variables:
                raise _refusal(syntax, f"{name} is no function: write {name}*(...) to multiply")
            if self._takes_holes and arguments:
                return [*arguments, (name, len(arguments))]
            known = ", ".join(sorted({*FUNCTION_NAMES, *self._customs}))
            raise _refusal(syntax, f"unknown function {name!r}: choose from {known}")
        op = self._customs.get(name, OPCODES.get(name))
        arity = shorthand(name)[1] if op is None else OPERATORS[op].arity
        if len(arguments) != arity:
            raise _refusal(syntax, f"{name} takes {('one argument', 'two arguments', 'three arguments')[arity - 1]}")
        if name == "where":
            _condition(arguments[0], "a condition must be a comparison, such as x > 0")
        return [*arguments, name if op is None else op]


def _number(syntax: ast.expr) -> float | None:
    sign = 1.0
    if isinstance(syntax, ast.UnaryOp) and isinstance(syntax.op, ast.USub):
        sign, syntax = -1.0, syntax.operand
    if not isinstance(syntax, ast.Constant) or not isinstance(syntax.value, int | float):
        return None
    if isinstance(syntax.value, bool) or syntax.value > sys.float_info.max:
        raise _refusal(syntax, "a constant must be a finite number")
    return math.copysign(syntax.value, sign)


def _condition(syntax: ast.expr, otherwise: str) -> Postfix:
    match syntax:
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            difference: Postfix = [left] if _number(right) == 0 else [left, right, SUB]
            return [*difference, _COMPARISONS[type(op)]]
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, right) if _is_condition(left) and _is_condition(right):
            return [left, right, "&" if isinstance(op, ast.BitAnd) else "|"]
        case ast.UnaryOp(ast.Invert(), operand) if _is_condition(operand):
            return [operand, "~"]
    raise _refusal(syntax, otherwise)


def _is_condition(syntax: ast.expr) -> bool:
    return isinstance(syntax, ast.Compare) or isinstance(
        getattr(syntax, "op", None), ast.BitAnd | ast.BitOr | ast.Invert
    )


def _refusal(syntax: ast.expr, cause: str) -> InputError:
    return InputError(f"not a formula: {cause} (line {syntax.lineno}, column {syntax.col_offset + 1})")
