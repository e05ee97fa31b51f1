"""The operator table. Evaluation, derivatives, range checks, search moves and every export are derived from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from backgraft.runtime.errors import InputError


class Precedence(IntEnum):
    """How tightly an operator's Python spelling binds."""

    SUM = 1
    PRODUCT = 2
    SIGN = 3
    POWER = 4
    ATOM = 5


class Points(NamedTuple):
    """The points `first + k * period` for every integer k, or `first` alone."""

    first: float
    period: float = math.inf


@dataclass(frozen=True)
class Operator:
    name: str  # in options and model files
    numpy: Any  # the reference implementation, which makes predictions
    python: str  # spellings, with {0} and {1} for the arguments
    latex: str
    value: str  # kernel source in the arguments `a` and `b`; may call formula.fastmath
    slopes: tuple[str, ...]  # kernel source of the derivative by each argument; `f` is the value
    precedence: Precedence = Precedence.ATOM
    aliases: tuple[str, ...] = ()
    default: bool = True  # searched unless the user lists operators
    degree: float | None = None  # f(k * a) = k**degree * f(a) for every k > 0
    parity: int = 0  # f(-a) = parity * f(a), or 0 for neither
    turns: Points | None = None  # where the value turns round as the first argument grows
    poles: Points | None = None  # where the value is unbounded in the last argument
    definition: str | None = None  # for a function that NumPy lacks: Python in `a`, `b` and NumPy's names

    @property
    def arity(self) -> int:
        return len(self.slopes)


def _logistic(a: Any, out: Any = None) -> Any:
    return np.add(0.5, 0.5 * np.tanh(0.5 * a), out)  # unlike 1/(1 + exp(-a)), this cannot overflow


def _protected_div(a: Any, b: Any, out: Any = None) -> Any:
    divides = np.abs(b) > 0.001
    return np.divide(np.where(divides, a, 1.0), np.where(divides, b, 1.0), out)


_SUM, _PRODUCT, _SIGN, _POWER, _ = Precedence
_ZERO, _HALF_PI = Points(0.0), Points(math.pi / 2, math.pi)

