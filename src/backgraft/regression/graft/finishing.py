"""From the front of a sample to the result: refit on every row, write the formulas out, and choose one."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from backgraft.formula.formula import Formula
from backgraft.regression.error_bars import with_error_bars
from backgraft.regression.graft import costs
from backgraft.regression.graft.fitting.sample import Sample
from backgraft.regression.graft.front import Candidate, Front
from backgraft.regression.graft.judge import Judge
from backgraft.regression.graft.lawful import Lawful
from backgraft.regression.graft.outliers import first_sound
from backgraft.regression.graft.tables.all_rows import AllRows, OutOfTime
from backgraft.regression.graft.tables.table import Table
from backgraft.regression.graft.trees.printing import to_formula
from backgraft.regression.graft.walking.island import Island
from backgraft.regression.graft.walking.pace import Pace
from backgraft.regression.graft.walking.scouting import Lesson
from backgraft.regression.problem import Fit, FrontEntry
from backgraft.runtime.budget import Budget

_FEWEST_FORMULAS, _MOST_FORMULAS = 3, 16
_NEARLY_EXACT = 1e-12  # of the target's variation
_FEWEST_ROWS = 2  # say nothing about new rows
_FINER = 0.01  # times a law's error. Far from zero, the default search fits the same formula to more digits
_SURE_STEP = 1.02  # times the error on the pool; a step that ends higher may have overshot
_LARGEST_SHARE = 0.6  # of a time limit

_Finalist = tuple[Candidate, FrontEntry]


def finishing_share(island: Island, table: Table, pace: Pace) -> float:
    """What a time limit must keep back for refitting and writing out the front."""
    if not pace.is_timed:
        return 0.0
    size = island.judge.priors.max_size
    each = _seconds(size, island, table, _reads_all(table, size, _LARGEST_SHARE * pace.total))
    return min(_LARGEST_SHARE, max(2.5 * each, min(12 * each, 0.06 * pace.total)) / pace.total)


def finish(
    island: Island, whole: Table, lesson: Lesson, laws: Lawful, allowance: float, reason: str, budget: Budget
) -> Fit:
    """The front is thinned to what `allowance` seconds can finish. Only a clock can keep it from reading every row."""
    table, names, share = whole.pool, whole.dataset.names, min(len(island.sample) / whole.count, 1)
    judge, is_timed = Judge(table, island.judge.priors), budget.time_limit is not None
    reads_all = _reads_all(whole, island.best.size, allowance if is_timed else math.inf)
    finalists: list[_Finalist] = []
    for candidate in _by_importance(island.front, lesson.doubt):
        allowance -= _seconds(candidate.size, island, whole, reads_all and is_timed)
        if len(finalists) >= _FEWEST_FORMULAS and allowance < 0:
            break
        refitted = _refit(candidate, judge, share, 0 if budget.interrupted else 3)
        if (
            refitted
            and (entry := _entry_of(refitted, to_formula(refitted.tree, names, judge.operators), judge)).size
            <= judge.largest
        ):
            finalists.append((refitted, entry))
    ranked = sorted((candidate for candidate, _ in finalists), key=lambda candidate: candidate.priced(lesson.doubt))
    if not budget.interrupted and (law := laws.law(ranked, judge, names)):
        entry = _entry_of(*law, judge)
        if not any(other.size <= entry.size and other.error < _FINER * entry.error for _, other in finalists):
            finalists.append((law[0], entry))
    fitted_rows = math.inf if whole.is_pooled else len(table)
    if reads_all:
        with suppress(OutOfTime):  # which leaves the pool's constants and figures
            rows = AllRows(whole, island.sample, judge.priors, lambda: budget.expired)
            finalists, fitted_rows = _on_all_rows(finalists, rows, judge, names), math.inf

    finalists.sort(key=lambda pair: (not pair[0].is_law, pair[0].priced(lesson.doubt)))
    candidates, formulas = [pair[0] for pair in finalists], [pair[1].formula for pair in finalists]
    winner, chosen = finalists[0 if candidates[0].is_law else first_sound(candidates, formulas, judge)]
    front, ratio = _monotone([entry for _, entry in finalists], chosen), lesson.error_ratio(winner)
    fit = Fit(front, chosen, None, None, budget.elapsed, reason, table.loss.name)
    if len(table) > _FEWEST_ROWS:
        fit = replace(fit, expected_rmse=chosen.rmse * math.sqrt(ratio), expected_r2=1 - (1 - chosen.r2) * ratio)
    return with_error_bars(fit, whole.dataset, table.loss, fitted_rows)


def _reads_all(table: Table, size: int, seconds: float) -> bool:
    """Whether there are rows beyond the pool, and time to finish the fewest formulas on them."""
    return not table.is_pooled and 2.5 * _passes(size, table) < seconds


def _passes(size: int, table: Table) -> float:
    return costs.one_pass(size // 2 + 1, table.count) + costs.measuring(size, table.count)


def _seconds(size: int, island: Island, table: Table, reads_all: bool) -> float:
    refitted_rows = len(table.pool) if len(table.pool) > len(island.sample) else 0
    return costs.finishing(size, refitted_rows) + reads_all * _passes(size, table)


def _on_all_rows(finalists: list[_Finalist], rows: AllRows, judge: Judge, names: tuple[str, ...]) -> list[_Finalist]:
    """Each formula with the constants that do better on all rows: the pool's, or those a step further."""
    loose = [candidate for candidate, _ in finalists if not judge.is_exact(candidate)]
    moved = {old: replace(old, tree=tree) for old, tree in zip(loose, rows.moved([c.tree for c in loose]), strict=True)}

    def measured(versions: dict[Candidate, tuple[Candidate, Formula]]) -> dict[Candidate, _Finalist]:
        figures = rows.measured([formula for _, formula in versions.values()]) if versions else []
        return {
            old: (replace(new, error=error + judge.floor), entry)
            for (old, (new, _)), (error, entry) in zip(versions.items(), figures, strict=True)
            if error < math.inf
        }

    before = {candidate: (candidate, entry.formula) for candidate, entry in finalists}
    after = measured(before | {old: (new, to_formula(new.tree, names, judge.operators)) for old, new in moved.items()})
    doubtful = [old for old in moved if old not in after or after[old][0].error > _SURE_STEP * old.error]
    for old, version in measured({old: before[old] for old in doubtful}).items():
        after[old] = min(version, after.get(old, version), key=lambda finalist: finalist[0].error)
    return list(after.values()) or finalists


