"""Learning from examples as a method. Kernels load only when it runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from backgraft.logic.spec import Spec
from backgraft.runtime.context import Context
from backgraft.runtime.options import require_positive
from backgraft.synthesis.circuits.gate_sets import GateSet
from backgraft.synthesis.problem import Found

_MIN_INPUTS, _MIN_ROWS = 10, 64


@dataclass(frozen=True, kw_only=True)
class Learn:
    """A small circuit that is likely to be right on rows that it was not given."""

    accepts: ClassVar[tuple[type, ...]] = (Spec,)

    gates: str | Sequence[str] = "aig"
    """aig, xaig, or a list out of and, or, nand, nor, xor, xnor and not."""
    approximate: bool = False
    """Allow errors on noisy rows in exchange for a smaller circuit, chosen on rows that are held out."""
    effort: float = 1.0
    """Scales the work that the search may do."""

    def __post_init__(self) -> None:
        GateSet.parse(self.gates)
        require_positive("effort", self.effort)

    def run(self, spec: Spec, context: Context) -> Found:
        with context.budget.paused():
            from backgraft.synthesis.learning.search import learn

        return learn(spec, self, context)


def is_sample(spec: Spec) -> bool:
    """Whether the rows leave most inputs unseen, so that what matters is how a circuit generalises."""
    n_known = int(np.bitwise_count(spec.care).sum(axis=1).max())
    return spec.n_inputs >= _MIN_INPUTS and n_known >= _MIN_ROWS and 2 * n_known <= 1 << spec.n_inputs
