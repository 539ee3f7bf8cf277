"""Between the classes of thnn.rnn and the fields that Lua's rnn package keeps."""

import functools
from typing import Any

import numpy as np

from thnn import nn, rnn
from thnn._tree import mapped
from thnn._typing import Array
from thnn.nn._inner import DTYPES, Component
from thnn.rnn._inner import Cell, Moment, MonoDropout, SeqRecurrent, gru_step, lstm_step
from thnn.t7._fields import Fields
from thnn.t7._registry import having, register

# Loading. Lua stores a clone of a module for each step, and its buffers; only settings are kept.

SETTINGS = """
    _type train _remember rho nInputDim p mono cell2gate eps momentum affine sizeAverage
    inputSize outputSize inputsize hiddensize outputsize batchfirst maskzero
    weight bias weightO gradWeight gradBias gradWeightO userPrevOutput userPrevCell
    modules criterion i2g o2g forwardModule backwardModule mergeModule output
"""
WIRING = """
    Sequential ConcatTable ParallelTable gModule Identity SelectTable NarrowTable FlattenTable
    SplitTable Reshape Narrow CAddTable CSubTable CMulTable SAdd
"""
LARGEST_CELL = 100  # in modules; the standard ones have about half as many
# For the cells that have a fused kernel: what builds their step, and what else that consists of.
STANDARD: dict[type, tuple[Any, list[str]]] = {
    rnn.FastLSTM: (lstm_step, 2 * ["Linear"] + 3 * ["Sigmoid"] + 2 * ["Tanh"]),
    rnn.GRU: (gru_step, 4 * ["Linear"] + 2 * ["Sigmoid"] + ["Tanh"]),
}


def keep_settings(fields: Fields, **fresh: Any) -> None:
    kept = {name: fields[name] for name in SETTINGS.split() if name in fields}
    for name in "userPrevOutput", "userPrevCell":
        if isinstance(kept.get(name), np.ndarray) and not kept[name].size:
            del kept[name]
    fields.clear()
    fields.update(kept | fresh)


def at_step(table: Any, step: int) -> Any:
    """Return an item of a Lua table, which is a dict once its first items have gone."""
    if isinstance(table, dict):
        return table.get(step)
    return table[step - 1] if isinstance(table, list) and 0 < step <= len(table) else None


def is_filled(value: Any) -> bool:
    return bool(value.size if isinstance(value, np.ndarray) else value)


