"""What a formula search is given and what it returns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from backgraft.formula.formula import Formula
from backgraft.runtime.context import Context

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Dataset:
    """Finite numbers, with at least one row of positive weight."""

    inputs: Floats  # rows by columns
    target: Floats
    names: tuple[str, ...]  # an identifier for each column
    weights: Floats | None = None


@dataclass(frozen=True)
class FrontEntry:
    formula: Formula
    rmse: float  # on the given rows, weighted
    r2: float

    @property
    def size(self) -> int:
        return self.formula.size


@dataclass(frozen=True)
class Fit:
    front: tuple[FrontEntry, ...]  # by rising size and falling error
    chosen: FrontEntry  # one of the front
    expected_rmse: float | None  # of the chosen formula on new rows; None where the method has no honest estimate
    expected_r2: float | None
    seconds: float  # compilation aside
    stop_reason: str  # "budget", "time limit", "exact fit", "stall" or "interrupted"


class Method(Protocol):
    """A method's options, which know how to run it."""

    def run(self, dataset: Dataset, context: Context) -> Fit: ...
