"""From column labels as people write them to the variables of a formula, and back."""

import difflib
import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from backgraft.runtime.errors import InputError
from backgraft.runtime.wording import listed

_UNIT = re.compile(r"(?<=\S)(\s+\(.*\)|\s*\[[^\d].*\])\s*$")  # "Speed (m/s)" and "t[s]", but not "f(x)" or "a[3]"


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(count))


def clean_names(labels: Iterable[str], reserved: Collection[str] = ()) -> tuple[str, ...]:
    """A distinct Python identifier for each label. A label that can serve as it is keeps its spelling."""
    labels = list(labels)
    names: list[str | None] = []
    taken: set[str] = set()
    for label in labels:
        keeps = is_usable(label, reserved) and label not in taken
        names.append(label if keeps else None)
        if keeps:
            taken.add(label)
    short = {k: _identifier(_without_unit(labels[k]), k, reserved) for k, name in enumerate(names) if name is None}
    claims = Counter([*taken, *short.values()])
    for column, stem in short.items():
        if claims[stem] > 1:  # the unit may be all that tells two columns apart
            stem = _identifier(labels[column], column, reserved)
        name, copy = stem, 1
        while name in taken:
            copy += 1
            name = f"{stem.rstrip('_')}_{copy}"
        names[column] = name
        taken.add(name)
    return tuple(map(str, names))


def is_usable(name: str, reserved: Collection[str] = ()) -> bool:
    """Whether Python reads `name` as a variable of exactly this spelling, and it is not reserved."""
    if not name.isidentifier() or keyword.iskeyword(name) or name in reserved or name.startswith("__"):
        return False
    return unicodedata.is_normalized("NFKC", name)


def unit_of(label: str) -> str | None:
    """What a header such as "Speed (m/s)" or "t[s]" ends with."""
    match = _UNIT.search(label)
    return match[1].strip()[1:-1].strip() or None if match else None


def _without_unit(label: str) -> str:
    return _UNIT.sub("", unicodedata.normalize("NFKC", label))


def _identifier(label: str, column: int, reserved: Collection[str]) -> str:
    letters = unicodedata.normalize("NFKC", label)
    name = "_".join("".join(c if c != "_" and f"x{c}".isidentifier() else " " for c in letters).split())
    if not name.isidentifier():
        name = f"x_{name}" if name else f"x{column}"
    name = unicodedata.normalize("NFKC", name)
    return name if is_usable(name, reserved) else f"{name}_"


def loose(label: str) -> str:
    """What is left of a label when case, spacing and Unicode's alternative forms do not count."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())


def find_columns(wanted: Iterable[str], labels: Sequence[str], known: Collection[str] = ()) -> list[int]:
    """The place of each wanted label: as spelt, or else loosely where that can mean no other `known` label."""
    exact, similar = defaultdict(list), defaultdict(list)
    for column, label in enumerate(labels):
        exact[label].append(column)
        if label not in known:
            similar[loose(label)].append(column)
    rivals = Counter(loose(label) for label in known if label not in exact)
    columns = []
    for label in wanted:
        matches = exact.get(label) or (similar.get(loose(label)) if rivals[loose(label)] < 2 else None)
        if not matches:
            raise InputError(f"no column named {label!r}. {_suggestion(label, labels)}")
        if len(matches) > 1:
            places = " and ".join(f"{column + 1} ({labels[column]!r})" for column in matches)
            raise InputError(f"{label!r} could mean columns {places}: give them different names")
        columns.append(matches[0])
    return columns


def _suggestion(wanted: str, labels: Sequence[str]) -> str:
    spellings = {loose(spelling): label for label in labels for spelling in (_without_unit(label), label)}
    if close := difflib.get_close_matches(loose(wanted), spellings, 1):
        return f"Did you mean {spellings[close[0]]!r}?"
    return f"The columns are {listed(map(repr, labels))}."