def _by_importance(front: Front, doubt: float) -> list[Candidate]:
    """The best, the smallest, the runner-up in case the best fails on new rows, then what adds most to the front."""
    members = list(front)
    best, *others = sorted(members, key=lambda member: member.priced(doubt))
    ranked = list(dict.fromkeys([best, members[0], *others[:1]]))

    def surprise(member: Candidate) -> float:
        below = max((other for other in ranked if other.size < member.size), key=lambda other: other.size)
        gap = min(abs(other.size - member.size) for other in ranked)
        return (below.loss - member.loss) * gap / member.size**0.5

    while len(ranked) < min(len(members), _MOST_FORMULAS):
        ranked.append(max((member for member in members if member not in ranked), key=surprise))
    return ranked


def _refit(candidate: Candidate, judge: Judge, share: float, steps: int) -> Candidate | None:
    """The candidate on all rows, of which the search saw `share`. The others dilute what luck it had."""
    fitted = judge.fit(candidate.tree, steps=steps, tolerance=0.01 / len(judge.sample))  # a tenth of a standard error
    if fitted is None:
        return None if share < 1 else candidate
    tree, error = fitted
    inflation, luck = candidate.inflation * share, candidate.luck * share
    return replace(candidate, tree=tree, error=error + judge.floor, inflation=inflation, luck=luck)


def _entry_of(candidate: Candidate, formula: Formula, judge: Judge) -> FrontEntry:
    table, error = judge.sample, candidate.error - judge.floor
    if judge.is_exact(candidate) or error < _NEARLY_EXACT * table.variation:
        rounded = _with_round_constants(formula, table)
        formula, error = rounded if judge.priors.admits(rounded[0]) else (formula, error)
    return table.entry(formula, max(error, 0.0))


def _with_round_constants(formula: Formula, table: Sample) -> tuple[Formula, float]:
    """An exact formula with 0.25 for 0.25000000000000006, and its squared error as the printed text gives it."""

    def error_of(version: Formula) -> float:
        return float(np.sum(table.misses(version) ** 2))

    error = error_of(formula)
    for digits in (6, 9, 12):
        shorter = formula.rounded(digits)
        if (shorter_error := error_of(shorter)) <= max(2 * error, 1e-31 * float(table.target @ table.target)):
            return shorter, shorter_error
    return formula, error


def _monotone(entries: list[FrontEntry], chosen: FrontEntry) -> tuple[FrontEntry, ...]:
    """The chosen entry, and the others that keep the error falling as the size rises."""
    front: list[FrontEntry] = []
    for entry in sorted(entries, key=lambda entry: (entry.size, entry is not chosen, entry.error)):
        falls = not front or (entry.size > front[-1].size and entry.error < front[-1].error)
        if entry is chosen or (falls and (entry.size > chosen.size or entry.error > chosen.error)):
            front.append(entry)
    return tuple(front)
