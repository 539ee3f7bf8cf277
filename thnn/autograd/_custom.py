"""Ops that users define."""

import inspect
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn.autograd._trace import per_input
from thnn.ops._inner import Backward, Op, refusal


class Pullback(Op):
    """A backward pass from outside thnn, which only runs on plain arrays.

    Its first `count` operands are the arrays whose gradients it returns. `run` gets all operands,
    and may give None for a gradient, which becomes zeros.
    """

    def __init__(self, name: str, count: int, run: Callable[..., Any]) -> None:
        def fitted(gradient: Any, x: Any) -> Any:
            x = np.asarray(0.0 if x is None else x)
            if gradient is None or x.dtype.kind != "f":
                return np.zeros(x.shape, x.dtype)
            gradient = np.asarray(gradient() if callable(gradient) else gradient, x.dtype)
            if gradient.shape != x.shape:
                raise ValueError(
                    f"{name}: a gradient has shape {gradient.shape}, expected {x.shape}"
                )
            return gradient

        def definition(*operands: Any) -> tuple[Any, ...]:
            return tuple(map(fitted, per_input(name, run(*operands), count), operands))

        super().__init__(definition, None)
        self.__name__, self.count, self._gradient = f"{name} gradient", count, refusal(name)


def define_op(
    forward: Callable[..., Any],
    backward: Callable[..., Any],
    *,
    shape: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Return a differentiable function made of two functions on plain arrays.

    `forward(*arrays, **attributes)` returns an array or a tuple of them; its attributes are its
    keyword-only parameters. `backward(grad_output, output, *arrays, **attributes)` returns the
    gradient of the array, or a tuple with one or None for each. `shape(*shapes, **attributes)`, if
    given, returns the output's shape or raises ValueError. Such an op has first derivatives only.
    """

    def definition(*arrays: Any, **attributes: Any) -> Any:
        return forward(*arrays, **attributes)

    def rule(output: Any, *arrays: Any, **settings: Any) -> Backward:
        several, count = isinstance(output, tuple), len(arrays)

        def run(*operands: Any) -> Any:
            pairs = operands[count:]
            dy, y = (pairs[::2], pairs[1::2]) if several else pairs
            return backward(dy, y, *operands[:count], **settings)

        def pull_back(dy: Any) -> Any:
            pairs = zip(dy, output, strict=True) if several else [(dy, output)]
            return Pullback(made.__name__, count, run)(*arrays, *itertools.chain(*pairs))

        return pull_back

    vars(definition).update(__signature__=inspect.signature(forward))
    definition.__name__ = getattr(forward, "__name__", "op")
    definition.__doc__ = forward.__doc__
    made = Op(definition, shape)
    made._gradient = rule
    return made
