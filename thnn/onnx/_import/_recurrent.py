"""LSTM, GRU and RNN. The standard cells take the fused kernel, and the others a step at a time."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from thnn import ops
from thnn.onnx._import._elementwise import where
from thnn.onnx._import._registry import Limit, Values, anything, reads
from thnn.ops._inner import in_shape, recurrence, unrolled

ACTIVATIONS = {"sigmoid": ops.sigmoid, "tanh": ops.tanh, "relu": ops.relu}
DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
LIMITS: dict[str, Limit] = {
    "activations": lambda names: all(name.lower() in ACTIVATIONS for name in names),
    "direction": DIRECTIONS.keys(),
    "hidden_size": anything,
}
USUAL = {1: ["tanh"], 3: ["sigmoid", "tanh"], 4: ["sigmoid", "tanh", "tanh"]}  # by the gates

States = list[Values]


class Cell(NamedTuple):
    """One direction. `bias` holds that of each weight. The peepholes may be None."""

    from_input: Values
    from_hidden: Values
    bias: Values
    peepholes: Values
    activations: list[str]
    clip: float | None
    linear_before_reset: bool

    @property
    def gates(self) -> int:
        return int(len(self.from_hidden) // self.from_hidden.shape[1])

    def activated(self, which: int, x: Values) -> Values:
        bounded = x if self.clip is None else ops.clip(x, -self.clip, self.clip)
        return ACTIVATIONS[self.activations[which]](bounded)


def parts(x: Values, count: int, axis: int = -1) -> Any:
    return ops.split(x, sections=count, axis=axis)


def lstm_step(
    cell: Cell, given: Values, weight: Values, bias: Values, h: Values, c: Values
) -> States:
    i, o, f, g = parts(given + ops.fully_connected(h, weight, bias), 4)
    to_i, to_o, to_f = (0, 0, 0) if cell.peepholes is None else parts(cell.peepholes, 3)
    c = cell.activated(0, f + to_f * c) * c + cell.activated(0, i + to_i * c) * cell.activated(1, g)
    return [cell.activated(0, o + to_o * c) * ACTIVATIONS[cell.activations[2]](c), c]


def gru_step(cell: Cell, given: Values, weight: Values, bias: Values, h: Values) -> States:
    def of(rows: slice, x: Values) -> Values:
        return ops.fully_connected(x, weight[rows], bias[rows])

    gates, rest = slice(2 * h.shape[1]), slice(2 * h.shape[1], None)
    z, r = parts(cell.activated(0, given[:, gates] + of(gates, h)), 2)
    recalled = r * of(rest, h) if cell.linear_before_reset else of(rest, r * h)
    new = cell.activated(1, given[:, rest] + recalled)
    return [new + z * (h - new)]


def plain_step(cell: Cell, given: Values, weight: Values, bias: Values, h: Values) -> States:
    return [cell.activated(0, given + ops.fully_connected(h, weight, bias))]


STEPS: dict[int, Callable[..., States]] = {1: plain_step, 3: gru_step, 4: lstm_step}


def stepwise(cell: Cell, x: Values, states: States, active: Values) -> tuple[Values, States]:
    """`active` is None, or tells for each sample and step whether that is part of the sequence."""
    input_bias, hidden_bias = parts(cell.bias, 2)
    given, ys = ops.fully_connected(x, cell.from_input, input_bias, flatten=False), []
    for t in range(x.shape[1]):
        new = STEPS[cell.gates](cell, given[:, t], cell.from_hidden, hidden_bias, *states)
        if active is not None:
            new = [where(active[:, t], *pair) for pair in zip(new, states, strict=True)]
        states = new
        ys.append(states[0])
    y = ops.stack(*ys, axis=1)
    return y if active is None else ops.where(active, y, 0), states


def fused(cell: Cell, x: Values, states: States, with_cell: bool) -> tuple[Values, States]:
    def arranged(weight: Values) -> Values:
        """ONNX has the gates in the order i, o, f, g."""
        gates = parts(weight, cell.gates, 0)
        return ops.concatenate(*(gates[i] for i in (0, 2, 1, 3)), dim=0) if gates[1:] else weight

    w, r, b = map(arranged, (cell.from_input, cell.from_hidden, ops.add(*parts(cell.bias, 2))))
    if not with_cell:
        y = recurrence(x, w.T, r.T, b, *states)
        return y, [y[:, -1]]
    y, _, cells = unrolled(ops.fully_connected(x, w, b, flatten=False), r.T, *states)
    return y, [y[:, -1], cells[:, -1]]


def recurrent(
    gates: int, x: Values, W: Values, R: Values, B: Values = None, sequence_lens: Values = None,
    initial_h: Values = None, initial_c: Values = None, P: Values = None, *,
    activations: Sequence[str] = (), clip: float | None = None, direction: str = "forward",
    layout: int = 0, linear_before_reset: int = 0, outputs: int,
) -> tuple[Values, ...]:  # fmt: skip
    def batch_first(array: Values) -> Values:
        return array if layout else ops.transpose(array, axes=(1, 0, 2))

    x, ways, usual = batch_first(x), DIRECTIONS[direction], USUAL[gates]
    (N, T, _), H = x.shape, R.shape[2]
    if R.shape != (len(ways), gates * H, H):
        raise ValueError(f"R has shape {R.shape}, expected {(len(ways), gates * H, H)}")
    B = np.zeros((len(ways), 2 * gates * H), x.dtype) if B is None else B
    starts = [
        np.zeros((N, len(ways), H), x.dtype) if each is None else batch_first(each)
        for each in (initial_h, initial_c)[: 1 + (gates == 4)]
    ]
    names, active = [name.lower() for name in activations] or usual * 2, None
    whole = isinstance(sequence_lens, np.ndarray) and (sequence_lens == T).all()
    if sequence_lens is not None and not whole:
        active = ops.less(np.arange(T)[:, None], in_shape(sequence_lens, (N, 1, 1)))

    results = []
    for i, backwards in enumerate(ways):
        own, order = names[i * len(usual) :][: len(usual)], np.s_[:, :: -1 if backwards else 1]
        cell = Cell(
            W[i], R[i], B[i], P if P is None else P[i], own, clip, bool(linear_before_reset)
        )
        states = [each[:, i] for each in starts]
        if gates != 3 and own == usual and clip is None and P is None and active is None:
            y, states = fused(cell, x[order], states, outputs == 3)
        else:
            y, states = stepwise(
                cell, x[order], states, active if active is None else active[order]
            )
        results.append([y[order], *states])
    y, *ends = (ops.stack(*each, axis=-2) for each in zip(*results, strict=True))
    return y if layout else ops.transpose(y, axes=(1, 2, 0, 3)), *map(batch_first, ends)


reads("RNN", **LIMITS)(functools.partial(recurrent, 1))
reads("GRU", **LIMITS)(functools.partial(recurrent, 3))
reads("LSTM", **LIMITS, input_forget=(0,))(functools.partial(recurrent, 4))
