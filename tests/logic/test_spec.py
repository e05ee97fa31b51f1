import numpy as np
import pytest

from backgraft import InputError
from backgraft.logic.bits import pack
from backgraft.logic.spec import Spec


def test_errors_count_rows_and_respect_dont_cares():
    spec = Spec.from_rows([[0], [1], [1]], [[0, 1], [1, 1], [1, 0]], [[1, 1], [1, 1], [1, 0]])
    assert spec.errors(pack([[1, 1, 1], [0, 1, 1]])) == 1
    assert spec.errors(~pack([[0, 1, 1], [1, 1, 0]])) == 3


def test_missing_rows_are_free_in_the_table():
    table = Spec.from_rows([[1, 1], [1, 0]], [0, 1]).as_table()
    assert (table.is_table, table.outputs.tolist(), table.care.tolist()) == (True, [[0b0010]], [[0b1010]])


def test_a_conflict_names_its_lines_unless_one_row_is_free():
    rows = [[1, 0], [0, 0], [1, 0]]
    Spec.from_rows(rows, [1, 0, 0], [1, 1, 0]).require_consistent()
    with pytest.raises(InputError, match=r"f\.csv: lines 2 and 7 have the same inputs"):
        Spec.from_rows(rows, [1, 0, 0], source="f.csv", lines=[2, 5, 7]).require_consistent()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Spec.from_rows([[0, 2]], [1]), "row 0, column 1 is 2"),
        (lambda: Spec.from_rows([[0, 1]], [1, 0]), "do not match"),
        (lambda: Spec.from_rows(np.empty((0, 2)), []), "no rows"),
        (lambda: Spec.from_rows([[0, 1]], [1], input_names=["a", "a"]), "two inputs are named 'a'"),
        (lambda: Spec.from_table(40, pack([1])), "24 inputs at most"),
    ],
)
def test_bad_specs_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()
