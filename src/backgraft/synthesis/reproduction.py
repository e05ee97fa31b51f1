"""The experiments of "Memetic Semantic Genetic Programming", and the figures that it reports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backgraft.logic.classics import classic
from backgraft.runtime.context import Context
from backgraft.runtime.progress import Progress
from backgraft.runtime.workers import parallel_map
from backgraft.synthesis.door import synthesize
from backgraft.synthesis.memetic.options import Ilti
from backgraft.synthesis.problem import Result


class Reported(NamedTuple):
    """Means over 30 runs, from Table 1 of Ffrancon and Schoenauer (2015). None where the paper has no figure."""

    seconds: float
    size: float
    size_deviation: float
    iterations: float
    bp4a_size: int | None
    rdo_size: int | None
    bp4a_always_solved: bool | None = True


PAPER = {
    "cmp6": Reported(8.6, 59.1, 7.2, 63.9, 156, 185),
    "cmp8": Reported(19.8, 140.1, 23.2, 459.1, 242, 538),
    "maj6": Reported(9.5, 71.2, 10.1, 89.1, 280, 123),
    "maj8": Reported(26.7, 235.9, 29.8, 938.6, 563, None, False),
    "mux6": Reported(9.4, 47.1, 11.2, 20.0, 117, 215),
    "mux11": Reported(100.2, 152.9, 59.0, 302.9, 303, 3063),
    "par6": Reported(16.7, 435.3, 33.2, 814.8, 356, 1601),
    "par8": Reported(622, 1972, 94, 12752, 581, None, False),
    "par9": Reported(5850, 4066, 186, 54423, None, None, None),
}
LIBRARY_SIZES = (50, 100, 200, 300, 400, 450, 500, 550)
FALLBACK_PROBLEM = "par8"
MAX_STEPS = 10_000  # stands in for the paper's time limits, so that a seed settles which runs fail


class Setting(NamedTuple):
    problem: str
    library_size: int = Ilti.library_size  # type: ignore[assignment]
    fallback: str = Ilti.fallback


Study = dict[Setting, list[Result]]


def run_study(problems: Sequence[str], library_sizes: Sequence[int], runs: int, context: Context) -> Study:
    """Run every setting once, then again, and so on. After Ctrl-C the rounds that were finished are returned."""
    settings = [Setting(problem) for problem in problems]
    settings += [Setting(problem, size) for problem in problems for size in library_sizes]
    settings += [Setting(FALLBACK_PROBLEM), Setting(FALLBACK_PROBLEM, fallback="error")]
    study: Study = {setting: [] for setting in sorted(settings)}
    specs = {setting.problem: classic(setting.problem) for setting in study}
    methods = {
        setting: Ilti(library_size=setting.library_size, fallback=setting.fallback, steps=MAX_STEPS)  # type: ignore[arg-type]
        for setting in study
    }

    def run(job: tuple[Setting, int]) -> Result | None:
        setting, seed = job
        return None if context.budget.interrupted else synthesize(specs[setting.problem], methods[setting], seed=seed)

    with context.budget.interruptible():
        for number, seed in enumerate(context.seed.generate_state(runs, np.uint32).tolist()):
            context.report(Progress(number / runs, f"run {number + 1} of {runs}, on {len(study)} settings"))
            results = parallel_map(run, [(setting, seed) for setting in study], context.n_jobs)
            if not all(results):
                break
            for setting, result in zip(study, filter(None, results), strict=True):
                study[setting].append(result)
    return study
