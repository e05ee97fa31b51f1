"""Reading a text file of any common encoding."""

from pathlib import Path

from backgraft.runtime.errors import InputError

MAX_BYTES = 256 << 20  # of a file that is read whole


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    content = bytearray()
    try:
        with path.open("rb") as file:
            size = path.stat().st_size  # a pipe has none, so the bytes are counted too
            while max(size, len(content)) <= limit and (part := file.read(1 << 20)):
                content += part
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from error
    if max(size, len(content)) > limit:
        raise InputError(f"{path}: the file is larger than the limit of {limit >> 20:,} MB")
    return bytes(content)


def decode(content: bytes) -> str:
    if content.isascii():  # saves the import, which takes longer than reading most files
        return content.decode()
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, if a file starts with its byte order mark. Such text cannot be cut into lines as bytes."""
    if start.isascii():  # saves the import
        return None
    from bs4.dammit import EncodingDetector

    _, encoding = EncodingDetector.strip_byte_order_mark(start)
    return None if encoding in (None, "utf-8") else str(encoding).removesuffix("le").removesuffix("be")