def fused(cls: type, size: int, body: Any) -> Any:
    """Return a cell's step around the fused kernel, unless it is other than the standard one."""
    modules = [body]
    for module in modules:  # not by listModules, since a damaged file may hold a cycle
        modules += module._children()
        if len(modules) > LARGEST_CELL:
            return body
    if isinstance(body, rnn.MaskZero):
        body.modules[0] = fused(cls, size, body.modules[0])
        return body
    build, expected = STANDARD[cls]
    layers = [m for m in modules if type(m).__name__ not in WIRING.split()]
    kinds = ["Linear" if isinstance(m, nn.Linear) else type(m).__name__ for m in layers]
    if sorted(kinds) != expected:
        return body
    linears = sorted(
        (m for m in layers if isinstance(m, nn.Linear)),
        key=lambda m: (-len(m.weight), m.bias is None),
    )
    if [m.bias is None for m in linears] != [False, True] * (len(linears) // 2):
        return body
    step = build(size, *linears)
    for module in step.listModules():
        module.train, module._type = body.train, linears[0]._type
    return step


def prepare_recurrent(cls: Any, fields: Fields) -> None:
    if cls is not rnn.Recurrent:
        body = fields["recurrentModule"]
        fields["modules"] = [fused(cls, fields["outputSize"], body) if cls in STANDARD else body]
    count = fields.get("step", 1) - 1
    state = [at_step(fields.get(name), count) for name in ("outputs", "cells")[: cls._carried]]
    latest = Moment(count, state) if all(map(is_filled, state)) else Moment(0, [])
    keep_settings(fields, _steps=[], _moments=[latest], _undone=0, _accumulated=0)


def prepare_sequencer(cls: Any, fields: Fields) -> None:
    work: Fields = {name: [] for name in cls._work}
    keep_settings(fields, _remember=fields.get("_remember", "neither"), **work)


def prepare_seq(cls: Any, fields: Fields) -> None:
    histories = [fields.get(name) for name in ("_output", "cell")[: 1 if cls is rnn.SeqGRU else 2]]
    goes_on = all(map(is_filled, [fields.get("h0"), *histories]))
    final = [history[-1] for history in histories] if goes_on else []  # type: ignore[index]
    if cls is not rnn.SeqGRU:
        fields.setdefault("hiddensize", fields["outputsize"])
    keep_settings(fields, _remember=fields.get("_remember", "neither"), _last=[], _final=final)


def prepare_wrapper(cls: Any, fields: Fields) -> None:
    if "module" in fields:
        fields.setdefault("modules", [fields["module"]])
    keep_settings(fields, **{name: [] for name in getattr(cls, "_work", ())})


PREPARATIONS = {
    rnn.AbstractRecurrent: prepare_recurrent,
    rnn.AbstractSequencer: prepare_sequencer,
    SeqRecurrent: prepare_seq,
    nn.Decorator: prepare_wrapper,
    nn.Criterion: prepare_wrapper,
}

for _name in rnn.__all__:
    if not _name.startswith("Abstract"):
        _cls = getattr(rnn, _name)
        _ways = (way for base, way in PREPARATIONS.items() if issubclass(_cls, base))
        register(
            f"nn.{_name}",
            _cls,
            # torch-rnn has an nn.LSTM too, and others have had an nn.GRU.
            when=having("recurrentModule") if issubclass(_cls, Cell) else None,
            prepare=next((functools.partial(way, _cls) for way in _ways), None),
            one_based=["dim"] if _cls is rnn.SeqReverseSequence else [],
        )
register("nn.Dropout", MonoDropout, when=lambda fields: fields.get("mono"))
register("nn.Dropout", nn.Dropout, when=lambda fields: not fields.get("mono"))  # for `find_class`


# Saving. Lua's methods write into the tables and tensors that its constructors made.


def tensors(module: Component, names: str) -> dict[str, Array]:
    return {name: np.empty(0, DTYPES[module._type]) for name in names.split()}


def tables(names: str) -> Fields:
    return {name: [] for name in names.split()}


def without(names: str) -> Fields:
    return dict.fromkeys(names.split())


@functools.singledispatch
def rnn_fields(module: Any) -> Fields:
    """Return what to store in place of a module's own fields, or beside them. None drops one."""
    return {}


@rnn_fields.register
def _(module: rnn.AbstractRecurrent) -> Fields:
    body, state = module.recurrentModule, module._moments[-1].state if module.step else []
    fields = tables("outputs cells gradInputs gradOutputs _gradOutputs gradCells")
    fields |= without("_steps _moments _undone _accumulated")
    fields |= tensors(module, "zeroTensor typeTensor output gradInput")
    fields |= {"recurrentModule": body, "sharedClones": [body], "step": min(module.step, 1) + 1}
    fields |= {name: [each] for name, each in zip(("outputs", "cells"), state, strict=False)}
    if state:  # the last gradient, which Lua sizes only at a first step
        fields["zeroTensor"] = mapped(np.zeros_like, state[0])
    if isinstance(module, rnn.Recurrent):
        names = "startModule inputModule feedbackModule transferModule mergeModule"
        fields |= zip(names.split(), module.modules, strict=True)
        initial = module.initialModule
        for index in 0, 2:  # the later steps have these too, and Lua needs results for each
            initial.modules[index] = sharing_clone(initial.modules[index])
        for container in initial, body, body.modules[0]:
            container._type = module._type
        fields |= {"initialModule": initial, "sharedClones": {2: body}}
    elif not isinstance(module, Cell):
        fields["module"] = body
    return fields


def sharing_clone(module: nn.Module) -> nn.Module:
    return module.clone("weight", "bias", "gradWeight", "gradBias")


@rnn_fields.register
def _(module: rnn.AbstractSequencer) -> Fields:
    fields = tables("output gradInput tableoutput tablegradInput _output") | without("_steps _last")
    if isinstance(module, rnn.BiSequencerLM):
        return fields | dict(zip(("_fwd", "_bwd", "_merge"), module.modules, strict=True))
    if isinstance(module, rnn.BiSequencer):
        return fields | {"module": module.module}
    return fields | tensors(module, "gradInput") | {"module": module._recurrent()}  # type: ignore[attr-defined]


@rnn_fields.register
def _(module: SeqRecurrent) -> Fields:
    buffers = "cell gates buffer1 buffer2 buffer3 grad_a_buffer h0 c0 grad_c0 grad_h0 grad_x"
    fields = tensors(module, f"{buffers} output gradInput")
    fields |= without("_last _final userGradPrevOutput userGradPrevCell")
    for names, state in zip((("h0", "_output"), ("c0", "cell")), module._final, strict=False):
        fields |= zip(names, (state.copy(), state[None].copy()), strict=True)
    return fields


@rnn_fields.register
def _(module: rnn.MaskZero | rnn.SeqBRNN) -> Fields:
    return tensors(module, "output gradInput") | {"module": module.module, "_present": None}


@rnn_fields.register
def _(module: rnn.SequencerCriterion | rnn.RepeaterCriterion | rnn.MaskZeroCriterion) -> Fields:
    return tables("clones") | tensors(module, "gradInput")


@rnn_fields.register
def _(module: rnn.ReverseTable) -> Fields:
    return tables("output gradInput")


@rnn_fields.register
def _(module: MonoDropout) -> Fields:
    return {"mono": True}
