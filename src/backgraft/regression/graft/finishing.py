"""From the front of a sample to the result: refit on every row, write the formulas out, and choose one."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from backgraft.formula.formula import Formula
from backgraft.formula.operators import SUB
from backgraft.regression.graft.front import Candidate, Front
from backgraft.regression.graft.judge import Judge, pass_cost
from backgraft.regression.graft.printing import to_program
from backgraft.regression.graft.sample import Sample
from backgraft.regression.problem import FrontEntry

_MOST_FORMULAS = 20
_FEWEST_FORMULAS = 3
_NEARLY_EXACT = 1e-12  # of the target's variation


def finishing_cost(candidate: Candidate, rows: int, refits: bool) -> float:
    return 1e-4 + 4e-6 * candidate.size + (3.5 * pass_cost(candidate.tree, rows) if refits else 0.0)


def shortlist(front: Front, doubt: float, affordable: Callable[[list[Candidate]], bool]) -> list[Candidate]:
    """The best candidate, the constant, and then those that add most to the shape of the front."""
    members, best = list(front), front.best(doubt)
    kept = [best] if best is members[0] else [best, members[0]]
    others = [member for member in members if member is not best and member is not members[0]]

    def surprise(member: Candidate) -> float:
        below = max((other for other in kept if other.size < member.size), key=lambda other: other.size)
        gap = min(abs(other.size - member.size) for other in kept)
        return (below.loss - member.loss) * gap / member.size**0.5

    # The runner-up comes first: the best may yet fail on rows that the search has not seen.
    others.sort(key=lambda member: member.priced(doubt))
    while others and len(kept) < _MOST_FORMULAS:
        member = others[0] if len(kept) < _FEWEST_FORMULAS else max(others, key=surprise)
        if len(kept) >= _FEWEST_FORMULAS and not affordable([*kept, member]):
            break
        kept.append(member)
        others = [other for other in others if other is not member]
    return kept


def refit(candidate: Candidate, judge: Judge, searched_rows: int, steps: int) -> Candidate | None:
    """The candidate on all the judge's rows. Those that the search never saw dilute what luck it had."""
    fitted = judge.fit(candidate.tree, steps=steps, tolerance=1e-4)
    if fitted is None:
        return None
    tree, error = fitted
    share = searched_rows / len(judge.sample)
    return replace(
        candidate,
        tree=tree,
        error=error + judge.floor,
        inflation=candidate.inflation * share,
        luck=candidate.luck * share,
    )


def entry_of(candidate: Candidate, judge: Judge, names: tuple[str, ...], operators: frozenset[int]) -> FrontEntry:
    sample = judge.sample
    formula, error = Formula(to_program(candidate.tree, SUB in operators), names), candidate.error - judge.floor
    if candidate.error < _NEARLY_EXACT * sample.variation + 10 * judge.floor:
        formula, error = _with_round_constants(formula, sample)
    r2 = 1 - error / sample.variation if sample.variation else 1.0
    return FrontEntry(formula, math.sqrt(error / len(sample)), r2)


def _with_round_constants(formula: Formula, sample: Sample) -> tuple[Formula, float]:
    """An exact formula with 0.25 for 0.25000000000000006, and its squared error as the printed text gives it."""

    def error_of(version: Formula) -> float:
        return float(np.sum((sample.weights * (version.predict(sample.columns.T) - sample.target)) ** 2))

    error = error_of(formula)
    for digits in (6, 9, 12):
        shorter = formula.rounded(digits)
        if (shorter_error := error_of(shorter)) <= max(2 * error, 1e-30 * float(sample.target @ sample.target)):
            return shorter, shorter_error
    return formula, error


def monotone(entries: list[FrontEntry], chosen: FrontEntry) -> tuple[FrontEntry, ...]:
    """The chosen entry, and those that keep the error falling as the size rises."""
    front: list[FrontEntry] = []
    for entry in sorted(entries, key=lambda entry: (entry.size, entry is not chosen, entry.rmse)):
        falls = not front or (entry.size > front[-1].size and entry.rmse < front[-1].rmse)
        if entry is chosen or (falls and (entry.size > chosen.size or (entry.size < chosen.size and entry.rmse > chosen.rmse))):
            front.append(entry)
    return tuple(front)
