"""Rows of results as CSV and Markdown. A row maps column titles to cells."""

import csv
import io
from collections.abc import Mapping, Sequence

Rows = Sequence[Mapping[str, object]]


def csv_table(rows: Rows) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def markdown_table(rows: Rows) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)
