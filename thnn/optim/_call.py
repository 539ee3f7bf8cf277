"""What the optimisers share: reading options, checking arrays and walking over them."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from thnn._arrays import blocks, zeros
from thnn._typing import Array

Table: TypeAlias = dict[str, Any]
Objective: TypeAlias = Callable[[Array], tuple[float, Array]]


class Call:
    """The checked arguments of one call of an optimiser, whose name starts every error."""

    def __init__(
        self, method: str, x: Array, config: Table | None, state: Table | None = None
    ) -> None:
        if not isinstance(x, np.ndarray) or x.dtype not in (np.float32, np.float64):
            raise TypeError(f"{method}: x is {kind_of(x)}, expected a float32 or float64 array")
        for name, table in (("config", config), ("state", state)):
            if table is not None and not hasattr(table, "get"):
                raise TypeError(f"{method}: {name} is {kind_of(table)}, expected a dict")
        self.method, self.x = method, x
        self.config = {} if config is None else config
        self.state = self.config if state is None else state

    def number(self, name: str, default: float | None = None) -> float:
        """Return an option, which is required if it has no default."""
        value = self.config.get(name)
        if value is None:
            if default is None:
                raise ValueError(f"{self.method}: config needs {name}, which has no default")
            return default
        try:
            return float(value)
        except (TypeError, ValueError):
            message = f"{self.method}: {name} is {kind_of(value)}, expected a number"
            raise TypeError(message) from None

    def count(self, name: str, default: int | None = None, least: int = 1) -> int:
        value = self.number(name, default)
        if value < least or value % 1:
            raise ValueError(
                f"{self.method}: {name} is {value:g}, expected a whole number from {least} up"
            )
        return int(value)

    def annealed_rate(self, steps: int) -> float:
        return self.number("learningRate", 1e-3) / (1 + steps * self.number("learningRateDecay", 0))

    def like_x(self, name: str, array: object, written: bool = False) -> Array:
        """Return an array in the shape of `x`. Either may be flat, or add axes of length 1."""
        return like(self.x, "x", array, f"{self.method}: {name}", written)

    def evaluate(self, opfunc: Objective, written: bool = False) -> tuple[float, Array]:
        """Return `f(x)` and its gradient, which may have to be writable. `x` always has to."""
        self.like_x("x", self.x, written=True)
        value, gradient = value_and_gradient(self.method, opfunc(self.x))
        return value, self.like_x("the gradient", gradient, written)

    def buffers(self, **initial: float) -> list[Array]:
        """Return the named arrays of the state. The missing ones start at the given values."""
        missing = [name for name in initial if self.state.get(name) is None]
        given = (name for name in initial if name not in missing)
        self.state.update({name: self.like_x(name, self.state[name], True) for name in given})
        for name in missing:
            self.state[name] = zeros(self.x.shape, self.x.dtype)
            self.state[name].fill(initial[name])
        return [self.state[name] for name in initial]

    def leave_for_lua(self, *names: str, dtype: DTypeLike | None = None) -> None:
        """Torch7 makes its work space along with a state, and so expects it in any state."""
        for name in names:
            if name not in self.state:
                self.state[name] = np.empty(0, dtype or self.x.dtype)

    def sweep(self, gradient: Array, decay: float, *buffers: Array) -> Iterator[tuple[Array, ...]]:
        """Yield pieces of `x`, the buffers, the gradient with its weight decay, and scratch."""
        if not decay:
            yield from blocks([self.x, *buffers], [gradient])
            return
        for pieces in blocks([self.x, *buffers, gradient], []):
            weights, *_, slope, scratch = pieces
            slope += np.multiply(weights, decay, out=scratch)
            yield pieces


def value_and_gradient(method: str, result: object) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) < 2:
        raise TypeError(
            f"{method}: opfunc returned {kind_of(result)}, expected f(x) and its gradient"
        )
    return result[0], result[1]


def like(x: Array, name: str, array: object, subject: str, written: bool = False) -> Array:
    """Return an array in the shape of `x`. Errors call that `name`, and the array `subject`."""
    if not isinstance(array, np.ndarray) or array.dtype != x.dtype:
        raise TypeError(f"{subject} is {kind_of(array)}, expected {kind_of(x)} like {name}")
    if array.shape != x.shape and not lines_up(array, x):
        raise ValueError(f"{subject} has shape {array.shape}, expected {x.shape} like {name}")
    if written and not array.flags.writeable:
        raise ValueError(f"{subject} is read-only")
    return array if array.shape == x.shape else array.reshape(x.shape)


def lines_up(a: Array, b: Array) -> bool:
    shapes = a.squeeze().shape, b.squeeze().shape
    return shapes[0] == shapes[1] or (a.size == b.size and 1 in map(len, shapes))


def kind_of(value: object) -> str:
    return f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__


def dot(a: Array, b: Array) -> np.float64:
    """Return the inner product as a NumPy scalar, which divides by zero as Lua's numbers do."""
    # Unlike `@`, einsum leaves BLAS's threads asleep, so they do not compete with the kernels'.
    return np.float64(np.einsum("i,i", a.ravel(), b.ravel(), dtype=np.float64))
