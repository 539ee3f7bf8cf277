"""The layers of cudnn that run along sequences, and deepspeech.torch's block around one."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

import thnn
from thnn import autograd, nn, ops
from thnn._arrays import zeros
from thnn._typing import Array, Shape
from thnn.nn._inner import default, misfit, typename
from thnn.ops._inner import recurrence, unrolled
from thnn.t7.legacy._bases import InOps
from thnn.t7.legacy._holders import Holder

RELU, TANH, LSTM, GRU = "CUDNN_RNN_RELU", "CUDNN_RNN_TANH", "CUDNN_LSTM", "CUDNN_GRU"
GATES = {RELU: 1, TANH: 1, LSTM: 4, GRU: 3}


class TemporalConvolution(InOps):
    """cudnn's convolution of `([N,] frames, inputFrameSize)` sequences, with `padH` at each end."""

    _work = ("buffer", "_output", "_input", "_gradOutput")
    dH, padH = 1, 0

    def __init__(
        self,
        inputFrameSize: int,
        outputFrameSize: int,
        kH: int,
        dH: int | None = 1,
        padH: int | None = 0,
    ) -> None:
        super().__init__()
        plain = nn.TemporalConvolution(inputFrameSize, outputFrameSize, kH, dH)
        self.inputFrameSize, self.outputFrameSize = plain.inputFrameSize, plain.outputFrameSize
        self.kH, self.dH = plain.kW, plain.dW
        self.padH = self._count("padH", default(padH, 0), least=0)
        self.weight, self.gradWeight = plain.weight, plain.gradWeight
        self.bias, self.gradBias = plain.bias, plain.gradBias

    def reset(self, stdv: float | None = None) -> Self:
        bound = 1 / math.sqrt(self.weight[0].size) if stdv is None else stdv * math.sqrt(3)
        for array in self.parameters()[0]:
            array[...] = thnn.default_generator.uniform(-bound, bound, array.shape)
        return self

    def _compute(self, input: Any, *parameters: Any) -> Any:
        if input.ndim not in (2, 3) or input.shape[-1] != self.inputFrameSize:
            raise misfit(self, "input", input.shape, f"([N,] frames, {self.inputFrameSize})")
        weight, *bias = parameters
        filters = weight.reshape(-1, self.kH, self.inputFrameSize).transpose(0, 2, 1)
        planes = (input if input.ndim == 3 else input[None]).transpose(0, 2, 1)
        y = ops.convolution(planes, filters, *bias, stride=self.dH, pad=self.padH)
        return y.transpose(0, 2, 1) if input.ndim == 3 else y[0].T

    def _for_lua(self) -> dict[str, Any]:
        """There it is a spatial convolution, whose window is as wide as a frame."""
        planes = {"nInputPlane": 1, "nOutputPlane": self.outputFrameSize, "groups": 1}
        return planes | {"kW": self.inputFrameSize, "dW": 1, "padW": 0}

    def __repr__(self) -> str:
        sizes = f"{self.inputFrameSize} -> {self.outputFrameSize}"
        return f"cudnn.TemporalConvolution({sizes}, {self.kH}, {self.dH}, {self.padH})"


def stepped(mode: str, gates: Any, weight: Any, bias: Any, h: Any, c: Any) -> tuple[Any, Any]:
    """Return every `h` and the last `c`, a step at a time. `gates` is the input's share."""
    if h is None:
        h = ops.zeros_like(gates[:, 0, : weight.shape[1]])
    hiddens = []
    for time in range(gates.shape[1]):
        a, b = gates[:, time], ops.fully_connected(h, weight, bias)
        if mode == RELU:
            h = ops.relu(a + b)
        elif mode == GRU:
            last = 2 * weight.shape[1]
            r, z = ops.split(ops.sigmoid(a[:, :last] + b[:, :last]), sections=2, axis=1)
            n = ops.tanh(a[:, last:] + r * b[:, last:])
            h = n + z * (h - n)
        else:
            i, f, g, o = ops.split(a + b, sections=4, axis=1)
            c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
            h = ops.sigmoid(o) * ops.tanh(c)
        hiddens.append(h)
    return ops.stack(*hiddens, axis=1), c


