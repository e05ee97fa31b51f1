from functools import partial
from pathlib import Path

import pytest
import sympy

from backgraft import Formula
from backgraft.files.columns.encoding import Encoding, Numbers
from backgraft.files.models.model import Model
from backgraft.regression.problem import Fit, FrontEntry

LABELS = ["unused", "T (K)"]


@pytest.fixture
def export(run):
    texts = "T", "1.2345*cube(T)"
    front = tuple(FrontEntry(Formula.parse(text, LABELS, "cube"), 1.0, 0.0) for text in texts)
    fits = [Fit(front, chosen, None, None, 1.0, "budget") for chosen in front]
    Model.of(Encoding.of(map(Numbers, LABELS)), ["y", "z"], fits).save("model.json")
    return partial(run, "export", "model.json")


def test_the_formula_goes_to_the_output_and_the_notes_beside_it(export):
    code, text, notes = export("--to", "Excel", "--target", "z", "--digits", "2", "--cells", "T (K) = d4")
    assert (code, text, notes) == (0, '=IF(COUNT(D4)=1,1.2*D4^3,"")\n', "D4 must hold 'T (K)'.\n")
    assert export("--to", "sympy", "--size", "1")[1] == "T\nT\n"


def test_the_suffix_chooses_the_language(export):
    assert export("-o", "model.c")[:2] == (0, "")
    assert "double formula_2(double T) {\n    return 1.2345*op_cube(T);" in Path("model.c").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "model.json"], "this is the input file"),
        (["--to", "excel", "-o", "Data.XLSX"], "not a workbook"),
        (["--to", "fortran"], "one of python, sympy"),
        (["--digits", "0"], "from 1 to 17"),
        (["--cells", "T=B2"], "only for an export to excel"),
        (["--to", "excel", "--cells", "B2"], "pairs such as"),
    ],
)
def test_refusals(export, arguments, cause):
    code, text, message = export(*arguments)
    assert code and not text and cause in message


def test_exports(run, model):
    energy, temperature = sympy.symbols("E T")
    assert sympy.sympify(run("export", model, "--to", "sympy")[1]) == energy / 3.0 + sympy.sqrt(temperature)
    assert run("export", model, "--to", "latex")[1] == "\\frac{E}{3} + \\sqrt{T}\n"
    assert run("export", model, "--to", "latex", "--size", "1", "--digits", "1")[1] == "8\n"
