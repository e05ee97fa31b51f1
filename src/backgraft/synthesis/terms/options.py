"""Options of the default search for terms."""

from dataclasses import dataclass

from backgraft.runtime.options import require_positive


@dataclass(frozen=True, kw_only=True)
class Meet:
    """Enumerate terms from the leaves and contexts from the root, and match them in the middle."""

    effort: float = 1.0
    """Scales the work that the search may do."""

    def __post_init__(self) -> None:
        require_positive("effort", self.effort)
