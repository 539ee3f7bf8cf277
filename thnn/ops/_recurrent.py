"""A recurrent layer's steps through time."""

from typing import Any

import numpy as np

from thnn._memory import empty, empty_like
from thnn._typing import Array, Shape
from thnn.backend._inner import (
    private_Recurrence_pack,
    private_Recurrence_updateGradInput,
    private_Recurrence_updateOutput,
)
from thnn.dynamic import Tensor
from thnn.ops._copying import cast, real
from thnn.ops._linear import flipped, fully_connected, product, rows
from thnn.ops._op import Backward, composite, gradient_of, inner, refusal
from thnn.ops._rules import Values
from thnn.ops._settings import require
from thnn.ops._shape import concatenate
from thnn.ops._views import in_shape, part


def pack_recurrent(weight: Array) -> Array:
    packed = Tensor(dtype=weight.dtype)
    private_Recurrence_pack(weight, packed)
    return np.asarray(packed)


def unrolled_shapes(gates: Shape, weight: Shape, *_: Shape | None) -> list[Shape]:
    return [(*gates[:2], weight[0]), gates, (*gates[:2], weight[0])]


@inner(unrolled_shapes, native=True)
def unrolled(gates: Array, weight: Array, hidden: Any, cell: Any) -> tuple[Array, ...]:
    """Every `h`, and for the backward pass the gates after their activations, and every cell."""
    y, *kept = (empty(shape, gates.dtype) for shape in unrolled_shapes(gates.shape, weight.shape))
    private_Recurrence_updateOutput(gates, y, weight, None, hidden, cell, *kept)
    return y, *kept


@gradient_of(unrolled)
def _(results: Values, gates: Values, weight: Values, hidden: Values, cell: Values) -> Backward:
    y, *kept = results
    N, _, H = y.shape

    def backward(dys: Values) -> tuple[Any, ...]:
        to_gates, *to_states = rolled_back(dys[0], weight, cell, *kept)

        def to_weight() -> Values:
            first = np.zeros((N, 1, H), y.dtype) if hidden is None else in_shape(hidden, (N, 1, H))
            before = concatenate(first, part(y, key=np.s_[:, :-1]), dim=1)
            return product(flipped(rows(before)), rows(to_gates))

        return to_gates, to_weight, *to_states

    return backward


@inner(lambda dy, weight, cell, gates, cells: [gates, dy[::2], dy[::2]], native=True)
def rolled_back(
    dy: Array, weight: Array, cell: Any, gates: Array, cells: Array
) -> tuple[Array, ...]:
    """The gradients of the gates, and of the two initial states."""
    results = empty_like(gates), empty(dy.shape[::2], dy.dtype), empty(dy.shape[::2], dy.dtype)
    private_Recurrence_updateGradInput(dy, *results, weight, cell, gates, cells)
    return results


gradient_of(rolled_back)(refusal("recurrence"))


def recurrence_shape(x: Shape, from_input: Shape, from_hidden: Shape, *_: Shape | None) -> Shape:
    require(0 not in x[1:], "x", x, "at least one step")
    return (*x[:2], from_hidden[0])


@composite(shape=recurrence_shape)
def recurrence(
    x: Values,
    from_input: Values,
    from_hidden: Values,
    bias: Values,
    hidden: Values = None,
    cell: Values = None,
) -> Values:
    """Every `h` of a layer that applies a cell to `x @ from_input + h @ from_hidden + bias`.

    `x` is `(N, T, D)`. With one gate the cell is tanh, and with four an LSTM's i, f, o and g. An
    initial state of None is all zeros.
    """
    gates = fully_connected(real(x), flipped(from_input), bias, flatten=False)
    return unrolled(gates, *(cast(each, gates.dtype) for each in (from_hidden, hidden, cell)))[0]
