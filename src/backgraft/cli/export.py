"""`backgraft export`."""

from typing import Annotated, Literal

from cyclopts import Parameter, validators

from backgraft.cli.parameters import ModelFile
from backgraft.files.model import load_model
from backgraft.formula.formula import Formula
from backgraft.runtime.errors import InputError


def _to_sympy(formula: Formula) -> str:
    from backgraft.formula.symbolic import sympy_text

    return sympy_text(formula.program, formula.names)


_WRITERS = {"python": Formula.to_python, "sympy": _to_sympy, "latex": Formula.to_latex}


def export(
    model: ModelFile,
    /,
    *,
    to: Literal["python", "sympy", "latex"] = "python",
    size: int | None = None,
    digits: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=17))] = None,
) -> None:
    """Print a saved formula in another language.

    Parameters
    ----------
    to
        A Python module that needs only NumPy, text for sympify, or LaTeX for math mode.
    size
        Take the front's formula of this size, in place of the chosen one.
    digits
        Round the constants to this many significant digits, which changes the predictions.
    """
    saved = load_model(model)
    formula = saved.formula
    if size is not None:
        by_size = {entry.size: entry.formula for entry in saved.front}
        if size not in by_size:
            raise InputError(f"{model}: no formula of size {size}. The sizes are {', '.join(map(str, by_size))}.")
        formula = by_size[size]
    print(_WRITERS[to](formula.rounded(digits) if digits else formula).rstrip())
