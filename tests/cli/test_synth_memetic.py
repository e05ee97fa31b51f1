import json

import pytest

from backgraft.cli.app import main


def synth(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["synth", *map(str, arguments), "--seed", "0", "--json"])
    output = capsys.readouterr()
    return stop.value.code, json.loads(output.out), output.err


def test_options_become_flags(capsys):
    flags = ["--library-size", 100, "--library-depth", 3, "--kappa", 2, "--fallback", "error", "--gates", "nand,xor"]
    status, report, _ = synth(capsys, "cmp6", "--method", "ilti", *flags, "--constants")
    assert (status, report["errors"], report["proved"], report["library_size"]) == (0, 0, True, 102)
    assert "|" not in report["formula"]


def test_an_inexact_search_says_so_and_has_its_own_status(capsys):
    status, report, message = synth(capsys, "par8", "--method", "ilti", "--library-size", "auto", "--steps", 5)
    assert (status, report["exact"], report["steps"]) == (3, False, 5)
    assert f"NOT exact: wrong on {report['errors']} of 256 rows" in message


def test_a_term_from_files(tmp_path, capsys):
    (rows := tmp_path / "rows.csv").write_text(
        "x,y,out\n" + "".join(f"{x},{y},{(x - y) % 3}\n" for x in range(3) for y in range(3))
    )
    (tables := tmp_path / "z3.json").write_text('{"add": [[0, 1, 2], [1, 2, 0], [2, 0, 1]], "neg": [0, 2, 1]}')
    status, report, _ = synth(capsys, rows, "--target", "out", "--algebra", tables)
    assert (status, report["size"], report["minimal"]) == (0, 4, True)
    assert report["formula"] in ("add(x, neg(y))", "add(neg(y), x)")
