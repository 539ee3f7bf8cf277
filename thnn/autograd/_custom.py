"""Ops that users define."""

import inspect
from collections.abc import Callable
from typing import Any

from thnn.ops._inner import Op, Result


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
    given, returns the output's shape or raises ValueError.
    """
    signature = inspect.signature(forward)
    defaults = {
        p.name: p.default for p in signature.parameters.values() if p.kind is p.KEYWORD_ONLY
    }

    def definition(*arrays: Any, **attributes: Any) -> Result:
        output = forward(*arrays, **attributes)
        return output, lambda dy: backward(dy, output, *arrays, **defaults | attributes)

    vars(definition).update(__signature__=signature)
    definition.__name__ = getattr(forward, "__name__", "op")
    definition.__doc__ = forward.__doc__
    return Op(definition, shape)