# fmt: off
OPERATORS = (
    Operator("add", np.add, "{0} + {1}", "{0} + {1}", "a + b", ("1.0", "1.0"), _SUM, aliases=("+",)),
    Operator("sub", np.subtract, "{0} - {1}", "{0} - {1}", "a - b", ("1.0", "-1.0"), _SUM, aliases=("-",)),
    Operator("mul", np.multiply, "{0}*{1}", r"{0} \, {1}", "a * b", ("b", "a"), _PRODUCT, aliases=("*",)),
    Operator("div", np.divide, "{0}/{1}", r"\frac{{{0}}}{{{1}}}", "a / b", ("1.0 / b", "-f / b"), _PRODUCT,
             aliases=("/",), poles=_ZERO),
    Operator("neg", np.negative, "-{0}", "-{0}", "-a", ("-1.0",), _SIGN, default=False, degree=1, parity=-1),
    Operator("pow", np.power, "{0}**{1}", "{0}^{{{1}}}", "power(a, b)",
             ("b * f / a if a else 0.0", "f * log(abs(a)) if a else 0.0"), _POWER,
             aliases=("**", "^", "power", "powers"), turns=_ZERO),
    Operator("square", np.square, "{0}**2", "{0}^{{2}}", "a * a", ("2.0 * a",), _POWER,
             degree=2, parity=1, turns=_ZERO),
    Operator("sqrt", np.sqrt, "sqrt({0})", r"\sqrt{{{0}}}", "np.sqrt(a)", ("0.5 / f if a else 0.0",), degree=0.5),
    Operator("exp", np.exp, "exp({0})", r"\exp\left({0}\right)", "exp(a)", ("f",)),
    Operator("log", np.log, "log({0})", r"\ln\left({0}\right)", "log(a)", ("1.0 / a",), aliases=("ln",)),
    Operator("sin", np.sin, "sin({0})", r"\sin\left({0}\right)", "sin(a)", ("cos(a)",), parity=-1, turns=_HALF_PI),
    Operator("cos", np.cos, "cos({0})", r"\cos\left({0}\right)", "cos(a)", ("-sin(a)",),
             parity=1, turns=Points(0.0, math.pi)),
    Operator("tanh", np.tanh, "tanh({0})", r"\tanh\left({0}\right)", "tanh(a)", ("1.0 - f * f",), parity=-1),
    Operator("abs", np.abs, "abs({0})", r"\left|{0}\right|", "abs(a)", ("1.0 if a > 0 else -1.0",),
             default=False, degree=1, parity=1, turns=_ZERO),
    Operator("tan", np.tan, "tan({0})", r"\tan\left({0}\right)", "np.tan(a)", ("1.0 + f * f",),
             default=False, parity=-1, poles=_HALF_PI),
    Operator("asin", np.arcsin, "arcsin({0})", r"\arcsin\left({0}\right)", "np.arcsin(a)",
             ("1.0 / np.sqrt(1.0 - a * a)",), aliases=("arcsin",), default=False, parity=-1),
    Operator("acos", np.arccos, "arccos({0})", r"\arccos\left({0}\right)", "np.arccos(a)",
             ("-1.0 / np.sqrt(1.0 - a * a)",), aliases=("arccos",), default=False),
    Operator("atan", np.arctan, "arctan({0})", r"\arctan\left({0}\right)", "np.arctan(a)",
             ("1.0 / (1.0 + a * a)",), aliases=("arctan",), default=False, parity=-1),
    Operator("logistic", _logistic, "logistic({0})", r"\operatorname{{logistic}}\left({0}\right)",
             "logistic(a)", ("f * (1.0 - f)",), default=False, definition="0.5 + 0.5*tanh(0.5*a)"),
    Operator("protected_div", _protected_div, "protected_div({0}, {1})", r"\operatorname{{pdiv}}\left({0}, {1}\right)",
             "a / b if abs(b) > 0.001 else 1.0",
             ("1.0 / b if abs(b) > 0.001 else 0.0", "-f / b if abs(b) > 0.001 else 0.0"), default=False, poles=_ZERO,
             definition="where(abs(b) > 0.001, a, 1.0)/where(abs(b) > 0.001, b, 1.0)"),
)
# fmt: on

# A node's opcode is its operator's place in the table, or one of the two leaves. Files store names, never opcodes.
OPCODES = {spelling: code for code, op in enumerate(OPERATORS) for spelling in (op.name, *op.aliases)}
CONSTANT, VARIABLE = len(OPERATORS), len(OPERATORS) + 1
ARITY = np.array([*(op.arity for op in OPERATORS), 0, 0])

ADD, SUB, MUL, DIV, NEG, POW, SQUARE, SQRT, EXP, LOG = (
    OPCODES[name] for name in ("add", "sub", "mul", "div", "neg", "pow", "square", "sqrt", "exp", "log")
)


def resolve_operators(names: str | Iterable[str] | None) -> frozenset[int]:
    """Opcodes for names or symbols, given as a list or as one text with commas or spaces. None means the defaults."""
    if names is None:
        names = "default"
    text = names if isinstance(names, str) else " ".join(map(str, names))
    codes: set[int] = set()
    for name in text.lower().replace(",", " ").split():
        if name == "default":
            codes.update(code for code, op in enumerate(OPERATORS) if op.default)
        elif name in OPCODES:
            codes.add(OPCODES[name])
        else:
            known = ", ".join(op.name for op in OPERATORS if not op.definition)
            raise InputError(f"unknown operator {name!r}: choose from {known}, or 'default' for the usual set")
    if not codes:
        raise InputError("the list of operators is empty")
    return frozenset(codes)
