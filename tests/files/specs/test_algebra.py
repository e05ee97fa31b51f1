import pytest

from backgraft import InputError
from backgraft.files.specs.algebra import read_algebra


def test_unary_and_binary_tables(tmp_path):
    (path := tmp_path / "a.json").write_text('\ufeff{"op": [[0, 0], [1, 0]], "flip": [1, 0]}', "utf-8")
    algebra = read_algebra(path)
    assert (algebra.names, algebra.arities) == (("op", "flip"), (2, 1))
    assert algebra.tables.tolist() == [[[0, 0], [1, 0]], [[1, 1], [0, 0]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"op": [[0, 1],\n [1, 0]', "line 2"),
        ("[[0, 1], [1, 0]]", "at least one table"),
        ('{"op": [[0, 1], [1]]}', "square"),
        ('{"op": [[0, [1, [0]]], [1]]}', "square"),
        ('{"op": [[[0]]]}', "square"),
        ('{"op": 0}', "square"),
        ('{"op": [[1, 2], [2, 1]]}', r"holds 2 at \[0, 1\]"),
        ('{"op": ["a", 0.5]}', "holds 'a'"),
        ('{"f": [0, 1], "g": [0, 1, 2]}', "'g' has 3 elements"),
        ('{"f": [0], "f": [0]}', "same name"),
        (f'{{"f": {list(range(65))}}}', "the limit is 64"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=rf"a\.json.*{message}"):
        read_algebra(path)
