"""The table of translations.

A translation takes a `Net`, the op's arrays and all of its attributes. It adds nodes, and returns
the result in the stored dtype, or a list of them. It may count on results that are not empty.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from thnn import ops
from thnn.onnx._export._net import Net, Term
from thnn.ops._inner import Op

Function = TypeVar("Function", bound=Callable[..., Any])


class Translation(NamedTuple):
    function: Callable[..., Any]
    convert: bool


class Inexpressible(Exception):
    """ONNX has no way to say what an op does with these settings."""


TRANSLATIONS: dict[Op, Translation] = {}


def translates(*which: Op, convert: bool = True) -> Callable[[Function], Function]:
    """Enter a translation. With `convert`, all its arrays come in the dtype of the result."""

    def enter(function: Function) -> Function:
        TRANSLATIONS.update(dict.fromkeys(which, Translation(function, convert)))
        return function

    return enter


def translated(net: Net, op: Op, *arrays: Term, **attributes: Any) -> Term:
    """Add the nodes of another op, as part of a translation."""
    result: Term = TRANSLATIONS[op].function(net, *arrays, **attributes)
    return result


def single_node(kind: str) -> Callable[..., Any]:
    return lambda net, *arrays: net(kind, *arrays)


for op in vars(ops).values():
    if isinstance(op, Op) and op._onnx:
        translates(op)(single_node(op._onnx) if isinstance(op._onnx, str) else op._onnx)
