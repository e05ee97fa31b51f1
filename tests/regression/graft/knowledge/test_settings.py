"""Options in the spellings that people try first."""

import math

import pytest

from backgraft.formula.formula import Formula
from backgraft.regression.graft.knowledge.settings import items, pairs
from backgraft.regression.graft.options import Graft
from backgraft.regression.graft.preparation.prepare import prepare


def test_items_part_outside_brackets_and_numbers():
    assert items("guesses", ["f(x, y), 1,5*x", "a; b"]) == ["f(x, y)", "1,5*x", "a", "b"]
    assert pairs("units", "L: m; t=s", "") == [("L", "m"), ("t", "s")]


@pytest.mark.parametrize("rules", ["sin(exp, cos)", {"sin": ["exp", "cos"]}, {"sin": "cos"}])
def test_limits_in_other_spellings(table, rules):
    options = Graft(forbid_nesting=rules, operator_costs={"sin": 3.0}, max_output=math.inf)
    priors, program = prepare(options, table("x", x=(1, 2))), Formula.parse("sin(cos(x))").program
    assert (priors.limits.breach(program), priors.limits.surcharge(program)) == ("has cos inside sin", 2)
    assert priors.shape is None
