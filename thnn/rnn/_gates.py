"""One step of an LSTM or a GRU: linear layers, and then a fused kernel."""

from typing import Any

import numpy as np

from thnn import backend, nn
from thnn._typing import Array
from thnn.nn._inner import Stateless
from thnn.rnn._wiring import chain, fan, item, plus, side_by_side, times


class Gates(Stateless):
    """All of a cell of `size` units that has no parameters."""

    _work = ("activated",)

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.activated = size, np.empty(0)

    def spelled_out(self) -> nn.Module:
        """Return the same function in layers of nn, for graphs and for Torch7."""
        raise NotImplementedError

    def _block(self, position: int) -> nn.Module:
        return nn.Narrow(-1, position * self.size, self.size)


class LSTMGates(Gates):
    """Maps `[gates from x, gates from h, c]` to `[h, c]`. The gates come in the given `order`."""

    def __init__(self, size: int, order: str) -> None:
        super().__init__(size)
        self.order = order

    def _reordered(self, gates: Array, have: str, want: str) -> Array:
        blocks = gates.reshape(*gates.shape[:-1], 4, self.size)
        return blocks.take([*map(have.index, want)], axis=-2).reshape(gates.shape)

    def _forward(self, input: Any) -> list[Array]:
        *terms, cell = self._arrays("input", input, 3)
        self.activated, more = (self._reordered(term, self.order, "ifgo") for term in terms)
        state = [np.empty(cell.shape, cell.dtype) for _ in range(2)]
        backend.LSTMFused_updateOutput(self.activated, more, None, None, cell, state[0], state[1])
        return state

    def _backward(self, input: Any, gradOutput: Any) -> list[Array]:
        gradGates, gradCell = np.empty_like(self.activated), np.empty_like(self.output[1])
        gradHidden, gradNext = gradOutput
        backend.LSTMFused_updateGradInput(
            self.activated, gradGates, input[2], self.output[1], gradHidden, gradNext, gradCell
        )
        gradGates = self._reordered(gradGates, "ifgo", self.order)
        return [gradGates, gradGates, gradCell]

    def spelled_out(self, *before_tanh: nn.Module) -> nn.Module:
        def gate(name: str) -> nn.Module:
            squash = nn.Tanh() if name == "g" else nn.Sigmoid()
            return item(0, self._block(self.order.index(name)), squash)

        cell = plus(times(gate("f"), item(1)), times(gate("i"), gate("g")))
        hidden = times(item(0), item(1, *before_tanh, nn.Tanh()))
        summed = fan(plus(item(0), item(1)), item(2))
        return chain(summed, fan(gate("o"), cell), fan(hidden, item(1)))


class GRUGates(Gates):
    """Maps `[the gates r and z, the candidate, h]`, before their activations, to the next `h`.

    This GRU resets `h` before its product, so the kernel has nothing left to reset.
    """

    def _forward(self, input: Any) -> Array:
        *terms, hidden = self._arrays("input", input, 3)
        gates, output = np.concatenate(terms, axis=-1), np.empty(hidden.shape, hidden.dtype)
        self.activated = np.empty((*hidden.shape[:-1], 5 * self.size), hidden.dtype)
        backend.GRUFused_updateOutput(
            gates, np.zeros_like(gates), None, None, hidden, output, self.activated
        )
        return output

    def _backward(self, input: Any, gradOutput: Array) -> list[Array]:
        shape, dtype = input[2].shape, gradOutput.dtype
        gradGates, unused = np.empty((2, *shape[:-1], 3 * self.size), dtype)
        gradHidden = np.empty(shape, dtype)
        backend.GRUFused_updateGradInput(gradGates, unused, gradOutput, gradHidden, self.activated)
        return [*np.split(gradGates, [2 * self.size], axis=-1), gradHidden]

    def spelled_out(self) -> nn.Module:
        activated = side_by_side(chain(self._block(1), nn.Sigmoid()), nn.Tanh(), nn.Identity())
        change = chain(fan(item(2), item(1)), nn.CSubTable())
        return chain(activated, plus(item(1), times(item(0), change)))


def lstm_step(size: int, i2g: nn.Module, o2g: nn.Module, order: str = "igfo") -> nn.Container:
    """Return what maps `[x, h, c]` to `[h, c]`."""
    return chain(side_by_side(i2g, o2g, nn.Identity()), LSTMGates(size, order))


def gru_step(
    size: int, i2g: nn.Module, o2g: nn.Module, i2c: nn.Module, o2c: nn.Module
) -> nn.Container:
    """Return what maps `[x, h]` to `h`. Two layers feed the gates, and two the candidate."""
    gates = chain(side_by_side(i2g, o2g), nn.CAddTable())
    reset = times(item(0, nn.Narrow(-1, 0, size), nn.Sigmoid()), item(2))
    candidate = plus(item(1, i2c), chain(reset, o2c))
    return chain(fan(gates, item(0), item(1)), fan(item(0), candidate, item(2)), GRUGates(size))
