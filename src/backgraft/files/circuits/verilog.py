"""One Verilog module of continuous assignments and gate primitives on single bits."""

import re
import textwrap
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from backgraft.files.circuits.expression import NAME, VERILOG, define, plain_name
from backgraft.files.circuits.netlist import Netlist, port_names
from backgraft.files.text import read_text
from backgraft.logic.circuit import Circuit
from backgraft.logic.equations import gate_text, literal_texts, wire_names
from backgraft.logic.ports import MAX_PORTS

# Verilog's reserved words, and those of SystemVerilog that could well name a signal.
_KEYWORDS = frozenset(
    """always and assign automatic begin buf bufif0 bufif1 case casex casez cell cmos config deassign default defparam
    design disable edge else end endcase endconfig endfunction endgenerate endmodule endprimitive endspecify endtable
    endtask event for force forever fork function generate genvar highz0 highz1 if ifnone incdir include initial inout
    input instance integer join large liblist library localparam macromodule medium module nand negedge nmos nor
    noshowcancelled not notif0 notif1 or output parameter pmos posedge primitive pull0 pull1 pulldown pullup
    pulsestyle_ondetect pulsestyle_onevent rcmos real realtime reg release repeat rnmos rpmos rtran rtranif0 rtranif1
    scalared showcancelled signed small specify specparam strong0 strong1 supply0 supply1 table task time tran tranif0
    tranif1 tri tri0 tri1 triand trior trireg unsigned use uwire vectored wait wand weak0 weak1 while wire wor xnor xor
    alias assert bind bit break byte class const continue cover cross dist do enum expect export final global import
    inside int let local logic new null package priority program property rand ref return sequence soft static string
    strong struct super this type union unique var void weak with""".split()  # noqa: SIM905
)
_PIECE = re.compile(
    r"(//[^\n]*|/\*.*?(?:\*/|\Z)|\(\*[^)].*?(?:\*\)|\Z)|`timescale[^\n]*)|\\\S+|;|[^;/(`\\]+|.", re.DOTALL
)
_PORT = re.compile(rf"\[\s*([0-9]{{1,9}})\s*:\s*([0-9]{{1,9}})\s*\]|{NAME}")
_INSTANCE = re.compile(rf"\s*(?:#\s*[0-9]+\s*)?(?:(?>{NAME})\s*)?\(\s*((?>{NAME}))\s*,(.*)\)\s*", re.DOTALL)
_PIN = re.compile(r"(?:\\\S+|[^,])+")  # any expression; an escaped name may hold commas
_PRIMITIVES = {"and": "&", "or": "|", "xor": "^", "buf": "", "nand": "&", "nor": "|", "xnor": "^", "not": ""}


def read_verilog(path: Path) -> Circuit:
    netlist, order, line, n_bits = Netlist(str(path)), dict[str, int](), 1, 0
    ports: dict[str, tuple[str, list[str], int]] = {}  # each port's direction, bits and line
    netlist.foresee((text := read_text(path)).count("assign "))
    statements = _statements(text)
    for line, statement in statements:
        keyword, rest = re.findall(r"(\w*)(.*)", statement, re.DOTALL)[0]
        if keyword == "endmodule":
            for start, later in chain([(line, rest)], statements):
                if second := re.search(r"\bmodule\b", later):
                    start += later.count("\n", 0, second.start())
                    raise netlist.error(start, "a second module: the file must hold one, flattened")
            for name in sorted(ports, key=lambda name: order.get(name, len(order))):
                direction, bits, number = ports[name]
                for bit in bits:
                    (netlist.add_input if direction == "input" else netlist.add_output)(bit, number)
            return netlist.circuit()
        if keyword in ("module", "input", "output"):
            declaration = rest.partition("(")[2] if keyword == "module" else statement
            for name, direction, bits in _ports(declaration, netlist, line):
                if (n_bits := n_bits + len(bits) * bool(direction)) > 2 * MAX_PORTS:
                    raise netlist.error(line, f"a circuit may have {MAX_PORTS:,} inputs or outputs at most")
                order.setdefault(name, len(order))
                ports |= {name: (direction, bits, line)} if direction else {}
        elif keyword in ("assign", "wire") and (match := re.fullmatch(rf"\s*({NAME})\s*=(.*)", rest, re.DOTALL)):
            define(netlist, plain_name(match[1]), match[2], line, VERILOG)
        elif keyword in _PRIMITIVES and (match := _INSTANCE.fullmatch(rest)):
            inverse = "~" * (keyword.startswith("n") or keyword == "xnor")
            value = _PRIMITIVES[keyword].join(f"({pin} )" for pin in _PIN.findall(match[2]))
            define(netlist, plain_name(match[1]), f"{inverse}({value})", line, VERILOG)
        elif keyword != "wire" or "=" in rest:
            raise netlist.error(line, f"{statement[:30]!r}: only assignments and gates on single bits can be read")
    raise netlist.error(line, "the file stops without endmodule: is it cut short?")


def _statements(text: str) -> Iterator[tuple[int, str]]:
    pieces, line, start = list[str](), 1, 0
    for match in _PIECE.finditer(text + "\n;"):
        piece = match[0]
        if piece == ";":
            if start:
                yield start, "".join(pieces).lstrip()
            pieces, start = [], 0
        else:
            pieces.append(" " + "\n" * piece.count("\n") if match[1] else piece)
            if not start and pieces[-1].strip():
                start = line + piece[: -len(piece.lstrip())].count("\n")
            line += piece.count("\n")


def _ports(text: str, netlist: Netlist, line: int) -> Iterator[tuple[str, str, list[str]]]:
    """Each name in a port list or declaration, with its direction if one is given, and its bits from the lowest."""
    direction, places = "", range(0)
    for match in _PORT.finditer(re.sub(r"\b(input|output|wire)\[", r"\1 [", text)):
        if match[0] in ("input", "output"):
            direction, places = match[0], range(0)
        elif match[1]:
            places = range(min(int(match[1]), int(match[2])), max(int(match[1]), int(match[2])) + 1)
            if len(places) > MAX_PORTS:
                raise netlist.error(line, f"a port may have {MAX_PORTS:,} bits at most")
        elif match[0] not in ("wire", "logic", "signed", "reg"):
            name = plain_name(match[0])
            yield name, direction, [f"{name}[{place}]" for place in places] or [name]


def verilog_bytes(circuit: Circuit, name: str) -> bytes:
    """Ports are declared in the old style, which every tool reads."""
    ports = port_names(circuit, lambda port: re.sub(r"[^!-~]", "_", port) or "_")
    inputs, outputs = ([_escaped(port) for port in names] for names in ports)
    wires = wire_names(circuit, [*inputs, *outputs])
    texts = literal_texts([*inputs, *wires], "1'b0", "1'b1")
    lines = [_wrapped(f"module {_escaped(name)}({', '.join([*inputs, *outputs])});", "")]
    for keyword, names in (("input", inputs), ("output", outputs), ("wire", wires)):
        lines += [_wrapped(f"{keyword} {', '.join(names)};", "  ")] if names else []
    values = [gate_text(kind, texts[a], texts[b]) for kind, a, b in circuit.gates.tolist()]
    values += [texts[literal] for literal in circuit.outputs.tolist()]
    lines += map("  assign {} = {};".format, [*wires, *outputs], values)
    return "\n".join([*lines, "endmodule", ""]).encode()


def _escaped(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][\w$]*", name) and name not in _KEYWORDS else f"\\{name} "


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        text, 100, initial_indent=indent, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
