"""Turning users' names into identifiers, for formulas that are Python expressions."""

import keyword
import unicodedata
from collections.abc import Iterable


def clean_names(names: Iterable[str]) -> tuple[str, ...]:
    """A distinct Python identifier for each name. The first use of a name that is one already stays as it is."""
    names = list(names)
    spelled = [_identifier(name) for name in names]
    reserved = {name for name, spelling in zip(names, spelled, strict=True) if name == spelling}
    chosen: dict[str, None] = {}
    for name, spelling in zip(names, spelled, strict=True):
        candidate, number = spelling, 1
        while candidate in chosen or (candidate in reserved and candidate != name):
            number += 1
            candidate = f"{spelling}_{number}"
        chosen[candidate] = None
    return tuple(chosen)


def _identifier(name: str) -> str:
    text = unicodedata.normalize("NFKC", name)  # as Python does when it reads a name
    if not text.isidentifier():
        text = "_".join("".join(letter if f"_{letter}".isidentifier() else " " for letter in text).split())
    if not text.isidentifier():
        text = f"x{text}"
    return f"{text}_" if keyword.iskeyword(text) else text
