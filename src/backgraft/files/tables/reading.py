"""What a user can say about how a table was saved."""

from dataclasses import dataclass
from typing import Literal

from backgraft.runtime.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Reading:
    """How to read a table. Whatever is not given is worked out from the file.

    Parameters
    ----------
    sheet
        The workbook's sheet, by name or by number from 1.
    header
        The line that holds the column names, or none.
    separator
        The character between cells, or tab or space.
    decimal
        The decimal mark, for a table in which 1,500 could mean two things.
    date_order
        The order of day, month and year, for dates such as 01/02/2024.
    encoding
        The text's encoding, such as cp1251, if it is not Unicode or Windows-1252.
    """

    sheet: str | None = None
    header: int | Literal["none"] | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
                raise InputError(f"--separator takes one punctuation mark, or tab or space, not {self.separator!r}")
            object.__setattr__(self, "separator", separator)
        if isinstance(self.header, int) and self.header < 1:
            raise InputError("--header takes a line's number, counted from 1, or none")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding: {self.encoding!r} is not a known text encoding") from None
