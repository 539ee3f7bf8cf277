"""The base of the layers that turn one array into another by way of a THNN routine."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, ClassVar

from thnn import backend
from thnn._typing import Array, Shape
from thnn.dynamic import Tensor
from thnn.nn._core._component import misfit
from thnn.nn._core._module import Module
from thnn.ops._inner import Op


class Routines:
    """The backend's routines whose names start with `name`."""

    def __init__(self, name: str) -> None:
        self.forward: Callable[..., None] = getattr(backend, f"{name}_updateOutput")
        self.backward: Callable[..., None] = getattr(backend, f"{name}_updateGradInput")
        self.accumulate: Any = getattr(backend, f"{name}_accGradParameters", None)


def fields(names: str) -> Any:
    """Return a property that is the tuple of two or more fields, as they are when it is read."""
    return property(attrgetter(*names.split()))


def joined(values: Iterable[object], separator: str = ",") -> str:
    return separator.join(map(str, values))


def drop_batch_axis(result: Tensor) -> None:
    result.resize_(result.shape[1:])


class Stage(Module):
    """A layer whose `_routines` take its arrays and then its `_settings`.

    A subclass whose routines want anything else overrides `_forward` and `_backward`. One that
    names its `_op` freezes and exports as that op, whose attributes are its first settings.
    """

    _routines: ClassVar[Routines]
    _op: ClassVar[Op]
    # The suffixes of per-axis fields such as kW and kH, in the order of Torch's arguments.
    _axes: ClassVar[str] = "WH"

    @property
    def _settings(self) -> tuple[Any, ...]:
        return ()

    def _forward(self, input: Array, output: Any) -> None:
        self._routines.forward(input, output, *self._settings)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._routines.backward(input, gradOutput, gradInput, *self._settings)

    def updateOutput(self, input: Array) -> Array:
        output = self._blank("output", self._check("input", input, self.weight))
        self._forward(input, output)
        return self._keep("output", output)

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        gradInput = self._blank("gradInput", self._check("gradOutput", gradOutput, self.weight))
        self._backward(input, gradOutput, gradInput)
        return self._keep("gradInput", gradInput)

    # Per-axis fields.

    def _each(self, prefix: str) -> tuple[Any, ...]:
        return tuple(getattr(self, prefix + axis) for axis in self._axes)

    def _set_each(self, prefix: str, *values: Any, otherwise: int | str | None = None) -> None:
        """Set a count per axis. None means `otherwise`: a number, or another such prefix."""
        least = 0 if prefix in ("pad", "adj") else 1
        for axis, value in zip(self._axes, values, strict=True):
            if value is None:
                value = getattr(self, otherwise + axis) if isinstance(otherwise, str) else otherwise
            setattr(self, prefix + axis, self._count(prefix + axis, value, least))

    def _note(self, prefix: str) -> str:
        """Return per-axis fields as they are printed, which is not at all if all are 0."""
        values = self._each(prefix)
        return f", {joined(values)}" if any(values) else ""

    # Checks.

    def _check_rank(self, input: Array, least: int) -> None:
        if input.ndim - least not in (0, 1):
            raise misfit(self, "input", input.shape, f"{least}-d or {least + 1}-d")

    def _check_gradient(self, gradOutput: Array, shape: Shape) -> None:
        if gradOutput.shape != shape:
            raise misfit(self, "gradOutput", gradOutput.shape, shape)
