"""HTML that is safe by construction: every `str` is escaped, and only `Html` passes as it is."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup, as opposed to text."""


def joined(*parts: str) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. `class_` spells the attribute `class`."""
    settings = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items() if value)
    return Html(f"<{name}{settings}>" + ("" if name == "img" else f"{joined(*children)}</{name}>"))


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], figures: range, marked: int | None = None) -> Html:
    """`figures` are the columns that hold numbers, and `marked` is a row to pick out."""

    def line(kind: str, cells: Sequence[str], style: str = "") -> Html:
        shown = (
            tag(kind, "undefined" if cell in ("nan", "nan%") else cell, class_="figure")
            if place in figures
            else tag(kind, cell)
            for place, cell in enumerate(cells)
        )
        return tag("tr", *shown, class_=style)

    body = (line("td", row, "marked" * (place == marked)) for place, row in enumerate(rows))
    return tag("div", tag("table", tag("thead", line("th", titles)), tag("tbody", *body)), class_="scroll")
