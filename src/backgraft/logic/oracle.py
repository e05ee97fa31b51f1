"""A Boolean function with too many inputs to enumerate, known only by asking it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from backgraft.logic.bits import ONES, Words, word_count
from backgraft.logic.ports import Ports
from backgraft.logic.spec import Spec

MAX_ORACLE_INPUTS = 1024
SEARCH_ROWS = 1 << 13  # the sample that a method which needs rows is given


@dataclass(frozen=True, eq=False)
class Oracle(Ports):
    answer: Callable[[Words], tuple[Words, Words]]  # packed inputs to packed outputs and their care masks
    check_rows: int  # how many random rows a result is tested on: fewer for a slow function
    source: str = ""

    def sample(self, n_rows: int, rng: np.random.Generator) -> Spec:
        """Uniformly random rows, rounded up to whole words."""
        return self.rows(rng.integers(0, ONES, (self.n_inputs, word_count(n_rows)), np.uint64, endpoint=True))

    def rows(self, inputs: Words) -> Spec:
        """Every row of these packed columns, with its answer."""
        outputs, care = self.answer(inputs)
        n_rows = 64 * inputs.shape[1]
        return Spec(self.input_names, self.output_names, inputs, outputs & care, care, n_rows, False, self.source)
