"""Models with categories, dates, classes and several targets, against their own `predict`."""

from dataclasses import replace
from datetime import datetime

import ironcalc
import numpy as np
import pandas as pd
import pytest

from backgraft import Formula, InputError, export_model
from backgraft.files.columns.encoding import Categories, Dates, Encoding, Numbers, Unused
from backgraft.files.models.model import Model
from backgraft.regression.problem import Fit, FrontEntry

ODD = '=a"b\\'
SOURCES = [
    Unused("id"),
    Numbers("T (K)"),
    Categories("metal", ("steel", ODD, "2")),
    Dates("day", datetime(2024, 1, 1, 6), "hours"),
]
ENCODING = Encoding.of(SOURCES)
T, STEEL, ODD_METAL, TWO, DAY = ENCODING.names
TEXTS = [f"gauss({T}) + 2*{STEEL} - {ODD_METAL}*{DAY}/100", f"{TWO} - {T}/2", "0.1"]
FRAME = pd.DataFrame(
    {
        "id": list("uvwxyz"),
        "T (K)": [0.5, 1.0, -2.0, 3.0, np.nan, 1.0],
        "metal": ["steel", ODD, "2", "Steel", "steel", "tin"],
        "day": pd.date_range("2024-01-03", periods=6, freq="30h"),
    }
)
pytestmark = pytest.mark.filterwarnings("ignore:No prediction", "ignore::RuntimeWarning")


def model_of(count, classes=()):
    entries = [FrontEntry(Formula.parse(text, ENCODING.names, "gauss(x) = exp(-x**2)"), 0.1, 0.9) for text in TEXTS]
    fits = [Fit((entry,), entry, None, None, 0.0, "budget") for entry in entries[:count]]
    return Model.of(ENCODING, ["y"] if classes else ["y", "z\nraise SystemExit", "w"][:count], fits, classes)


@pytest.mark.parametrize(
    "model",
    [model_of(1), model_of(3), model_of(1, [False, True]), model_of(3, ["a", "'\n", "c"])],
    ids=["one target", "three targets", "two classes", "three classes"],
)
def test_python_takes_the_users_columns(model):
    module = {}
    exec(export_model(model).text, module)
    as_text = FRAME.astype({"day": str})
    for table in FRAME, as_text.to_dict("list"), FRAME.to_numpy(), FRAME.iloc[:, 1:].to_numpy():
        np.testing.assert_array_equal(module["predict"](table), model.predict(FRAME))
    if model.classes:
        np.testing.assert_allclose(module["predict_proba"](FRAME), model.predict_proba(FRAME))
    with pytest.raises(ValueError, match="fitted columns"):
        module["predict"](np.ones((2, 5)))


def test_excel_takes_the_users_cells():
    model = model_of(2)
    text, notes = export_model(model, "excel")
    assert notes[-3:] == ("B2 must hold 'T (K)'.", "C2 must hold 'metal'.", "D2 must hold 'day'.")
    for (_, temperature, metal, day), expected in zip(FRAME.to_numpy(), model.predict(FRAME), strict=True):
        sheet = ironcalc.create("book", "en", "UTC", "en")
        serial = (day - datetime(1899, 12, 30)).total_seconds() / 86400
        cells = "" if np.isnan(temperature) else temperature, f"'{metal}" if metal == ODD else metal, serial
        for column, cell in enumerate([*cells, *text.splitlines()], 2):
            sheet.set_user_input(0, 2, column, str(cell))
        sheet.evaluate()
        values = [sheet.get_cell_value(0, 2, column) for column in (5, 6)]
        np.testing.assert_allclose([np.nan if value == "" else value for value in values], expected)


def test_excel_reads_columns_where_the_fit_found_them():
    model = replace(model_of(1), encoding=replace(ENCODING, places=(0, 2, 3, 27)))
    assert export_model(model, "excel").notes == (
        "C2 must hold 'T (K)'.",
        "D2 must hold 'metal'.",
        "AB2 must hold 'day'.",
    )


def test_cells_must_cover_the_columns():
    assert "H9" in export_model(model_of(1), "excel", cells={"T": "H9", "Metal": "A9", "day": "B9"}).text
    with pytest.raises(InputError, match="no column named 'day'"):
        export_model(model_of(1), "excel", cells={"T (K)": "H9", "metal": "A9"})


@pytest.mark.parametrize("language", ["c", "sympy", "latex", "graphviz"])
def test_other_languages_say_what_variables_and_outputs_mean(language):
    text, notes = export_model(model_of(3, ["a", "b", "c"]), language)
    said = text + "\n".join(notes)
    assert "the log odds of 'b'" in said and "hours since 2024-01-01 06:00:00" in said and "is 'steel'" in said
