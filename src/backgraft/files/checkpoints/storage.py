"""What the checkpoints of both kinds of search share: versioned JSON, saved without ever ending the search."""

import warnings
from pathlib import Path
from typing import TypeVar

import msgspec

from backgraft.files.atomic import write_atomically
from backgraft.files.stamp import Stamp
from backgraft.files.text import read_bytes
from backgraft.runtime.errors import InputError

Document = TypeVar("Document", bound=Stamp)


def load_checkpoint(path: Path, kind: type[Document], latest: Stamp) -> Document | None:
    """None if nothing is saved yet. A file that exists must be a checkpoint, so nothing else is ever overwritten."""
    refusal = InputError(
        f"{path}: this is not a checkpoint of this command, and would be overwritten: choose another name"
    )
    if path.exists() and not path.is_file():
        raise refusal
    if not (content := path.exists() and read_bytes(path)):  # mktemp leaves it empty
        return None
    try:
        stamp = msgspec.json.decode(content, type=Stamp)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise refusal from error
    if stamp.format != latest.format:
        raise refusal
    if stamp.version > latest.version:
        raise InputError(f"{path}: this checkpoint is from a later release of backgraft")
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path}: this checkpoint is damaged: {error}") from error


def save_checkpoint(path: Path, document: Stamp) -> None:
    try:
        write_atomically(path, msgspec.json.encode(document))
    except InputError as error:  # a full disk must not cost the search itself
        warnings.warn(f"The checkpoint was not saved: {error}", stacklevel=1)
