"""Imports and includes follow the layers of docs/architecture.md, and never run in a circle."""

import ast
import graphlib
import re

import pytest

from tests.support import ROOT

# Each may use those before it. Those in one string stand side by side, and cannot use each other.
PACKAGES = [
    *(
        "_typing _public _files _lock",
        "dynamic",
        "backend _tree _windows",
        "_memory",
        "_arrays _sums _digits",
    ),
    *("digits ops", "autograd", "static layers", "graph", "nn optim image", "rnn"),
    *("t7 onnx _pytorch distributed", "cli", "__main__"),
]
ROOMS = ["_core tables", "_layers", "_containers", "_criterions", "_training", "_compile", "_inner"]
C_FOLDERS = ["core", "simd", "kernels", "routines", "th"]

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for pattern in ("*.py", "*.pyi")
    for path in (ROOT / "thnn").rglob(pattern)
}


def imports_of(module):
    """Yield each module of thnn that the file imports anywhere, with a name taken from it."""
    for node in ast.walk(ast.parse(SOURCES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names if alias.name in SOURCES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for alias in node.names:
                if (whole := f"{node.module}.{alias.name}") in SOURCES:
                    yield whole, ""
                elif node.module in SOURCES:
                    yield node.module, alias.name


# The top package is the front of the foundation, and brings in the upper layers only on demand.
IMPORTS = [(user, *used) for user in SOURCES.keys() - {"thnn"} for used in imports_of(user)]
PYTHON_USES = {(user, used) for user, used, _ in IMPORTS}
C_USES = {
    (path.relative_to(ROOT / "src_c").as_posix(), used)
    for path in (ROOT / "src_c").rglob("*.[ch]")
    for used in re.findall(r'#include "(.*)"', path.read_text("utf-8"))
}


@pytest.mark.parametrize(
    ("uses", "place", "layers"),
    [
        (PYTHON_USES, r"thnn\.(\w+)", PACKAGES),
        (PYTHON_USES, r"thnn\.nn\.(\w+)", ROOMS),
        (C_USES, r"(?!thnn)(\w+)/", C_FOLDERS),
    ],
    ids=["packages", "rooms of nn", "C"],
)
def test_each_layer_uses_only_those_before_it(uses, place, layers):
    level = {name: number for number, names in enumerate(layers) for name in names.split()}
    found = ((re.match(place, user), re.match(place, used)) for user, used in uses)
    across = [(user, used) for user, used in found if user and used and user[1] != used[1]]
    assert len(across) > 100
    assert [(a.string, b.string) for a, b in across if level[b[1]] >= level[a[1]]] == []


@pytest.mark.parametrize("uses", [PYTHON_USES, C_USES], ids=["Python", "C"])
def test_no_files_use_each_other_in_a_circle(uses):
    order = graphlib.TopologicalSorter()
    for user, used in uses:
        order.add(user, used)
    assert len(list(order.static_order())) > 100  # or CycleError, which lists the circle


def test_packages_use_each_other_through_public_names_and_inner_interfaces():
    def intrudes(user, used, name):
        _, package, *within = *used.split("."), ""
        private = any(part.startswith("_") for part in (*within, name) if part != "_inner")
        return private and package != user.split(".")[1]

    assert [each for each in IMPORTS if intrudes(*each)] == []


def test_an_inner_interface_offers_only_what_is_used():
    interfaces = [module for module in SOURCES if module.endswith("._inner")]
    offered = {(module, name) for module in interfaces for _, name in imports_of(module)}
    assert len(offered) > len(interfaces) > 0
    assert offered - {(used, name) for _, used, name in IMPORTS} == set()
