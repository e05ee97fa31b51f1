import numpy as np
import pytest

from backgraft.logic.functions import spec_of_function
from backgraft.logic.semantics import encode
from backgraft.logic.tree import Tree
from backgraft.synthesis.memetic.decision_trees import fit_models


@pytest.mark.parametrize(
    ("formula", "errors", "size", "used"),
    [
        ("c | ~(a & b)", 0, 5, [0, 3]),  # both halves of the target are there, wrongly joined
        ("(a & b) ^ d", 4, 1, []),  # the split on a & b saves nothing, so it is pruned
        ("~(a & b & c) & d", 0, 3, [4]),
    ],
)
def test_a_model_tests_the_subtrees_that_predict_the_target(formula, errors, size, used):
    spec = spec_of_function(lambda a, b, c, d, e: a & b & c)
    symbols = Tree.parse(formula, spec.input_names).symbols
    models, marks = np.zeros((1, 2), np.int64), np.zeros(len(symbols), bool)
    fit_models(*encode(spec), symbols, np.array([0, len(symbols)]), models, marks)
    assert (models[0].tolist(), np.flatnonzero(marks).tolist()) == ([errors, size], used)
