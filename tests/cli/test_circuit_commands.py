import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from backgraft import synthesize, verify
from backgraft.cli.app import main

DECODER = ".i 3\n.o 2\n.ilb s1 s0 spare\n.ob low high\n00- 10\n01- 01\n10- 00\n11- --\n.e\n"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("decoder.pla").write_text(DECODER)

    def run(*arguments):
        try:
            main(arguments)
        except SystemExit as stop:
            return stop.code or 0, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def test_synth_writes_what_verify_accepts(run):
    status, printed, told = run("synth", "decoder.pla", "--time", "0.05", "-o", "decoder.v")
    assert (status, printed) == (0, "")
    assert "Size 1, depth 1, exact" in told
    assert "module decoder(s1, s0, spare, low, high);" in Path("decoder.v").read_text()
    assert run("verify", "decoder.pla", "decoder.v")[0] == 0


def test_verify_gives_a_counterexample(run):
    Path("wrong.expr").write_text("low = ~s0\nhigh = s0\n")
    assert run("verify", "decoder.pla", "wrong.expr")[:2] == (
        3,
        "NOT equivalent: low is 1 but should be 0 for s1=1 s0=0 spare=0\n",
    )


def test_json_report(run):
    report = json.loads(run("synth", "a & b | a & c", "--json", "--max-depth", "2", "--gates", "and,or,not")[1])
    assert (report["size"], report["depth"], report["errors"], report["inputs"]) == (2, 2, 0, ["a", "b", "c"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["decoder.pla", "-o", "decoder.edif"], "the extension must be one of .aig"),
        (["decoder.pla", "-o", "decoder.pla"], "this is the input file"),
        (["decoder.pla", "-o", "absent/decoder.v"], "cannot write"),
        (["decoder.pla", "--max-depth", "0"], "max_depth must be"),
        (["decoder.pla", "--form", "tree"], "the form must be one of circuit, formula"),
        (["decoder.pla", "--report", "decoder.pla"], "this is the input file"),
        (["decoder.pla", "-o", "a.json", "--checkpoint", "./a.json"], "two outputs have this name"),
        (["absent.blif"], "absent.blif: cannot read"),
        (["a & & b"], "the expression, line 1: expected a name"),
    ],
)
def test_bad_requests_are_refused_before_the_search(run, arguments, message):
    status, _, told = run("synth", *arguments, "--time", "1000")
    assert status == 1 and message in told


def test_ctrl_c_keeps_the_best_circuit(tmp_path):
    synthesize("maj9", effort=0.01)  # so that the kernels are compiled
    command = [sys.executable, "-m", "backgraft", "synth", "maj9", "--time", "1000", "-o", tmp_path / "best.aig"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "gates" in line)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 0 and verify("maj9", tmp_path / "best.aig") is None


@pytest.mark.parametrize("form", ["circuit", "formula"])
def test_the_legend_explains_every_respelt_name(run, form):
    Path("t.csv").write_text("a (old),b,a,z z\n0,0,0,0\n0,1,0,1\n1,0,0,0\n1,1,1,1\n")
    report = json.loads(run("synth", "t.csv", "--target", "a,z z", "--form", form, "--effort", "0.01", "--json")[1])
    assert report["formula"] in ("a_2 = a & b\nz_z = b", "a_2 = b & a\nz_z = b")
    assert report["legend"] == {"a": "a (old)", "a_2": "a", "z_z": "z z"}


def test_a_lone_output_gets_no_needless_wire():
    assert "=" not in synthesize("first_long_name_of_a_signal_here & second_long_name_of_a_signal_here").formula


def test_a_term_comes_with_its_legend_and_what_was_proved(run):
    Path("z2.json").write_text('{"+": [[0, 1], [1, 0]]}')
    Path("rows.csv").write_text("x,y,sum,both\n0,0,0,0\n0,1,1,0\n1,0,1,0\n1,1,0,1\n")
    told = run("synth", "rows.csv", "--target", "sum", "--algebra", "z2.json")[2]
    assert "stands for '+'" in told and "none is smaller" in told
    assert "no term fits" in run("synth", "rows.csv", "--target", "sum,both", "--algebra", "z2.json")[2]


def test_a_report_a_checkpoint_and_the_flags_of_a_table(run):
    Path("t.txt").write_text("a!b!f\n0!0!0\n0!1!1\n1!0!1\n1!1!0\n")
    table = ["t.txt", "--target", "f", "--separator", "!"]
    assert run("synth", *table, "--checkpoint", "best.json", "-o", "f.aig")[0] == 0
    assert run("verify", *table, "f.aig")[0] == 0
    assert "resumed from size 3" in run("synth", *table, "--checkpoint", "best.json", "--report", "f.html")[2]
    assert "Size over time" in Path("f.html").read_text("utf-8")


@pytest.mark.parametrize("command", ["synth", "verify", "reproduce ilti"])
def test_help_imports_no_search(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "backgraft", *command.split(), "--help"]
    ended = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "Usage: backgraft" in ended.stdout and " numpy\n" not in ended.stderr
