import pytest

from backgraft import InputError
from backgraft.files.specs.examples import read_examples
from backgraft.logic.algebra import Algebra

ALGEBRA = Algebra.from_tables({"f": [1, 2, 0]})


def read(tmp_path, text, targets=("y",), algebra=None):
    (path := tmp_path / "rows.csv").write_bytes(text.encode())
    return read_examples(path, targets, algebra, lambda _: None)


@pytest.mark.parametrize(
    "text",
    [
        "a,y,b\n0,1,1\n1,0,1\n0,,0\n",
        "\ufeffDoor logic\r\n\r\na;Y;b\r\nFALSE;TRUE;TRUE\r\nTRUE;FALSE;TRUE\r\n\r\nFALSE;-;FALSE\r\n",
        ",a,y,b\n0,no,1.0,yes\n1,Yes,0.0,yes\n2,no,x,no\n",
    ],
)
def test_spellings_of_one_table(tmp_path, text):
    spec = read(tmp_path, text)
    assert (spec.input_names, spec.n_rows) == (("a", "b"), 2)
    assert (spec.inputs.tolist(), spec.outputs.tolist()) == ([[0b10], [0b11]], [[0b01]])


@pytest.mark.parametrize("targets", [["y", "z"], ["y,z"]])
def test_several_targets_each_with_its_dont_cares(tmp_path, targets):
    spec = read(tmp_path, "a,y,z\n0,1,-\n1,0,1\n", targets)
    assert (spec.output_names, spec.care.tolist()) == (("y", "z"), [[0b11], [0b10]])


@pytest.mark.parametrize(
    ("text", "targets", "algebra", "message"),
    [
        ("a,y\n0,1\n2,0\n", ["y"], None, "line 3, column 1 .*'2' is not 0 or 1"),
        ("a,y\n0,1\n,0\n", ["y"], None, "line 3, column 1"),
        ("a,y\n0,1\n", [], None, "--target"),
        ("a,y\n0,1\n", ["z"], None, "no column named 'z'"),
        ("a,y\n0,1\n3,0\n", ["y"], ALGEBRA, r"line 3, column 1 .*\(0 to 2\)"),
        ("a,y\n2,1\n0,0\n2,2\n", ["y"], ALGEBRA, "lines 2 and 4"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, targets, algebra, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, targets, algebra)
