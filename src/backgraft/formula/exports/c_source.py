"""A formula as a C99 function that needs only math.h."""

import re
from collections.abc import Mapping, Sequence

from backgraft.formula.operators import Operator
from backgraft.formula.program import CustomOperator, Program, used_columns, used_operators
from backgraft.formula.text.writing import Notation, Phrase, write
from backgraft.runtime.names import clean_names

# Keywords of C and C++, what math.h and compilers define as macros, and the functions that the code calls.
_KEYWORDS = """alignas alignof asm auto bitand bitor bool case catch char compl concept const const_cast consteval
constexpr constinit decltype default delete do double dynamic_cast enum explicit export extern false float friend goto
inline int long mutable namespace new noexcept nullptr operator private protected public register reinterpret_cast
requires restrict short signed sizeof static static_assert static_cast struct switch template this thread_local throw
true typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t xor
errno i386 linux math_errhandling unix asin acos atan fabs pow"""
_MACROS = r"(FP|M|MATH|HUGE|FLT|DBL|LDBL|INT|op)_\w*|_\w*|S?NAN[FL]?|INFINITY|MAXFLOAT|NULL|DOMAIN|(OVER|UNDER)FLOW"
_RESERVED = re.compile("|".join([*_KEYWORDS.split(), _MACROS]))


class _C(Notation):
    def apply(self, operator: Operator, arguments: Sequence[Phrase]) -> Phrase:
        texts = ", ".join(argument.text for argument in arguments)
        if _needs_helper(operator):
            return Phrase(f"{_helper_name(operator)}({texts})")
        spelling = operator.spelling("c")
        if spelling.endswith(")"):
            return Phrase(spelling.format(*(argument.text for argument in arguments)))
        return Phrase(spelling.format(*self.operands(operator, arguments)), operator.precedence)


_NOTATION = _C(is_tidy=False)


def c_source(
    programs: Mapping[str, Program], names: Sequence[str], meanings: Mapping[str, str], remarks: Sequence[str] = ()
) -> str:
    """A function for each program, under its key. All take the variables that any of them uses."""
    identifiers, columns = _identifiers(names), used_columns(programs.values())
    legend = [
        f"{identifiers[column]}: {meanings.get(names[column], repr(names[column]))}"
        for column in columns
        if names[column] in meanings or names[column] != identifiers[column]
    ]
    # The full stop keeps a backslash, or the trigraph of one, from drawing the next line into the comment.
    comments = [f"// {' '.join(line.splitlines())}.\n" for line in (*remarks, *legend)]
    parameters = ", ".join(f"double {identifiers[column]}" for column in columns) or "void"
    functions = [
        _function(f"double {name}({parameters})", program, identifiers, {*columns} - {*used_columns([program])})
        for name, program in programs.items()
    ]
    helpers = [_helper(operator) for operator in used_operators(programs.values()) if _needs_helper(operator)]
    return "\n".join(["#include <math.h>\n", *helpers, "".join(comments) + "\n".join(functions)])


def _identifiers(names: Sequence[str]) -> tuple[str, ...]:
    spelt = [_ascii(name) for name in names]
    safe = [f"x_{name}" if _RESERVED.fullmatch(name) else name for name in spelt]
    return clean_names(safe)


def _ascii(name: str) -> str:
    return "".join(letter if letter.isascii() else f"u{ord(letter):04x}" for letter in name)


def _function(head: str, program: Program, names: Sequence[str], unused: set[int]) -> str:
    listing = write(program, names, _NOTATION)
    lines = [f"(void){names[column]};" for column in sorted(unused)]
    lines += [f"const double {name} = {definition};" for name, definition in listing.temporaries]
    return "\n    ".join([f"{head} {{", *lines, f"return {listing.result};"]) + "\n}\n"


def _needs_helper(operator: Operator) -> bool:
    """Custom operators keep their names, and no argument is written twice."""
    return bool(operator.definition) or operator.spelling("c").count("{0}") > 1


def _helper_name(operator: Operator) -> str:
    return f"op_{_ascii(operator.name)}"


def _helper(operator: Operator) -> str:
    parameters = ("a", "b")[: operator.arity]
    head = f"static inline double {_helper_name(operator)}({', '.join(f'double {name}' for name in parameters)})"
    if isinstance(operator, CustomOperator):
        return _function(head, operator.body, parameters, set())
    return f"{head} {{\n    return {operator.spelling('c').format(*parameters)};\n}}\n"
