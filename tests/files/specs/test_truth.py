import pytest

from backgraft import InputError
from backgraft.files.specs.truth import read_truth


@pytest.mark.parametrize("content", [b"00100010\n11110000\n", b"\xef\xbb\xbf0010 0010\r\n\r\n11110000  # x2"])
def test_the_last_row_comes_first(tmp_path, content):
    (path := tmp_path / "f.truth").write_bytes(content)
    spec = read_truth(path)
    assert spec.outputs.tolist() == [(spec.inputs[0] & ~spec.inputs[1]).tolist(), spec.inputs[2].tolist()]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "empty"), ("010", "line 1: 3 digits"), ("0110\n01", "line 2: 2 digits"), ("01\n0x", "line 2, column 2")],
)
def test_a_damaged_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "f.truth").write_text(text)
    with pytest.raises(InputError, match=message):
        read_truth(path)
