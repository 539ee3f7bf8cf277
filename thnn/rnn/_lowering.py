"""The rules by which rnn's classes freeze and compile: time is unrolled, or is a loop in C.

A module that keeps its state from call to call has no rule, and so runs as itself.
"""

from typing import Any

import numpy as np

from thnn import nn, ops
from thnn._tree import is_table, mapped
from thnn.graph._inner import Traced, arrays, slices
from thnn.nn._inner import Irregular, Scope, lowers, rule_of, trains
from thnn.ops._inner import flipped, recurrence
from thnn.rnn._cells import GRU, LSTM, FastLSTM
from thnn.rnn._gates import Gates, GRUGates, LSTMGates
from thnn.rnn._layers import MonoDropout, ReverseTable, SAdd, SeqReverseSequence
from thnn.rnn._masking import LookupTableMaskZero, MaskZero, TrimZero, batch_axes, first_array
from thnn.rnn._recurrent import Recurrence, Recurrent, Recursor
from thnn.rnn._seq import SeqBRNN, SeqGRU, SeqLSTM, SeqLSTMP, SeqRecurrent, Started
from thnn.rnn._sequencers import BiSequencer, BiSequencerLM, Repeater, Sequencer, Staggering
from thnn.rnn._steps import AbstractRecurrent, Moment

RECURRENT = LSTM, FastLSTM, GRU, Recurrence, Recurrent, Recursor, Started
PLAIN_LSTM = [
    FastLSTM,
    nn.Sequential,
    nn.ParallelTable,
    nn.Linear,
    nn.Linear,
    nn.Identity,
    LSTMGates,
]
# What may run as itself at every step of a graph, since it keeps nothing between its passes.
TABLES = {"nn.LookupTable", "nn.LookupTableMaskZero"}


def traced(value: Any, scope: Scope) -> Any:
    constant = scope.walk.recording.constant
    return mapped(lambda x: x if isinstance(x, Traced) else constant(x), value)


def stacked(steps: list[Any], axis: int = 0) -> Any:
    return mapped(lambda *each: ops.stack(*each, axis=axis), *steps)


def is_coupled(m: nn.Module) -> bool:
    """Whether a state or its gradient comes from elsewhere than the input."""
    names = "userPrevOutput userPrevCell userNextGradOutput userNextGradCell gradPrevOutput"
    return any(
        getattr(x, name, None) is not None for x in m.listModules() for name in names.split()
    )


def has_state(m: Any) -> bool:
    return m.hasMemory() or is_coupled(m)


# Steps. While a sequence is being lowered, each recurrent module has its state in `_traced`.


@lowers(*RECURRENT, composite=True, unless=lambda m: "_traced" not in vars(m))
def step(m: Any, x: Any, scope: Scope) -> Any:
    state = m._traced or traced(m._state_before(Moment(0, []), arrays(x)), scope)
    result = scope.part(m._body(state), "recurrentModule", [x, *state] if state else x)
    output, m._traced = m._parted(result)
    return output


def unrolled(m: nn.Module, inputs: list[Any], scope: Scope) -> list[Any]:
    recurrent = [x for x in m.listModules() if isinstance(x, AbstractRecurrent)]
    recording, steps = scope.walk.recording, scope.walk.recording.graph.steps
    start = len(steps)
    try:
        for x in recurrent:
            vars(x)["_traced"] = []
        outputs = [scope.part(m, "module", x) for x in inputs]
    finally:
        for x in recurrent:
            vars(x).pop("_traced", None)
    if apart := {each.op.__name__ for each in steps[start:] if each.is_foreign()} - TABLES:
        raise Irregular(f"{recording.path} takes steps of {min(apart)}, which has no lowering")
    return outputs


def is_plain_lstm(m: nn.Module, inputs: list[Any], scope: Scope) -> bool:
    """Whether it is a FastLSTM as built by default, and the inputs are batches that fit it."""
    modules = m.listModules()
    kinds = [nn.Linear if isinstance(x, nn.Linear) else type(x) for x in modules]
    if kinds != PLAIN_LSTM or not all(map(scope.walk.rule_for, modules[1:])):
        return False
    i2g, o2g = modules[3:5]
    if i2g.bias is None or o2g.bias is not None or not all(isinstance(x, Traced) for x in inputs):
        return False
    fitting = (*inputs[0].shape[:1], i2g.weight.shape[1]), i2g.weight.dtype
    return all((x.shape, x.dtype) == fitting for x in inputs)


def looped(m: nn.Module, inputs: list[Any], scope: Scope) -> list[Any]:
    scope.walk.lowered += (modules := m.listModules())
    i2g, o2g = modules[3:5]
    order = np.arange(len(i2g.bias)).reshape(4, -1)[[0, 2, 3, 1]].ravel()  # as i, f, o, g
    sources = (i2g, "weight"), (o2g, "weight"), (i2g, "bias")
    *weights, bias = (ops.take(scope.walk.parameter(*each), order) for each in sources)
    return slices(recurrence(stacked(inputs, 1), *map(flipped, weights), bias), 1)


