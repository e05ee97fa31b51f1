"""A formula as a Python module that needs only NumPy."""

import re
from collections.abc import Mapping, Sequence

from backgraft.formula.operators import CONSTANT, OPERATORS, VARIABLE
from backgraft.formula.program import Program, live_nodes
from backgraft.formula.text import Listing, write

_CALL = re.compile(r"(\w+)\(")


def python_module(program: Program, names: Sequence[str], legend: Mapping[str, str]) -> str:
    nodes = live_nodes(program)
    operators = [OPERATORS[op] for op in sorted({op for _, op, _, _ in nodes if op < CONSTANT})]
    columns = sorted({column for _, op, column, _ in nodes if op == VARIABLE})
    imports = {name for operator in operators for name in _CALL.findall(operator.definition or operator.python)}
    helpers = [
        f"def {operator.python.format('a', 'b')}:\n    return {operator.definition}"
        for operator in operators
        if operator.definition
    ]
    # `repr` escapes line breaks, so a label cannot leave its comment.
    comments = [f"# {name}: {label!r}" for name, label in legend.items()]
    body = "".join(f"\n    {line}" for line in [*comments, *_statements(write(program, names))])
    arguments = ", ".join(f"X[:, {column}]" for column in columns)
    result = f"formula({arguments})" if columns else "full(len(X), formula())"
    blocks = [
        f"from numpy import {', '.join(sorted({'asarray', *imports, *([] if columns else ['full'])}))}",
        *helpers,
        f"def formula({', '.join(names[column] for column in columns)}):{body}",
        "def predict(X):\n"
        '    """The formula on each row of X, which has the input columns in the order of the fit."""\n'
        f"    X = asarray(X, dtype=float)\n    return {result}",
    ]
    return "\n\n\n".join(blocks) + "\n"


def _statements(listing: Listing) -> list[str]:
    """Each temporary is deleted after its last use, since it may hold a whole column."""
    alive = {name for name, _ in listing.temporaries}.difference(re.findall(r"\w+", listing.result))
    backwards = [f"return {listing.result}"]
    for name, definition in reversed(listing.temporaries):
        if last_used := alive.intersection(re.findall(r"\w+", definition)):
            backwards.append(f"del {', '.join(sorted(last_used))}")
            alive -= last_used
        backwards.append(f"{name} = {definition}")
    return backwards[::-1]
