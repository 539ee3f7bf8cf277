"""The table of rules, which say in ops what a class computes."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from thnn.nn._core._module import Module

F = TypeVar("F", bound=Callable[..., Any])

# What a subclass may redefine and still compute the same output.
BESIDE_THE_POINT = frozenset(
    {
        *("backward", "backwardUpdate", "updateGradInput", "accGradParameters"),
        *("accUpdateGradParameters", "defaultAccUpdateGradParameters"),
        *("sharedAccUpdateGradParameters", "zeroGradParameters", "updateParameters"),
        *("reset", "share", "clone", "training", "evaluate", "clearState", "type"),
        *("_backward", "_work"),
    }
)


class Rule(NamedTuple):
    function: Callable[..., Any]
    composite: bool
    unless: Callable[[Any], object]


RULES: dict[type, Rule] = {}


def lowers(
    *classes: type[Module],
    composite: bool = False,
    unless: Callable[[Any], object] = lambda _: False,
) -> Callable[[F], F]:
    """Register `rule(layer, input)`, which is called after the layer has run on that input.

    It returns the output's elements in C order. Their shape and dtype, and any work in place, are
    taken from the layer. A ValueError, from the rule or an op, leaves the layer opaque, as does
    `unless(layer)`.

    The rule of a `composite` is `rule(module, input, scope)`. The module is not run, and the rule
    lowers its parts through the scope.
    """

    def register(function: F) -> F:
        RULES.update(dict.fromkeys(classes, Rule(function, composite, unless)))
        return function

    return register


def rule_of(cls: type[Module]) -> Callable[..., Any]:
    """Return the function that a class is lowered by, for others that compute the same."""
    return RULES[cls].function


def redefines(subclass: type, known: type) -> bool:
    """Whether a subclass replaces a method or an internal of `known`. Settings do not count."""
    return any(
        hasattr(known, name) and (name.startswith("_") or callable(getattr(known, name)))
        for name in vars(subclass).keys() - BESIDE_THE_POINT
        if not name.startswith("__")
    )


def rule_for(module: Module) -> Rule | None:
    lineage = type(module).__mro__
    known = next((cls for cls in lineage if cls in RULES), None)
    if known is None or any(redefines(cls, known) for cls in lineage if cls not in known.__mro__):
        return None
    patched = any(callable(vars(module).get(name)) for name in ("forward", "updateOutput"))
    return None if patched or RULES[known].unless(module) else RULES[known]
