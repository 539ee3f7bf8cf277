"""Torch7's `.t7` files: tables, tensors and whole models, read without running their code."""

from thnn.t7 import _legacy, _lowering  # noqa: F401 (they register classes and their rules)
from thnn.t7._format import FormatError
from thnn.t7._load import load
from thnn.t7._placeholders import LuaFunction, TableKey, UnknownModule, UnknownObject
from thnn.t7._registry import find_class, register
from thnn.t7._save import save

__all__ = [
    "FormatError",
    "LuaFunction",
    "TableKey",
    "UnknownModule",
    "UnknownObject",
    "find_class",
    "load",
    "register",
    "save",
]

# Pickles name a class by its module, and must outlive any regrouping of the private ones.
for _name in __all__:
    globals()[_name].__module__ = __name__
