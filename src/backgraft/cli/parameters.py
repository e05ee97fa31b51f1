"""Parameters that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from backgraft.files.reading import Reading

TableFile = Annotated[str, Parameter(help="A table as CSV or other text, xlsx or Parquet; - for standard input.")]
ReadingFlags = Annotated[Reading | None, Parameter(name="*", group="Reading the table", negative="")]
ModelFile = Annotated[Path, Parameter(help="A model saved by fit.")]
IgnoredColumns = Annotated[tuple[str, ...], Parameter(negative="", consume_multiple=True, show_default=False)]
DecimalMark = Annotated[
    Literal[".", ","] | None,
    Parameter(help="The decimal mark, . or , for a table in which 1,500 could mean two things.", show_choices=False),
]
