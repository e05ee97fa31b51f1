import csv
import json
from pathlib import Path

import numpy as np
import pytest

from backgraft.regression.tasks import study
from backgraft.report.papers.psxo.pages import FILE_NAMES

SMALL = ["--runs", "2", "--generations", "3", "--population-size", "8", "--default-runs", "0", "--jobs", "1"]
NO_SWEEP = [*SMALL, "--sweep-runs", "0"]


@pytest.fixture
def run(run):
    write_table("a|b.csv", 0)
    return run


def write_table(name, seed, rows=30):
    x = np.random.default_rng(seed).normal(size=(rows, 2))
    np.savetxt(name, np.column_stack([x, x[:, 0] * x[:, 1]]), delimiter=",", header="a,b,y", comments="")


def saved_errors(folder="results"):
    rows = csv.DictReader(Path(folder, "psxo_runs.csv").read_text().splitlines())
    return [{name: cell for name, cell in row.items() if name != "seconds"} for row in rows]


def test_the_whole_report(run):
    write_table("second.csv", 1)
    status, output, _ = run("reproduce", "psxo", "a|b.csv", "second.csv", *SMALL, "--sizes", "4", "8", "12")
    assert status == 0
    assert "| LC has the lowest training error | lowest median | 2 of 2 | yes |" in output
    assert all(Path("results", name).stat().st_size for name in FILE_NAMES)
    assert "`a_b`" in Path("results/psxo.md").read_text()
    assert len(saved_errors()) == 2 * 2 * (8 + 7 * 2)  # the sweep shares the comparison's runs at size 8
    assert "| GSGP beats LC and Inv on test rows | beats both |  | too few runs" in output

    assert "0 runs to do" in run("reproduce", "psxo", "a|b.csv", *NO_SWEEP)[2]
    assert not list(Path("results").glob("psxo_sweep*"))


def test_it_resumes_after_an_interruption_with_the_same_results_as_in_parallel(run, monkeypatch):
    started, run_trial = [], study.run_trial

    def counted(trial, dataset):
        started.append(trial)
        if len(started) == 6:
            raise KeyboardInterrupt
        return run_trial(trial, dataset)

    with monkeypatch.context() as patch:
        patch.setattr(study, "run_trial", counted)
        status, _, messages = run("reproduce", "psxo", "a|b.csv", *NO_SWEEP)
        assert (status, len(saved_errors())) == (130, 5)
        assert "resumes" in messages
        assert run("reproduce", "psxo", "a|b.csv", *NO_SWEEP)[0] == 0
    assert len(started) == 16 + 1

    in_parallel = [*SMALL[:-1], "2", "--sweep-runs", "0", "--out", "parallel"]
    assert run("reproduce", "psxo", "a|b.csv", *in_parallel)[0] == 0
    assert saved_errors("parallel") == saved_errors()

    write_table("a|b.csv", 5)
    assert "16 runs to do" in run("reproduce", "psxo", "a|b.csv", *NO_SWEEP)[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv"),
        (["short.csv"], "at least 4 rows"),
        (["a|b.csv", "--target", "z"], "'z'"),
        (["a|b.csv", "--runs", "0"], "runs"),
        (["a|b.csv", "--ignore", "id"], "no column named 'id'"),
        (["a|b.csv", "--sizes", "1"], "population_size"),
        (["a|b.csv", "--out", "short.csv"], "cannot make this folder"),
        (["a|b.csv", "--out", "."], "psxo_runs.csv, line 1"),
    ],
)
def test_bad_input_is_refused_before_any_run(run, arguments, message):
    write_table("short.csv", 0, rows=3)
    Path("psxo_runs.csv").write_text("someone's,notes\n")
    status, _, messages = run("reproduce", "psxo", *arguments)
    assert status == 1
    assert message in messages
    assert Path("psxo_runs.csv").read_text() == "someone's,notes\n"


def test_fit_runs_a_method_whose_model_predicts_and_exports(run):
    assert run("fit", "a|b.csv", "--method", "GPinv", "--generations", "60", "--faithful", "-o", "model.json")[0] == 0
    predictions = [float(line.rpartition(",")[2]) for line in run("predict", "model.json", "a|b.csv")[1].split()[1:]]
    np.testing.assert_allclose(predictions, np.loadtxt("a|b.csv", delimiter=",", skiprows=1)[:, 2], atol=1e-4)
    code = run("export", "model.json", "--to", "python")[1]
    assert "def protected_div(" in code
    assert "t100 = " in code


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method", "pinv"], "gpinv-mod"),
        (["--method", "inv", "--generations", "5"], "no option generations"),
        (["--method", "gsgp", "--effort", "2"], "belongs to the default search"),
        (["--population-size", "5"], "no option population_size"),
    ],
)
def test_fit_refuses_an_option_that_the_method_lacks(run, flags, message):
    status, _, messages = run("fit", "a|b.csv", *flags)
    assert status == 1
    assert message in messages


def test_runs_of_another_release_are_kept_but_not_used(run, monkeypatch):
    run("reproduce", "psxo", "a|b.csv", *NO_SWEEP)
    monkeypatch.setattr(study, "_VERSION", "99")
    assert "16 runs to do" in run("reproduce", "psxo", "a|b.csv", *NO_SWEEP)[2]
    assert len(saved_errors()) == 32


def test_tables_take_the_options_that_their_reader_asks_for(run):
    rows = [(row, f"{row % 7 + 1}.{row + 101}", f"{row % 5 + 1}.{row + 201}") for row in range(20)]
    Path("plain.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for _, x, y in rows))
    Path("marked.csv").write_text("x;y;id\n" + "".join(f"{x};{y};{k}\n".replace(".", ",") for k, x, y in rows))
    assert run("reproduce", "psxo", "plain.csv", *NO_SWEEP)[0] == 0
    assert run("reproduce", "psxo", "marked.csv", "--ignore", "ID", "--decimal", ",", *NO_SWEEP)[0] == 0
    assert len({row["digest"] for row in saved_errors()}) == 1


def test_fit_gives_the_history_as_json(run):
    record = json.loads(run("fit", "a|b.csv", "--method", "gsgp", "--generations", "4", "--json")[1])
    assert [step["generation"] for step in record["history"]] == [0, 1, 2, 3, 4]
    assert record["history"][-1]["rmse"] == record["rmse"]
