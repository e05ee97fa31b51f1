import numpy as np
import pytest

from backgraft import Formula
from backgraft.cli.app import main
from backgraft.files.columns.encoding import Encoding, Numbers
from backgraft.files.models.model import Model
from backgraft.regression.problem import Fit, FrontEntry

DECODER = ".i 3\n.o 2\n.ilb s1 s0 spare\n.ob low high\n00- 10\n01- 01\n10- 00\n11- --\n.e\n"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in the test's own folder, and gives its exit status, its output and its remarks."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def table(tmp_path):
    rows = np.random.default_rng(0).uniform(1, 5, (60, 3)).round(3).tolist()
    lines = [f"wafer,{e},{i},{wave},{e * i / wave + 2 * e}" for e, i, wave in rows]
    (tmp_path / "data.csv").write_text("\n".join(["id,E,I (A),lambda,y", *lines, "wafer,,1,1,1"]))
    return "data.csv"


@pytest.fixture
def model(tmp_path):
    labels = ["E", "unused", "T (K)"]
    front = tuple(FrontEntry(Formula.parse(text, labels), 1.0, 0.0) for text in ("7.5", "E/3.0 + sqrt(T)"))
    fit = Fit(front, front[1], None, None, 1.0, "budget")
    Model.of(Encoding.of(map(Numbers, labels)), ["y"], [fit]).save(tmp_path / "model.json")
    return "model.json"


@pytest.fixture
def decoder(tmp_path):
    (tmp_path / "decoder.pla").write_text(DECODER)
