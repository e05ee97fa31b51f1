"""What every report shares: the frame of the page, its blocks, and the record of the run."""

import base64
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from backgraft.files.atomic import write_atomically
from backgraft.report.html.markup import Html, joined, table, tag
from backgraft.runtime.wording import caption

# The page holds no script and no link to elsewhere. This has the browser enforce it.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_NOTES, _LONGEST_SOURCE = 100, 80


@dataclass(frozen=True)
class Run:
    """How a result came about."""

    source: str | None = None  # the file or the spec, as the user gave it
    command: Sequence[str] = ()  # the words after `backgraft`
    code: str | None = None  # or else the Python that repeats it
    settings: Mapping[str, object] = field(default_factory=dict)  # the seed among them
    notes: Sequence[str] = ()  # the decisions made about columns and rows

    @property
    def source_name(self) -> str:
        return "standard input" if self.source == "-" else caption(Path(self.source or "").name, _LONGEST_SOURCE)


def write_page(path: str | Path, title: str, *blocks: Html) -> None:
    style = (files("backgraft.report.html") / "page.css").read_text(encoding="utf-8")
    head = Html(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{style}</style>'
    )
    credit = tag("footer", f"Made by backgraft {version('backgraft')}.")
    body = tag("body", tag("main", tag("h1", title), *blocks, credit))
    page = f"<!DOCTYPE html>\n{tag('html', tag('head', head, tag('title', title)), body, lang='en')}\n"
    write_atomically(Path(path), page.encode(errors="replace"))  # a file's name may hold bytes that are no text


def section(title: str, *blocks: str) -> Html:
    """Nothing, if every block is empty."""
    return tag("section", tag("h2", title), *blocks) if any(blocks) else Html()


def remark(text: str) -> Html:
    return tag("p", text, class_="quiet") if text else Html()


def warning(text: str) -> Html:
    return tag("p", text, class_="warning") if text else Html()


def code(text: str) -> Html:
    return tag("pre", text)


def facts(values: Mapping[str, str]) -> Html:
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", text)) for name, text in values.items()), class_="facts")


def folded(title: str, *blocks: Html) -> Html:
    return tag("details", tag("summary", title), *blocks) if any(blocks) else Html()


def picture(svg: str, description: str, style: str = "") -> Html:
    """As an image, so that a reader can save it, and so that its styles and ids stay its own."""
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return tag("img", src=source, alt=description, style=style)


def gallery(pictures: Iterable[Html], small: bool = False) -> Html:
    content = joined(*pictures)
    return tag("div", content, class_="charts small" if small else "charts") if content else Html()


def decisions(run: Run) -> Html:
    notes = [*run.notes[:_MOST_NOTES]]
    notes += [f"And {len(run.notes) - len(notes):,} more."] * (len(run.notes) > len(notes))
    return section("How the data was read", tag("ul", *(tag("li", note) for note in notes)) if notes else "")


def reproduction(run: Run, timed_out: bool) -> Html:
    """`timed_out` says that the clock or Ctrl-C ended the search, so that the seed does not settle its result."""
    recipe = shlex.join(["backgraft", *run.command]) if run.command else run.code
    rows = [(name.replace("_", " "), tag("code", text)) for name, text in _spelled(run.settings).items()]
    if timed_out:
        promise = "The clock or Ctrl-C ended this search, so another run may end at another result."
    else:
        promise = "The same data, settings and seed give the same result." if "seed" in run.settings else ""
    return section(
        "To repeat this",
        code(recipe) if recipe else "",
        table(("setting", "value"), rows, range(0)) if rows else "",
        remark(promise),
    )


def _spelled(settings: Mapping[str, object]) -> dict[str, str]:
    """The settings that have a value. A function goes by its name."""
    texts = {name: str(getattr(value, "__name__", value)) for name, value in settings.items()}
    return {name: text for name, text in texts.items() if text not in ("None", "()", "[]", "{}")}
