"""Prints the C table that ``routine_table.h`` declares."""

from tools.headers import Argument, Routine, read_routines

# Each C type's kind, and its member of the union.
KINDS = {
    "thnn_in": ("KIND_IN", "tensor"),
    "thnn_out": ("KIND_OUT", "tensor"),
    "thnn_inout": ("KIND_INOUT", "tensor"),
    "thnn_inplace": ("KIND_INPLACE", "tensor"),
    "thnn_unused": ("KIND_UNUSED", "tensor"),
    "thnn_generator": ("KIND_GENERATOR", "generator"),
    "thnn_per_axis": ("KIND_PER_AXIS", "per_axis"),
    "int64_t": ("KIND_INTEGER", "integer"),
    "double": ("KIND_NUMBER", "number"),
    "bool": ("KIND_FLAG", "flag"),
}


def caller(routine: Routine) -> str:
    """Return a function that calls a routine on an array of arguments."""
    passed = ", ".join(f"a[{i}].{KINDS[a.ctype][1]}" for i, a in enumerate(routine.arguments))
    body = f"return thnn_{routine.name}({passed});"
    return f"static thnn_status call_{routine.name}(const argument *a) {{ {body} }}"


def parameter(argument: Argument) -> str:
    """Return the description of one argument."""
    flags = f"{argument.optional:d}, {'int64' in argument.text:d}"
    return f'{{"{argument.c_name}", "{argument.name}", {KINDS[argument.ctype][0]}, {flags}}}'


def row(routine: Routine) -> str:
    """Return a routine's row of the table."""
    name, listed = routine.name, ", ".join(map(parameter, routine.arguments))
    count = len(routine.arguments)
    return f'    {{"{name}", "{routine.module.title}", call_{name}, {count}, {{{listed}}}}},'


def table_source(routines: list[Routine]) -> str:
    """Return the whole C file."""
    lines = ['#include "tools/routine_table.h"', *map(caller, routines)]
    lines += ["const routine routines[] = {", *map(row, routines), "};"]
    return "\n".join([*lines, f"const int routine_count = {len(routines)};", ""])


if __name__ == "__main__":
    print(table_source(read_routines(private=True)), end="")
