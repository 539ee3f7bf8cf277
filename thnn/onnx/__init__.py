"""ONNX files, out and in. `export`, `load` and `backend` need the `onnx` package."""

import importlib
from types import ModuleType

from thnn import _public
from thnn.onnx._export import export
from thnn.onnx._import._model import load

__all__ = ["export", "load"]

_public.publish(__name__)


def __getattr__(name: str) -> ModuleType:
    if name == "backend":
        return importlib.import_module("thnn.onnx.backend")
    raise AttributeError(f"module 'thnn.onnx' has no attribute {name!r}")
