"""Options of the PSXO paper's eight methods. Each loads its kernels only when it runs."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

from backgraft.regression.problem import Dataset
from backgraft.regression.semantic.history import EvolvedFit
from backgraft.runtime.context import Context
from backgraft.runtime.errors import InputError
from backgraft.runtime.options import require_fraction, require_whole

LARGEST_POPULATION = 100_000


@dataclass(frozen=True, kw_only=True)
class PaperMethod:
    faithful: bool = False
    """Use the paper's plain form, with no bounds, shrinkage or held-back rows. It may explode on new rows."""

    def run(self, dataset: Dataset, context: Context) -> EvolvedFit:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class PopulationMethod(PaperMethod):
    population_size: int = 100
    """Programs in the population."""

    adds_variables: ClassVar[bool] = False  # to the first population, as programs of one node

    def __post_init__(self) -> None:
        require_whole("population_size", self.population_size, 1, LARGEST_POPULATION)


@dataclass(frozen=True, kw_only=True)
class Evolution(PopulationMethod):
    generations: int = 300
    """Generations after the random first one. A time limit may end the run sooner."""
    tournament_size: int = 4
    """Programs that compete to be each parent."""
    crossover_rate: float = 0.6
    """The share of children that come from crossover."""
    mutation_rate: float = 0.3
    """The share of children that come from mutation. The rest are copies."""

    def __post_init__(self) -> None:
        require_whole("population_size", self.population_size, 2, LARGEST_POPULATION)
        require_whole("generations", self.generations, 0)
        require_whole("tournament_size", self.tournament_size, 1)
        require_fraction("crossover_rate", self.crossover_rate)
        require_fraction("mutation_rate", self.mutation_rate)
        if round(self.crossover_rate + self.mutation_rate, 9) > 1:
            raise InputError(
                f"crossover_rate ({self.crossover_rate}) and mutation_rate ({self.mutation_rate}) add up to more than 1"
            )


@dataclass(frozen=True, kw_only=True)
class GP(Evolution):
    """Standard genetic programming, with subtree crossover and mutation."""

    def run(self, dataset: Dataset, context: Context) -> EvolvedFit:
        from backgraft.regression.semantic.standard import run_gp

        return run_gp(dataset, self, context)


@dataclass(frozen=True, kw_only=True)
class GSGP(Evolution):
    """Geometric semantic genetic programming."""

    mutation_step: float = 1.0
    """The largest step of a geometric mutation, in standard deviations of the target."""

    local_search_generations: ClassVar[int] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.mutation_step, Real) or not 0 < self.mutation_step < math.inf:
            raise InputError(f"mutation_step must be a positive number, not {self.mutation_step!r}")

    def run(self, dataset: Dataset, context: Context) -> EvolvedFit:
        from backgraft.regression.semantic.geometric import run_gsgp

        return run_gsgp(dataset, self, context)


class Hybrid(GSGP):
    """GSGP whose first mutations are fitted by least squares."""

    local_search_generations = 10


class LC(PaperMethod):
    """As many random programs as rows, weighted to pass through every row."""

    most_rows: ClassVar[int] = 10_000  # the solve takes their cube in time and their square in memory

    def run(self, dataset: Dataset, context: Context) -> EvolvedFit:
        from backgraft.regression.semantic.interpolation import run_lc

        return run_lc(dataset, self, context)


class Inv(PopulationMethod):
    """The weighted sum of one random population."""

    def run(self, dataset: Dataset, context: Context) -> EvolvedFit:
        from backgraft.regression.semantic.inverse import run_inv

        return run_inv(dataset, self, context)


class InvMod(Inv):
    adds_variables = True


@dataclass(frozen=True, kw_only=True)
class GPinv(GSGP):
    """GSGP with a weighted sum of each generation."""

    solve_every: int = 1
    """Generations from one weighted sum to the next. The last generation always gets one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("solve_every", self.solve_every, 1)

    def run(self, dataset: Dataset, context: Context) -> EvolvedFit:
        from backgraft.regression.semantic.inverse import run_gpinv

        return run_gpinv(dataset, self, context)


class GPinvMod(GPinv):
    adds_variables = True


VARIANTS: dict[str, type[PaperMethod]] = {
    "lc": LC,
    "inv": Inv,
    "inv-mod": InvMod,
    "gpinv": GPinv,
    "gpinv-mod": GPinvMod,
}
METHODS: dict[str, type[PaperMethod]] = {"gp": GP, "gsgp": GSGP, "hybrid": Hybrid, **VARIANTS}
