"""Counts, lists and users' labels, as messages and pictures show them."""

from collections.abc import Iterable
from typing import Any

_MOST_LISTED = 12


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object]) -> str:
    """The first few items, for a message."""
    texts = list(map(str, items))
    return ", ".join(texts[:_MOST_LISTED]) + _rest(len(texts))


def numbered(noun: str, numbers: Any) -> str:
    """Such as "lines 3, 8", from a list or an array. Of millions, only those that are shown are spelt."""
    return f"{noun}{'s' * (len(numbers) > 1)} {listed(numbers[:_MOST_LISTED])}{_rest(len(numbers))}"


def _rest(count: int) -> str:
    return f" and {count - _MOST_LISTED:,} more" if count > _MOST_LISTED else ""


def caption(label: str, longest: int) -> str:
    """One printable line, which XML accepts. A long label loses its middle, since units and numbers come last."""
    line = " ".join(_printable(label).split())
    tail = longest // 3
    return line if len(line) <= longest else f"{line[: longest - tail - 1]}…{line[-tail:]}"


def graphviz_string(*lines: str) -> str:
    """Graphviz gives meaning to backslashes and to HTML's entities within a label."""
    escaped = (_printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
