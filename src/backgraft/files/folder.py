"""A folder of results."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from backgraft.files.atomic import check_writable
from backgraft.runtime.errors import InputError


def prepare_folder(folder: Path, names: Iterable[str], inputs: Sequence[str | Path] = ()) -> None:
    """Make the folder, and refuse now if one of the named files could not be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make this folder: {error.strerror}") from error
    for name in names:
        check_writable(folder / name, inputs)
