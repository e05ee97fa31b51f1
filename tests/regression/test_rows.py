import numpy as np

from backgraft.regression.problem import Dataset
from backgraft.regression.rows import distinct_rows, extreme_rows, observations, shuffled, sketch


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


def test_a_sketch_made_in_steps_is_the_start_of_the_whole_one(monkeypatch):
    random = np.random.default_rng(0)
    copies = random.integers(0, 3000, 9000)
    data = table(random.random((3000, 2))[copies], random.random(3000)[copies], random.integers(0, 3, 9000) * 1.0)
    whole = sketch(data)
    monkeypatch.setattr("backgraft.regression.rows._LEAST_STEP", 1)
    part = sketch(data, 500)
    assert list(copies[part.rows]) == list(copies[whole.rows[:500]])
    assert list(part.weights) == list(whole.weights[:500])
    assert whole.share == 1 and abs(500 / part.share / len(whole.rows) - 1) < 0.15


def test_copies_that_are_too_many_to_write_out_keep_their_total_weight():
    coarse = np.random.default_rng(0).integers(0, 3, (5000, 3)) * 1.0
    data = table(coarse[:, :2], coarse[:, 2])
    distinct = sketch(data)
    rows, weights = shuffled(data, distinct, np.random.default_rng(0), 500)
    assert 450 < len(rows) <= 500
    np.testing.assert_allclose(np.bincount(rows, weights)[distinct.rows], distinct.weights)


def test_extreme_rows_are_those_of_the_rows_with_weight():
    random = np.random.default_rng(0)
    cells, weights = random.normal(size=(70_000, 3)), (np.arange(70_000) > 30_000) * random.integers(0, 2, 70_000)
    kept = np.flatnonzero(weights)
    expected = np.transpose([kept[cells[kept].argmin(axis=0)], kept[cells[kept].argmax(axis=0)]])
    assert extreme_rows(table(cells[:, :2], cells[:, 2], weights)).tolist() == expected.tolist()
