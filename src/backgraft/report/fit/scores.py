"""How well a model predicts some rows."""

import math
from dataclasses import dataclass

import numpy as np

from backgraft.files.columns.dataset import Rows
from backgraft.files.columns.encoding import Mask
from backgraft.files.models.model import Model
from backgraft.report.fit.rounding import root_mean_square, spread


@dataclass(frozen=True)
class Score:
    """One target's figures: `rmse` and `r2`, or `accuracy` and `log_loss`. They leave out the undefined rows."""

    figures: dict[str, float]
    undefined: Mask

    @property
    def rows(self) -> int:
        return int((~self.undefined).sum())


def scores(model: Model, rows: Rows) -> list[Score]:
    """One for each target."""
    if model.classes:
        return [_of_classes(model.chances(rows.inputs), rows)]
    found = []
    for formula, dataset in zip(model.formulas.values(), rows.datasets(), strict=True):
        values = formula.predict(rows.inputs)
        kept, rmse, r2 = np.isfinite(values), math.nan, math.nan
        if kept.any():
            target, weights = dataset.target[kept], None if rows.weights is None else rows.weights[kept]
            rmse = root_mean_square(values[kept] - target, weights)
            ratio = rmse / (spread(target, weights) or math.nan)
            r2 = 1 - ratio * ratio
        found.append(Score({"rmse": rmse, "r2": r2}, ~kept))
    return found


def _of_classes(chances: np.ndarray, rows: Rows) -> Score:
    kept, accuracy, log_loss = ~np.isnan(chances).any(axis=1), math.nan, math.nan
    if kept.any():
        truth, weights = rows.targets[kept].astype(np.intp), None if rows.weights is None else rows.weights[kept]
        accuracy = float(np.average(chances[kept].argmax(axis=1) == truth, weights=weights))
        of_truth = np.maximum(chances[kept, truth], np.finfo(float).eps)
        log_loss = float(np.average(-np.log(of_truth), weights=weights))
    return Score({"accuracy": accuracy, "log_loss": log_loss}, ~kept)
