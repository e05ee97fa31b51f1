"""The errors of the study on one table, and rank tests between the methods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import stats

from backgraft.regression.methods import DEFAULT_SEARCH
from backgraft.regression.tasks.study import Design, Outcome, Trial
from backgraft.runtime.arrays import Floats

SIGNIFICANCE = 0.05
FEWEST_TELLING_RUNS = 11  # with fewer, the least p-value, 2 / 2**runs, times 28 pairs of methods is not significant


@dataclass(frozen=True)
class Errors:
    """Each method's RMSE in each run. Runs with the same index share their split."""

    runs: dict[str, Floats]

    @cached_property
    def medians(self) -> dict[str, float]:
        return {method: float(np.median(errors)) for method, errors in self.runs.items()}

    @cached_property
    def p_values(self) -> dict[tuple[str, str], float]:
        """Wilcoxon's signed-rank test for each pair of methods, with Holm's correction for the number of pairs.

        The default search's pairs are corrected apart, so that adding it changes no finding about the paper.
        """
        p_values: dict[tuple[str, str], float] = {}
        for with_default in (False, True):
            pairs = [pair for pair in combinations(self.runs, 2) if (DEFAULT_SEARCH in pair) == with_default]
            p_values.update(zip(pairs, holm([_signed_rank_p(self._log_ratios(*pair)) for pair in pairs]), strict=True))
        return p_values

    def best(self, methods: Iterable[str]) -> str:
        return min(methods, key=self.medians.__getitem__)

    def beats(self, winner: str, loser: str) -> bool:
        """Whether one method's errors are significantly lower than the other's."""
        ratios = self._log_ratios(winner, loser)
        pair = (winner, loser) if (winner, loser) in self.p_values else (loser, winner)
        return self.p_values[pair] < SIGNIFICANCE and bool(np.sign(ratios) @ stats.rankdata(np.abs(ratios)) < 0)

    def _log_ratios(self, first: str, second: str) -> Floats:
        count = min(len(self.runs[first]), len(self.runs[second]))
        logs = np.log(np.clip([self.runs[first][:count], self.runs[second][:count]], 1e-300, 1e300))
        return logs[0] - logs[1]


@dataclass(frozen=True)
class Evidence:
    training: Errors
    test: Errors
    sweep: dict[str, dict[int, Floats]]  # test errors by method and population size


def gather_evidence(
    design: Design, digests: Mapping[str, str], outcomes: Mapping[Trial, Outcome]
) -> dict[str, Evidence]:
    def errors(trials: list[Trial], part: str) -> Floats:
        return np.array([getattr(outcomes[trial], part) for trial in trials])

    evidence = {}
    for table, digest in digests.items():
        cells = design.comparison(table, digest).items()
        parts = (Errors({name: errors(trials, part) for name, trials in cells}) for part in Outcome._fields[:2])
        sweep: dict[str, dict[int, Floats]] = {}
        for (method, size), trials in design.sweep(table, digest).items():
            sweep.setdefault(method, {})[size] = errors(trials, "test_rmse")
        evidence[table] = Evidence(next(parts), next(parts), sweep)
    return evidence


def holm(p_values: list[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding among them is what a threshold says."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0).tolist()


def sweep_p_value(errors_by_size: Iterable[Floats]) -> float:
    """Friedman's test of whether the population size matters, from errors that share their splits."""
    errors = np.minimum(list(errors_by_size), 1e300)
    if len(errors) == 2:
        return _signed_rank_p(errors[0] - errors[1])
    return float(stats.friedmanchisquare(*errors).pvalue) if np.ptp(errors, axis=0).any() else 1.0


def _signed_rank_p(differences: Floats) -> float:
    differences = differences[differences != 0]
    return float(stats.wilcoxon(differences).pvalue) if len(differences) > 1 else 1.0
