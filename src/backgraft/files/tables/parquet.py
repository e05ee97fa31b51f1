"""Reading a Parquet file. Numbers stay numbers, and every other type is spelt as a text table would have it."""

from collections.abc import Container
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from backgraft.files.tables.arrow import as_piece
from backgraft.files.tables.collector import Collector, Piece
from backgraft.files.tables.contents import Column, Contents
from backgraft.files.tables.dates import spell_clock
from backgraft.files.tables.numerals import CELL_END
from backgraft.files.tables.source import MAX_BYTES, MAX_CELL_CHARACTERS, MAX_UNPACKED_TEXT, Source

_BATCH_CELLS = 1 << 20
_BATCH_ROWS = 1 << 10  # at least, for wide tables


def read_parquet(source: Source, file: IO[bytes], decimal: str | None) -> Contents:
    names, collector = _collect(source, file, as_numbers=True)

    def read_again() -> list[Column]:
        return _collect(source, file, as_numbers=False)[1].take_columns()

    return Contents(source, names, collector.lines(), collector.take_columns(), read_again, decimal)


def _collect(source: Source, file: IO[bytes], as_numbers: bool) -> tuple[list[str], Collector]:
    try:
        metadata = parquet.read_metadata(file)
        _check_size(source, metadata)
        # A long text that is repeated stays in its dictionary until its total length is known.
        opened = parquet.ParquetFile(
            file, metadata=metadata, read_dictionary=range(metadata.num_columns), pre_buffer=False, buffer_size=1 << 16
        )
        schema = opened.schema_arrow
        for entry in schema:
            if pa.types.is_nested(entry.type):
                raise source.error(f"column {entry.name!r} holds lists or records. Save the table without it.")
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        labels = schema.names
        order = sorted(range(len(labels)), key=lambda column: labels[column] not in index)  # first, as in a CSV file
        names = ["" if labels[column].startswith("__index_level_") else labels[column] for column in order]
        texts = {
            place for place, column in enumerate(order) if not (as_numbers and _is_number(schema.field(column).type))
        }
        collector = Collector(source, len(order), texts)
        _add_batches(opened, order, texts, collector)
    except OverflowError:
        raise source.error(f"a cell has more than {MAX_CELL_CHARACTERS:,} bytes, which is the limit") from None
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise source.error(f"cannot read this Parquet file: {str(error).strip()}") from error
    if not collector.rows:
        raise source.error("no rows of data")
    return names, collector


def _check_size(source: Source, metadata: parquet.FileMetaData) -> None:
    source.check_shape(metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    source.check_limit(sum(group.total_byte_size for group in groups), MAX_BYTES, "bytes once unpacked")


def _add_batches(opened: parquet.ParquetFile, order: list[int], texts: Container[int], collector: Collector) -> None:
    unpacked = 0
    for batch in opened.iter_batches(max(_BATCH_ROWS, _BATCH_CELLS // max(1, len(order))), use_threads=False):
        arrays = [batch.column(column) for column in order]
        unpacked += sum(map(_text_bytes, arrays))
        collector.source.check_limit(unpacked, MAX_UNPACKED_TEXT, "bytes of text once unpacked")
        pieces = [_text(array) if place in texts else _floats(array) for place, array in enumerate(arrays)]
        collector.add(np.arange(len(batch)) + collector.rows + 1, pieces)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _text_bytes(array: pa.Array) -> int:
    if not pa.types.is_dictionary(array.type):
        return array.nbytes if pa.types.is_fixed_size_binary(array.type) else 0
    from pyarrow import compute

    return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0


def _floats(array: pa.Array) -> Piece:
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # the direct cast does not round correctly
    return as_piece(array if pa.types.is_float64(array.type) else array.cast(pa.float64(), safe=False))


def _text(array: pa.Array) -> Piece:
    if pa.types.is_duration(array.type):
        ticks = np.timedelta64(1, "s") / np.timedelta64(1, array.type.unit)
        return CELL_END.join("" if n is None else spell_clock(n / ticks) for n in array.cast(pa.int64()).to_pylist())
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit))  # in UTC
    elif pa.types.is_floating(array.type):
        array = array.cast(pa.float64())
    return as_piece(array.cast(pa.string()))
