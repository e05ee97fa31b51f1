from datetime import datetime

import numpy as np
import pytest

from backgraft import Formula
from backgraft.files.columns.encoding import Categories, Dates, Encoding, Numbers
from backgraft.files.models.model import Model
from backgraft.regression.problem import Fit, FrontEntry
from backgraft.report.fit.effects import effects
from backgraft.report.fit.fit_charts import MOST_POINTS, Points, effect_curves


def effects_of(text, sources, *columns):
    encoding = Encoding.of(sources)
    entry = FrontEntry(Formula.parse(text, encoding.names), 0.0, 1.0)
    model = Model.of(encoding, ["y"], [Fit((entry,), entry, None, None, 0.0, "budget")])
    return effects(model, np.column_stack(columns).astype(float))


def test_columns_are_ranked_even_where_they_only_interact():
    columns = np.random.default_rng(0).uniform(-1, 1, (4, 500))
    found = effects_of("0.1*a + 9*b*d", map(Numbers, "abcd"), *columns)
    assert [effect.column for effect in found][2:] == ["a"]
    assert found[2].strength == pytest.approx(0.1 * np.ptp(columns[0]))
    assert np.diff(effect_curves(found[2])) == pytest.approx(0.1 * np.diff(found[2].settings)[0])


def test_no_row_is_put_in_two_categories():
    sources = [Categories("wood", ("ash", "elm", "oak"))]
    (effect,) = effects_of("wood_is_ash + 10*wood_is_oak", sources, *np.eye(3))
    assert effect.settings.tolist() == ["ash", "elm", "oak"]
    assert effect_curves(effect).tolist() == [[1, 0, 10]] * 3


def test_dates_stay_dates():
    (effect,) = effects_of("2*day", [Dates("day", datetime(2024, 1, 1), "days")], np.arange(32))
    assert effect.settings[[0, -1]].tolist() == [datetime(2024, 1, 1), datetime(2024, 2, 1)]


def test_settings_outside_the_domain_are_gaps():
    a = np.linspace(1, 2, 50)
    found = {one.column: one for one in effects_of("log(a - b)", map(Numbers, "ab"), a, a - 0.1)}
    assert np.isnan(found["a"].predictions).any()
    assert np.isfinite(effect_curves(found["a"])).all()


def test_a_sample_of_points_keeps_the_worst_miss():
    actual = np.arange(100_000.0)
    predicted = actual + (actual == 31_337)
    predicted[5] = np.inf
    points = Points.of("rows", actual, predicted)
    assert len(points.actual) <= MOST_POINTS
    assert (points.predicted - points.actual).max() == 1
