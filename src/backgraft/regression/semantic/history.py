"""What the methods return beside their model."""

from dataclasses import dataclass
from typing import NamedTuple

from backgraft.regression.problem import Fit


class Generation(NamedTuple):
    """Training errors, in the target's units."""

    generation: int  # the random first population is generation 0
    rmse: float  # of the model that the run would return if it ended here
    individual_rmse: float  # of the best single program, on the rows that selection sees


@dataclass(frozen=True)
class EvolvedFit(Fit):
    history: tuple[Generation, ...]
