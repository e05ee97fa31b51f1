"""The default circuit search as a method."""

from collections.abc import Sequence
from dataclasses import dataclass

from backgraft.runtime.options import require_positive, require_whole


@dataclass(frozen=True, kw_only=True)
class SmallestCircuit:
    """The exact circuit with the fewest gates, shared among all the outputs."""

    gates: str | Sequence[str] = "aig"
    """aig, xaig, or a list out of and, or, nand, nor, xor, xnor and not."""
    max_depth: int | None = None
    """The most gates on any path from an input to an output."""
    effort: float = 1.0
    """Scales the work that the search may do."""

    def __post_init__(self) -> None:
        require_positive("effort", self.effort)
        if self.max_depth is not None:
            require_whole("max_depth", self.max_depth, 1)
