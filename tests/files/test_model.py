import json

import pytest

from backgraft import Formula, InputError, load_model
from backgraft.files.model import save_model
from backgraft.regression.problem import Fit, FrontEntry

# Written by the first release. It must open in every later one.
VERSION_1 = """{"format": "backgraft-formula", "version": 1, "formula": "0.1*sqrt(T)", "target": "y",
"names": ["a", "T"], "labels": ["a", "T (K)"], "expected_rmse": 0.25, "expected_r2": null, "chosen": 1, "front": [
{"rmse": 1.0, "r2": 0.0, "nodes": ["constant"], "left": [0], "right": [0], "constants": [-3.0]},
{"rmse": 0.5, "r2": 0.75, "nodes": ["constant", "variable", "sqrt", "mul"],
 "left": [0, 1, 1, 0], "right": [0, 1, 1, 2], "constants": [0.1, 0.0, 0.0, 0.0]}]}"""


def test_version_1_is_what_is_written_and_read(tmp_path):
    path = tmp_path / "model.json"
    constant = FrontEntry(Formula.parse("-3.0", ["a", "T (K)"]), 1.0, 0.0)
    root = FrontEntry(Formula.parse("0.1*sqrt(T)", ["a", "T (K)"]), 0.5, 0.75)
    save_model(path, Fit((constant, root), root, 0.25, None, 1.0, "budget"), "y")
    assert json.loads(path.read_text()) == json.loads(VERSION_1)
    path.write_text(VERSION_1.replace("0.1*sqrt(T)", "1e-1 * sqrt(T)"), encoding="utf-8-sig")
    model = load_model(path)
    assert (model.front, model.formula, model.target, model.expected_rmse) == (
        (constant, root),
        root.formula,
        "y",
        0.25,
    )
    assert model.formula.predict({"T (K)": [4.0]}).tolist() == [0.2]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (VERSION_1, "", "damaged"),
        (VERSION_1, "[]", "damaged"),
        (VERSION_1, "{}", "not a backgraft model"),
        ("0.0]}]}", "0.", "damaged"),
        ('"version": 1', '"version": 2', "newer backgraft"),
        ('"sqrt",', '"cbrt",', "unknown operator 'cbrt'"),
        ('"chosen": 1', '"chosen": 2', "not in the front"),
        ('"names": ["a", "T"]', '"names": ["a", "exit()"]', "identifiers"),
        ('"names": ["a", "T"]', '"names": ["T", "T"]', "distinct"),
        ('"labels": ["a", "T (K)"]', '"labels": ["a", "a"]', "distinct"),
        ("[0, 1, 1, 0]", "[0, 1, 1]", "differ in length"),
        ("[0, 1, 1, 0]", "[0, 1, 1, 3]", "node 3"),
        ("[0, 1, 1, 0]", "[0, 2, 1, 0]", "node 1"),
        ("[0, 1, 1, 0]", "[0, 1, 1, -1]", "damaged"),
        ("[0, 1, 1, 2]", "[0, 1, 9, 2]", "node 2"),
        ("[0.1, 0.0", "[null, 0.0", "damaged"),
        ("[0.1, 0.0", "[0.7, 0.0", "disagree"),
        ("0.1*sqrt(T)", "0.2*sqrt(T)", "disagree"),
        ("0.1*sqrt(T)", "0.1*sqrt(", "disagree"),
    ],
    ids=lambda text: text[:20],
)
def test_damage_is_named(tmp_path, old, new, cause):
    path = tmp_path / "model.json"
    path.write_text(VERSION_1.replace(old, new))
    with pytest.raises(InputError, match=rf"model\.json: .*{cause}"):
        load_model(path)
