"""Stand-ins for what a file can hold and Python cannot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from thnn._typing import Array
from thnn.nn import Module


@dataclass(eq=False)
class LuaFunction:
    """A dumped Lua function. It is saved again as it came, and never run."""

    bytecode: bytes = field(repr=False)
    upvalues: Any = field(default=None, repr=False)
    _tag: int = field(default=8, repr=False)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("a Lua function from a .t7 file cannot be called")


@dataclass(eq=False, repr=False)
class TableKey:
    """A key that a dict cannot take: a table, a tensor, or a boolean that would meet 0 or 1.

    Like Lua's keys, two are equal if their `value` is the very same object.
    """

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableKey) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __repr__(self) -> str:
        return f"TableKey(<{type(self.value).__name__}>)"


@dataclass(eq=False)
class UnknownObject:
    """An object of a class that thnn does not have. Its `fields` also read as attributes."""

    typename: str
    version: int = 1
    fields: Any = field(default_factory=dict, repr=False)

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("fields")
        # Python and NumPy look for their hooks under such names.
        if not name.startswith("__") and isinstance(fields, dict) and name in fields:
            return fields[name]
        raise AttributeError(f"{vars(self).get('typename')} has no field {name!r}")


class UnknownModule(Module):
    """A layer of a class that thnn does not have, named by `typename`.

    Its fields are attributes, with any indices as stored. It fails only when it is run.
    """

    _origin = ("nn.Module", 1)
    _withheld: Mapping[Any, Any] = {}  # the fields that would hide a method

    @property
    def typename(self) -> str:
        """The name of the class in the file."""
        return self._origin[0]

    @property
    def fields(self) -> dict[Any, Any]:
        """A dict of all its fields, with those too whose names a method has."""
        own = {k: v for k, v in vars(self).items() if k not in ("_origin", "_withheld")}
        return {**self._withheld, **own}

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"{self.typename} is not a class that thnn knows; write it as a subclass of nn.Module "
            f"and call thnn.t7.register({self.typename!r}, YourClass) before loading the file"
        )

    # A criterion's forward has two arguments.
    forward = updateOutput = updateGradInput = accGradParameters = _refuse

    def parameters(self) -> tuple[list[Array], list[Array]]:
        lists = [child.parameters() for child in self._children()]
        if all(isinstance(own, np.ndarray | None) for own in (self.weight, self.bias)):
            lists.insert(0, super().parameters())  # in a loss, `weight` is often a mere number
        return [w for ws, _ in lists for w in ws], [g for _, gs in lists for g in gs]

    def training(self) -> None:
        for child in self._children():
            child.training()
        super().training()

    def evaluate(self) -> None:
        for child in self._children():
            child.evaluate()
        super().evaluate()

    def __repr__(self) -> str:
        return f"{self.typename} (unknown)"
