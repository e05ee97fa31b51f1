"""Model files: versioned JSON that names its operators, so that it opens in later releases."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from backgraft.files.atomic import write_atomically
from backgraft.files.text import read_text
from backgraft.formula.formula import Formula
from backgraft.formula.operators import ARITY, CONSTANT, VARIABLE
from backgraft.formula.program import Program
from backgraft.regression.problem import Fit, FrontEntry
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import is_usable

FORMAT, VERSION = "backgraft-formula", 1
_Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


@dataclass(frozen=True)
class Model:
    """What a model file holds."""

    formula: Formula  # the chosen one
    front: tuple[FrontEntry, ...]
    target: str | None
    expected_rmse: float | None
    expected_r2: float | None


class _Stamp(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Entry(msgspec.Struct):
    rmse: float | None  # JSON spells a value that is not finite as null
    r2: float | None
    nodes: Annotated[list[str], msgspec.Meta(min_length=1)]
    left: list[_Index]
    right: list[_Index]
    constants: list[float]


class _Document(_Stamp, kw_only=True):
    formula: str | None  # for people who open the file; loading reads the nodes, and checks that the two agree
    target: str | None
    names: list[str]
    labels: list[str]
    expected_rmse: float | None
    expected_r2: float | None
    chosen: _Index
    front: list[_Entry]


def save_model(path: str | Path, fit: Fit, target: str | None = None) -> None:
    formula = fit.chosen.formula
    document = _Document(
        FORMAT,
        VERSION,
        formula=str(formula) if formula.is_readable else None,
        target=target,
        names=list(formula.names),
        labels=list(formula.labels),
        expected_rmse=fit.expected_rmse,
        expected_r2=fit.expected_r2,
        chosen=fit.front.index(fit.chosen),
        front=list(map(_stored, fit.front)),
    )
    write_atomically(Path(path), msgspec.json.encode(document, enc_hook=float) + b"\n")


def _stored(entry: FrontEntry) -> _Entry:
    program = entry.formula.program
    arrays = program.left.tolist(), program.right.tolist(), program.constants.tolist()
    return _Entry(entry.rmse, entry.r2, program.operator_names(), *arrays)


def load_model(path: str | Path) -> Model:
    """Open a model file. It holds only data, and nothing in it is run."""
    text = read_text(Path(path))
    try:
        stamp = msgspec.json.decode(text, type=_Stamp)
        if stamp.format != FORMAT or stamp.version < 1:
            raise InputError(f"{path}: not a backgraft model file")
        if stamp.version > VERSION:
            raise InputError(f"{path}: this model has format version {stamp.version}, so it needs a newer backgraft")
        return _restored(msgspec.json.decode(text, type=_Document))
    except InputError:
        raise
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not a backgraft model file: {error}") from error


def _restored(document: _Document) -> Model:
    names = document.names
    # Exports paste these names into code.
    if not all(map(is_usable, names)):
        raise ValueError("the variables must be identifiers")
    if not len(names) == len(set(names)) == len(document.labels) == len(set(document.labels)):
        raise ValueError("the variables must be distinct, with a label of their own each")
    if document.chosen >= len(document.front):
        raise ValueError("the chosen formula is not in the front")
    front = tuple(
        FrontEntry(
            Formula(_checked_program(entry, len(names)), names, document.labels),
            math.nan if entry.rmse is None else entry.rmse,
            math.nan if entry.r2 is None else entry.r2,
        )
        for entry in document.front
    )
    formula = front[document.chosen].formula
    if document.formula is not None and not _spells(document.formula, formula):
        raise ValueError("the formula's text and its nodes disagree, so one of them was changed after the fit")
    return Model(formula, front, document.target, document.expected_rmse, document.expected_r2)


def _spells(text: str, formula: Formula) -> bool:
    """The text is parsed if need be, because another release may have printed the same formula differently."""
    try:
        return text == str(formula) or Formula.parse(text, formula.names) == formula
    except InputError:
        return False


def _checked_program(entry: _Entry, columns: int) -> Program:
    if not len(entry.nodes) == len(entry.left) == len(entry.right) == len(entry.constants):
        raise ValueError("a formula's lists differ in length")
    try:
        program = Program.from_names(entry.nodes, entry.left, entry.right, entry.constants)
    except KeyError as error:
        raise ValueError(f"unknown operator {error}") from None
    bounds = np.where(program.ops == VARIABLE, columns, np.arange(len(program)))
    is_linked = (program.left < bounds) & np.where(
        ARITY[program.ops] == 2, program.right < bounds, program.right == program.left
    )
    is_valid = (program.ops == CONSTANT) | (is_linked & (program.constants == 0))
    if not is_valid.all():
        raise ValueError(f"node {np.argmin(is_valid)} refers to a node or column that does not come before it")
    return program
