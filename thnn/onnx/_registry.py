"""The table of translations.

A translation takes a `Net`, the op's arrays and all of its attributes. It adds nodes, and returns
the result in the stored dtype, or a list of them. It may count on results that are not empty.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from thnn.ops._op import Op

Function = TypeVar("Function", bound=Callable[..., Any])


class Translation(NamedTuple):
    function: Callable[..., Any]
    convert: bool


class Inexpressible(Exception):
    """ONNX has no way to say what an op does with these settings."""


TRANSLATIONS: dict[Op, Translation] = {}


def translates(*ops: Op, convert: bool = True) -> Callable[[Function], Function]:
    """Enter a translation. With `convert`, all its arrays come in the dtype of the result."""

    def enter(function: Function) -> Function:
        TRANSLATIONS.update(dict.fromkeys(ops, Translation(function, convert)))
        return function

    return enter


def renames(kinds: dict[Op, str]) -> None:
    """Enter ops that ONNX has under another name."""
    for op, kind in kinds.items():
        translates(op)(lambda net, *arrays, kind=kind: net(kind, *arrays))
