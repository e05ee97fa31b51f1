"""Past a limit comes a refusal. `benchmarks/circuits.py --part limits` tries the real sizes, under caps."""

import numpy as np
import pytest

from backgraft import InputError, read_circuit
from backgraft.files.circuits import netlist, pla, verilog
from backgraft.files.specs import truth
from backgraft.files.specs.loading import load_spec

NAMES = [f"x{index}" for index in range(40)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.expr", "&".join(NAMES), "line 1: a circuit may have 20 gates"),
        ("a.expr", "~(" * 70 + "a" + ")" * 70, "line 1: a circuit may have 20 gates"),
        ("a.expr", "~" * 121 + "a", "a circuit may have 20 gates"),
        ("a.expr", "nonsense\t(\n" + "f = a\n" * 25, "a.expr: a circuit may have 20 gates"),
        ("a.blif", "nonsense\n" + ".names f\n" * 25, "a.blif: a circuit may have 20 gates"),
        ("a.v", "nonsense;" + "assign f = a;" * 25, "a.v: a circuit may have 20 gates"),
        ("a.expr", "a\n" * 5, "line 5: a circuit may have 4 outputs"),
        ("a.blif", ".outputs a b c d e\n.end", "line 1: a circuit may have 4 outputs"),
        ("a.blif", ".names a b c f\n" + "111 1\n" * 9, "line 7: a circuit may have 20 gates"),
        ("a.v", "module m(); input [2:0] a, b, c;", "line 1: a circuit may have 4 inputs or outputs"),
        ("a.pla", ".i 1\n.o 1\n" + "1 1\n" * 4, "a PLA may have 3 lines"),
        ("a.truth", "01\n" * 5, "line 5: a truth table may have 4 outputs"),
    ],
)
def test_each_reader_stops_at_its_limits(tmp_path, monkeypatch, name, text, message):
    for module in (netlist, verilog, truth):
        monkeypatch.setattr(module, "MAX_PORTS", 4)
    monkeypatch.setattr(netlist, "MAX_GATES", 20)
    monkeypatch.setattr(pla, "MAX_LINES", 3)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_spec(tmp_path / name)


def test_arrays_have_the_same_limit_on_inputs():
    with pytest.raises(InputError, match="100,000 inputs"):
        load_spec((np.zeros((1, 100_001), bool), [1]))


def test_nesting_is_limited_only_by_size(tmp_path):
    (tmp_path / "deep.expr").write_text("(a ^ " * 5000 + "b" + ")" * 5000)
    assert read_circuit(tmp_path / "deep.expr").depth == 5000


def test_a_cover_too_slow_to_tabulate_by_cubes_gives_the_same_table(tmp_path, monkeypatch):
    (path := tmp_path / "a.pla").write_text(".i 8\n.o 2\n1------0 1-\n-1-----1 01\n.e")
    painted = load_spec(path)
    monkeypatch.setattr(pla, "_MOST_PAINTED_WORDS", 0)
    simulated = load_spec(path)
    assert simulated.circuit.size
    assert np.array_equal([painted.outputs, painted.care], [simulated.outputs, simulated.care])
