import numpy as np
import pytest

from backgraft import InputError
from backgraft.files.tables.dates import dates_from_text
from backgraft.files.tables.reading import Reading
from backgraft.files.tables.table import read_table


@pytest.fixture
def read(tmp_path):
    def read(*cells, **options):
        path = tmp_path / "table.csv"
        path.write_text("when;y\n" + "".join(f"{cell};1\n" for cell in cells), "utf-8")
        return read_table(path, reading=Reading(**options))

    return read


# fmt: off
SPELLINGS = {
    "2024-03-25": [
        "2024-03-25", "2024/3/25", "2024.03.25", "25.03.2024", "25.03.24", "25/3/2024", "3/25/2024", "03-25-2024",
        "3/25/24", "25 March 2024", "25-MAR-24", "25Mar2024", "Mar 25, 2024", "Monday, March 25th, 2024",
        "25. März 2024", "25 de marzo de 2024", "2024年3月25日",
    ],
    "2024-03-01": ["2024-03", "March 2024", "03/2024"],
    "2024-03-25T13:05:07": [
        "2024-03-25 13:05:07", "2024-03-25T13:05:07Z", "2024-03-25T15:05:07+02:00", "2024-03-25 07:35:07-0530",
        "3/25/2024 1:05:07 PM", "25.03.2024, 13:05:07", "Mon Mar 25 13:05:07 2024", "Mon, 25 Mar 2024 13:05:07 GMT",
        "20240325T130507", "20240325_130507", "20240325T140507+0100", "2024-03-25 14:05:07 CET",
        "Mon Mar 25 09:05:07 EDT 2024", "2024-03-25 14:05:07 UTC +01:00",
    ],
    "2024-03-25T00:30:00.25": ["2024-03-25T00:30:00.250000000", "3/25/2024 12:30:00.25 a.m."],
}
# fmt: on


@pytest.mark.parametrize(("moment", "cell"), [(moment, cell) for moment in SPELLINGS for cell in SPELLINGS[moment]])
def test_spellings_of_a_date(read, moment, cell):
    table = read(cell, "NA", "", cell)
    assert table.kind(0) == "date"
    np.testing.assert_array_equal(table.dates(0), np.array([moment, "NaT", "NaT", moment], "datetime64[us]"))


@pytest.mark.parametrize("cell", ["1.2.10", "May", "1/2", "10-20", "2024-13", "A 12 2024", "555-12-3456", "1:2"])
def test_what_only_resembles_a_date_is_text(read, cell):
    assert read(cell, cell).kind(0) == "text"


def test_day_and_month_are_never_guessed(read):
    cells = "01/01/2024", "01/02/2024"
    with pytest.raises(InputError, match=r"line 3.*2024-02-01 \(--date-order dmy\) or 2024-01-02 \(--date-order mdy\)"):
        read(*cells).dates(0)
    for table, day in [
        (read(*cells, date_order="dmy"), "2024-02-01"),
        (read(*cells, date_order="mdy"), "2024-01-02"),
        (read(*cells, "13/02/2024"), "2024-02-01"),
        (read(*cells, "02/13/2024"), "2024-01-02"),
        (read("01.01.2024", "01.02.2024"), "2024-02-01"),
        (read("24-01-01", "24-01-02", date_order="ymd"), "2024-01-02"),
    ]:
        assert table.dates(0)[1] == np.datetime64(day)


@pytest.mark.parametrize("last", ["02/13/2024", "2024-02-30", "soon"])
def test_a_cell_that_does_not_fit_the_column_is_an_error(read, last):
    with pytest.raises(InputError, match=f"line 4, .*'{last}' is not a date"):
        read("13/02/2024", "14/02/2024", last).dates(0)


def test_clock_times_and_durations_are_seconds(read):
    table = read("12:30", "1:02:03.5", "1:02.5", "12:10 AM", "-0:00:30", "2 days 01:00:00", "36:00:00")
    assert (table.kind(0), table.numbers(0).tolist()) == ("number", [45000, 3723.5, 62.5, 600, -30, 176400, 129600])
    assert table.notes == ["Read the times in column 'when' as seconds: 36:00:00 is 129600."]


def test_strings_of_a_frame():
    assert dates_from_text(["red", "green"], "colour") is None
    assert dates_from_text(["", "25.03.2024"], "day").astype("datetime64[D]").astype(str).tolist() == [
        "NaT",
        "2024-03-25",
    ]
