"""A recurrent layer's steps through time, for inference."""

import numpy as np

from thnn._memory import empty
from thnn._typing import Array, Shape
from thnn.backend._inner import private_Recurrence_pack, private_Recurrence_updateOutput
from thnn.dynamic import Tensor
from thnn.ops._linear import fully_connected
from thnn.ops._op import Result, op
from thnn.ops._routine import floating, like
from thnn.ops._settings import require


def pack_recurrent(weight: Array) -> Array:
    packed = Tensor(dtype=weight.dtype)
    private_Recurrence_pack(weight, packed)
    return np.asarray(packed)


def through_time(
    gates: Array, weight: Array, packed: Array, hidden: Array | None, cell: Array | None
) -> Result:
    y = empty((*gates.shape[:2], len(weight)), gates.dtype)
    private_Recurrence_updateOutput(gates, y, weight, packed, hidden, cell)
    return y, None


def recurrence_shape(x: Shape, from_input: Shape, from_hidden: Shape, *_: Shape | None) -> Shape:
    require(0 not in x[1:], "x", x, "at least one step")
    return (*x[:2], from_hidden[0])


@op(shape=recurrence_shape)
def recurrence(
    x: Array,
    from_input: Array,
    from_hidden: Array,
    bias: Array,
    hidden: Array | None = None,
    cell: Array | None = None,
) -> Result:
    """Every `h` of a layer that applies a cell to `x @ from_input + h @ from_hidden + bias`.

    `x` is `(N, T, D)`. With one gate the cell is tanh, and with four an LSTM's i, f, o and g. An
    initial state of None is all zeros.
    """
    x = floating(x)
    gates, weight = fully_connected(x, from_input.T, bias, flatten=False), like(x, from_hidden)
    return through_time(gates, weight, pack_recurrent(weight), like(x, hidden), like(x, cell))
