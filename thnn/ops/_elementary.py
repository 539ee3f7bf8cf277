"""Functions of each element that THNN does not have."""

import math

from thnn import backend
from thnn._typing import Array
from thnn.ops._activation import forward, square
from thnn.ops._arithmetic import exp
from thnn.ops._op import op, same_shape
from thnn.ops._slopes import from_input, from_output

__all__ = ["cos", "erf", "rsqrt", "sin"]


@op(shape=same_shape, onnx="Erf", native=True)
def erf(x: Array) -> Array:
    """The error function of each element."""
    return forward(backend.Erf_updateOutput, x)


from_input(
    erf,
    backend.Erf_updateGradInput,
    curvature=lambda x: x * exp(-square(x)) * (-4 / math.sqrt(math.pi)),
)


@op(shape=same_shape, onnx="Sin", native=True)
def sin(x: Array) -> Array:
    """The sine of each element."""
    return forward(backend.Sin_updateOutput, x)


from_input(sin, backend.Sin_updateGradInput, curvature=lambda x: -sin(x))


@op(shape=same_shape, onnx="Cos", native=True)
def cos(x: Array) -> Array:
    """The cosine of each element."""
    return forward(backend.Cos_updateOutput, x)


from_input(cos, backend.Cos_updateGradInput, curvature=lambda x: -cos(x))


@op(shape=same_shape, onnx=lambda net, x: net("Reciprocal", net("Sqrt", x)), native=True)
def rsqrt(x: Array) -> Array:
    """`1 / sqrt(x)`."""
    return forward(backend.Rsqrt_updateOutput, x)


from_output(rsqrt, backend.Rsqrt_updateGradInput, curvature=lambda y: -1.5 * square(y))
