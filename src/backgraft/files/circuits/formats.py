"""Circuit files by extension."""

import os
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from backgraft.files.atomic import write_atomically
from backgraft.files.circuits.aiger import aiger_bytes, read_aiger
from backgraft.files.circuits.blif import blif_bytes, read_blif
from backgraft.files.circuits.exports import c_bytes, dot_bytes, python_bytes
from backgraft.files.circuits.expression import parse_equations
from backgraft.files.circuits.verilog import read_verilog, verilog_bytes
from backgraft.files.text import read_text
from backgraft.logic.circuit import Circuit
from backgraft.logic.oracle import Oracle
from backgraft.logic.reference import spec_of_circuit
from backgraft.logic.spec import Spec
from backgraft.runtime.errors import InputError

CIRCUIT_READERS: dict[str, Callable[[Path], Circuit]] = {
    ".aig": read_aiger,
    ".aag": read_aiger,
    ".blif": lambda path: read_blif(path)[0],
    ".v": read_verilog,
    ".expr": lambda path: parse_equations(read_text(path), str(path)),
}
# Each takes the circuit and a name for it that is an identifier.
CIRCUIT_WRITERS: dict[str, Callable[[Circuit, str], bytes]] = {
    ".aig": partial(aiger_bytes, binary=True),
    ".aag": partial(aiger_bytes, binary=False),
    ".blif": blif_bytes,
    ".v": verilog_bytes,
    ".dot": dot_bytes,
    ".c": c_bytes,
    ".py": python_bytes,
}


def read_circuit(path: str | os.PathLike[str]) -> Circuit:
    """Read AIGER, BLIF, Verilog or equations, as the extension says."""
    return CIRCUIT_READERS[known_extension(Path(path), CIRCUIT_READERS)](Path(path))


def read_circuit_spec(path: Path) -> Spec | Oracle:
    circuit, care = read_blif(path) if path.suffix.lower() == ".blif" else (read_circuit(path), None)
    return spec_of_circuit(circuit, str(path), care)


def write_circuit(circuit: Circuit, path: str | os.PathLike[str]) -> None:
    """Write in the format that the extension says. The module or function is named after the file."""
    path = Path(path)
    name = re.sub(r"\W", "_", path.stem, flags=re.ASCII)
    content = CIRCUIT_WRITERS[known_extension(path, CIRCUIT_WRITERS)](
        circuit, name if name[0].isalpha() else f"c_{name}"
    )
    write_atomically(path, content)


def known_extension(path: Path, extensions: Collection[str]) -> str:
    if path.suffix.lower() not in extensions:
        raise InputError(f"{path}: the extension must be one of {', '.join(extensions)}")
    return path.suffix.lower()
