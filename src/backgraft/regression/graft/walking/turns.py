"""An island's turn as a pure function of small values, so that any process can take it with the same result."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from backgraft.regression.graft.fitting.sample import Sample
from backgraft.regression.graft.front import Candidate
from backgraft.regression.graft.options import Graft
from backgraft.regression.graft.preparation.prepare import prepare
from backgraft.regression.graft.priors import Priors
from backgraft.regression.graft.seeds.extras import extra_seeds
from backgraft.regression.graft.seeds.plain import linear_models, log_linear_models, power_laws
from backgraft.regression.graft.walking.island import Camp, Island, IsOver
from backgraft.regression.graft.walking.pace import Slot
from backgraft.regression.problem import Dataset


class Walker(NamedTuple):
    """An island between turns."""

    sample: Sample
    camp: Camp | None = None  # None before its first turn
    kind: type[Island] = Island


class Turn(NamedTuple):
    walker: Walker
    priors: Priors
    seed: np.random.SeedSequence
    slot: Slot
    donors: list[Candidate]
    heat: float | None  # None for a turn that only plants the first formulas


def take_turn(turn: Turn) -> tuple[Camp, float]:
    """Where the walk ended, and the seconds that it took."""

    def walk(island: Island, is_over: IsOver) -> None:
        if turn.heat is None:
            plant_seeds(island, is_over)
        else:
            island.walk(turn.donors or [island.best], turn.heat, is_over)

    sample, camp, kind = turn.walker
    with np.errstate(all="ignore"):
        island = kind(sample, turn.priors, turn.seed)
        if camp:
            island.resume(camp)
        seconds = turn.slot.spend(island, walk)
    return island.camp, seconds


def plant_seeds(island: Island, is_over: IsOver) -> None:
    sample, priors = island.sample, island.judge.priors
    seeds = chain(
        priors.drafts,
        extra_seeds(sample, priors.operators),
        log_linear_models(sample, priors.operators, priors.max_size),
        power_laws(sample, priors.operators),
        linear_models(sample, priors.max_size),
    )
    island.plant(seeds, is_over)


def warm_up() -> None:
    """Load the kernels that a turn needs."""
    rows = np.arange(40)
    dataset = Dataset(np.column_stack([rows, rows % 7.0]), np.sqrt(rows) + rows % 3, ("a", "b"))
    with np.errstate(all="ignore"):
        sample = Sample.of(dataset, rows, np.ones(len(rows)))
        island = Island(sample, prepare(Graft(), dataset), np.random.SeedSequence(0))
        island.walk([island.best], 1.0, lambda: island.judge.work_done > 0.02)
