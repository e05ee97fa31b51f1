"""Options of the default formula search."""

from collections.abc import Sequence
from dataclasses import dataclass

from backgraft.formula.operators import ADD, MUL, OPERATORS, resolve_operators
from backgraft.regression.problem import Dataset, Fit
from backgraft.runtime.context import Context
from backgraft.runtime.errors import InputError
from backgraft.runtime.options import require_positive, require_whole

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
        require_whole("max_size", self.max_size, 1, LARGEST_SIZE)
        require_positive("effort", self.effort)
        operators = resolve_operators(self.operators)
        if unused := [op for op in operators if OPERATORS[op].definition]:
            raise InputError(f"the default search does not use the operator {OPERATORS[unused[0]].name}")
        if missing := [OPERATORS[op].aliases[0] for op in (ADD, MUL) if op not in operators]:
            raise InputError(f"the operators must include {' and '.join(missing)}, to attach the fitted constants")

    def run(self, dataset: Dataset, context: Context) -> Fit:
        with context.budget.paused():
            from backgraft.regression.graft.search import search

        return search(dataset, self, context)