class CudnnRNN(InOps):
    """cudnn.RNN: `numLayers` recurrent layers over `(T, N, D)`, or with `batchFirst` `(N, T, D)`.

    A sweep is one layer in one direction. The vector `weight` has each sweep's matrices for the
    input and for the hidden state, and after them all each sweep's two biases. The gates are in
    the order i, f, g, o, or r, z, n.

    States are `(sweeps, N, hiddenSize)`. It starts from `hiddenInput` and `cellInput`, or zero, and
    ends in `hiddenOutput` and `cellOutput`. Their gradients are named as in `gradHiddenInput`.
    """

    _results = "hiddenOutput", "cellOutput", "gradHiddenInput", "gradCellInput"
    _work = (*_results, "noise", "reserve", "dropoutStates", "_input", "_gradOutput")
    _kind: ClassVar[tuple[str, int]] = RELU, 1
    inputMode, bidirectional = "CUDNN_LINEAR_INPUT", "CUDNN_UNIDIRECTIONAL"
    batchFirst = rememberStates = False
    dropout: float = 0
    hiddenInput: Any = None
    cellInput: Any = None
    gradHiddenOutput: Any = None
    gradCellOutput: Any = None
    hiddenOutput = cellOutput = gradHiddenInput = gradCellInput = np.empty(0)
    noise: Sequence[Array] = ()  # the last call's dropout, before each layer but the first

    def __init__(
        self,
        inputSize: int,
        hiddenSize: int,
        numLayers: int,
        batchFirst: bool | None = False,
        dropout: float | None = 0,
        rememberStates: bool | None = False,
    ) -> None:
        super().__init__()
        self.inputSize = self._count("inputSize", inputSize)
        self.hiddenSize = self._count("hiddenSize", hiddenSize)
        self.numLayers = self._count("numLayers", numLayers)
        self.batchFirst = self._flag("batchFirst", batchFirst)
        self.rememberStates = self._flag("rememberStates", rememberStates)
        self.dropout = self._real("dropout", default(dropout, 0))
        if not 0 <= self.dropout < 1:
            raise ValueError(f"{typename(self)}: dropout is {dropout}, expected 0 to less than 1")
        self.mode, self.numDirections = self._kind
        self.inputMode, self.train = CudnnRNN.inputMode, True
        self.bidirectional = f"CUDNN_{'BI' if self.numDirections == 2 else 'UNI'}DIRECTIONAL"
        self.weight, self.gradWeight = zeros(self._size(False)), zeros(self._size(False))
        for name in self._results:
            setattr(self, name, np.empty(0))
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        bound = default(stdv, 1 / math.sqrt(self.hiddenSize))
        self.weight[...] = thnn.default_generator.uniform(-bound, bound, self.weight.shape)
        return self

    def resetStates(self) -> None:
        """Start the next call from zero."""
        self.hiddenInput = self.cellInput = self.gradHiddenOutput = self.gradCellOutput = None
        self.hiddenOutput = self.cellOutput = np.empty(0, self.weight.dtype)

    # The flat weight.

    def _size(self, bare: bool) -> int:
        """Return the length of `weight`. If `bare`, the first layer has no matrix for its input."""
        H, directions, layers = self.hiddenSize, self.numDirections, self.numLayers
        columns = (0 if bare else self.inputSize) + (layers - 1) * directions * H + layers * (H + 2)
        return directions * GATES[self.mode] * H * columns

    def _sweeps(self, weight: Any) -> list[list[Any]]:
        """Return each sweep's two matrices and two biases."""
        H, directions = self.hiddenSize, self.numDirections
        skips = self.inputMode == "CUDNN_SKIP_INPUT"
        bare = skips and weight.size == self._size(True)  # before version 6, cuDNN left room
        if weight.shape != (self._size(bare),):
            raise misfit(self, "weight", weight.shape, (self._size(bare),))
        rows, start = GATES[self.mode] * H, 0

        def cut(*shape: int) -> Any:
            nonlocal start
            start += math.prod(shape)
            return weight[start - math.prod(shape) : start].reshape(*shape)

        sweeps = []
        for index in range(self.numLayers * directions):
            if index >= directions:
                from_input = cut(rows, directions * H)
            elif skips:
                start += 0 if bare else rows * self.inputSize
                from_input = np.tile(np.eye(H, dtype=weight.dtype), (rows // H, 1))
            else:
                from_input = cut(rows, self.inputSize)
            sweeps.append([from_input, cut(rows, H)])
        return [[*matrices, cut(rows), cut(rows)] for matrices in sweeps]

    # The passes.

    def _sweep(self, x: Any, parts: list[Any], h: Any, c: Any) -> tuple[Any, Any]:
        """Return every `h` for an `(N, T, D)` sequence, and the last `c` if a first is given."""
        from_input, from_hidden, bias, hidden_bias = parts
        # The fused steps know two cells, and take no gradient for the last `c`.
        if self.mode in (RELU, GRU) or (c is not None and self.gradCellOutput is not None):
            gates = ops.fully_connected(x, from_input, bias, flatten=False)
            return stepped(self.mode, gates, from_hidden, hidden_bias, h, c)
        fused = [from_input, from_hidden, bias + hidden_bias]
        if self.mode == LSTM:
            order = np.arange(4 * self.hiddenSize).reshape(4, -1)[[0, 1, 3, 2]].ravel()
            fused = [ops.take(part, order) for part in fused]
        if c is None:
            return recurrence(x, fused[0].T, fused[1].T, fused[2], h), None
        gates = ops.fully_connected(x, fused[0], fused[2], flatten=False)
        hiddens, _, cells = unrolled(gates, fused[1].T, h, c)
        return hiddens, cells[:, -1]

    def _run(self, input: Any, weight: Any, h0: Any = None, c0: Any = None) -> list[Any]:
        """Return the output, and the last of each state whose first is given."""
        x = input if self.batchFirst else input.transpose(1, 0, 2)
        sweeps, hiddens, cells = self._sweeps(weight), [], []
        for layer in range(self.numLayers):
            if layer and self.noise:
                x = x * self.noise[layer - 1]
            outputs = []
            for backwards in range(self.numDirections):
                index = layer * self.numDirections + backwards
                states = (None if state is None else state[index] for state in (h0, c0))
                y, c = self._sweep(x[:, ::-1] if backwards else x, sweeps[index], *states)
                outputs.append(y[:, ::-1] if backwards else y)
                hiddens.append(y[:, -1])
                cells.append(c)
            x = ops.concatenate(*outputs, dim=2) if len(outputs) > 1 else outputs[0]
        pairs = (h0, hiddens), (c0, cells)
        last = [ops.stack(*states) for first, states in pairs if first is not None]
        return [x if self.batchFirst else x.transpose(1, 0, 2), *last]

    def _compute(self, input: Any, *parameters: Any) -> Any:
        return self._run(input, *parameters)[0]

    def _state_shape(self, input: Array) -> Shape:
        self._check("input", input, self.weight)
        if input.ndim != 3 or input.shape[2] != self.inputSize or not input.size:
            axes = "N, T" if self.batchFirst else "T, N"
            raise misfit(self, "input", input.shape, f"({axes}, {self.inputSize}), and not empty")
        batch = input.shape[0 if self.batchFirst else 1]
        return self.numLayers * self.numDirections, batch, self.hiddenSize

    def _states(self, input: Array, *names: str) -> list[Array]:
        """Return the named hidden state and for an LSTM the cell, with zeros for None."""
        shape, states = self._state_shape(input), []
        for name in names[: 1 + (self.mode == LSTM)]:
            state = default(getattr(self, name), np.zeros(shape, input.dtype))
            self._check(name, state, input)
            if state.shape != shape:
                raise misfit(self, name, state.shape, shape)
            states.append(state)
        return states

    def updateOutput(self, input: Array) -> Array:
        shape = self._state_shape(input)
        if self.rememberStates:
            self.hiddenInput, self.cellInput = (
                last if last.shape == shape else None
                for last in (self.hiddenOutput, self.cellOutput)
            )
        first = self._states(input, "hiddenInput", "cellInput")
        self.noise = []
        if self.train and self.dropout:
            between = shape[1], input.shape[self.batchFirst], self.numDirections * self.hiddenSize
            ones = np.ones(between, input.dtype)
            for _ in range(self.numLayers - 1):
                self.noise.append(ops.dropout(ones, p=self.dropout, training=True))
        output, *last = self._run(input, self.weight, *first)
        vars(self).update(zip(("hiddenOutput", "cellOutput"), last, strict=False))
        self.output = np.ascontiguousarray(output)
        return np.asarray(self.output)

    def _gradients(self, input: Array, gradOutput: Array) -> tuple[Array, ...]:
        first = self._states(input, "hiddenInput", "cellInput")
        last = self._states(input, "gradHiddenOutput", "gradCellOutput")
        (output, *_), pullback = autograd.vjp(self._run, input, self.weight, *first)
        gradients = pullback([self._seed(gradOutput, output), *last])
        vars(self).update(zip(("gradHiddenInput", "gradCellInput"), gradients[2:], strict=False))
        return gradients[:2]

    def _for_lua(self) -> dict[str, Any]:
        settings = {"datatype": "CUDNN_DATA_FLOAT", "seed": 0x01234567, "seqLength": 1}
        needed = settings | {"miniBatch": 1, "reserve": np.empty(0, self.weight.dtype)}
        return {name: value for name, value in needed.items() if name not in vars(self)}

    def __repr__(self) -> str:
        name = type(self).__name__.removeprefix("Cudnn")
        return f"cudnn.{name}({self.inputSize} -> {self.hiddenSize}, {self.numLayers})"


class CudnnRNNReLU(CudnnRNN):
    """cudnn.RNNReLU."""


class CudnnRNNTanh(CudnnRNN):
    """cudnn.RNNTanh."""

    _kind = TANH, 1


class CudnnLSTM(CudnnRNN):
    """cudnn.LSTM."""

    _kind = LSTM, 1


class CudnnBLSTM(CudnnRNN):
    """cudnn.BLSTM, whose output has the forward direction and then the backward one."""

    _kind = LSTM, 2


class CudnnGRU(CudnnRNN):
    """cudnn.GRU."""

    _kind = GRU, 1


class CudnnBGRU(CudnnRNN):
    """cudnn.BGRU, whose output has the forward direction and then the backward one."""

    _kind = GRU, 2


class BatchBRNN(Holder, nn.Sequential):
    """deepspeech.torch's two-way layer over `(T, N, D)`, which normalises the input's share."""

    view_in: nn.View
    view_out: nn.View

    def _fit_views(self, input: Array) -> None:
        if self._array("input", input).ndim != 3 or not input.size:
            raise misfit(self, "input", input.shape, "(T, N, D), and not empty")
        self.view_in.resetSize(math.prod(input.shape[:2]), -1)
        self.view_out.resetSize(*input.shape[:2], -1)

    def updateOutput(self, input: Array) -> Any:
        self._fit_views(input)
        return super().updateOutput(input)


class BatchBRNNReLU(BatchBRNN):
    """BatchBRNN with a clipped output."""
