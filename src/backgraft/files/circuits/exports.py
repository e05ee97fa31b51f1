"""A circuit as C, as Python and as a Graphviz drawing."""

import re

from backgraft.files.circuits.netlist import port_names
from backgraft.logic.circuit import KIND_NAMES, NOT, TRUE, Circuit
from backgraft.logic.equations import gate_text, literal_texts, wire_names
from backgraft.runtime.names import clean_names
from backgraft.runtime.wording import graphviz_string

_PYTHON_INVERSE = "(1 ^ {})"  # `~` would make -1 of 0


def c_bytes(circuit: Circuit, name: str) -> bytes:
    """Names appear only behind a prefix, where no keyword or macro can clash with them."""
    inputs, outputs = port_names(circuit, lambda port: re.sub(r"\W", "_", port, flags=re.ASCII))
    inputs, outputs = [f"{name}_in_{port}" for port in inputs], [f"{name}_out_{port}" for port in outputs]
    wires = wire_names(circuit, [])
    texts = literal_texts([*(f"in[{port}]" for port in inputs), *wires], "UINT64_C(0)", "UINT64_MAX")
    lines = ["#include <stdint.h>", ""]
    lines += [f"enum {{ {', '.join(ports)} }};" for ports in (inputs, outputs) if ports]
    lines += ["", "/* Each of the 64 bit positions is a separate row. For one row, use bit 0. */"]
    lines += [f"void {name}_evaluate(const uint64_t *in, uint64_t *out) {{", "    (void)in;"]
    for wire, (kind, a, b) in zip(wires, circuit.gates.tolist(), strict=True):
        lines.append(f"    const uint64_t {wire} = {gate_text(kind, texts[a], texts[b])};")
    lines += [f"    out[{port}] = {texts[literal]};" for port, literal in zip(outputs, circuit.outputs, strict=True)]
    return "\n".join([*lines, "}", ""]).encode()


def python_bytes(circuit: Circuit, name: str) -> bytes:
    inputs = clean_names(circuit.input_names)
    wires = wire_names(circuit, inputs)
    texts = literal_texts([*inputs, *wires], "0", "1", _PYTHON_INVERSE)
    lines = [f"INPUTS = {circuit.input_names!r}", f"OUTPUTS = {circuit.output_names!r}", "", ""]
    lines.append(f"def {clean_names([name], ['INPUTS', 'OUTPUTS'])[0]}({', '.join(inputs)}):")
    lines.append('    """Each input is 0 or 1, or a NumPy array of them. The results are in the order of OUTPUTS."""')
    for wire, (kind, a, b) in zip(wires, circuit.gates.tolist(), strict=True):
        lines.append(f"    {wire} = {gate_text(kind, texts[a], texts[b], _PYTHON_INVERSE)}")
    lines.append(f"    return {', '.join(texts[literal] for literal in circuit.outputs)}")
    return "\n".join([*lines, ""]).encode()


def dot_bytes(circuit: Circuit, name: str) -> bytes:
    """An inverted literal is a dashed edge that ends in a bubble."""
    lines = [f"digraph {graphviz_string(name)} {{", "  rankdir=LR;"]
    if (circuit.gates[:, 1:] <= TRUE).any() or (circuit.outputs <= TRUE).any():
        lines.append('  n0 [label="0", shape=plaintext];')
    for prefix, start, names, rank in (("n", 1, circuit.input_names, "source"), ("o", 0, circuit.output_names, "sink")):
        boxes = [f"    {prefix}{k} [label={graphviz_string(port)}, shape=box];" for k, port in enumerate(names, start)]
        lines += [f"  {{ rank={rank};", *boxes, "  }"]
    for node, (kind, a, b) in enumerate(circuit.gates.tolist(), 1 + circuit.n_inputs):
        lines.append(f'  n{node} [label="{KIND_NAMES[kind]}"];')
        lines += [_edge(literal, f"n{node}") for literal in ([a] if kind == NOT else [a, b])]
    lines += [_edge(literal, f"o{index}") for index, literal in enumerate(circuit.outputs.tolist())]
    return "\n".join([*lines, "}", ""]).encode()


def _edge(literal: int, head: str) -> str:
    return f"  n{literal >> 1} -> {head}{' [style=dashed, arrowhead=odot]' * (literal & 1)};"
