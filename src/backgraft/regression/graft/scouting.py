"""Cross-validation of the search itself: short searches that each leave out a fold, to learn how much to doubt."""

import math
from dataclasses import dataclass

import numpy as np

from backgraft.regression.graft.front import Candidate, Front
from backgraft.regression.graft.judge import Judge
from backgraft.regression.graft.sample import Sample
from backgraft.regression.graft.tune import P

FOLDS = 5
_DOUBTS = np.array([0.3, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0])


@dataclass(frozen=True)
class Lesson:
    doubt: float = 1.0  # the multiple of a candidate's luck to charge it when choosing
    optimism: float = 0.7  # the multiple of its luck by which new rows fare worse than left-out ones

    def expected_error(self, chosen: Candidate) -> float:
        return chosen.error * math.exp(chosen.inflation + self.optimism * chosen.luck)


def folds_of(sample: Sample) -> list[tuple[Sample, Sample]]:
    """The rows to search on and the rows to hold out, for each scout."""
    folds = np.arange(len(sample)) % FOLDS
    return [(sample.take(np.flatnonzero(folds != k)), sample.take(np.flatnonzero(folds == k))) for k in range(FOLDS)]


def learn(fronts: list[Front], judges: list[Judge], sample: Sample) -> Lesson:
    """Find the doubt that would have served the scouts best on their held-out rows, which `judges` have."""
    picks = [[front.best(doubt) for front in fronts] for doubt in _DOUBTS]
    # One wild prediction should count against a doubt, but not drown what the other folds say.
    worst = 2.0 * sample.variation / FOLDS
    held_out = np.array(
        [sum(min(judge.error_of(pick.tree), worst + judge.sample.variation) for pick, judge in zip(row, judges, strict=True)) for row in picks]
    )
    held_out += judges[0].floor
    usual = Lesson()
    prior = P.get("prior", 4.0) * np.log(_DOUBTS / P.get("doubt", usual.doubt)) ** 2 / len(sample)
    best = int(np.argmin(np.log(held_out) + prior))

    left_out = sum(pick.error * math.exp(pick.inflation) for pick in picks[best]) / (FOLDS - 1)
    luck, trust = float(np.mean([pick.luck for pick in picks[best]])), 10.0 / len(sample)
    optimism = (math.log(held_out[best] / left_out) + trust * usual.optimism) / (luck + trust)
    beats_constant = held_out[best] < sample.variation * (1 + 2.5 / len(sample))
    return Lesson(_DOUBTS[best if beats_constant else -1], min(max(optimism, 0.2), 3.0))
