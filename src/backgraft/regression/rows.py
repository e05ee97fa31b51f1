"""Which rows of a table count as separate observations."""

import numpy as np
from numpy.typing import NDArray

from backgraft.regression.problem import Dataset, Floats
from backgraft.runtime.jit import kernel

Rows = NDArray[np.intp]

_MOST_COPIES = 100_000  # of rows written out from whole-number weights
_SHARED_INPUTS = 0.8  # distinct inputs for each distinct row
_FEW_SETTINGS = 8


def distinct_rows(dataset: Dataset) -> tuple[Rows, Floats]:
    """One of each row that has weight, and its total weight, in an order that looks random.

    Leaving a row out then leaves its copies out too. Neither the table's order nor the choice between repeating and
    weighting a row changes the outcome.
    """
    keys = _hash_rows(dataset.inputs, dataset.target)
    order = keys.argsort()
    starts = np.flatnonzero(np.concatenate([[True], np.diff(keys[order]) != 0]))
    given = np.ones(len(order)) if dataset.weights is None else dataset.weights[order]
    weights = np.add.reduceat(given, starts)
    return order[starts][weights > 0], weights[weights > 0]


def observations(dataset: Dataset, random: np.random.Generator) -> tuple[Rows, Floats]:
    """Shuffled rows and their weights. Copies are merged, unless coarse inputs make rows repeat by chance."""
    rows, weights = distinct_rows(dataset)
    if weights.max() > 1 and np.all(weights % 1 == 0) and _repeat_by_chance(dataset, rows, weights):
        rows = np.repeat(rows, weights.astype(np.intp))
        weights = np.ones(len(rows))
    order = random.permutation(len(rows))
    return rows[order], weights[order]


def _repeat_by_chance(dataset: Dataset, rows: Rows, copies: Floats) -> bool:
    """Whether many rows share their inputs and differ in the target, or the inputs are a few on-off settings."""
    limit = max(len(dataset.target), _MOST_COPIES)
    if copies.max() > limit or copies.sum() > limit:
        return False
    inputs = dataset.inputs[rows]
    if len(np.unique(_hash_rows(inputs, np.zeros(len(rows))))) <= _SHARED_INPUTS * len(rows):
        return True
    two_valued = np.all((inputs == inputs.min(axis=0)) | (inputs == inputs.max(axis=0)))
    return bool(two_valued and len(rows) <= _FEW_SETTINGS and copies.min() > 2)


def _hash_rows(inputs: Floats, target: Floats) -> NDArray[np.uint64]:
    keys = np.zeros(len(target), np.uint64)
    step = max(1, 2**16 // (inputs.shape[1] + 1))
    for start in range(0, len(target), step):
        block = np.column_stack([inputs[start : start + step], target[start : start + step]])
        _mix(np.add(block, 0.0, dtype=np.float64, order="C").view(np.uint64), keys[start : start + step])  # -0 is 0
    return keys


@kernel
def _mix(words: NDArray[np.uint64], keys: NDArray[np.uint64]) -> None:
    for column in range(words.shape[1]):
        for row in range(len(keys)):
            key = keys[row] ^ words[row, column]
            key = (key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
            keys[row] = (key ^ (key >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + np.uint64(1)
