import numpy as np

from backgraft.formula.evaluate import evaluate
from backgraft.formula.formula import Formula
from backgraft.formula.kernels.graph import Graph


def program(text):
    return Formula.parse(text, ["a", "b"]).program


def test_variables_of_an_added_program_stand_for_nodes():
    graph = Graph(2)
    product = graph.add(program("a*b"), graph.variables)[-1]
    root = graph.add(program("sin(a) - b"), np.array([product, 0], np.int32))[-1]
    assert str(Formula(graph.extract(root), "ab")) == "sin(a*b) - a"
    assert len(graph.extract(product)) == 3


def test_weighted_sums_leave_out_what_has_no_weight():
    graph = Graph(3)

    def text(weights, intercept):
        return str(Formula(graph.extract(graph.add_weighted_sum(graph.variables, np.array(weights), intercept)), "abc"))

    assert text([2.0, 0.0, -3.0], 1.5) == "3/2 + 2*a - 3*c"
    assert text([0.0, -2.0, 1.0], 0.0) == "-2*b + 1*c"
    assert text([0.0, 0.0, 0.0], 0.0) == "0"


def test_pruning_keeps_the_roots_and_bounds_the_size():
    graph, step, waste = Graph(2), program("a + b"), program("+".join(["a"] * 100))
    roots = graph.variables.copy()
    for _ in range(3000):
        graph.add(waste, roots)
        roots[0] = graph.add(step, roots)[-1]
        graph.prune(roots)
    assert len(graph) < 70_000  # of the 300,000 added
    assert evaluate(graph.extract(roots[0]), np.array([[0.5, 2.0]])) == 0.5 + 3000 * 2.0
