"""The table as the methods see it: each distinct row once, and every column in standard units."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.regression.problem import Dataset, Floats

_ROUNDING = 4 * np.finfo(np.float64).eps


class Scaled(NamedTuple):
    """Rows of `values` are `(raw - means) / deviations`, or zeros where the deviation is 0."""

    values: Floats
    means: Floats
    deviations: Floats


def distinct_rows(dataset: Dataset) -> tuple[Floats, Floats, Floats]:
    """Columns, target and weights that add up to 1, with repeated rows merged and weightless ones gone.

    Leaving one row out then leaves its copies out too, and neither the rows' order nor the choice between repeating
    and weighting a row changes a result.
    """
    weights = np.ones(len(dataset.target)) if dataset.weights is None else dataset.weights
    table = np.ascontiguousarray(np.column_stack([dataset.inputs, dataset.target])[weights > 0], np.float64)
    as_bytes = table.view(np.dtype((np.void, table.shape[1] * table.itemsize))).ravel()
    _, firsts, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
    merged = np.bincount(groups, weights[weights > 0])
    columns = table[firsts].T.copy()
    return columns[:-1], columns[-1], merged / merged.sum()


def standardize(raw: Floats, weights: Floats) -> Scaled:
    """Scale each row of `raw`. One that is not finite, or varies by rounding alone, counts as constant."""
    raw = zero_unless_finite(raw)
    magnitudes = np.ldexp(1.0, np.frexp(np.abs(raw).max(axis=1))[1] - 1)  # so that squares neither overflow nor vanish
    centred = raw / magnitudes[:, None]
    means = centred @ weights
    centred -= means[:, None]
    varies = np.ptp(centred, axis=1) > _ROUNDING
    deviations = np.sqrt(centred**2 @ weights) * varies
    centred /= np.where(deviations > 0, deviations, np.inf)[:, None]
    return Scaled(centred, np.where(varies, means * magnitudes, raw[:, 0]), deviations * magnitudes)


def zero_unless_finite(values: Floats) -> Floats:
    """Rows with any undefined value become zeros, to which no solve gives weight."""
    finite: NDArray[np.bool_] = np.isfinite(values).all(axis=1, keepdims=True)
    return values if finite.all() else np.where(finite, values, 0.0)
