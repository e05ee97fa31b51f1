"""A synthesis result as a report and as a file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from backgraft.runtime.errors import InputError
from backgraft.runtime.names import clean_names
from backgraft.synthesis.problem import AnySpec, Result

Writer = Callable[[Result, AnySpec], bytes]

_FORMAT = {"format": "backgraft-synthesis", "version": 1}


def describe(result: Result, spec: AnySpec) -> dict[str, Any]:
    """The result's facts, with the spec's names and a legend of those that a formula spells differently."""
    spellings = zip(clean_names(spec.input_names), spec.input_names, strict=True)
    legend = {name: label for name, label in spellings if name != label}
    return result.as_dict() | {"inputs": spec.input_names, "outputs": spec.output_names, "legend": legend}


WRITERS: dict[str, Writer] = {
    ".json": lambda result, spec: json.dumps(_FORMAT | describe(result, spec), indent=2).encode() + b"\n",
    ".txt": lambda result, _: f"{result.formula}\n".encode(),
}


def writer_for(path: Path) -> Writer:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: the extension must be one of {', '.join(WRITERS)}")
    return WRITERS[path.suffix.lower()]
