"""Writing files so that a crash leaves the old content or the new, never a part."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from backgraft.runtime.errors import InputError


def check_writable(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace one of the inputs."""
    try:
        if path.is_dir():
            raise InputError(f"{path}: cannot write: it is a folder")
        if path.is_file() and any(Path(source).is_file() and path.samefile(source) for source in inputs):
            raise InputError(f"{path}: this is the input file, so choose another name for the output")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{path}: cannot write: the file is read-only")
        if path.is_file() or not path.exists():
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error


def write_atomically(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # a device or a pipe must be written to, not replaced
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".backgraft-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
