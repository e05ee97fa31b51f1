"""Learning from examples as a method."""

from collections.abc import Sequence
from dataclasses import dataclass

from backgraft.runtime.options import require_positive


@dataclass(frozen=True, kw_only=True)
class Learn:
    """A small circuit that is likely to be right on rows that it was not given."""

    gates: str | Sequence[str] = "aig"
    """aig, xaig, or a list out of and, or, nand, nor, xor, xnor and not."""
    approximate: bool = False
    """Allow errors on noisy rows in exchange for a smaller circuit, chosen on rows that are held out."""
    effort: float = 1.0
    """Scales the work that the search may do."""

    def __post_init__(self) -> None:
        require_positive("effort", self.effort)
