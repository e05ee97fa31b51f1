"""Options of the default formula search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from backgraft.formula.operators import ADD, MUL, OPERATORS, resolve_operators
from backgraft.regression.problem import Context, Dataset, Fit
from backgraft.runtime.errors import InputError

LARGEST_SIZE = 500


@dataclass(frozen=True)
class Graft:
    max_size: int = 60
    """Most operators, variables and constants in a formula."""
    operators: str | Sequence[str] | None = None
    """Operators that formulas may use, such as "+,-,*,/,sqrt". "default,abs" adds to the usual set."""
    effort: float = 1.0
    """Multiplies the default amount of work. A time limit replaces it."""

    def __post_init__(self) -> None:
        if not isinstance(self.max_size, Integral) or not 1 <= self.max_size <= LARGEST_SIZE:
            raise InputError(f"max_size must be a whole number from 1 to {LARGEST_SIZE}, not {self.max_size!r}")
        if not isinstance(self.effort, Real) or not 0 < self.effort < math.inf:
            raise InputError(f"effort must be a positive number, not {self.effort!r}")
        missing = [OPERATORS[op].aliases[0] for op in (ADD, MUL) if op not in resolve_operators(self.operators)]
        if missing:
            raise InputError(f"the operators must include {' and '.join(missing)}, to attach the fitted constants")

    def run(self, dataset: Dataset, context: Context) -> Fit:
        from backgraft.regression.graft.search import search

        return search(dataset, self, context)
