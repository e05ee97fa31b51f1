"""The default circuit search as a method. Kernels load only when it runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from backgraft.logic.reference import CircuitOracle
from backgraft.logic.spec import Spec
from backgraft.runtime.context import Context
from backgraft.runtime.options import require_positive, require_whole
from backgraft.synthesis.circuits.gate_sets import GateSet
from backgraft.synthesis.problem import Found


@dataclass(frozen=True, kw_only=True)
class SmallestCircuit:
    """The exact circuit with the fewest gates, shared among all the outputs."""

    accepts: ClassVar[tuple[type, ...]] = (Spec, CircuitOracle)

    gates: str | Sequence[str] = "aig"
    """aig, xaig, or a list out of and, or, nand, nor, xor, xnor and not."""
    max_depth: int | None = None
    """The most gates on any path from an input to an output."""
    effort: float = 1.0
    """Scales the work that the search may do."""

    def __post_init__(self) -> None:
        GateSet.parse(self.gates)
        require_positive("effort", self.effort)
        if self.max_depth is not None:
            require_whole("max_depth", self.max_depth, 1)

    def run(self, spec: Spec | CircuitOracle, context: Context) -> Found:
        with context.budget.paused():
            from backgraft.synthesis.circuits.search import smallest_circuit

        return smallest_circuit(spec, GateSet.parse(self.gates), self.max_depth, self.effort, context)
