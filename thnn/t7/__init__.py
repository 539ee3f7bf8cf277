"""Torch7's `.t7` files: tables, tensors and whole models, read without running their code."""

from thnn import _public
from thnn.t7 import _rnn, legacy  # noqa: F401 (in this order, for `find_class("nn.LSTM")`)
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
    "legacy",
    "load",
    "register",
    "save",
]

_public.publish(__name__)
