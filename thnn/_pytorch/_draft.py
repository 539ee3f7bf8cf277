"""A module in the making, for one shape of input, and the table of rules that write it.

A rule takes the draft, an op's operands and all its settings, and returns an expression. Where that
holds a length, the rule offers every spelling that is right for this shape, as a *choice*. Drafts
for several shapes then settle on the spellings that they have in common.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from thnn._pytorch._members import Members, is_learned
from thnn._pytorch._text import Inexpressible, plain
from thnn._pytorch._tracing import Origin
from thnn._typing import Array, DType, Shape
from thnn.graph._inner import Value
from thnn.ops._inner import Op

Function = TypeVar("Function", bound=Callable[..., str])

CHOICE = r"\$(\d+)\$"
RECENT = 6  # variables whose shapes a length may refer to, beside the inputs


class Rule(NamedTuple):
    function: Callable[..., str]
    keeps_arrays: bool


RULES: dict[Op, Rule] = {}


def writes(*which: Op, keeps_arrays: bool = False) -> Callable[[Function], Function]:
    """Enter a rule. Constants come as tensors of the module, unless it `keeps_arrays` itself."""

    def enter(function: Function) -> Function:
        RULES.update(dict.fromkeys(which, Rule(function, keeps_arrays)))
        return function

    return enter


@dataclass(frozen=True)
class Tensor:
    """A variable or an attribute, which prints as its name."""

    name: str
    shape: Shape
    dtype: DType

    def __str__(self) -> str:
        return self.name

    @property
    def ndim(self) -> int:
        return len(self.shape)


@dataclass
class Draft:
    members: Members
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Shape] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    choices: list[list[str]] = field(default_factory=list)
    recent: dict[str, Tensor] = field(default_factory=dict)  # the latest in use comes last
    # Of the step that is being written.
    origin: Origin = field(init=False)
    result: Value = field(init=False)

    def choice(self, spellings: Iterable[str]) -> str:
        """Return what stands for the first of these that is right for every shape of input."""
        self.choices.append(list(spellings))
        return f"${len(self.choices) - 1}$"

    def length(self, value: int) -> str:
        """Return the choice between a number and the ways to get it from the shapes at hand."""
        tensors = [*itertools.islice(reversed(self.recent.values()), RECENT), *self.inputs]
        return self.choice([str(value), *formulas(value, tensors)])

    def lengths(self, shape: Shape) -> str:
        return f"({', '.join(map(self.length, shape))}{',' * (len(shape) == 1)})"

    def layer(self, stem: str, constructor: str, **arrays: Any) -> str:
        if any(isinstance(x, Tensor) for x in arrays.values()):
            raise Inexpressible("its weights depend on the input")
        return self.members.layer(self.origin, stem, constructor, **arrays)

    def tensor(self, operand: Tensor | Array | float | None) -> Any:
        """Return an operand as something that prints as an expression."""
        if not isinstance(operand, np.ndarray):
            return operand
        if operand.ndim == 0 and not is_learned(self.origin):
            return plain(operand.item())
        if operand.any() or self.members.is_stored(operand):
            name = self.members.tensor(self.origin, operand)
        else:  # such as a first state, which has the length of the batch
            shape, dtype = self.lengths(operand.shape), self.type_of(operand.dtype)
            name = f"{self.inputs[0]}.new_zeros({shape}, dtype={dtype})"
        return Tensor(name, operand.shape, operand.dtype)

    def type_of(self, dtype: DType) -> str:
        """The model's own type is looked up, so that it follows `float()` and `double()`."""
        is_own = self.members.dtype is not None and dtype == self.members.dtype
        return "self.dtype" if is_own else f"torch.{dtype.name}"


def formulas(value: int, tensors: Sequence[Tensor]) -> Iterator[str]:
    """Yield expressions of the tensors' lengths that have this value, the plainest first."""
    axes = [[(f"{x}.shape[{i}]", n) for i, n in enumerate(x.shape) if n] for x in tensors]
    lengths = [length for each in axes for length in each]
    runs = (each[i:j] for each in axes for i, j in itertools.combinations(range(len(each) + 1), 2))
    products = [(" * ".join(t for t, _ in run), math.prod(n for _, n in run)) for run in runs]
    yield from (text for text, n in lengths + products if n == value)
    for text, n in lengths + products:
        if value % n == 0:
            yield f"{text} * {value // n}"
        elif value and n % value == 0:
            yield f"{text} // {n // value}"
    yield from (f"{text} {'+-'[value < n]} {abs(value - n)}" for text, n in lengths)
