"""The rows that a search works on, laid out for its kernels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from backgraft.formula.formula import Formula
from backgraft.regression.graft.fitting import fit_constants
from backgraft.regression.graft.linear import Floats, Indices
from backgraft.regression.graft.ranges import likely_ranges
from backgraft.regression.graft.tree import Tree
from backgraft.regression.problem import Dataset
from backgraft.regression.rows import Rows
from backgraft.runtime.errors import InputError

_BLOCK_CELLS = 2**15
_LARGEST_MAGNITUDE = 1e120  # sums of squares, and their rounding errors, must be representable


@dataclass(frozen=True)
class Sample:
    columns: Floats  # columns by rows
    target: Floats
    weights: Floats  # square roots of the rows' weights, which multiply residuals
    ranges: Floats  # the low and high end of where each column's new values may fall

    @classmethod
    def of(cls, dataset: Dataset, rows: Rows, weights: Floats) -> "Sample":
        columns = np.empty((dataset.inputs.shape[1], len(rows)))
        step = max(16, _BLOCK_CELLS // max(len(columns), 1))
        for start in range(0, len(rows), step):  # a transpose in blocks stays in cache and copies the table once
            columns[:, start : start + step] = dataset.inputs[rows[start : start + step]].T
        target = dataset.target[rows].astype(np.float64)
        ranges = likely_ranges(columns)
        magnitudes = [*abs(ranges).max(axis=1), abs(target).max()]
        for name, magnitude in zip([*dataset.names, "the target"], magnitudes, strict=True):
            if magnitude and not 1 / _LARGEST_MAGNITUDE < magnitude < _LARGEST_MAGNITUDE:
                raise InputError(f"{name} has a magnitude outside 1e-120 to 1e120, the limit of the search: rescale it")
        weights = weights / weights.max()  # so that their sum cannot overflow
        return cls(columns, target, np.sqrt(weights / weights.mean()), ranges)

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Rows) -> "Sample":
        """Some of the rows, with the ranges of them all."""
        return Sample(self.columns.take(rows, axis=1), self.target[rows], self.weights[rows], self.ranges)

    def head(self, count: int) -> "Sample":
        return self if count >= len(self) else self.take(np.arange(count))

    @cached_property
    def mean(self) -> float:
        first = self.target[0]  # measuring from it keeps a constant target exact
        return float(first + np.average(self.target - first, weights=self.weights**2))

    @cached_property
    def variation(self) -> float:
        """The squared error of the best constant."""
        return float(np.sum((self.weights * (self.target - self.mean)) ** 2))

    def fit_constants(
        self, tree: Tree, work: Floats, steps: int = 0, goal: float = np.inf, tolerance: float = 0.0
    ) -> tuple[float, int, Indices, Floats]:
        """`fitting.fit_constants` on these rows. With no steps it only measures."""
        return fit_constants(tree, self.columns, self.target, self.weights, work, steps, goal, tolerance)

    def misses(self, formula: Formula) -> Floats:
        """The weighted residuals, as the printed formula gives them."""
        return self.weights * (formula.predict(self.columns.T) - self.target)

    def r2(self, squared_error: float) -> float:
        return 1 - squared_error / self.variation if self.variation else 1.0

    @cached_property
    def spreads(self) -> Floats:
        return self.columns.std(axis=1)

    @cached_property
    def is_graded(self) -> NDArray[np.bool_]:
        """Which columns take more than two values. Any function of the others is a straight line."""
        low, high = self.columns.min(axis=1, keepdims=True), self.columns.max(axis=1, keepdims=True)
        return ((self.columns > low) & (self.columns < high)).any(axis=1)
