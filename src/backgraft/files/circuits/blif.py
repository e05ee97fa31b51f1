"""Flat, combinational BLIF: `.names` covers, and don't cares in an `.exdc` section."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from backgraft.files.circuits.netlist import Netlist, lines_of, port_names
from backgraft.files.text import read_text
from backgraft.logic.builder import Builder
from backgraft.logic.circuit import FALSE, KIND_NAMES, NOT, TRUE, Circuit
from backgraft.logic.covers import factored
from backgraft.logic.equations import wire_names

_SEQUENTIAL = (".latch", ".mlatch", ".start_kiss")
_HIERARCHICAL = (".subckt", ".gate", ".search", ".blackbox")
_IGNORED = re.compile(r"\.(model|area|delay|wire|default|input_|output_|max_input|clock|cycle|attr|param|cname)")


@dataclass
class _Cover:
    width: int
    cubes: list[str] = field(default_factory=list)
    value: str = ""  # of the output on those cubes
    n_literals: int = 0

    def __call__(self, builder: Builder, sources: list[int]) -> int:
        """A plain gate stays what it is, so that a netlist of NANDs, say, keeps its size."""
        if self.width in (1, 2):
            rows = [f"{row & 1}{row >> 1}" for row in range(4)]
            hits = [
                any(all(c in ("-", bit) for c, bit in zip(cube, row, strict=False)) for cube in self.cubes)
                for row in rows
            ]
            kind = sum(1 << row for row, hit in enumerate(hits) if hit != (self.value == "0"))
            if kind in KIND_NAMES:
                return builder.verbatim(kind, sources[0], sources[0 if kind == NOT else -1])
        cubes = [
            frozenset(source ^ (mark == "0") for source, mark in zip(sources, cube, strict=True) if mark != "-")
            for cube in self.cubes
        ]
        return factored(builder, cubes, builder.or_) ^ (self.value == "0")


def read_blif(path: Path) -> tuple[Circuit, Circuit | None]:
    """The circuit and, if it has don't cares, the circuit of the rows on which each output matters."""
    main = netlist = Netlist(str(path))
    text, cover, number = read_text(path), None, 0
    netlist.foresee(text.count(".names"))
    for number, (keyword, *words) in _statements(text):
        if not keyword.startswith("."):
            _add_cube(cover, [keyword, *words], netlist, number)
            continue
        keyword, cover = keyword.lower(), None
        if keyword == ".end":
            return main.circuit(), None if netlist is main else _care(main, netlist)
        if keyword == ".inputs":
            for name in words:
                netlist.add_input(name, number)
        elif keyword == ".outputs":
            for name in words:
                netlist.add_output(name, number)
        elif keyword == ".names" and words:
            cover = _Cover(len(words) - 1)
            netlist.define(words[-1], number, words[:-1], cover)
        elif keyword == ".exdc":
            netlist = Netlist(str(path))
        elif keyword in _SEQUENTIAL:
            raise netlist.error(number, f"{keyword}: there are latches, but the circuit must be combinational")
        elif keyword in _HIERARCHICAL:
            raise netlist.error(number, f"{keyword}: the circuit must be flat and made of .names alone")
        elif not _IGNORED.match(keyword):
            raise netlist.error(number, f"{keyword[:40]} is unknown or incomplete")
    raise netlist.error(max(number, 1), "the file stops without .end: is it cut short?")


def _statements(text: str) -> Iterator[tuple[int, list[str]]]:
    words, start = list[str](), 0
    for number, line in enumerate(lines_of(text), 1):
        line, start = line.partition("#")[0].rstrip(), start if words else number
        words += line.removesuffix("\\").split()
        if words and not line.endswith("\\"):
            yield start, words
            words = []


def _add_cube(cover: _Cover | None, words: list[str], netlist: Netlist, number: int) -> None:
    if cover is None:
        raise netlist.error(number, f"{words[0][:40]!r} is neither a keyword nor a row under .names")
    row = "".join(words)
    if len(row) != cover.width + 1 or not re.fullmatch("[-01]*[01]", row):
        raise netlist.error(number, f"expected {cover.width} of 0, 1 and -, and then 0 or 1")
    if cover.value not in ("", row[-1]):
        raise netlist.error(number, "the rows of one .names must all end in 1 or all in 0")
    cover.n_literals += len(row) - row.count("-")
    netlist.require_size(cover.n_literals, number)
    cover.value = row[-1]
    cover.cubes.append(row[:-1])


def _care(main: Netlist, free: Netlist) -> Circuit:
    free.inputs, free.outputs = main.inputs, main.outputs
    for name, line in main.outputs:
        if name not in free.definitions and name not in main.inputs:
            free.define(name, line, [], lambda *_: FALSE)
    circuit = free.circuit()
    circuit.outputs[[name in main.inputs for name in circuit.output_names]] = FALSE
    return replace(circuit, outputs=circuit.outputs ^ 1)


def blif_bytes(circuit: Circuit, name: str) -> bytes:
    inputs, outputs = port_names(circuit, lambda port: re.sub(r"[\s#\\=]", "_", port) or "_")
    wires = wire_names(circuit, [*inputs, *outputs])
    nodes = [wire_names(circuit, [*inputs, *outputs, *wires], "zero")[0] if wires else "", *inputs, *wires]
    for index, literal in enumerate(circuit.outputs.tolist()):
        node = literal >> 1
        if node > circuit.n_inputs and not literal & 1 and nodes[node] == wires[node - 1 - circuit.n_inputs]:
            nodes[node] = outputs[index]  # the gate drives the port, with no buffer between
        elif (
            0 < node <= circuit.n_inputs
            and not literal & 1
            and circuit.input_names[node - 1] == circuit.output_names[index]
        ):
            outputs[index] = nodes[node]
    lines = [f".model {name}", " ".join([".inputs", *inputs]), " ".join([".outputs", *outputs])]
    if (circuit.gates[:, 1:] <= TRUE).any():
        lines.append(f".names {nodes[0]}")
    for node, (kind, a, b) in enumerate(circuit.gates.tolist(), 1 + circuit.n_inputs):
        sources = dict.fromkeys([a >> 1, b >> 1])
        values = [(0, 0), (1, 1)] if len(sources) == 1 else [(0, 0), (0, 1), (1, 0), (1, 1)]
        ones = [(x, y) for x, y in values if kind >> (x ^ a & 1) + 2 * (y ^ b & 1) & 1]
        lines.append(" ".join([".names", *(nodes[source] for source in sources if ones), nodes[node]]))
        lines += ["".join(map(str, row[: len(sources)])) + " 1" for row in ones]
    for port, literal in zip(outputs, circuit.outputs.tolist(), strict=True):
        if literal in (FALSE, TRUE):
            lines += [f".names {port}", *["1"] * literal]
        elif nodes[literal >> 1] != port:
            lines += [f".names {nodes[literal >> 1]} {port}", f"{1 - (literal & 1)} 1"]
    return "\n".join([*lines, ".end", ""]).encode()
