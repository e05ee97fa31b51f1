"""The search for the smallest formula as a method."""

from collections.abc import Sequence
from dataclasses import dataclass

from backgraft.runtime.options import require_positive


@dataclass(frozen=True, kw_only=True)
class SmallestFormula:
    """The tree with the fewest gates plus leaves, for each output."""

    gates: str | Sequence[str] = "and,or,xor,not"
    """aig, xaig, or a list out of and, or, nand, nor, xor, xnor and not."""
    effort: float = 1.0
    """Scales the work that the search may do."""

    def __post_init__(self) -> None:
        require_positive("effort", self.effort)
