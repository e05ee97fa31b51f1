import numpy as np
import pytest

from backgraft import InputError
from backgraft.files.dataset import to_dataset
from backgraft.files.table import read_table

CLEAN = "Länge (m),b,y\n1.5,-2,1234.5\n2.25,3,20\n0.125,4,30\n"
VALUES = [[1.5, -2, 1234.5], [2.25, 3, 20], [0.125, 4, 30]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, *arguments, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, *arguments, **options)

    return read


def numbers(table):
    return np.column_stack([table.numbers(column) for column in range(len(table.names))]).tolist()


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ä", "a\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decimal commas": SEMICOLONS,
    "decimal commas between tabs": SEMICOLONS.replace(";", "\t"),
    "decimal commas between spaces": SEMICOLONS.replace(";", " ").replace("Länge (m)", '"Länge (m)"'),
    "quoted decimal commas": '"' + SEMICOLONS.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "aligned": '"Länge (m)"   b\ty\n  1.5  -2  1234.5\n  2.25  3 20 \n0.125\t\t4 30\n',
    "padded": CLEAN.replace(",", " , "),
    "padded with tabs": CLEAN.replace(",", ",\t"),
    "markdown": "|" + f"{HEADER}\n---,---,---\n{BODY}".replace(",", " | ").replace("\n", "|\n|")[:-1],
    "title": "Trial 3, March,\n,,\n" + CLEAN,
    "title with other separators": "Trial; run 3; March\n\n" + CLEAN,
    "details": "Operator,Kim,\nRuns,3,\n\n" + CLEAN,
    "comments": f"# exported, by, hand\n{HEADER}\n# second run\n{BODY}#end\n",
    "commented header": "# saved by savetxt\n# " + CLEAN,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "units row": f"{HEADER}\nm,kg,s\n{BODY}",
    "group row": "Inputs,,Output\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n , ,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "total and footer": CLEAN + "Total,5,1284.5\n\nSource: our lab\n",
    "padded total": CLEAN + "Total ,5,1284.5\n",
    "statistics": CLEAN + "\nMin,-2,20\nMean,1.7,428\nStd. dev.,3.2,698\nN,3,3\n",
    "typographic minus": CLEAN.replace("-2", "\u22122"),
    "accountant's minus": CLEAN.replace("-2", "(2)"),
    "trailing minus": CLEAN.replace("-2", "2-"),
    "fortran exponent": CLEAN.replace("1234.5", "1.2345D+03"),
    "units in cells": f"{HEADER}\n1.5 m,-2,$1234.5\n2.25 m,3,$20\n0.125 m,4,$30\n",
}


@pytest.mark.parametrize("expect", [[], ["Y"]])
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_table(read, way, expect):
    table = read(SAVED[way], expect)
    assert table.names == ("Länge (m)", "b", "y")
    assert numbers(table) == VALUES


@pytest.mark.parametrize(
    ("content", "expect", "names", "values"),
    [
        ("1,2\n3,4\n", [], ("x0", "x1"), [[1, 2], [3, 4]]),
        ("1,5;2,5\n3,5;4\n", [], ("x0", "x1"), [[1.5, 2.5], [3.5, 4]]),
        ("1 2\n3 4\n", ["x1"], ("x0", "x1"), [[1, 2], [3, 4]]),
        ("x\n1,5\n2,5\n", [], ("x",), [[1.5], [2.5]]),
        ("top speed\n1\n2\n", [], ("top speed",), [[1], [2]]),
        ("400,410,y\n1,2,3\n4,5,6\n", [], ("400", "410", "y"), [[1, 2, 3], [4, 5, 6]]),
        ("0,1\n1.5,2\n4,5\n", ["1"], ("0", "1"), [[1.5, 2], [4, 5]]),
        ("#,y\n1,2\n", ["y"], ("#", "y"), [[1, 2]]),
        ("Runs;2\nx;y\n1;2\n3;4\n", [], ("x", "y"), [[1, 2], [3, 4]]),
        ("a;y\n1,500;2,250\n", [], ("a", "y"), [[1.5, 2.25]]),
        ("a;y\n1.500;2.250\n", [], ("a", "y"), [[1.5, 2.25]]),
        ("a;y\n1.500;2,25\n", [], ("a", "y"), [[1500, 2.25]]),
        ('a,y\n"1,500",2.25\n', [], ("a", "y"), [[1500, 2.25]]),
        ("a;y\n1.500e-3;2,25\n", [], ("a", "y"), [[0.0015, 2.25]]),
    ],
)
def test_headers_and_decimal_marks(read, content, expect, names, values):
    table = read(content, expect)
    assert (table.names, numbers(table)) == (names, values)


def test_an_ambiguous_mark_is_never_guessed(read):
    content = "a\ty\n1,500\t2\n2,250\t3\n"
    with pytest.raises(InputError, match=r"line 2, column 1 \('a'\): '1,500' could be 1500 or 1\.5.*--decimal"):
        read(content).numbers(0)
    assert read(content, decimal=",").numbers(0).tolist() == [1.5, 2.25]
    assert read(content, decimal=".").numbers(0).tolist() == [1500, 2250]


