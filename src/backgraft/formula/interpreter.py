"""The compiled operators that searches evaluate with: one vectorised loop for each, written out from the table.

Only the table's own source fragments are compiled here, never a user's text.
"""

from collections.abc import Callable
from typing import Any

from backgraft.formula import fastmath
from backgraft.formula.operators import OPERATORS, Operator
from backgraft.runtime.jit import lean


def _switch(signature: str, branch: Callable[[Operator], list[str]]) -> Callable[..., Any]:
    """Compile a function that runs `branch(operator)` for the operator whose opcode is its argument `op`."""
    lines = [f"def {signature}:"]
    for code, operator in enumerate(OPERATORS):
        test = "else" if operator is OPERATORS[-1] else f"{'elif' if code else 'if'} op == {code}"
        lines += [f"    {test}:", *(f"        {line}" for line in branch(operator))]
    scope = {**vars(fastmath), "__name__": __name__}
    exec("\n".join(lines), scope)
    return lean(scope[signature.partition("(")[0]])


def _row_loop(operator: Operator) -> list[str]:
    return ["for row in range(count):", "    a = left[row]", *["    b = right[row]"] * (operator.arity - 1)]


def _forward(operator: Operator) -> list[str]:
    return [*_row_loop(operator), f"    out[row] = scale * ({operator.value}) + offset"]


def _backward(operator: Operator) -> list[str]:
    return [
        *_row_loop(operator),
        "    f = (out[row] - offset) * (1.0 / scale)",
        "    weight = sensitivity[row] * scale",
        *(f"    to_{side}[row] = weight * ({slope})" for side, slope in zip(_SIDES, operator.slopes, strict=False)),
    ]


_SIDES = ("left", "right")

# out = scale * op(left, right) + offset, over the first `count` rows.
apply = _switch("apply(op, count, left, right, scale, offset, out)", _forward)

# The chain rule for `apply`: from the output's sensitivity to `out`, its sensitivity to each argument.
differentiate = _switch(
    "differentiate(op, count, left, right, scale, offset, out, sensitivity, to_left, to_right)", _backward
)

# One value, for code that has no loop to vectorise.
value_at = _switch("value_at(op, a, b)", lambda operator: [f"return {operator.value}"])
