import numpy as np
import pytest

from backgraft import InputError
from backgraft.evolution.trees import new_grammar, random_trees
from backgraft.logic.algebra import GATES, Algebra
from backgraft.logic.bits import as_integer, input_columns
from backgraft.logic.tree import Formulas, Tree

NAMES = ("a", "b", "c")


def random_tree(algebra, seed):
    symbols = [*range(algebra.first_constant), *range(algebra.first_input, algebra.first_input + 3)]
    grammar = new_grammar(algebra.symbol_arities(3), symbols)._replace(leaf_chance=0.2)
    return Tree(random_trees(grammar, np.array([4]), False, np.array([seed], np.uint64)).symbols, NAMES, algebra)


@pytest.mark.parametrize("seed", range(20))
def test_text_simulation_and_circuit_agree(seed):
    tree, inputs = random_tree(GATES, seed), input_columns(3)
    expected = eval(str(tree), dict(zip(NAMES, map(as_integer, inputs), strict=True))) & 255
    for program in (tree, Tree.parse(str(tree), NAMES), Formulas((tree,), ("y",)).circuit()):
        assert as_integer(program.simulate(inputs)) & 255 == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_term_is_its_text(seed):
    tables = {"op": [[2, 1, 2], [1, 0, 0], [0, 0, 1]], "next": [1, 2, 0]}
    tree = random_tree(Algebra.from_tables(tables), seed)
    rows = np.random.default_rng(seed).integers(0, 3, (3, 20))
    operations = {"op": lambda x, y: tables["op"][x][y], "next": tables["next"].__getitem__}
    assert tree.simulate(rows).tolist() == [
        eval(str(tree), operations | dict(zip(NAMES, row, strict=True))) for row in rows.T
    ]
    assert Tree.parse(str(tree), NAMES, tree.algebra).symbols.tolist() == tree.symbols.tolist()


def test_nand_is_one_gate():
    tree = Tree.parse("~(a & b) | c | (a | b)", NAMES)
    assert (str(tree), tree.size, tree.depth) == ("~(a & b) | c | (a | b)", 9, 3)


def test_awkward_names_become_identifiers():
    tree = Tree(Tree.parse("a & b & c", NAMES).symbols, ("d[0]", "lambda", "ok"))
    assert str(tree) == "d_0 & lambda_ & ok"


def test_operations_named_by_signs_are_spelt_out():
    algebra = Algebra.from_tables({"+": [[0, 1], [1, 0]], "not": [1, 0]})
    tree = Tree.parse("plus_sign(a_0, not_(b))", ("a[0]", "b"), algebra)
    assert repr(tree) == "<Tree plus_sign(a_0, not_(b))>"
    assert tree.legend == {"a_0": "a[0]", "plus_sign": "+", "not_": "not"}


@pytest.mark.parametrize("text", ["a +", "a + b", "d", "print(a)", "2", "a.b", "(" * 500])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        Tree.parse(text, NAMES)
