"""The table of rules, which say in ops what each of ONNX's operators computes.

A rule takes a node's inputs by position and its attributes by name, so one parameter serves for
what is an attribute in one opset and an input in another. It returns the output, or a tuple.
If it has such parameters, it is also told the `opset`, how many outputs are `written` in the node,
and how many of those `outputs` are needed.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from thnn._typing import Array
from thnn.ops._inner import inner

Function = TypeVar("Function", bound=Callable[..., Any])
Limit = Collection[Any] | Callable[[Any], object]
Values = Any


class Rule(NamedTuple):
    function: Callable[..., Any]
    parameters: list[str]
    known: set[int]
    limits: Mapping[str, Limit]

    def admits(self, name: str, value: Any) -> bool:
        if name not in self.limits:
            return name in self.parameters
        limit = self.limits[name]
        return bool(limit(value)) if callable(limit) else value in limit


RULES: dict[str, Rule] = {}


def reads(operator: str, known: str = "", /, **limits: Limit) -> Callable[[Function], Function]:
    """Enter a rule.

    The inputs named in `known` reach it as arrays, and so a plan is made for each of their values.
    `limits` holds or tests the values that an attribute or a constant input may have. An attribute
    that is named only there is not passed on.
    """

    def enter(function: Function) -> Function:
        names = list(inspect.signature(function).parameters)
        RULES[operator] = Rule(function, names, set(map(names.index, known.split())), limits)
        return function

    return enter


def anything(_: Any) -> bool:
    return True


def listed(values: Any) -> list[Any]:
    """Return an attribute or a known input as a list, which is empty if that is absent."""
    return [] if values is None else np.ravel(values).tolist()


def number(value: Any) -> Any:
    return np.asarray(value).item()


def is_float(x: Values) -> bool:
    return bool(x.dtype.kind == "f")


@inner(lambda *_, **__: None, indexed=True)
def by_numpy(*arrays: Array, function: Callable[..., Any]) -> Array:
    """For what no op does, which is mostly work on integers."""
    return np.asarray(function(*arrays))
