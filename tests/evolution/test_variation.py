import numpy as np

from backgraft.evolution.loop import Mating
from backgraft.evolution.trees import forest_of, measure, new_grammar, node_depths, ramped_half_and_half, random_trees
from backgraft.evolution.variation import graft, vary

GRAMMAR = new_grammar([0, 0, 0, 1, 2, 2, 3], range(7))


def depth_of(tree):
    stack = []
    for symbol in tree:
        stack.append(max([stack.pop() + 1 for _ in range(GRAMMAR.arities[symbol])], default=0))
    (depth,) = stack
    return depth


def trees(forest):
    return [forest.tree(index).tolist() for index in range(forest.n_trees)]


def test_full_trees_have_every_leaf_at_the_depth_asked():
    forest = random_trees(GRAMMAR, np.full(20, 3), True, np.ones(1, np.uint64))
    sizes, heights = measure(forest.symbols, GRAMMAR.arities)
    assert set(node_depths(forest.symbols, GRAMMAR.arities, sizes)[sizes == 1]) == {3}
    assert sizes[forest.starts[1:] - 1].tolist() == forest.sizes.tolist()
    assert heights[forest.starts[1:] - 1].tolist() == [depth_of(tree) for tree in trees(forest)] == [3] * 20


def test_graft_replaces_one_subtree_unless_it_would_be_too_deep():
    forest = forest_of([np.array([0, 1, 3, 4]), np.array([2, 3, 2, 5])])
    hosts, points, scions = np.array([0, 0, 0, 1]), np.array([2, 1, 0, 7]), np.array([7, 7, -1, 2])
    children = graft(forest, hosts, points, scions, GRAMMAR.arities, 3)
    assert trees(children) == [[0, 2, 3, 2, 5, 4], [0, 1, 3, 4], [0, 1, 3, 4], [1, 3]]


def test_generations_stay_well_formed_and_within_the_depth_limit():
    rng, stream = np.random.default_rng(0), np.ones(1, np.uint64)
    forest = ramped_half_and_half(GRAMMAR, 30, 2, 4, stream)
    for generation in range(15):
        mating = Mating(generation, np.array([7]), *rng.integers(0, 30, (2, 29)))
        parents = trees(forest)
        forest = vary(forest, mating, GRAMMAR, rng, stream, crossover_rate=0.6, mutation_rate=0.3, max_depth=6)
        assert trees(forest)[0] == parents[7]
        assert max(map(depth_of, trees(forest))) <= 6
        assert sum(tree not in parents for tree in trees(forest)) > 5
