from dataclasses import replace

import pytest

from backgraft import synthesize, write_report
from backgraft.logic.circuit import AND, Circuit


def test_the_command_reports_the_circuit_and_how_to_repeat_it(tmp_path, monkeypatch, command, read_report):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "half adder.pla").write_text(".i 2\n.o 2\n.ilb $a$ <b>\n01 10\n10 10\n11 01\n.e\n")
    words = ["synth", "half adder.pla", "--gates", "xaig", "--seed", "7", "--effort", "0.05", "--report", "r.html"]
    command(words)
    report = read_report(tmp_path / "r.html")
    assert {"$a$", "<b>"} < set(report.pictures["Schematic of the circuit"])
    assert {"seconds of search", "gates"} < set(report.pictures["Size over time"])
    assert "1 AND" in report.text and "1 XOR" in report.text and "proved on all 4 rows" in report.text
    assert "backgraft synth 'half adder.pla' --gates xaig --seed 7" in report.text
    assert ["seed", "7"] in report.rows


def test_a_large_circuit_is_summarised(tmp_path, read_report):
    chain = [(AND, 2, 4), *((AND, 2, 2 * node) for node in range(4, 10_003))]
    circuit = Circuit.of(["a", "b", "c"], ["deep", "shallow", "wire"], chain, [2 * 10_003, 2 * 13, 6])
    write_report(replace(synthesize("maj3", seed=0), program=circuit), tmp_path / "r.html")
    report = read_report(tmp_path / "r.html")
    assert report.rows[1:4] == [
        ["deep", "10,000", "10,000", "2"],
        ["shallow", "10", "10", "2"],
        ["wire", "0", "0", "1"],
    ]
    assert "Gates by level" in report.pictures and "Schematic of the circuit" not in report.pictures
    assert (tmp_path / "r.html").stat().st_size < 150_000


def test_a_wrong_result_says_so_first(tmp_path, read_report):
    write_report(replace(synthesize("maj3", seed=0), errors=2, sizes=()), tmp_path / "r.html")
    assert read_report(tmp_path / "r.html").page.select_one("h1 + .warning").text.startswith("NOT exact")


@pytest.mark.parametrize(
    ("spec", "options", "picture"),
    [
        ("maj3", {"method": "ilti"}, "Errors by step"),
        (lambda x, y: x, {"algebra": {"op": [[2, 1, 2], [1, 0, 0], [0, 0, 1]]}}, None),
    ],
)
def test_formulas_and_terms_are_reported(spec, options, picture, tmp_path, read_report):
    result = synthesize(spec, seed=0, **options)
    write_report(result, tmp_path / "r.html")
    report = read_report(tmp_path / "r.html")
    assert report.page.pre.text == result.formula
    assert picture in report.pictures if picture else "Schematic of the circuit" not in report.pictures
