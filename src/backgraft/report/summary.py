"""A formula search's result in words and figures. Constants are rounded only as far as leaves the shown errors true."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from backgraft.formula.formula import Formula
from backgraft.regression.problem import Dataset, Fit, FrontEntry

_FEWEST_DIGITS, _ALL_DIGITS = 3, 17
_TRIAL_ROWS = 4096  # digits are first counted on a sample
_ROUNDING_NOISE = 1e-13  # relative to the target's spread: smaller errors are all shown as one bound
_HURRIED_NODE_ROWS = 1e8  # after Ctrl-C, no more than this is spent on rounding


def with_labels(fit: Fit, labels: list[str]) -> Fit:
    """The fit with formulas that know their columns by the user's own labels."""
    if tuple(labels) == fit.chosen.formula.labels:
        return fit
    front = tuple(replace(e, formula=Formula(e.formula.program, e.formula.names, labels)) for e in fit.front)
    return replace(fit, front=front, chosen=front[fit.front.index(fit.chosen)])


def is_constant(fit: Fit) -> bool:
    return fit.chosen.size == 1 and not fit.chosen.formula.variables


def constant_message(fit: Fit, dataset: Dataset) -> str:
    if np.ptp(dataset.target) == 0:
        return "The target is the same on every row, so the formula is that constant."
    return f"No formula beat a constant{' before the search was stopped' if fit.stop_reason == 'interrupted' else ''}."


def summary_text(fit: Fit, dataset: Dataset, target: str) -> str:
    """The front with the chosen formula marked, then that formula with its legend and errors."""
    scale = _Scale(dataset)
    work = len(dataset.target) * sum(entry.size for entry in fit.front)
    hurried = fit.stop_reason == "interrupted" and work > _HURRIED_NODE_ROWS
    texts = [_text(entry, None if hurried else scale) for entry in fit.front]
    chosen = fit.front.index(fit.chosen)
    lines = [f"{'size':>7}  {'RMSE':>9}  {'R2':>7}  formula"]
    for place, (entry, text) in enumerate(zip(fit.front, texts, strict=True)):
        rmse, r2 = scale.shown(entry.rmse, entry.r2)
        lines.append(f"{'*' if place == chosen else ' '}{entry.size:>6}  {rmse:>9}  {r2:>7}  {text}")
    lines += ["", f"{target if target.isprintable() else repr(target)} = {texts[chosen]}"]
    lines += [f"  {name} is {label!r}" for name, label in fit.chosen.formula.legend.items()]
    lines += ["", constant_message(fit, dataset)] if is_constant(fit) else [""]
    lines.append(
        "On the {:,} given rows: RMSE {}, R2 {}".format(
            len(dataset.target), *scale.shown(fit.chosen.rmse, fit.chosen.r2)
        )
    )
    if fit.expected_rmse is not None and fit.expected_r2 is not None:
        lines.append("Expected on new rows: RMSE {}, R2 {}".format(*scale.shown(fit.expected_rmse, fit.expected_r2)))
    return "\n".join(lines)


def summary_record(fit: Fit) -> dict[str, Any]:
    """The result for programs to read, with every digit. A formula too long to show is None."""

    def record(entry: FrontEntry) -> dict[str, Any]:
        text = str(entry.formula) if entry.formula.is_readable else None
        return {"formula": text, "size": entry.size, "rmse": entry.rmse, "r2": entry.r2}

    return {
        **record(fit.chosen),
        "expected_rmse": fit.expected_rmse,
        "expected_r2": fit.expected_r2,
        "legend": fit.chosen.formula.legend,
        "seconds": fit.seconds,
        "stop_reason": fit.stop_reason,
        "front": list(map(record, fit.front)),
    }


class _Scale:
    """Measures and shows errors on one data set."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._spread = _root_mean_square(
            dataset.target - np.average(dataset.target, weights=dataset.weights), dataset.weights
        )

    def shown(self, rmse: float, r2: float) -> tuple[str, str]:
        noise = 10.0 ** math.ceil(math.log10(_ROUNDING_NOISE * self._spread)) if self._spread > 0 else 0.0
        return f"<{noise:.0e}" if rmse < noise else f"{rmse:.3g}", f"{r2:z.4f}"

    def digits(self, formula: Formula) -> int:
        """The fewest significant digits with which the formula's errors read the same."""
        digits = _FEWEST_DIGITS
        for step in sorted({max(1, len(self._dataset.target) // _TRIAL_ROWS), 1}, reverse=True):
            true = self._errors(formula, step)
            while digits < _ALL_DIGITS and self._errors(formula.rounded(digits), step) != true:
                digits += 1
        return digits

    def _errors(self, formula: Formula, step: int) -> tuple[str, str]:
        data = self._dataset
        weights = None if data.weights is None else data.weights[::step] + np.finfo(float).tiny
        rmse = _root_mean_square(formula.predict(data.inputs[::step]) - data.target[::step], weights)
        ratio = rmse / self._spread if self._spread else 0.0
        return self.shown(rmse, 1 - ratio * ratio)


def _root_mean_square(values: np.ndarray, weights: np.ndarray | None) -> float:
    largest = float(np.abs(values).max())
    if not 0 < largest < math.inf:
        return largest
    return largest * math.sqrt(np.average((values / largest) ** 2, weights=weights))


def _text(entry: FrontEntry, scale: _Scale | None) -> str:
    if not entry.formula.is_readable:
        return f"(a formula of {entry.size:,} nodes: save the model and export it to read it)"
    return entry.formula.to_text(scale.digits(entry.formula) if scale else None)
