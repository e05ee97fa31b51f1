"""An algebra's operation tables in JSON: `{"op": [[...], ...], "inverse": [...]}`."""

import json
from pathlib import Path
from typing import Any

from backgraft.files.text import read_text
from backgraft.logic.algebra import Algebra
from backgraft.runtime.errors import InputError


def read_algebra(path: Path) -> Algebra:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(tables := dict(pairs)) < len(pairs):
            raise InputError(f"{path}: two operations have the same name")
        return tables

    try:
        tables = json.loads(read_text(path), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: the tables are nested too deeply") from None
    return Algebra.from_tables(tables, str(path))
