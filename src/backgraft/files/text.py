"""Reading a text file of any common encoding."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from backgraft.runtime.errors import InputError


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error


def decode(content: bytes) -> str:
    return (content and UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup) or ""
