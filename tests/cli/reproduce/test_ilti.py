import csv

import pytest

from backgraft.cli.app import main
from backgraft.report.papers.ilti import FILE_NAMES


def reproduce(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", "ilti", *map(str, arguments)])
    return stop.value.code


def test_the_table_and_both_figures_are_written(tmp_path, capsys):
    out = tmp_path / "new" / "results"
    assert (
        reproduce("--out", out, "--runs", 2, "--problems", "maj8", "Par6", "--library-sizes", 1, 100, "--jobs", 2) == 0
    )
    assert sorted(path.name for path in out.iterdir()) == sorted(FILE_NAMES)
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in out.glob("*.png"))
    table, sweep, errors = (
        list(csv.DictReader(path.read_text().splitlines())) for path in map(out.joinpath, FILE_NAMES[::3])
    )
    assert [(row["problem"], row["solved"], row["paper_size"]) for row in table] == [
        ("maj8", "2", "235.9"),
        ("par6", "2", "435.3"),
    ]
    assert {(row["library_size"], row["solved"]) for row in sweep} == {("1", "0"), ("100", "1"), ("450", "1")}
    assert (errors[0]["fallback"], errors[-1]["fallback"], errors[-1]["max"]) == ("error", "depth", "0")
    assert "(2 failed)" in (out / "figure2.md").read_text("utf-8")
    assert all(int(row["iterations"]) >= int(row["steps"]) > 0 for row in sweep)
    printed = capsys.readouterr().out
    assert "| par6 | 2/2 |" in printed
    assert r"| 563\* | - |" in printed


def test_a_bad_folder_or_problem_is_refused(tmp_path, capsys):
    (tmp_path / "taken").touch()
    assert reproduce("--out", tmp_path / "taken") == reproduce("--out", tmp_path, "--problems", "par99") == 1
    messages = capsys.readouterr().err
    assert "cannot make this folder" in messages
    assert "not 'par99'" in messages
