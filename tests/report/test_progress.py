import sys

from backgraft.report.progress import COMPILING, progress_display
from backgraft.runtime import clock
from backgraft.runtime.progress import Progress


def test_a_pipe_gets_few_whole_lines(capsys):
    with progress_display() as report:
        clock._compiler.announce()
        for step in range(100):
            report(Progress(step / 100, "size 3"))
    output, errors = capsys.readouterr()
    assert (output, errors.splitlines()[0]) == ("", COMPILING)
    assert 1 <= errors.count("size 3\n") < 5
    assert "\r" not in errors


def test_a_terminal_gets_one_line_that_is_wiped(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    with progress_display() as report:
        report(Progress(0.5, "long " * 40))
    _, drawn, wiped, rest = capsys.readouterr().err.split("\r")
    assert drawn.startswith("[##########----------]  50%")
    assert (len(drawn), wiped, rest) == (59, " " * 59, "")
