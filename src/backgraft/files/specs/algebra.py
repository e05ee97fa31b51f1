"""An algebra's operation tables in JSON: `{"op": [[...], ...], "inverse": [...]}`."""

import json
from pathlib import Path
from typing import Any

from backgraft.files.text import decode, read_bytes
from backgraft.logic.algebra import Algebra
from backgraft.runtime.errors import InputError

_MAX_BYTES = 4 << 20  # a hundred operations on the most elements


def read_algebra(path: Path) -> Algebra:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(tables := dict(pairs)) < len(pairs):
            raise InputError(f"{path}: two operations have the same name")
        return tables

    try:
        tables = json.loads(decode(read_bytes(path, _MAX_BYTES)), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: the tables are nested too deeply") from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{path}: a number has too many digits to be an element") from None
    return Algebra.from_tables(tables, str(path))
