import json
from dataclasses import replace

import pytest

from backgraft import InputError, synthesize, verify
from backgraft.estimators.synthesis import search
from backgraft.files.circuits import checkpoint
from backgraft.files.specs import load_spec
from backgraft.synthesis import door
from backgraft.synthesis.choice import choose_method


class Killed(BaseException):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "best.json"


@pytest.mark.parametrize(
    ("n_inputs", "name", "gates"),
    [(8, "circuit", "aig"), (8, "circuit", "nand"), (30, "circuit", "aig"), (6, "formula", "and,or,not")],
)
def test_a_killed_search_resumes_from_its_best(random_circuit, path, monkeypatch, n_inputs, name, gates):
    monkeypatch.setattr(checkpoint, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpoint, "_MOST_TIME_SAVING", float("inf"))
    source, sizes = random_circuit(1, n_inputs, 200 if name == "circuit" else 80, 6), []
    spec = load_spec(source)
    method = choose_method(spec, name, {"gates": gates, "effort": 0.2})

    def die_after_a_gain(progress):
        sizes.append(progress.size)
        if sizes[-1] < sizes[0]:
            raise Killed

    with pytest.raises(Killed):
        search(spec, method, path, die_after_a_gain, seed=0)
    monkeypatch.delattr(door, "counterexample")  # a wide circuit needs no new proof
    result = search(spec, replace(method, effort=1e-6), path, lambda _: None, seed=1)
    assert result.proved and result.size <= result.statistics["resumed_from_size"] == sizes[-1]
    assert verify(source, result.circuit) is None


@pytest.mark.parametrize(
    ("spec", "options"),
    [("par3", {}), ("maj3", {"gates": "nand"}), ("maj3", {"max_depth": 9}), ("maj3", {"form": "formula"})],
)
def test_the_checkpoint_of_another_job_is_refused_and_kept(path, spec, options):
    synthesize("maj3", effort=0.01, checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(InputError, match="another spec"):
        synthesize(spec, checkpoint=path, **options)
    assert path.read_bytes() == saved


def test_an_edited_checkpoint_and_a_foreign_file_are_refused(path):
    synthesize("maj3", effort=0.01, checkpoint=path)
    document = json.loads(path.read_bytes())
    for change, message in (
        ({"outputs": [0]}, "edited"),
        ({"version": 2}, "later release"),
        ({"format": "x"}, "overwritten"),
    ):
        path.write_text(json.dumps(document | change))
        with pytest.raises(InputError, match=message):
            synthesize("maj3", checkpoint=path)


def test_a_method_that_cannot_resume_says_so(path):
    with pytest.raises(InputError, match="needs the method circuit or formula"):
        synthesize("maj3", "ilti", checkpoint=path)
