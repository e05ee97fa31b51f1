"""From a Python function to a custom operator: call it once on stand-ins that write down what is done to them."""

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from backgraft.formula.custom import define
from backgraft.formula.names import variable_names
from backgraft.formula.operators import OPCODES
from backgraft.formula.program import CustomOperator
from backgraft.formula.text.shorthands import SHORTHANDS
from backgraft.runtime.errors import InputError

# fmt: off
_SYMBOLS = {
    "add": "{} + {}", "subtract": "{} - {}", "multiply": "{}*{}", "divide": "{}/{}", "power": "{}**{}",
    "float_power": "{}**{}", "negative": "-{}", "positive": "{}", "absolute": "abs({})", "fabs": "abs({})",
    "radians": "deg2rad({})", "degrees": "rad2deg({})", "ones_like": "1", "zeros_like": "0",
    "greater": "{} > {}", "less": "{} < {}", "greater_equal": "{} >= {}", "less_equal": "{} <= {}",
    "equal": "{} == {}", "not_equal": "{} != {}", "bitwise_and": "{} & {}", "bitwise_or": "{} | {}", "invert": "~{}",
    "logical_and": "{} & {}", "logical_or": "{} | {}", "logical_not": "~{}",
}
# fmt: on
_LONGEST_TEXT = 20_000  # a value that is used twice is written twice, so a loop can double the text at each turn
_PROBES = np.array([-7.3, -1.9, -0.6, -0.05, 0.02, 0.3, 0.8, 1.4, 3.7, 11.0])


def trace(function: Callable[..., Any], name: str | None = None) -> CustomOperator:
    """The operator that computes what `function` does with NumPy. Arguments that have defaults keep them."""
    name = str(getattr(function, "__name__", "") if name is None else name)
    if not name or name == "<lambda>":
        raise InputError('an operator needs a name: give a lambda as {"cube": lambda x: x**3}')
    try:
        parameters = _parameters(function)
        result = _text(function(*map(_Term, parameters)))
    except Exception as error:  # whatever the user's code raises when it is given no numbers
        raise InputError(f"the function {name} cannot be made an operator: {error}") from error
    operator = define(f"{name}({', '.join(parameters)}) = {result}")
    probes = np.meshgrid(*[_PROBES] * operator.arity)
    with np.errstate(all="ignore"):
        traced = operator.numpy(*probes)
        agrees = np.isclose(traced, function(*(probe.copy() for probe in probes)), rtol=1e-6, atol=1e-9)
    if not (agrees | ~np.isfinite(traced)).all():
        raise InputError(f"the function {name} gave {operator.text}, but other values when it was called again")
    return operator


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    if isinstance(function, np.ufunc):
        return tuple("xyz"[: function.nin])
    required = [each.name for each in inspect.signature(function).parameters.values() if each.default is each.empty]
    return variable_names(required)


def _text(value: Any) -> str:
    if isinstance(value, _Term):
        return value.text
    number = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(number, Real | np.bool_) or not math.isfinite(number):
        raise TypeError(f"it may use only its arguments and finite numbers, not {value!r:.40}")
    real = float(number)
    return f"({int(real)})" if real.is_integer() and abs(real) < 1e15 else f"({real!r})"


class _Term(NDArrayOperatorsMixin):
    """Stands for an array. The mixin turns Python's operators into calls of `__array_ufunc__`."""

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST_TEXT:
            raise TypeError("it is too long")
        self.text = text

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> "_Term":
        out = options.pop("out", None)
        result = self._call(ufunc.__name__ + ("" if method == "__call__" else f".{method}"), arguments, options)
        if out is None:
            return result
        out[0].text = result.text  # as in `x *= 2`
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: dict[str, Any]) -> "_Term":
        if function is np.clip and any(bound is None for bound in arguments):
            value, low, high = arguments
            return self._call(*(("minimum", (value, high)) if low is None else ("maximum", (value, low))), options)
        return self._call(function.__name__, arguments, options)

    def _call(self, name: str, arguments: Any, options: dict[str, Any]) -> "_Term":
        if name not in _SYMBOLS and name not in OPCODES and name not in SHORTHANDS:
            raise TypeError(f"it calls {name}, which formulas cannot express")
        if options:
            raise TypeError(f"it calls {name} with the keyword {next(iter(options))}")
        texts = list(map(_text, arguments))
        return _Term(f"({_SYMBOLS[name].format(*texts)})" if name in _SYMBOLS else f"{name}({', '.join(texts)})")

    def __bool__(self) -> NoReturn:
        raise TypeError("it branches on a value. Use np.where, np.minimum or np.maximum in place of if, min or max")

    def __float__(self) -> NoReturn:
        raise TypeError("it needs a plain number. Use NumPy's functions, such as np.exp in place of math.exp")

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError("it converts its argument to an array. Leave that out, as the argument behaves like one")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"it uses the attribute {name}. Use only arithmetic and NumPy's functions")
