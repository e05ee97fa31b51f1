import numpy as np
import pandas as pd
import pytest

from backgraft import InputError, synthesize
from backgraft.files.specs.loading import load_spec

ROWS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


def test_every_kind_of_source_gives_the_same_table(tmp_path):
    files = {
        "f.truth": "0010\n",
        "f.PLA": ".i 2\n.o 1\n10 1\n.e\n",
        "f.aag": "aag 3 2 0 1 1\n2\n4\n6\n6 5 2\n",
        "f.expr": "f = a & ~b\n",
    }
    for name, text in (files | {"a&b.csv": "a,b,f\n0,0,0\n1,0,1\n0,1,0\n1,1,0\n"}).items():
        (tmp_path / name).write_text(text)
    sources = [*(tmp_path / name for name in files), "a & ~b", (ROWS, [0, 1, 0, 0]), lambda a, b: a & ~b]
    specs = [*map(load_spec, sources), load_spec(tmp_path / "a&b.csv", target="f")]
    assert [spec.as_table().outputs.tolist() for spec in specs] == [[[0b0010]]] * 8


@pytest.mark.parametrize("dtype", [float, "boolean", "Int8", object])
def test_frames_keep_their_names_and_their_gaps_are_free(dtype):
    frames = pd.DataFrame(ROWS, columns=["left", "right"]), pd.Series([0, np.nan, 0, 1], name="both").astype(dtype)
    result = synthesize(frames, seed=0, effort=0.1)
    assert (result.formula, result.circuit.output_names) == ("left", ("both",))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("decoder", {}, "no such file, and not a benchmark"),
        ("par3", {"target": "f"}, "only for a table of examples"),
        ([1, 2, 3], {}, "a spec is"),
    ],
)
def test_what_is_no_spec_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        load_spec(source, **options)
