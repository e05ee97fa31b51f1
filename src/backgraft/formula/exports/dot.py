"""A formula as a Graphviz graph."""

from collections.abc import Iterator, Mapping, Sequence

from backgraft.formula.operators import ADD, ARITY, CONSTANT, MUL, VARIABLE
from backgraft.formula.program import Program, live_nodes
from backgraft.formula.text.writing import Notation, write
from backgraft.runtime.wording import graphviz_string


def dot_graph(programs: Mapping[str, Program], labels: Sequence[str], digits: int | None = None) -> str:
    """A tree for each program, its output on top. It hangs under its key, unless that is empty."""
    lines = ["ordering=out;", "edge [dir=back];"]
    definitions = dict.fromkeys(custom.text for program in programs.values() for custom in program.used_customs)
    if definitions:
        lines.append(f"label={graphviz_string(*definitions)};")
    for place, (title, program) in enumerate(programs.items()):
        prefix = "n" if len(programs) == 1 else f"f{place}n"
        lines += _nodes(program, prefix, labels, Notation(digits))
        if title:
            lines += [
                f"f{place} [label={graphviz_string(title)}, shape=plain];",
                f"f{place} -> {prefix}{len(program) - 1};",
            ]
    return "\n    ".join(["digraph formula {", *lines]) + "\n}\n"


def _nodes(program: Program, prefix: str, labels: Sequence[str], notation: Notation) -> Iterator[str]:
    table = program.table
    for node, op, *arguments in live_nodes(program):
        if op == VARIABLE:
            yield f"{prefix}{node} [label={graphviz_string(labels[arguments[0]])}, shape=box];"
        elif op == CONSTANT:
            alone = Program.from_names(["constant"], [0], [0], program.constants[node : node + 1])
            yield f"{prefix}{node} [label={graphviz_string(write(alone, labels, notation).result)}, shape=plaintext];"
        else:
            symbol = next((alias for alias in table[op].aliases if not alias.isalpha()), table[op].name)
            yield f"{prefix}{node} [label={graphviz_string(symbol)}];"
            for side, argument in enumerate(arguments[: ARITY[op]]):
                # Graphviz keeps a tree's edges in order, but not always those of shared nodes.
                port = f" [tailport={('sw', 'se')[side]}]" if ARITY[op] == 2 and op not in (ADD, MUL) else ""
                yield f"{prefix}{node} -> {prefix}{argument}{port};"
