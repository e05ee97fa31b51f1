"""Checkpoint files: versioned JSON with the state of the search for each target or class."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import msgspec

from backgraft.files.atomic import check_writable, write_atomically
from backgraft.regression.state import Memory, SearchState
from backgraft.runtime.errors import InputError

FORMAT, VERSION = "backgraft-checkpoint", 1
_LARGEST_FILE = 2**28  # bytes; a search's state is some tens of kilobytes


class _Stamp(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Document(_Stamp, kw_only=True):
    searches: dict[int, SearchState]


class Checkpoint(Memory):
    """A file to resume from and save to. One that exists must be a checkpoint, so nothing else is ever overwritten."""

    def __init__(self, path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
        self.path = Path(path)
        check_writable(self.path, inputs)
        super().__init__(self._read() if self.path.exists() else {})

    def keep(self, part: int, state: SearchState) -> None:
        super().keep(part, state)
        try:
            write_atomically(self.path, msgspec.json.encode(_Document(FORMAT, VERSION, searches=self.states)))
        except InputError as error:  # a full disk must not cost the search itself
            warnings.warn(f"The checkpoint was not saved: {error}", stacklevel=1)

    def _read(self) -> dict[int, SearchState]:
        refusal = InputError(f"{self.path}: this is not a checkpoint, and would be overwritten: choose another name")
        try:
            if not self.path.is_file() or self.path.stat().st_size > _LARGEST_FILE:
                raise refusal
            content = self.path.read_bytes()
            if not content:  # as mktemp leaves it
                return {}
            stamp = msgspec.json.decode(content, type=_Stamp)
        except OSError as error:
            raise InputError(f"{self.path}: cannot read: {error.strerror}") from error
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise refusal from error
        if stamp.format != FORMAT:
            raise refusal
        if stamp.version > VERSION:
            raise InputError(f"{self.path}: this checkpoint is from a later release of backgraft")
        try:
            return msgspec.json.decode(content, type=_Document).searches
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{self.path}: this checkpoint is damaged: {error}") from error
