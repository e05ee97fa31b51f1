"""Named signals defined in any order, as most formats allow, and their translation into a circuit."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from backgraft.logic.builder import Builder
from backgraft.logic.circuit import MAX_GATES, Circuit
from backgraft.logic.ports import MAX_PORTS
from backgraft.runtime.errors import InputError

Recipe = Callable[[Builder, list[int]], int]  # from the literals of a signal's sources to its own


class _Definition(NamedTuple):
    line: int
    sources: Sequence[str]
    recipe: Recipe


@dataclass
class Netlist:
    source: str
    inputs: dict[str, int] = field(default_factory=dict)  # each with its line
    outputs: list[tuple[str, int]] = field(default_factory=list)
    definitions: dict[str, _Definition] = field(default_factory=dict)
    _least_size: int = -1  # AIGER defines its constant too

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.source}, line {line}: {message}")

    def add_input(self, name: str, line: int) -> None:
        self._require_new(name, line)
        if len(self.inputs) == MAX_PORTS:
            raise self.error(line, f"a circuit may have {MAX_PORTS:,} inputs at most")
        self.inputs[name] = line

    def define(self, name: str, line: int, sources: Sequence[str], recipe: Recipe) -> None:
        self._require_new(name, line)
        self._least_size += max(len(sources) - 1, 1)
        self.require_size(self._least_size - MAX_PORTS, line)  # a wire to an output is no gate
        self.definitions[name] = _Definition(line, sources, recipe)

    def add_output(self, name: str, line: int) -> None:
        if len(self.outputs) == MAX_PORTS:
            raise self.error(line, f"a circuit may have {MAX_PORTS:,} outputs at most")
        self.outputs.append((name, line))

    def require_size(self, n_gates: int, line: int) -> None:
        if n_gates > MAX_GATES:
            raise self.error(line, _too_large())

    def foresee(self, n_definitions: int) -> None:
        """Refuse at once, from a count in the text, what would take a minute to parse as far as the limit."""
        if n_definitions > MAX_GATES + MAX_PORTS:
            raise InputError(f"{self.source}: {_too_large()}")

    def circuit(self) -> Circuit:
        if not self.outputs:
            raise InputError(f"{self.source}: there are no outputs")
        builder = Builder(len(self.inputs), xor_gates=True)
        literals, opened = dict(zip(self.inputs, builder.inputs, strict=True)), set[str]()
        stack = [(name, definition.line) for name, definition in reversed(self.definitions.items())]
        stack = self.outputs + stack  # each with the line that asks for it
        while stack:
            name, asker = stack[-1]
            if name in literals:
                stack.pop()
                continue
            if name not in self.definitions:
                raise self.error(asker, f"nothing drives {name[:80]}")
            line, sources, recipe = self.definitions[name]
            if waiting := [(source, line) for source in sources if source not in literals]:
                if name in opened:
                    raise self.error(line, f"{name} depends on itself: a combinational loop")
                opened.add(name)
                stack += waiting
            else:
                literals[name] = recipe(builder, [literals[source] for source in sources])
                self.require_size(builder.size, line)
        names = [name for name, _ in self.outputs]
        return builder.circuit([literals[name] for name in names], list(self.inputs), names)

    def _require_new(self, name: str, line: int) -> None:
        if name in self.inputs or name in self.definitions:
            earlier = self.inputs[name] if name in self.inputs else self.definitions[name].line
            raise self.error(line, f"{name} is already defined, on line {earlier}")


def _too_large() -> str:
    return f"a circuit may have {MAX_GATES:,} gates at most"


def lines_of(text: str) -> Iterator[str]:
    """One at a time, so that a file past a limit is refused before all its lines are in memory."""
    return (match[0].rstrip("\r\n") for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def port_names(circuit: Circuit, spell: Callable[[str], str]) -> tuple[list[str], list[str]]:
    """The inputs and outputs as a format can spell them, all distinct. A name that needs no change keeps it."""
    names = [*circuit.input_names, *circuit.output_names]
    kept, chosen = {name for name in names if spell(name) == name}, dict[str, None]()
    for name in names:
        candidate, number = spell(name), 1
        while candidate in chosen or (candidate in kept and candidate != name):
            number += 1
            candidate = f"{spell(name)}_{number}"
        chosen[candidate] = None
    return list(chosen)[: circuit.n_inputs], list(chosen)[circuit.n_inputs :]
