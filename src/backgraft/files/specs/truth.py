"""The IWLS `.truth` format: a line of 2**n zeros and ones for each output, with the last row of the table first."""

import re
from pathlib import Path

import numpy as np

from backgraft.files.circuits.netlist import lines_of
from backgraft.files.text import read_text
from backgraft.logic.bits import Words, pack
from backgraft.logic.ports import MAX_PORTS
from backgraft.logic.spec import Spec, require_enumerable
from backgraft.runtime.errors import InputError


def read_truth(path: Path) -> Spec:
    columns, n_rows = list[Words](), 0
    for number, line in enumerate(lines_of(read_text(path)), 1):
        line = line.partition("#")[0]
        if stray := re.search(r"[^01\s]", line):
            raise InputError(f"{path}, line {number}, column {stray.start() + 1}: {stray[0]!r} is neither 0 nor 1")
        if not (digits := "".join(line.split())):
            continue
        if n_rows and len(digits) != n_rows:
            raise InputError(f"{path}, line {number}: {len(digits):,} digits, but the first output has {n_rows:,}")
        n_rows = len(digits)
        if n_rows & (n_rows - 1):
            raise InputError(f"{path}, line {number}: {n_rows:,} digits, which is not a power of two. Is it cut short?")
        require_enumerable(n_rows.bit_length() - 1, str(path))
        if len(columns) == MAX_PORTS:
            raise InputError(f"{path}, line {number}: a truth table may have {MAX_PORTS:,} outputs at most")
        columns.append(pack(np.frombuffer(digits.encode(), np.uint8)[::-1] == ord("1")))
    if not columns:
        raise InputError(f"{path}: no truth table: the file is empty")
    return Spec.from_table(n_rows.bit_length() - 1, np.array(columns), source=str(path))
