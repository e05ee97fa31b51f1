import numpy as np
import pytest

from backgraft import InputError, backpropagate
from backgraft.logic.algebra import Algebra, AlgebraSpec
from backgraft.logic.bits import unpack
from backgraft.logic.classics import classic

# Figure 1 of the paper: what the child should output, for (desired, sibling) = 00, 01, 10, 11, #0, #1.
# A star marks a row that no output of the child can put right.
FIGURE_1 = {
    "c & b": ["#", "0", "1*", "1", "#", "#"],
    "c | b": ["0", "0*", "1", "#", "#", "#"],
    "~(c & b)": ["1*", "1", "#", "0", "#", "#"],
    "~(c | b)": ["1", "#", "0", "0*", "#", "#"],
}


@pytest.mark.parametrize("insist", [True, False])
@pytest.mark.parametrize("child", [0, 1])
@pytest.mark.parametrize("formula", FIGURE_1)
def test_figure_1(formula, child, insist):
    text = formula.replace("c", "x0").replace("b", "x1")
    inputs = np.zeros((6, 2), int)
    inputs[:, 1 - child] = [0, 1, 0, 1, 0, 1]
    analysis = backpropagate(text, (inputs, [0, 0, 1, 1, np.nan, np.nan]), insist=insist)
    expected = [-1 if cell == "#" or ("*" in cell and not insist) else int(cell[0]) for cell in FIGURE_1[formula]]
    assert analysis.desired[child].tolist() == expected
    assert analysis.dont_care[child].tolist() == [value == -1 for value in expected]
    assert analysis.errors[child] == expected.count(1)


def test_outputs_subtrees_and_errors():
    analysis = backpropagate("~(x0 & x1) ^ ~x2", "par3")
    inputs = unpack(classic("par3").inputs, 8)
    assert [str(analysis.subtree(node)) for node in (2, 4, -1)] == ["~(x0 & x1)", "~x2", "~(x0 & x1) ^ ~x2"]
    assert analysis.outputs[2].tolist() == (~(inputs[0] & inputs[1])).tolist()
    assert analysis.desired[2].tolist() == (~(inputs[0] ^ inputs[1])).tolist()
    assert analysis.errors.tolist() == [4, 4, 6, 6, 6, 6]


@pytest.mark.parametrize(
    ("formula", "message"), [("x0 and x1", r"only the inputs x0, x1 and the operations & \| \^ ~"), (3, "must be text")]
)
def test_what_is_no_formula_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        backpropagate(formula, "par2")


@pytest.mark.parametrize("insist", [True, False])
@pytest.mark.parametrize("n_values", [2, 3, 5, 9])
def test_sets_of_allowed_values_match_a_naive_descent(n_values, insist):
    rng, values = np.random.default_rng(n_values), range(n_values)
    table, unary = rng.integers(0, n_values, (n_values, n_values)), rng.integers(0, n_values, n_values)
    rows = np.unique(rng.integers(0, n_values, (70 * n_values, 4)), axis=0)
    targets = rng.integers(0, n_values, len(rows))
    spec = AlgebraSpec.from_rows(Algebra.from_tables({"op": table, "f": unary}), rows, targets)

    def descend(apply, sibling, allowed):
        works = {own for own in values if apply(own, sibling) in allowed}
        options = [sum(apply(own, other) in allowed for other in values) for own in values]
        return works or {own for own in values if not insist or options[own] == max(options)}

    analysis = backpropagate("op(x0, op(f(x1), x2))", spec, insist=insist)
    for row, ((x0, x1, x2, _), target) in enumerate(zip(rows, targets, strict=True)):
        inner = descend(lambda own, other: table[other, own], x0, {target})
        wrapped = descend(lambda own, other: table[own, other], x2, inner)
        leaf = descend(lambda own, _: unary[own], 0, wrapped)
        assert [set(np.flatnonzero(analysis.allowed[node, row])) for node in (4, 2, 1)] == [inner, wrapped, leaf]
        assert analysis.outputs[-1, row] == table[x0, table[unary[x1], x2]]
