"""The standard cells."""

from typing import Any

import numpy as np

from thnn import nn
from thnn.nn._inner import default, misfit, typename
from thnn.rnn._gates import LSTMGates, gru_step, lstm_step
from thnn.rnn._layers import MonoDropout
from thnn.rnn._steps import AbstractRecurrent, Moment
from thnn.rnn._wiring import chain, fan, item, plus, side_by_side, times


def initial_gradient(position: int) -> Any:
    return property(lambda self: (self._moment(0).gradient or [None, None])[position])


class Cell(AbstractRecurrent):
    """A recurrent module on a vector or a batch of them. `p` drops the inputs of each gate."""

    userGradPrevOutput = initial_gradient(0)

    def __init__(
        self,
        inputSize: int,
        outputSize: int | None,
        rho: int | None = None,
        p: float | None = None,
        mono: bool | None = None,
    ) -> None:
        super().__init__(rho)
        self.inputSize = self._count("inputSize", inputSize)
        self.outputSize = self._count("outputSize", default(outputSize, inputSize))
        self.p, self.mono = self._real("p", default(p, 0)), self._flag("mono", mono)

    def _linear(self, gates: int, *, from_input: bool) -> nn.Module:
        """Return a layer for some gates. Only those from the input have a bias."""
        width = self.inputSize if from_input else self.outputSize
        if not self.p:
            return nn.Linear(width, gates * self.outputSize, from_input)
        dropout = MonoDropout if self.mono else nn.Dropout
        layers = (nn.Linear(width, self.outputSize, from_input) for _ in range(gates))
        return chain(fan(*(chain(dropout(self.p), layer) for layer in layers)), nn.JoinTable(-1))

    def _linears(self, gates: int) -> tuple[nn.Module, nn.Module]:
        return self._linear(gates, from_input=True), self._linear(gates, from_input=False)

    def _widths(self) -> list[int]:
        return [self.outputSize] * self._carried

    def _zero_state(self, input: Any) -> list[Any]:
        return [np.zeros((*input.shape[:-1], width), input.dtype) for width in self._widths()]

    def _state_before(self, moment: Moment, input: Any) -> list[Any]:
        self._check("input", input)
        if input.ndim not in (1, 2) or input.shape[-1] != self.inputSize:
            expected = f"({self.inputSize},) or (N, {self.inputSize})"
            raise misfit(self, "input", input.shape, expected)
        state = super()._state_before(moment, input)
        for each, width in zip(state, self._widths(), strict=True):
            if self._array("the state", each).shape != (shape := (*input.shape[:-1], width)):
                advice = "; call forget() before a batch of another size" * (moment.count > 0)
                raise misfit(self, "the state", each.shape, f"{shape}{advice}")
        return state

    def __repr__(self) -> str:
        return f"{typename(self)}({self.inputSize} -> {self.outputSize})"


class LSTM(Cell):
    """An LSTM whose gates also see the cell, through peepholes, unless `cell2gate` is False."""

    _carried = 2
    userGradPrevCell = initial_gradient(1)
    cell = property(lambda self: (self._moments[-1].state or [None, None])[1])
    cells = property(lambda self: [step.after.state[1] for step in self._steps])

    def __init__(
        self,
        inputSize: int,
        outputSize: int | None = None,
        rho: int | None = None,
        cell2gate: bool | None = True,
        p: float | None = 0,
        mono: bool | None = False,
    ) -> None:
        super().__init__(inputSize, outputSize, rho, p, mono)
        self.cell2gate = self._flag("cell2gate", cell2gate, True)
        self.add(self._build())

    def _gate(self, squash: nn.Module, peephole: bool) -> nn.Module:
        terms = [*self._linears(1), *([nn.CMul(self.outputSize)] if peephole else [])]
        return chain(nn.NarrowTable(0, len(terms)), side_by_side(*terms), nn.CAddTable(), squash)

    def _build(self) -> nn.Module:
        # Lua draws the weights in one order, and lists them in another.
        admit, keep = (self._gate(nn.Sigmoid(), self.cell2gate) for _ in range(2))
        candidate, show = self._gate(nn.Tanh(), False), self._gate(nn.Sigmoid(), self.cell2gate)
        cell = plus(times(keep, item(2)), times(admit, candidate))
        return chain(fan(item(0), item(1), cell), fan(times(show, item(2, nn.Tanh())), item(2)))


class FastLSTM(LSTM):
    """An LSTM without peepholes. The layers `i2g` and `o2g` give its gates, as i, g, f and o.

    While `FastLSTM.bn` is True, new ones normalise their batches with `eps`, `momentum`, `affine`.
    """

    bn = False

    def __init__(
        self,
        inputSize: int,
        outputSize: int | None = None,
        rho: int | None = None,
        eps: float | None = None,
        momentum: float | None = None,
        affine: bool | None = True,
        p: float | None = 0,
        mono: bool | None = False,
    ) -> None:
        self.eps, self.momentum, self.affine = eps, momentum, self._flag("affine", affine, True)
        super().__init__(inputSize, outputSize, rho, None, p, mono)

    def _normalization(self, width: int) -> nn.Module:
        layer = nn.BatchNormalization(width, self.eps, self.momentum, self.affine)
        if self.affine:
            layer.weight.fill(0.1)
        return layer

    def _build(self) -> nn.Module:
        size, (self.i2g, self.o2g) = self.outputSize, self._linears(4)
        if not self.bn:
            return lstm_step(size, self.i2g, self.o2g)
        of_x, of_h, of_c = map(self._normalization, (4 * size, 4 * size, size))
        terms = chain(self.i2g, of_x), chain(self.o2g, of_h, nn.Add(4 * size)), nn.Identity()
        return chain(side_by_side(*terms), LSTMGates(size, "igfo").spelled_out(of_c))


class GRU(Cell):
    """A gated recurrent unit, which applies its reset gate before the product with `h`."""

    def __init__(
        self,
        inputSize: int,
        outputSize: int,
        rho: int | None = None,
        p: float | None = 0,
        mono: bool | None = False,
    ) -> None:
        super().__init__(inputSize, outputSize, rho, p, mono)
        self.i2g, self.o2g = self._linears(2)
        self.add(gru_step(self.outputSize, self.i2g, self.o2g, *self._linears(1)))
