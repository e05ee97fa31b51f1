"""Hard knocks to every command and to the Python API. None may lose a file or end in a traceback."""

import errno
import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import backgraft
from backgraft import InputError, SymbolicRegressor, load_model, read_circuit, synthesize, write_circuit
from backgraft.cli.app import main

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="uses fork and /dev/full"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]

X = np.random.default_rng(0).uniform(1, 2, (40, 2))
Y = X[:, 0] / X[:, 1] + 0.01 * np.sin(99 * X[:, 0])
FIT, SYNTH = "fit table.csv --target y --effort 0.01", "synth maj3 --effort 0.01"
PSXO = "reproduce psxo table.csv --runs 1 --sweep-runs 0 --default-runs 0 --generations 1 --population-size 4 --jobs 1"
PRINTING = [
    FIT,
    SYNTH,
    "predict model.json table.csv",
    "export model.json --to latex",
    "verify maj3 maj3.aig",
    "--help",
]


def fitted(seed=0):
    return SymbolicRegressor(effort=0.01, random_state=seed).fit(X, Y)


def searched(seed):
    return str(fitted(seed).formula_), synthesize("maj5", effort=0.05, seed=seed, n_jobs=2).formula


@pytest.fixture(scope="module")
def results():
    return fitted().model_, synthesize("maj3", effort=0.01).circuit


@pytest.fixture(autouse=True)
def folder(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("table.csv", np.column_stack([X, Y]), delimiter=",", header="x0,x1,y", comments="")
    results[0].save("model.json")
    write_circuit(results[1], "maj3.aig")


def forked(task):
    """The exit status of a task in a forked child, which has no imports to wait for. A traceback makes it 70."""

    def guarded():
        try:
            task()
        except Exception:
            sys.excepthook(*sys.exc_info())
            os._exit(70)

    child = multiprocessing.get_context("fork").Process(target=guarded)
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return os.fdopen(writer, "w")


def full_device():
    return Path("/dev/full").open("w")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("command", PRINTING)
@pytest.mark.parametrize(("output", "statuses"), [(closed_pipe, (1, 141)), (full_device, (1,))])
def test_standard_output_may_fail(command, output, statuses):
    def run():
        sys.stdout = output()
        main(command.split())

    assert forked(run) in statuses


@pytest.mark.parametrize(
    ("command", "name", "load"), [(FIT, "new.json", load_model), (SYNTH + " --json", "new.v", read_circuit)]
)
@pytest.mark.parametrize("stream", [closed_pipe, full_device, lambda: None])
def test_the_result_is_saved_though_nobody_is_listening(command, name, load, stream):
    def run():
        sys.stdout, sys.stderr = stream(), stream()
        if sys.stderr:
            sys.stderr.reconfigure(line_buffering=True)
        main([*command.split(), "-o", name])

    assert forked(run) in (0, 1, 141)
    assert load(name)


def test_a_real_process_ends_quietly_on_a_closed_pipe():
    with closed_pipe() as pipe:
        ended = subprocess.run(
            [sys.executable, "-m", "backgraft", "verify", "maj3", "maj3.aig"], stdout=pipe, stderr=subprocess.PIPE
        )
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} -o model.json",
        f"{FIT} --checkpoint new.json -o model.json",
        f"{SYNTH} --checkpoint new.json -o maj3.aig",
        f"{PSXO} --out .",
    ],
)
@pytest.mark.filterwarnings("ignore:The checkpoint was not saved")
def test_a_full_disk_leaves_every_file_as_it_was(command, monkeypatch, capsys):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(SystemExit, match="1"):
        main(command.split())
    printed, told = capsys.readouterr()
    assert "cannot write: No space left" in told and contents() == before
    assert printed or command.startswith(PSXO)  # the result is shown instead


def test_a_write_that_the_system_cuts_short_leaves_the_old_file(results):
    def save():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        with pytest.raises(InputError, match="cannot write"):
            results[0].save("model.json")
        with pytest.raises(InputError, match="cannot write"):
            write_circuit(results[1], "maj3.aig")

    before = contents()
    assert forked(save) == 0
    assert contents() == before


def test_searches_from_several_threads_give_what_they_give_alone():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(searched, range(3))) == list(map(searched, range(3)))


def test_a_search_after_a_fork_though_another_thread_was_compiling():
    from numba.core.compiler_lock import global_compiler_lock

    expected, holding = searched(0), threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            holding.set()
            threading.Event().wait(0.1)

    def in_child():
        with global_compiler_lock:
            assert searched(0) == expected

    threading.Thread(target=compile_slowly).start()
    holding.wait()
    assert forked(in_child) == 0


@pytest.mark.parametrize(("command", "name", "load"), [(FIT, "new.json", load_model), (SYNTH, "new.v", read_circuit)])
def test_ctrl_c_during_a_save_loses_nothing(command, name, load, ctrl_c, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: ctrl_c())
    with pytest.raises(SystemExit, match=r"^0$"):
        main([*command.split(), "-o", name])
    assert load(name)


def test_a_read_only_install_is_left_as_it_is(tmp_path):
    install = tmp_path / "install"
    shutil.copytree(Path(backgraft.__file__).parent, install / "backgraft")
    before = {path: path.stat().st_mtime_ns for path in install.rglob("*")}  # root could write all the same
    for path in before:
        path.chmod(0o555)
    environment = os.environ | {"PYTHONPATH": str(install)}
    try:
        subprocess.run([sys.executable, "-B", "-m", "backgraft", *FIT.split()], env=environment, check=True)
        assert {path: path.stat().st_mtime_ns for path in install.rglob("*")} == before
    finally:
        for path in before:
            path.chmod(0o755)


def test_two_first_runs_at_once_and_one_with_no_home(tmp_path):
    Path("twice.py").write_text("from backgraft.runtime.jit import kernel\n@kernel\ndef twice(x):\n    return x + x\n")

    def start(values, home):
        script = f"from twice import twice; print(*map(twice, {values}), len(twice.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": "", "HOME": str(tmp_path / home)}
        return subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE, text=True)

    runs = [start([1], "home"), start([0.5], "home"), start([2], "table.csv/home")]  # not even root can write there
    assert [run.communicate()[0] for run in runs] == ["2 0\n", "1.0 0\n", "4 0\n"]
    assert start([1, 0.5], "home").communicate()[0] == "2 1.0 2\n"
