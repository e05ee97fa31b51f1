"""Parameters that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from backgraft.files.reading import Reading

TableFile = Annotated[str, Parameter(help="A table as CSV or other text, xlsx or Parquet; - for standard input.")]
ReadingFlags = Annotated[Reading | None, Parameter(name="*", group="Reading the table", negative="")]
ModelFile = Annotated[Path, Parameter(help="A model saved by fit.")]
IgnoredColumns = Annotated[tuple[str, ...], Parameter(negative="", consume_multiple=True, show_default=False)]
