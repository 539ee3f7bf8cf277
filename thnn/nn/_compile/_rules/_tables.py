"""Layers that take or give lists."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from thnn import ops
from thnn.graph._inner import Traced, slices
from thnn.nn import _layers
from thnn.nn._compile._registry import lowers
from thnn.nn._core._component import default
from thnn.nn._core._plumbing import Stateless, resized
from thnn.nn._layers._table import JustElement, JustTable


@lowers(
    *(
        _layers.SelectTable,
        _layers.NarrowTable,
        _layers.FlattenTable,
        _layers.ZipTable,
        _layers.ZipTableOneToMany,
    ),
    *(JustElement, JustTable),
)
def routed(m: Stateless, x: Any) -> Any:
    return m._forward(x)


def joined(parts: Sequence[Traced], axis: int) -> Traced:
    first = parts[0]
    fitted = [part.reshape(*resized(first.shape, axis, part.shape[axis])) for part in parts]
    result: Traced = ops.concatenate(*fitted, dim=axis)
    return result


@lowers(_layers.JoinTable)
def join_table(m: _layers.JoinTable, xs: list[Traced]) -> Traced:
    return joined(xs, m._axis_of(xs[0].array))


@lowers(_layers.SplitTable)
def split_table(m: _layers.SplitTable, x: Traced) -> list[Traced]:
    return slices(x, m._axis_of(x.array))


def preferring(better: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Return an elementwise choice of two, in which NaN wins."""
    return lambda a, b: ops.where(ops.logical_or(better(a, b), ops.not_equal(a, a)), a, b)


def folding(combine: Callable[[Any, Any], Any]) -> Callable[[Any, list[Traced]], Any]:
    return lambda m, xs: functools.reduce(combine, (x.reshape(*xs[0].shape) for x in xs))


lowers(_layers.CSubTable)(folding(ops.subtract))
lowers(_layers.CMulTable)(folding(ops.multiply))
lowers(_layers.CDivTable)(folding(ops.divide))
lowers(_layers.CMaxTable)(folding(preferring(ops.greater)))
lowers(_layers.CMinTable)(folding(preferring(ops.less)))


@lowers(_layers.CAddTable)
def add_table(m: _layers.CAddTable, xs: list[Traced]) -> Traced:
    total = xs[0].detached()
    for x in xs[1:]:  # which, in place, may be the total so far
        total = total + x.reshape(*total.shape)
        if m.inplace:
            xs[0].overwrite(total)
    return total


@lowers(_layers.CAddTensorTable)
def add_to_each(m: _layers.CAddTensorTable, input: Any) -> list[Traced]:
    common, terms = input
    return [common + term.reshape(*common.shape) for term in terms]


@lowers(_layers.MixtureTable)
def mixture(m: _layers.MixtureTable, input: Any) -> Any:
    gater, experts = input
    if isinstance(experts, Traced):
        experts = slices(experts, m._axis(default(m.dim, gater.ndim - 1), experts.ndim))
    samples = gater.shape[:-1]
    spread = *samples, *[1] * (experts[0].ndim - len(samples))
    pairs = zip(slices(gater, gater.ndim - 1), experts, strict=True)
    return functools.reduce(ops.add, (gate.reshape(*spread) * expert for gate, expert in pairs))


@lowers(_layers.Index)
def index(m: _layers.Index, input: list[Traced]) -> Any:
    return ops.take(*input, axis=m._axis(m.dimension, input[0].ndim), mode="raise")
