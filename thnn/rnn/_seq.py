"""Layers that take a whole `(T, N, D)` sequence, and keep their weights in one matrix."""

import math
from typing import Any, ClassVar, Self

import numpy as np

import thnn
from thnn import nn
from thnn._arrays import zeros
from thnn._tree import is_table
from thnn._typing import Array
from thnn.nn._inner import Plumbing, default, misfit, typename
from thnn.rnn._gates import gru_step, lstm_step
from thnn.rnn._layers import SeqReverseSequence
from thnn.rnn._sequencers import Remembering, Sequencer
from thnn.rnn._steps import AbstractRecurrent
from thnn.rnn._wiring import chain, fan, part, side_by_side

ALL = slice(None)


class Started(AbstractRecurrent):
    """Steps a body on from a given state, whose first part is the output."""

    def __init__(self, body: nn.Module, state: list[Any]) -> None:
        super().__init__(None, body)
        self._carried, self.initial = len(state), state  # type: ignore[misc]

    def _zero_state(self, input: Any) -> list[Any]:
        return self.initial


class SeqRecurrent(Remembering, Plumbing):
    """A Sequencer of a cell whose layers are views of `weight`, with the rows for `x` first.

    The input may be a list of initial states and then the sequence. With `batchfirst` that is
    `(N, T, D)`. With `maskzero`, a step of zeros gives zeros and clears the state.
    """

    _gates: ClassVar[int]
    _work = ("_last", "userGradPrevOutput", "userGradPrevCell", "cell")
    batchfirst = maskzero = False
    # For the next forward pass, for the next backward pass, and from the last one.
    userPrevOutput: Any = None
    userPrevCell: Any = None
    gradPrevOutput: Any = None
    userNextGradCell: Any = None
    userGradPrevOutput: Any = None
    userGradPrevCell: Any = None

    def __init__(self, inputs: int, units: int, outputs: int) -> None:
        super().__init__()
        shape = inputs + outputs, self._gates * units
        self.weight, self.gradWeight = zeros(shape), zeros(shape)
        self.bias, self.gradBias = zeros(shape[1]), zeros(shape[1])
        self.batchfirst = self.maskzero = False
        self._last: list[Sequencer] = []
        self._final: list[Array] = []
        self.reset()

    def _sizes(self) -> tuple[int, ...]:
        """Return the widths of the input and of each part of the state."""
        raise NotImplementedError

    def _step(self) -> nn.Module:
        raise NotImplementedError

    def _view(self, rows: slice, columns: slice = ALL, name: str = "Weight") -> nn.Module:
        """Return a linear layer on a block of a matrix. The rows for `x` come with the bias."""
        layer = nn.Linear.__new__(nn.Linear)
        nn.Module.__init__(layer)
        sources = {"weight": name[0].lower() + name[1:], "gradWeight": f"grad{name}"}
        for field, source in sources.items():
            if (matrix := getattr(self, source)) is not None:
                setattr(layer, field, matrix[rows, columns].T)
        for field in ("bias", "gradBias") if rows.stop else ():
            if (vector := getattr(self, field)) is not None:
                setattr(layer, field, vector[columns])
        return layer

    def _views(self, columns: slice = ALL) -> tuple[nn.Module, nn.Module]:
        inputs = self._sizes()[0]
        return self._view(slice(inputs), columns), self._view(slice(inputs, None), columns)

    def _sequencer(self, state: list[Any]) -> Sequencer:
        cell = Started(self._step(), state)
        return Sequencer(cell.maskZero(1) if self.maskzero else cell)

    def _turned(self, sequence: Any) -> Any:
        return sequence.swapaxes(0, 1) if self.batchfirst else sequence

    def _unpack(self, input: Any) -> tuple[Array, list[Array]]:
        """Return the sequence with time first, and the states given, `h0` first."""
        sequence, *given = self._arrays("input", input)[::-1] if is_table(input) else [input]
        self._check("input", sequence, self.weight)
        inputs, *widths = self._sizes()
        if sequence.ndim != 3 or sequence.shape[2] != inputs:
            axes = "N, T" if self.batchfirst else "T, N"
            raise misfit(self, "input", sequence.shape, f"({axes}, {inputs})")
        if len(given) > len(widths):
            longest = ", ".join(["c0", "h0", "x"][-len(widths) - 1 :])
            raise ValueError(
                f"{typename(self)}: input has {len(input)} items, expected [{longest}]"
            )
        return self._turned(sequence), given

    def _start(self, given: list[Array], batch: int) -> list[Array]:
        state = []
        for position, width in enumerate(self._sizes()[1:]):
            chosen, advice = (self.userPrevOutput, self.userPrevCell)[position], ""
            if position < len(given):
                chosen = given[position]
            elif chosen is None and self._final and self.hasMemory():
                chosen, advice = self._final[position], "; call forget() before another batch size"
            elif chosen is None:
                chosen = np.zeros((batch, width), self.weight.dtype)
            self._check("an initial state", chosen, self.weight)
            if chosen.shape != (batch, width):
                raise misfit(self, "an initial state", chosen.shape, f"{batch, width}{advice}")
            state.append(chosen)
        return state

    def updateOutput(self, input: Any) -> Any:
        sequence, given = self._unpack(input)
        sequencer = self._sequencer(self._start(given, sequence.shape[1]))
        self.output = self._turned(sequencer.updateOutput(sequence))
        states = [step.after.state for step in sequencer._steps]
        self._last, self._final = [sequencer], states[-1]
        if len(self._final) > 1:
            self.cell = np.stack([cell for _, cell in states])
        self._use_up("userPrevOutput", "userPrevCell")
        return self.output

    def _use_up(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)

    def _back(self, input: Any, gradOutput: Array) -> tuple[Sequencer, Array, Array]:
        # Its views are stale if the weights have moved since, as by getParameters.
        if not (self._last and np.may_share_memory(self._last[0].parameters()[0][0], self.weight)):
            raise RuntimeError(f"{typename(self)}: call forward on this input first")
        self._check("gradOutput", gradOutput, self.weight)
        if gradOutput.shape != self.output.shape:
            raise misfit(self, "gradOutput", gradOutput.shape, self.output.shape)
        return self._last[0], self._unpack(input)[0], self._turned(gradOutput)

    def updateGradInput(self, input: Any, gradOutput: Array) -> Any:
        sequencer, *arguments = self._back(input, gradOutput)
        cell = sequencer.module
        cell.gradPrevOutput, cell.userNextGradCell = self.gradPrevOutput, self.userNextGradCell
        gradient = self._turned(sequencer.updateGradInput(*arguments))
        self._use_up("gradPrevOutput", "userNextGradCell")
        initial = cell._moment(0).gradient
        self.userGradPrevOutput, self.userGradPrevCell = [*initial, None][:2]
        self.gradInput = (
            [*initial[: len(input) - 1][::-1], gradient] if is_table(input) else gradient
        )
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Array, scale: float | None = 1) -> None:
        sequencer, sequence, gradient = self._back(input, gradOutput)
        sequencer.accGradParameters(sequence, gradient, scale)

    def accUpdateGradParameters(self, input: Any, gradOutput: Array, lr: float) -> None:
        sequencer, sequence, gradient = self._back(input, gradOutput)
        sequencer.accUpdateGradParameters(sequence, gradient, lr)

    def reset(self, stdv: float | None = None) -> Self:
        inputs, outputs, *_ = self._sizes()
        self._draw(self.weight, stdv, inputs + self.bias.size // self._gates)
        self.bias.fill(0)
        self.bias[outputs : 2 * outputs] = 1  # the gate that keeps the state starts open
        return self

    def _draw(self, weight: Array, stdv: float | None, fan: int) -> None:
        deviation = default(stdv, 1 / math.sqrt(fan))
        weight[...] = thnn.default_generator.normal(0, deviation, weight.shape)

    def forget(self) -> Self:
        self._final = []
        return self

    resetStates = forget

    def clearState(self) -> Self:
        self.forget()
        return super().clearState()

    def maskZero(self) -> Self:
        """Set `maskzero`."""
        self.maskzero = True
        return self

    def __repr__(self) -> str:
        return f"{typename(self)}({self._sizes()[0]} -> {self._sizes()[1]})"


class SeqLSTM(SeqRecurrent):
    """An LSTM whose gates are i, f, o, g. The input is `x`, `[h0, x]` or `[c0, h0, x]`.

    `x` is `(T, N, D)`, or with `batchfirst` `(N, T, D)`. `cell` has every step's, time first.
    """

    _gates = 4

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int | None = None) -> None:
        self.inputsize = self._count("inputsize", inputsize)
        self.hiddensize = self._count("hiddensize", hiddensize)
        self.outputsize = self._count("outputsize", default(outputsize, hiddensize))
        if self.outputsize != self.hiddensize and not isinstance(self, SeqLSTMP):
            raise ValueError(f"{typename(self)}: outputsize is not hiddensize; use SeqLSTMP")
        super().__init__(self.inputsize, self.hiddensize, self.outputsize)
        self.cell = np.empty(0)

    def _sizes(self) -> tuple[int, ...]:
        return self.inputsize, self.outputsize, self.hiddensize

    def _step(self) -> nn.Module:
        return lstm_step(self.hiddensize, *self._views(), "ifog")


