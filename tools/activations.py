"""Writes the entry points of the activations that name an ``@formula`` in their header.

``src_c/kernels/activation.c`` defines ``name(x, settings...)`` and ``name_grad(known, dy,
settings...)``. The settings are the routine's ``double`` arguments, in their order. ``known`` is
the input if the backward pass takes one, and otherwise the output.
"""

from tools.headers import Routine


def entry_point(routine: Routine) -> str:
    """Return a routine's definition, on the passes in ``src_c/routines/activation.h``."""
    names = [argument.c_name for argument in routine.arguments]
    settings = ", ".join(a.c_name for a in routine.arguments if a.ctype == "double") or "0"
    inplace = "inplace" if "inplace" in names else "false"
    formula = routine.module.formula
    if routine.name.endswith("_updateOutput"):
        call = f"forward(c, input, output, {inplace}"
    else:
        formula, known = f"{formula}_grad", "input" if "input" in names else "output"
        call = f"backward_from_{known}(c, {known}, gradOutput, gradInput, {inplace}"
    declared = ", ".join(f"{a.ctype} {a.c_name}" for a in routine.arguments)
    return (
        f"\nDECLARE_FORMULA({formula});\n"
        f"thnn_status thnn_{routine.name}({declared})\n"
        f"{{\n    CALL(c);\n    return {call}, WITH({formula}, {settings}));\n}}\n"
    )


def entry_points_source(routines: list[Routine]) -> str:
    """Return the whole C file."""
    derived = [entry_point(routine) for routine in routines if routine.module.formula]
    return "".join(['#include "routines/activation.h"\n#include "thnn.h"\n', *derived])
