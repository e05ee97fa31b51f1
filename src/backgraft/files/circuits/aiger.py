"""Combinational AIGER, binary (`.aig`) and ASCII (`.aag`), with its symbol table."""

import io
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from backgraft.files.circuits.netlist import Netlist
from backgraft.files.text import decode, read_bytes
from backgraft.logic.builder import Builder, rebuilt
from backgraft.logic.circuit import FALSE, MAX_GATES, Circuit
from backgraft.logic.ports import MAX_PORTS
from backgraft.runtime.errors import InputError

_SYMBOL = re.compile(r"([io])([0-9]{1,9}) (.*)")


def read_aiger(path: Path) -> Circuit:
    content = read_bytes(path)
    binary = content.startswith(b"aig ")
    reader = _Reader(io.BytesIO(content if binary else decode(content).encode()), Netlist(str(path)))
    return reader.read(binary)


class _Reader:
    def __init__(self, stream: io.BytesIO, netlist: Netlist) -> None:
        self._stream, self._netlist, self._line, self._last_literal = stream, netlist, 0, 0

    def read(self, binary: bool) -> Circuit:
        netlist = self._netlist
        n_inputs, n_outputs, n_gates = self._header()
        netlist.define("literal 0", 1, [], lambda *_: FALSE)
        for index in range(n_inputs):
            literal = 2 * index + 2 if binary else self._numbers(1, "an input")[0]
            netlist.add_input(self._defined(literal), self._line)
        for index in range(n_outputs):
            literals = self._numbers(1, "an output")
            netlist.define(f"output {index}", self._line, _signals(literals), partial(_conjunction, literals))
            netlist.add_output(f"output {index}", self._line)
        for index in range(n_gates):
            gate, *literals = self._packed(2 * (1 + n_inputs + index)) if binary else self._numbers(3, "a gate")
            netlist.define(self._defined(gate), self._line, _signals(literals), partial(_conjunction, literals))
        names = self._symbols(
            {"i": [f"x{k}" for k in range(n_inputs)], "o": [f"y{k}" for k in range(n_outputs)]}, binary
        )
        return replace(netlist.circuit(), input_names=tuple(names["i"]), output_names=tuple(names["o"]))

    def _header(self) -> tuple[int, int, int]:
        words, self._line = self._stream.readline().split(), 1
        if len(words) < 6 or words[0] not in (b"aig", b"aag") or not all(map(_is_number, words[1:])):
            raise self._error("an AIGER file starts with aig or aag and five numbers")
        last, n_inputs, n_latches, n_outputs, n_gates, *properties = map(int, words[1:])
        self._last_literal = 2 * last + 1
        if n_latches:
            raise self._error(f"there are latches ({n_latches:,}), but the circuit must be combinational")
        if any(properties):
            raise self._error("there are model-checking properties, but only plain outputs can be read")
        if max(n_inputs, n_outputs) > MAX_PORTS or n_gates > MAX_GATES:
            raise self._error(f"a circuit may have {MAX_PORTS:,} inputs or outputs and {MAX_GATES:,} gates at most")
        return n_inputs, n_outputs, n_gates

    def _numbers(self, count: int, what: str) -> list[int]:
        text = self._stream.readline()
        self._line += 1
        if len(words := text.split()) != count or not all(map(_is_number, words)):
            ending = "" if text.endswith(b"\n") else ": the file is cut short"
            raise self._error(f"expected {count} number{'s' * (count > 1)} for {what}{ending}")
        if not text[-1:].isspace() and 0 < 10 * int(words[-1]) <= self._last_literal:
            raise self._error("the line has no end, so its last number may be cut short")
        return [int(word) for word in words]

    def _packed(self, gate: int) -> list[int]:
        """A gate's literal and its two sources, which are stored as differences, seven bits to the byte."""
        literals = [gate]
        for _ in range(2):
            difference, shift = 0, 0
            while (byte := self._stream.read(1)) and byte[0] & 0x80 and shift < 64:
                difference, shift = difference | (byte[0] & 0x7F) << shift, shift + 7
            if not byte:
                raise InputError(f"{self._netlist.source}, byte {self._stream.tell():,}: the file is cut short")
            literals.append(literals[-1] - (difference | byte[0] << shift))
        if literals[-1] < 0:
            raise InputError(f"{self._netlist.source}, byte {self._stream.tell():,}: a gate reads a negative literal")
        return literals

    def _symbols(self, names: dict[str, list[str]], binary: bool) -> dict[str, list[str]]:
        for text in self._stream:
            self._line += 1
            if (line := decode(text).rstrip("\r\n")).startswith("c"):
                break
            if binary and not text.endswith(b"\n"):  # only a file that was typed may lack its last line end
                raise InputError(f"{self._netlist.source}, byte {self._stream.tell():,}: the names are cut short")
            if (match := _SYMBOL.fullmatch(line)) and int(match[2]) < len(names[match[1]]):
                names[match[1]][int(match[2])] = match[3]
            elif line.strip():
                raise self._error(f"{line[:40]!r} is more than the header announces")
        return names

    def _defined(self, literal: int) -> str:
        if literal & 1:
            raise self._error(f"the literal {literal} is odd, so it cannot be an input or a gate")
        return f"literal {literal}"

    def _error(self, message: str) -> InputError:
        return self._netlist.error(self._line, message)


def _is_number(word: bytes) -> bool:
    return word.isdigit() and len(word) < 19


def _signals(literals: list[int]) -> list[str]:
    return [f"literal {literal & ~1}" for literal in literals]


def _conjunction(literals: list[int], builder: Builder, sources: list[int]) -> int:
    return builder.all_of(source ^ literal & 1 for source, literal in zip(sources, literals, strict=True))


def aiger_bytes(circuit: Circuit, _name: str, *, binary: bool) -> bytes:
    """AIGER has only ANDs, so an XOR is written as three."""
    circuit = rebuilt(circuit)
    n_inputs, content = circuit.n_inputs, bytearray()
    lines = [f"{'aig' if binary else 'aag'} {n_inputs + circuit.size} {n_inputs} 0 {circuit.n_outputs} {circuit.size}"]
    lines += map(str, [*([] if binary else range(2, 2 * n_inputs + 2, 2)), *circuit.outputs])
    content += "".join(f"{line}\n" for line in lines).encode()
    for node, (_, *sources) in enumerate(circuit.gates.tolist(), 1 + n_inputs):
        low, high = sorted(sources)
        content += _varint(2 * node - high) + _varint(high - low) if binary else f"{2 * node} {high} {low}\n".encode()
    for letter, names in (("i", circuit.input_names), ("o", circuit.output_names)):
        content += "".join(f"{letter}{k} {' '.join(name.splitlines())}\n" for k, name in enumerate(names)).encode()
    return bytes(content)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
