"""Imports and includes follow the layers of docs/architecture.md."""

import ast
import re

import pytest

from tests.support import ROOT

PYTHON_LAYERS = [
    {"_typing", "_files", "dynamic", "backend", "_arrays", "_digits", "digits"},
    {"ops", "autograd"},
    {"static", "layers", "graph"},
    {"nn", "optim"},
    {"t7", "onnx", "distributed", "cli", "__main__"},
]
C_LAYERS = [{"thnn"}, {"core"}, {"simd"}, {"kernels"}, {"routines"}]


def packages_imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield from re.findall(r"^thnn\.(\w+)", prefix + alias.name)


def folders_included(source):
    return re.findall(r'#include "(\w+)/', source)


@pytest.mark.parametrize(
    ("folder", "pattern", "layers", "used_by"),
    [
        ("thnn", "*.py", PYTHON_LAYERS, packages_imported),
        ("src_c", "*.[ch]", C_LAYERS, folders_included),
    ],
)
def test_nothing_uses_a_layer_that_is_built_on_it(folder, pattern, layers, used_by):
    level = {name: number for number, names in enumerate(layers) for name in names}
    uses = {
        (path.relative_to(ROOT / folder), used)
        for path in (ROOT / folder).rglob(pattern)
        if path != ROOT / "thnn/__init__.py"
        for used in used_by(path.read_text("utf-8"))
    }
    assert len(uses) > 100
    upward = [
        (path, used)
        for path, used in uses
        if level.get(used, 0) > level[path.parts[0].removesuffix(".py")]
    ]
    assert upward == []
