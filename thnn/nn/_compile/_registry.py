"""The table of rules, which say in ops what a class computes."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from thnn.nn._core._module import Module

F = TypeVar("F", bound=Callable[..., Any])

# What a subclass may redefine and still compute the same gradients, or at least the same output.
BESIDE_GRADIENTS = frozenset(
    {"reset", "share", "clone", "training", "evaluate", "clearState", "type", "_work"}
    | {"zeroGradParameters", "updateParameters"}
)
BESIDE_OUTPUTS = BESIDE_GRADIENTS | {
    *("backward", "backwardUpdate", "updateGradInput", "accGradParameters", "_backward"),
    *("accUpdateGradParameters", "defaultAccUpdateGradParameters", "sharedAccUpdateGradParameters"),
}


class Rule(NamedTuple):
    function: Callable[..., Any]
    composite: bool
    unless: Callable[[Any], object]


RULES: dict[type, Rule] = {}
TRAINING_RULES: dict[type, Rule] = {}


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


def trains(
    *classes: type[Module],
    by: Callable[..., Any] | None = None,
    unless: Callable[[Any], object] | None = None,
) -> None:
    """Vouch that the gradients of the ops in a class's rule are those of its backward pass.

    The rule may be another one, `by`, which holds in either mode. It sees the layer's parameters
    and running statistics as recorded values.
    """
    for cls in classes:
        rule = RULES[cls] if by is None else Rule(by, False, lambda _: False)
        TRAINING_RULES[cls] = rule._replace(unless=unless or rule.unless)


def rule_of(cls: type[Module]) -> Callable[..., Any]:
    """Return the function that a class is lowered by, for others that compute the same."""
    return RULES[cls].function


def redefines(names: Iterable[str], known: type) -> bool:
    """Whether any name is that of a method or an internal of `known`. Settings do not count."""
    return any(
        hasattr(known, name) and (name.startswith("_") or callable(getattr(known, name)))
        for name in names
        if not name.startswith("__")
    )


def rule_for(module: Module, *, gradients: bool = False) -> Rule | None:
    rules, harmless = (TRAINING_RULES, BESIDE_GRADIENTS) if gradients else (RULES, BESIDE_OUTPUTS)
    lineage = type(module).__mro__
    known = next((cls for cls in lineage if cls in RULES), object)
    if known not in rules:
        return None
    names = {name for cls in lineage if cls not in known.__mro__ for name in vars(cls)}
    names.update(name for name, value in vars(module).items() if callable(value))
    return (
        None if redefines(names - harmless, known) or rules[known].unless(module) else rules[known]
    )