def test_cells_stay_text(read):
    table = read('bits,odor,note\n0011, none ,"a;b"\n\n#12,NA,"two\nlines"\n0100,y,c;d\n', ["y"])
    assert table.names == ("bits", "odor", "note")
    assert [table.cells(0), table.cells(1)] == [["0011", "#12", "0100"], ["none", "NA", "y"]]
    assert table.lines.tolist() == [2, 4, 6]


def test_long_tables_keep_every_digit(read):
    values = np.random.default_rng(0).normal(size=(9000, 3)) * [1e-19, 1, 1e24]
    table = read("a,b,c\n" + "".join(",".join(map(repr, row)) + "\n" for row in values.tolist()))
    assert numbers(table) == values.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,y\n", "no rows"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x00", "not a text table"),
        ("a,y\nabout 1,2\n2,3\n3,4\n", r"line 2, column 1 \('a'\): 'about 1' is not a number"),
        ("a,y\n1,2\n2,3\n1_0,4\n", "line 4, column 1"),
        ("a,y\n1,2\n<1,3\n<1,4\n", "line 3, column 1"),
        ("a,y\n1,2\na,y\n3,4\n5,6\n", "line 3, column 2"),
        ("a;y\n1,5;2\n2,5;3\n3.5;4\n", "line 4, .* with the decimal mark ','"),
        ("a,b,y\n1,2,3\n4,5\n6,7,8\n", "line 3: 2 cells, but the header on line 1 has 3"),
        ("a,y\n1,5,2,5\n2,5,3,5\n", "line 2: 4 cells, .* decimal commas"),
        ("Length (m) y\n1 2\n3 4\n", "line 2: 2 cells, but the header on line 1 has 3"),
        ('a,y,note\n1,2,ok\n2,3,"open\n3,4,ok\n', "line 3: a quotation mark"),
        ('y,note\n2,ok\n3,"open\n4,ok\n5,ok\n', "line 3: a quotation mark"),
        ("a,a,y\n1,2,3\n", "more than one column is named 'a'"),
        ("a,y\n1,red\n2,blue\n", "the target 'y' holds text"),
        ("a,y\nred,1\nblue,2\n", "no column of numbers"),
        ("a,y\n1,\n2,NA\n", "no rows have a value"),
        ("a,b,y\n1,,1\n,2,2\n", "every row has a gap"),
    ],
)
def test_bad_tables_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        table = read(content, ["y"])
        to_dataset(table, table.find("y"))


@pytest.mark.parametrize("gap", ["", " ", "NA", "n/a", "NaN", "null", "?", "-", "#DIV/0!", "#N/A", "inf", "1e999"])
def test_rows_with_gaps_are_left_out_and_reported(read, gap):
    table = read(f"a,y\n{gap},1\n2,3\n4,{gap}\n5,6\n")
    dataset, _ = to_dataset(table, 1)
    assert (dataset.inputs.tolist(), dataset.target.tolist()) == ([[2], [5]], [3, 6])
    assert table.notes == ["Left out 2 rows with a missing or infinite value (lines 2, 4)."]


def test_columns_that_are_no_inputs_are_left_out_and_reported(read):
    rows = [f"{k},wafer {k},2024-01-0{k + 1},{'' if k else 7},{k * k},9,{k}" for k in range(4)]
    table = read("\n".join([",id,date,rare,T (K),skip,y", *rows]))
    dataset, labels = to_dataset(table, table.find("Y"), ignore=[table.find("skip")])
    assert (labels, dataset.names, dataset.inputs.ravel().tolist()) == (["T (K)"], ("T",), [0, 1, 4, 9])
    assert table.notes == [
        "Left out as the saved row index: 'column 1'.",
        "Left out as text: 'id', 'date'.",
        "Left out as mostly empty: 'rare'.",
    ]


@pytest.mark.parametrize(
    ("labels", "kept"),
    [("ND SD", 2), ("C N O Total", 3), ("good average poor average", 4), ("a Total Total", 3), ("n y n Mean SD", 3)],
)
def test_rows_of_data_are_not_taken_for_a_summary(read, labels, kept):
    table = read("name,y\n" + "".join(f"{label},1\n" for label in labels.split()))
    assert table.cells(0) == labels.split()[:kept]


def test_true_and_false_are_numbers(read):
    table = read("heated,note,y\nTRUE,true,1\nfalse,false alarm,2\nNA,true,3\nTrue,true,4\n")
    dataset, labels = to_dataset(table, 2)
    assert (labels, dataset.inputs.ravel().tolist()) == (["heated"], [1, 0, 1])


def test_row_names_as_r_writes_them(read):
    table = read('"a" "y"\n"1" 5 6\n"2" 7 8\n')
    assert (table.index_column, table.numbers(table.find("a")).tolist()) == (True, [5, 7])
