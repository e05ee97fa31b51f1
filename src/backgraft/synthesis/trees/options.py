"""The search for the smallest formula as a method. Kernels load only when it runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from backgraft.logic.algebra import gate_symbols
from backgraft.logic.reference import CircuitOracle
from backgraft.logic.spec import Spec
from backgraft.runtime.context import Context
from backgraft.runtime.options import require_positive
from backgraft.synthesis.problem import Found


@dataclass(frozen=True, kw_only=True)
class SmallestFormula:
    """The tree with the fewest gates plus leaves, for each output."""

    accepts: ClassVar[tuple[type, ...]] = (Spec, CircuitOracle)

    gates: str | Sequence[str] = "and,or,xor,not"
    """Gates that the formula may use, out of and, or, nand, nor, xor, xnor and not."""
    effort: float = 1.0
    """Scales the work that the search may do, and how long it goes on without a gain."""

    def __post_init__(self) -> None:
        gate_symbols(self.gates)
        require_positive("effort", self.effort)

    def run(self, spec: Spec | CircuitOracle, context: Context) -> Found:
        with context.budget.paused():
            from backgraft.synthesis.trees.search import smallest_formulas

        return Found(smallest_formulas(spec, self, context))
