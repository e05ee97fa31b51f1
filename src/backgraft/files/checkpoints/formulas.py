"""Checkpoint files: versioned JSON with the state of the search for each target or class."""

from collections.abc import Iterable
from pathlib import Path

from backgraft.files.atomic import check_writable
from backgraft.files.checkpoints.storage import load_checkpoint, save_checkpoint
from backgraft.files.stamp import Stamp
from backgraft.regression.state import Memory, SearchState

FORMAT, VERSION = "backgraft-checkpoint", 1


class _Document(Stamp, kw_only=True):
    searches: dict[int, SearchState]


class Checkpoint(Memory):
    """A file to resume from and save to."""

    def __init__(self, path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
        self.path = Path(path)
        check_writable(self.path, inputs)
        saved = load_checkpoint(self.path, _Document, Stamp(FORMAT, VERSION))
        super().__init__(saved.searches if saved else {})

    def keep(self, part: int, state: SearchState) -> None:
        super().keep(part, state)
        save_checkpoint(self.path, _Document(FORMAT, VERSION, searches=self.states))
