"""Options of the default search for terms."""

from dataclasses import dataclass
from typing import ClassVar

from backgraft.logic.algebra import AlgebraSpec
from backgraft.runtime.context import Context
from backgraft.runtime.options import require_positive
from backgraft.synthesis.problem import Found


@dataclass(frozen=True, kw_only=True)
class Meet:
    """Enumerate terms from the leaves and contexts from the root, and match them in the middle."""

    accepts: ClassVar[tuple[type, ...]] = (AlgebraSpec,)

    effort: float = 1.0
    """Multiplies the default amount of work. A time limit replaces it."""

    def __post_init__(self) -> None:
        require_positive("effort", self.effort)

    def run(self, spec: AlgebraSpec, context: Context) -> Found:
        with context.budget.paused():
            from backgraft.synthesis.terms.search import search

        return search(spec, self.effort, context)
