import numpy as np

from backgraft.regression.problem import Dataset
from backgraft.regression.rows import distinct_rows, observations


def table(X, y, weights=None):
    return Dataset(X, y, ("a", "b"), weights)


def test_repeating_a_row_is_weighting_it_in_any_order():
    random = np.random.default_rng(0)
    X, y, weights = random.integers(0, 50, (30, 2)) * 1.0, random.random(30), random.integers(0, 4, 30)
    copies = random.permutation(np.repeat(np.arange(30), weights))
    rows, merged = distinct_rows(table(X, y, weights * 1.0))
    copied_rows, counts = distinct_rows(table(X[copies], y[copies]))
    assert list(rows) == list(copies[copied_rows])
    assert list(merged) == list(counts) == list(weights[rows])


def test_copies_count_separately_only_where_rows_repeat_by_chance():
    random = np.random.default_rng(0)
    fine, coarse = np.tile(random.random((50, 3)), (2, 1)), random.integers(0, 3, (100, 3)) * 1.0
    assert len(observations(table(fine[:, :2], fine[:, 2]), random)[0]) == 50
    assert len(observations(table(coarse[:, :2], coarse[:, 2]), random)[0]) == 100
