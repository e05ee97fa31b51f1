import numpy as np
import pandas as pd
import polars as pl
import pytest

from backgraft import Formula, InputError
from backgraft.files.columns.encoding import Categories, Encoding, Numbers, Unused
from backgraft.files.models.model import Model
from backgraft.regression.problem import Fit, FrontEntry

MIXED = Encoding.of([Unused("id"), Numbers("x (m)"), Categories("metal", ("brass", "steel"))])
PLAIN = Encoding.of(map(Numbers, "ab"))


def model(encoding, *fronts, targets=("y",), classes=()):
    entries = [tuple(FrontEntry(Formula.parse(text, encoding.labels), 1, 0) for text in front) for front in fronts]
    return Model.of(encoding, targets, [Fit(front, front[-1], 1, 0, 0, "budget") for front in entries], classes)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"metal": pd.Categorical(["steel", "brass"]), "X (m)": pd.array([1, 2], "Int64")}),
        pl.DataFrame({"other": [0, 0], "metal": ["STEEL", " brass"], "x (m)": [1.0, 2.0]}),
        {"metal": ["steel", "brass"], "x (m)": ["1", "2"]},
        np.array([("steel", 1), ("brass", 2)], [("metal", "U5"), ("x (m)", "f4")]),
        [[7, 1, "steel"], [8, 2, "brass"]],
        [[1, "steel"], [2, "brass"]],
    ],
    ids=["pandas", "polars", "dict", "records", "every column", "used columns"],
)
def test_raw_columns_in_any_container(X):
    assert model(MIXED, ["x + 10*metal_is_steel"]).predict(X).tolist() == [11, 2]


def test_only_the_formulas_own_columns_are_needed():
    assert model(MIXED, ["2*x"]).predict({"x (m)": [1], "metal": "gold"}).tolist() == [2]
    assert model(MIXED, ["3"]).predict(pd.DataFrame({"other": [0, 0]})).tolist() == [3, 3]


@pytest.mark.parametrize("container", [np.array, lambda rows: pd.DataFrame(rows, columns=["a", "b"])])
def test_rows_without_a_prediction_are_named(container):
    with pytest.warns(UserWarning) as caught:
        values = model(PLAIN, ["sqrt(a)"]).predict(container([[4, np.nan], [-1, 0], [np.nan, 0]]))
    np.testing.assert_array_equal(values, [2, np.nan, np.nan])
    assert [str(warning.message) for warning in caught] == [
        "No prediction for 1 row with a missing or infinite value (position 2).",
        "No prediction for 1 row outside the formula's domain (position 1).",
    ]


def test_classes():
    saved = model(PLAIN, ["log(a)"], classes=np.array([3, 7]))
    np.testing.assert_allclose(saved.predict_proba([[3, 0]]), [[0.25, 0.75]])
    with pytest.warns(UserWarning, match="domain"):
        assert saved.predict([[3, 0], [0.5, 0], [-1, 0]]).tolist() == [7, 3, None]
    with pytest.raises(InputError, match="probabilities, not intervals"):
        saved.predict_interval([[3, 0]])


def test_choosing_from_the_front():
    both = model(PLAIN, ["1", "a + b"], ["b", "sqrt(b)", "a*b + 1"], targets="uv")
    assert both.select(size=2).predict([[2, 9]]).tolist() == [[1, 3]]
    assert both.select(size=1, target="v").predict([[2, 9]]).tolist() == [9]
    assert both.select(size=1).fits[0].expected_rmse is None
    with pytest.raises(InputError, match=r"The sizes are 1, 3\."):
        both.select(size=2, target="u")
    with pytest.raises(InputError, match="reads 'c'"):
        both.with_formulas([Formula.parse("c"), Formula.parse("a")])
