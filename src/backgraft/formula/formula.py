"""The model that a search returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from backgraft.formula.evaluate import Evaluator, Floats
from backgraft.formula.program import Program
from backgraft.formula.text import expression, text_size, write


class Formula:
    """A program over named variables. `str(formula)` is a Python expression whose value is `predict`."""

    def __init__(self, program: Program, names: Sequence[str]) -> None:
        self.program = program
        self.names = tuple(names)

    @cached_property
    def size(self) -> int:
        """The number of operators, variables and constants in the text."""
        return text_size(self.program)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.program)

    def predict(self, X: Any) -> Floats:
        inputs = np.asarray(X, np.float64)
        return self._evaluator(inputs.T, len(inputs))

    def __str__(self) -> str:
        return expression(write(self.program, self.names))