class SeqLSTMP(SeqLSTM):
    """A SeqLSTM whose `h` is projected to `outputsize` by `weightO`."""

    def __init__(self, inputsize: int, hiddensize: int, outputsize: int) -> None:
        shape = self._count("hiddensize", hiddensize), self._count("outputsize", outputsize)
        self.weightO, self.gradWeightO = zeros(shape), zeros(shape)
        super().__init__(inputsize, hiddensize, outputsize)

    def _step(self) -> nn.Module:
        projection = side_by_side(self._view(ALL, name="WeightO"), nn.Identity())
        return chain(super()._step(), projection, nn.Identity())  # MaskZero misses a last layer

    def reset(self, stdv: float | None = None) -> Self:
        super().reset(stdv)
        self._draw(self.weightO, stdv, self.hiddensize + self.outputsize)
        return self

    def parameters(self) -> tuple[list[Array], list[Array]]:
        weights, gradients = super().parameters()
        return [*weights, self.weightO], [*gradients, self.gradWeightO]


class SeqGRU(SeqRecurrent):
    """A GRU whose gates are r, z and the candidate. The input is `x` or `[h0, x]`.

    `x` is `(T, N, D)`, or with `batchfirst` `(N, T, D)`.
    """

    _gates = 3

    def __init__(self, inputSize: int, outputSize: int) -> None:
        self.inputSize = self._count("inputSize", inputSize)
        self.outputSize = self._count("outputSize", outputSize)
        super().__init__(self.inputSize, self.outputSize, self.outputSize)

    def _sizes(self) -> tuple[int, ...]:
        return self.inputSize, self.outputSize

    def _step(self) -> nn.Module:
        size = self.outputSize
        return gru_step(size, *self._views(slice(2 * size)), *self._views(slice(2 * size, None)))


class SeqBRNN(nn.Decorator):
    """One SeqLSTM along a sequence and one against it. `merge` defaults to their sum."""

    module = part(0)

    def __init__(
        self,
        inputDim: int,
        hiddenDim: int,
        batchFirst: bool | None = False,
        merge: nn.Module | None = None,
    ) -> None:
        self.forwardModule, self.backwardModule = (SeqLSTM(inputDim, hiddenDim) for _ in range(2))
        against = chain(SeqReverseSequence(0), self.backwardModule, SeqReverseSequence(0))
        layers = [fan(self.forwardModule, against), default(merge, nn.CAddTable())]
        if self._flag("batchFirst", batchFirst):
            layers = [nn.Transpose((0, 1)), *layers, nn.Transpose((0, 1))]
        super().__init__(chain(*layers))
