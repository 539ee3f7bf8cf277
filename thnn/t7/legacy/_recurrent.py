"""The layers of torch-rnn, which run over a whole `(N, T, D)` sequence at once."""

import math
from typing import Any, ClassVar, Self

import numpy as np

import thnn
from thnn import backend
from thnn._arrays import add_scaled, product, zeros
from thnn._sums import summed
from thnn._tree import is_table
from thnn._typing import Array
from thnn.nn._inner import default, misfit, typename
from thnn.t7.legacy._bases import JointBackward


def rows(steps: Array) -> Array:
    return steps.reshape(math.prod(steps.shape[:-1]), steps.shape[-1])


class Recurrence(JointBackward):
    """Applies a cell to `[x, h] @ weight + bias` at each step, and returns every `h`.

    The input may be a list of initial states and then the sequence. A state that is not given
    starts at zero, or with `remember_states` where the last call left it.
    """

    _gates: ClassVar[int]
    _state_names: ClassVar[tuple[str, ...]]  # with the hidden state last
    remember_states = False
    # Both have time first. `history` has each state's values, from the initial one on.
    history: Array = np.empty(0)
    gates: Array = np.empty(0)
    h0: Array = np.empty(0)

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.input_dim = self._count("input_dim", input_dim)
        self.hidden_dim = self._count("hidden_dim", hidden_dim)
        shape = self.input_dim + self.hidden_dim, self._gates * self.hidden_dim
        self.weight, self.gradWeight = zeros(shape), zeros(shape)
        self.bias, self.gradBias = zeros(shape[1]), zeros(shape[1])
        self.remember_states = False
        for name in self._work:
            setattr(self, name, np.empty(0))
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        deviation = default(stdv, 1 / math.sqrt(len(self.weight)))
        self.weight[...] = thnn.default_generator.normal(0, deviation, self.weight.shape)
        self.bias.fill(0)
        return self

    def resetStates(self) -> None:
        """Start the next call from zero."""
        for name in self._state_names:
            setattr(self, name, np.empty(0, self.weight.dtype))

    def _step(self, gates: Array, before: Array, after: Array) -> None:
        """Fill the states `after` a step. `gates` may be replaced by what `_step_back` needs."""
        raise NotImplementedError

    def _step_back(self, time: int, gradStates: Array, gradGates: Array) -> None:
        """Fill `gradGates`, and move all of `gradStates` but the hidden state's a step back."""
        raise NotImplementedError

    def _unpack(self, input: Any) -> tuple[list[Array], Array]:
        """Return the initial states given, and the sequence."""
        *given, sequence = self._arrays("input", input) if is_table(input) else [input]
        self._check("input", sequence, self.weight)
        if sequence.ndim != 3 or sequence.shape[2] != self.input_dim:
            raise misfit(self, "input", sequence.shape, f"(N, T, {self.input_dim})")
        if len(given) > len(self._state_names):
            longest = ", ".join([*self._state_names, "x"])
            raise ValueError(
                f"{typename(self)}: input has {len(input)} items, expected [{longest}]"
            )
        for state in given:
            if state.shape != (expected := (len(sequence), self.hidden_dim)):
                raise misfit(self, "an initial state", state.shape, expected)
        return given, sequence

    def _start(self, given: list[Array], batch: int) -> Array:
        initial = np.zeros((len(self._state_names), batch, self.hidden_dim), self.weight.dtype)
        missing = len(initial) - len(given)
        if self.remember_states and self.h0.size and missing:
            if len(self.h0) != batch:
                raise ValueError(
                    f"{typename(self)}: it remembers a batch of {len(self.h0)}, and input has "
                    f"{batch} sequences; call resetStates() first"
                )
            initial[...] = self.history[-1]
        for position, state in enumerate(given, missing):
            initial[position] = state
        return initial

    def updateOutput(self, input: Any) -> Array:
        given, sequence = self._unpack(input)
        batch, steps, _ = sequence.shape
        initial, dtype = self._start(given, batch), self.weight.dtype
        from_input, from_hidden = np.split(self.weight, [self.input_dim])
        history = self._empty("history", (steps + 1, *initial.shape), dtype)
        gates = self._empty("gates", (steps, batch, self.bias.size), dtype)
        history[0], gates[...] = initial, self.bias
        backend.gemm(rows(sequence.swapaxes(0, 1)), from_input, rows(gates), 1, 1)
        for time in range(steps):
            backend.gemm(history[time, -1], from_hidden, gates[time], 1, 1)
            self._step(gates[time], history[time], history[time + 1])
        self.history, self.gates = history, gates
        vars(self).update(zip(self._state_names, initial, strict=True))
        self.output = output = self._copy("output", history[1:, -1].swapaxes(0, 1))
        return np.asarray(output)

    def _backward(self, input: Any, gradOutput: Array, data: bool, scale: float | None) -> None:
        given, sequence = self._unpack(input)
        batch, steps, _ = sequence.shape
        self._check("gradOutput", gradOutput, self.weight)
        if gradOutput.shape != (expected := (batch, steps, self.hidden_dim)):
            raise misfit(self, "gradOutput", gradOutput.shape, expected)
        if self.gates.shape[:2] != (steps, batch):
            raise RuntimeError(f"{typename(self)}: call forward on this input first")
        from_input, from_hidden = np.split(self.weight, [self.input_dim])
        gradStates, gradGates = np.zeros_like(self.history[0]), np.empty_like(self.gates)
        for time in reversed(range(steps)):
            gradStates[-1] += gradOutput[:, time]
            self._step_back(time, gradStates, gradGates[time])
            product(gradGates[time], from_hidden.T, gradStates[-1])

        if data and self.gradInput is not None:
            by_step = product(rows(gradGates), from_input.T).reshape(steps, batch, self.input_dim)
            gradSequence = self._copy("gradInput", by_step.swapaxes(0, 1))
            gradGiven = gradStates[len(gradStates) - len(given) :]
            self.gradInput = [*gradGiven, gradSequence] if is_table(input) else gradSequence
        if scale is not None:
            factors = sequence.swapaxes(0, 1), self.history[:-1, -1]
            totals = np.split(self.gradWeight, [self.input_dim])
            for factor, total in zip(factors, totals, strict=True):
                backend.gemm(rows(factor).T, rows(gradGates), total, scale, 1)
            add_scaled(self.gradBias, scale, summed(rows(gradGates), 0)[0])

    def __repr__(self) -> str:
        return f"{typename(self)}({self.input_dim} -> {self.hidden_dim})"


