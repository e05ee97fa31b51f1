"""Options of the default search for terms."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

from backgraft.logic.algebra import AlgebraSpec
from backgraft.runtime.context import Context
from backgraft.runtime.errors import InputError
from backgraft.synthesis.problem import Found


@dataclass(frozen=True, kw_only=True)
class Meet:
    """Enumerate terms from the leaves and contexts from the root, and match them in the middle."""

    accepts: ClassVar[tuple[type, ...]] = (AlgebraSpec,)

    effort: float = 1.0
    """Multiplies the default amount of work. A time limit replaces it."""

    def __post_init__(self) -> None:
        if not isinstance(self.effort, Real) or not 0 < self.effort < math.inf:
            raise InputError(f"effort must be a positive number, not {self.effort!r}")

    def run(self, spec: AlgebraSpec, context: Context) -> Found:
        from backgraft.synthesis.terms.search import search

        return search(spec, self, context)
