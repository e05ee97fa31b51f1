"""A circuit as equations over `&`, `|`, `^` and `~`, which Python, C and Verilog all read alike."""

from collections import Counter
from collections.abc import Sequence

from backgraft.logic.circuit import AND, NAND, NOR, NOT, OR, XNOR, XOR, Circuit
from backgraft.runtime.names import clean_names

_SIGNS = {AND: "&", NAND: "&", OR: "|", NOR: "|", XOR: "^", XNOR: "^"}
_LONGEST_TERM = 60  # characters; a longer one gets a line of its own


def gate_text(kind: int, first: str, second: str, inverse: str = "~{}") -> str:
    """One gate, given the text of its inputs."""
    if kind == NOT:
        return inverse.format(first)
    text = f"{first} {_SIGNS[kind]} {second}"
    return inverse.format(f"({text})") if kind & 1 else text


def literal_texts(nodes: Sequence[str], false: str, true: str, inverse: str = "~{}") -> list[str]:
    """The text of every literal, given the names of the inputs and the gates."""
    return [false, true, *(text for name in nodes for text in (name, inverse.format(name)))]


def wire_names(circuit: Circuit, ports: Sequence[str], prefix: str = "n") -> list[str]:
    """A name for each gate that no port has."""
    while any(port.startswith(prefix) and port[len(prefix) :].isdigit() for port in ports):
        prefix += "_"
    return [f"{prefix}{number}" for number in range(1, 1 + circuit.size)]


def port_identifiers(inputs: Sequence[str], outputs: Sequence[str]) -> tuple[str, ...]:
    """How formulas spell the inputs and then the outputs. An input's spelling does not depend on the outputs."""
    return clean_names([*clean_names(inputs), *outputs])


def equations(circuit: Circuit) -> str:
    """A line for each shared gate, named `_1`, `_2` and so on, and for each output. A lone formula stands bare."""
    names = port_identifiers(circuit.input_names, circuit.output_names)
    ends = set((circuit.outputs >> 1).tolist())
    uses = Counter((circuit.outputs >> 1).tolist())
    for kind, a, b in circuit.gates.tolist():
        uses.update([a >> 1] if kind == NOT else [a >> 1, b >> 1])
    wires, lines = iter(wire_names(circuit, names, "_")), []
    terms = [("0", "", 0), *((name, "", 0) for name in names[: circuit.n_inputs])]  # text, outer sign, inverted

    def operand(literal: int, within: str) -> str:
        text, sign, inverted = terms[literal >> 1]
        if literal < 2:
            return str(literal)
        if inverted ^ literal & 1:
            return f"~({text})" if sign else f"~{text}"
        return f"({text})" if sign and within not in (sign, "") else text

    for node, (kind, a, b) in enumerate(circuit.gates.tolist(), len(terms)):
        if kind == AND and all(one & 1 ^ terms[one >> 1][2] for one in (a, b)):
            kind, a, b = NOR, a ^ 1, b ^ 1  # the same gate, with fewer signs to read
        sign = _SIGNS.get(kind, "")
        terms.append((f"{operand(a, sign)} {sign} {operand(b, sign)}" if sign else operand(a, "~"), sign, kind & 1))
        if uses[node] > 1 or (len(terms[node][0]) > _LONGEST_TERM and node not in ends):
            wire, flip = next(wires), kind & 1 if sign else 0
            lines.append(f"{wire} = {operand(2 * node + flip, '')}")
            terms[node] = (wire, "", flip)
    outputs = [operand(literal, "") for literal in circuit.outputs.tolist()]
    if len(outputs) == 1 and not lines:
        return outputs[0]
    return "\n".join([*lines, *map("{} = {}".format, names[circuit.n_inputs :], outputs)])
