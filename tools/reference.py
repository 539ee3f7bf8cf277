"""Writes the routine reference. Run ``make docs`` after changing a header."""

from itertools import groupby
from pathlib import Path

from tools.bindings import describe, writes
from tools.headers import Routine, read_routines

PAGE = Path(__file__).resolve().parent.parent / "docs" / "routines.md"
OPENING = """\
# Routine reference

Every function of `thnn.backend`. In C each has the prefix `thnn_`. [Calling routines](backend.md)
gives the rules that they share. `make docs` writes this page from the headers in `include/thnn`.

`updateOutput` is the forward pass, and `updateGradInput` overwrites `gradInput` with the gradient
with respect to the input. `accGradParameters` adds `scale` times the parameters' gradients to
`gradWeight` and `gradBias`. In a shape, `[N,]` is a batch axis that may be left out.
"""


def module_section(routines: list[Routine]) -> list[str]:
    """Return the blocks that describe the routines of one module."""
    blocks = [f"### {routines[0].module.title}", *routines[0].module.paragraphs]
    items = []
    names_by_text: dict[str, dict[str, None]] = {}
    for routine in routines:
        names = ", ".join(argument.name for argument in routine.arguments)
        remarks = "".join(f" {paragraph}" for paragraph in routine.own.paragraphs)
        items.append(f"- `{routine.name}({names})` writes {writes(routine)}.{remarks}")
        for argument in routine.arguments:
            names_by_text.setdefault(describe(argument), {})[f"`{argument.name}`"] = None
    rows = [f"| {', '.join(names)} | {text} |" for text, names in names_by_text.items()]
    return [*blocks, "\n".join(items), "\n".join(["| Argument | Meaning |", "|---|---|", *rows])]


def reference(routines: list[Routine]) -> str:
    """Return the whole page."""
    contents, blocks = [], []
    for family, members in groupby(routines, lambda routine: routine.family):
        blocks += [f"## {family.title}", *family.paragraphs]
        links = []
        for module, phases in groupby(members, lambda routine: routine.module):
            links.append(f"[{module.title}](#{module.title.lower().replace(' ', '-')})")
            blocks += module_section(list(phases))
        contents.append(f"- **{family.title}**: {', '.join(links)}")
    return "\n\n".join([OPENING.strip(), "\n".join(contents), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(read_routines()), "utf-8")
