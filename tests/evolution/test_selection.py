import numpy as np

from backgraft.evolution.selection import best_first, nsga2_fitness, tournament


def test_nan_ranks_last():
    assert best_first(np.array([np.nan, 2.0, 1.0, 2.0])).tolist() == [2, 1, 3, 0]


def test_a_tournament_wins_as_often_as_the_best_of_its_draws():
    order, size = np.array([3, 0, 4, 1, 2]), 3
    wins = np.bincount(tournament(order, size, 100_000, np.random.default_rng(0))) / 100_000
    expected = [((5 - place) ** size - (4 - place) ** size) / 5**size for place in range(5)]
    np.testing.assert_allclose(wins[order], expected, atol=0.005)


def test_fronts_match_naive_peeling():
    points = np.random.default_rng(1).integers(0, 6, (60, 3)).astype(float)
    fronts, left, number = {}, set(range(60)), 0
    while left:
        front = {
            a for a in left if not any((points[b] <= points[a]).all() and (points[b] < points[a]).any() for b in left)
        }
        fronts |= dict.fromkeys(front, number)
        left, number = left - front, number + 1
    assert np.floor(nsga2_fitness(points)).tolist() == [fronts[index] for index in range(60)]


def test_within_a_front_the_isolated_rank_first():
    fitness = nsga2_fitness(np.array([[0, 10], [1, 9], [2, 8], [6, 4], [10, 0]], float))
    assert fitness[0] == fitness[4] < fitness[3] < fitness[2] < fitness[1]
