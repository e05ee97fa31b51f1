"""Writing files so that a crash leaves the old content or the new, never a part."""

import os
import secrets
import shutil
from pathlib import Path

from backgraft.runtime.errors import InputError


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