class VanillaRNN(Recurrence):
    """`h = tanh([x, h] @ weight + bias)`. The input is `x` or `[h0, x]`."""

    _gates, _state_names = 1, ("h0",)
    _work: tuple[str, ...] = ("history", "gates", "h0", "buffer1", "buffer2", "grad_h0", "grad_x")

    def _step(self, gates: Array, before: Array, after: Array) -> None:
        backend.Tanh_updateOutput(gates, after[0])

    def _step_back(self, time: int, gradStates: Array, gradGates: Array) -> None:
        backend.Tanh_updateGradInput(gradStates[0], gradGates, self.history[time + 1, 0])


class LSTM(Recurrence):
    """Its gates are in the order i, f, o, g. The input is `x`, `[h0, x]` or `[c0, h0, x]`."""

    _gates, _state_names = 4, ("c0", "h0")
    _work = (*VanillaRNN._work, "c0", "cell", "buffer3", "grad_a_buffer", "grad_c0")

    def reset(self, stdv: float | None = None) -> Self:
        super().reset(stdv)
        self.bias[self.hidden_dim : 2 * self.hidden_dim] = 1  # the forget gate starts open
        return self

    def _swap_last_gates(self, gates: Array) -> None:
        """Go between the stored order and the routine's, which is i, f, g, o."""
        last_two = gates.reshape(len(gates), 4, self.hidden_dim)[:, 2:]
        last_two[...] = last_two[:, ::-1]

    def _step(self, gates: Array, before: Array, after: Array) -> None:
        self._swap_last_gates(gates)
        nothing_more = np.zeros_like(gates)
        backend.LSTMFused_updateOutput(
            gates, nothing_more, None, None, before[0], after[1], after[0]
        )

    def _step_back(self, time: int, gradStates: Array, gradGates: Array) -> None:
        gradCell, gradHidden = gradStates
        before, after = self.history[time : time + 2, 0]
        backend.LSTMFused_updateGradInput(
            self.gates[time], gradGates, before, after, gradHidden, gradCell.copy(), gradCell
        )
        self._swap_last_gates(gradGates)
