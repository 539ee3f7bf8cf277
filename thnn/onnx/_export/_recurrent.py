"""Recurrent layers."""

import numpy as np

from thnn._typing import Array
from thnn.onnx._export._net import Net, Tensor, Term
from thnn.onnx._export._registry import translates
from thnn.ops._inner import recurrence


@translates(recurrence)
def recurrent_layer(
    net: Net,
    x: Tensor,
    from_input: Array,
    from_hidden: Array,
    bias: Array,
    hidden: Tensor | None,
    cell: Tensor | None,
) -> Term:
    units = len(from_hidden)
    is_lstm = len(bias) > units

    def stored(weight: Array) -> Array:
        """ONNX has the gates first, in the order i, o, f, g."""
        gates = weight.T.reshape(-1, units, *weight.shape[:-1])
        return gates[[0, 2, 1, 3] if is_lstm else [0]].reshape(1, *weight.T.shape)

    states = [h if h is None else net.reshape(h, (1, *h.shape)) for h in (hidden, cell)]
    weights = stored(from_input), stored(from_hidden), np.hstack([stored(bias), 0 * stored(bias)])
    steps = net("Transpose", x, perm=[1, 0, 2])
    y = net("LSTM" if is_lstm else "RNN", steps, *weights, None, *states, hidden_size=units)
    return net("Transpose", net("Squeeze", y, np.array([1])), perm=[1, 0, 2])
