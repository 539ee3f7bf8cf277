"""The activations, on THNN's routines."""

from thnn import backend
from thnn._typing import Array
from thnn.ops._memory import empty_like
from thnn.ops._op import Result, op, same_shape


@op(shape=same_shape)
def tanh(x: Array) -> Result:
    """Hyperbolic tangent of each element."""
    y = empty_like(x)
    backend.Tanh_updateOutput(x, y)

    def backward(dy: Array) -> Array:
        dx = empty_like(y)
        backend.Tanh_updateGradInput(dy, dx, y)
        return dx

    return y, backward