def goes_by_layer(m: nn.Module, scope: Scope) -> bool:
    """Whether each layer may take all its steps before the next one starts."""
    if type(m) not in (Recursor, nn.Sequential) or scope.walk.links:
        return False
    modules = m.listModules()
    overwrites = any(getattr(x, "inplace", False) for x in modules)
    # In training, dropout has to draw its masks in the order of the steps.
    return len(set(modules)) == len(modules) and not (
        overwrites or scope.walk.recording.has_gradients
    )


def through_time(m: nn.Module, inputs: list[Any], scope: Scope) -> list[Any]:
    """Return the outputs of all steps, with each FastLSTM as one loop in C where that can be."""
    if is_plain_lstm(m, inputs, scope):
        return looped(m, inputs, scope)
    if not goes_by_layer(m, scope):
        return unrolled(m, inputs, scope)
    for layer in m._children():
        inputs = through_time(layer, inputs, scope)
    return inputs


@lowers(Sequencer, composite=True, unless=has_state)
def sequencer(m: Sequencer, x: Any, scope: Scope) -> Any:
    m._inputs(arrays(x))
    if is_table(x):
        return through_time(m.modules[0], list(x), scope)
    return stacked(through_time(m.modules[0], slices(x, 0), scope))


@lowers(Repeater, composite=True, unless=has_state)
def repeater(m: Repeater, x: Any, scope: Scope) -> Any:
    return through_time(m.modules[0], m._inputs(x), scope)


@lowers(BiSequencerLM, composite=True)
def bidirectional(m: BiSequencerLM, x: Any, scope: Scope) -> Any:
    return scope.part(m._whole(arrays(x)), "module", x)


@lowers(SeqLSTM, SeqLSTMP, SeqGRU, composite=True, unless=has_state)
def whole_sequence(m: SeqRecurrent, input: Any, scope: Scope) -> Any:
    sequence, given = m._unpack(arrays(input))
    zeros = m._start(given, sequence.shape[1])[len(given) :]
    x, *state = input[::-1] if is_table(input) else [input]

    def turned(steps: Any, wanted: bool) -> Any:
        return ops.transpose(steps, axes=(1, 0, 2)) if wanted else steps

    if isinstance(m, SeqLSTM) and not (isinstance(m, SeqLSTMP) or m.maskzero):
        weight, bias = (scope.walk.parameter(m, name) for name in ("weight", "bias"))
        weights = weight[: m.inputsize], weight[m.inputsize :]
        y = recurrence(turned(x, not m.batchfirst), *weights, bias, *state)
        return turned(y, not m.batchfirst)
    cell = m._sequencer([*state, *zeros]).module
    steps = unrolled(cell, slices(x, int(m.batchfirst)), scope)
    return stacked(steps, int(m.batchfirst))


# Layers.


@lowers(LSTMGates, GRUGates, composite=True)
def gates(m: Gates, x: Any, scope: Scope) -> Any:
    return scope.part(m.spelled_out(), "gates", x)


@lowers(MaskZero, TrimZero, composite=True)
def mask_zero(m: MaskZero, x: Any, scope: Scope) -> Any:
    first: Any = x
    batch = batch_axes(m, first_array(m, arrays(x)))
    while is_table(first):
        first = first[0]
    nonzero = ops.astype(ops.not_equal(first, 0), dtype=np.dtype(np.float32))
    count = ops.sum(nonzero.reshape(*first.shape[:batch], -1), axis=batch)

    def masked(y: Traced) -> Any:
        spread = count.reshape(*count.shape, *[1] * (y.ndim - batch))
        return ops.where(ops.greater(spread, 0), y, 0)

    return mapped(masked, scope.child(0, x))


def ends_in_parameters(m: nn.Module) -> bool:
    """Whether a layer with parameters gets the gradient of the output as it is."""
    if not (children := list(m._children())):
        return bool(m.parameters()[0])
    return any(map(ends_in_parameters, children[-1:] if isinstance(m, nn.Sequential) else children))


@lowers(LookupTableMaskZero)
def padded_lookup(m: LookupTableMaskZero, x: Traced) -> Any:
    return rule_of(nn.LookupTable)(m, ops.astype(x, dtype=np.dtype(np.int64)) + 1)


@lowers(SeqReverseSequence)
def reversed_sequence(m: SeqReverseSequence, x: Traced) -> Any:
    return ops.take(x, np.arange(x.shape[m.dim])[::-1], axis=m.dim)


@lowers(Staggering, composite=True)
def staggering(m: Staggering, pair: Any, scope: Scope) -> Any:
    (first, *_), (*_, last) = m._forward(arrays(pair))
    return [[traced(first, scope), *pair[0]], [*pair[1], traced(last, scope)]]


lowers(MonoDropout, unless=lambda m: m.train or m.stochastic_inference)(rule_of(nn.Dropout))
lowers(ReverseTable, SAdd)(rule_of(nn.SelectTable))
lowers(BiSequencer, SeqBRNN, composite=True)(rule_of(nn.Decorator))

trains(*RECURRENT, Sequencer, Repeater, BiSequencer, BiSequencerLM, Staggering)
trains(MaskZero, unless=ends_in_parameters)
trains(SeqLSTM, SeqLSTMP, SeqGRU, SeqBRNN, LSTMGates, GRUGates)
trains(ReverseTable, SAdd, SeqReverseSequence)
