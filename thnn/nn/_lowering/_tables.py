"""Layers that take or give lists."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from thnn import nn, ops
from thnn.nn._component import default
from thnn.nn._graph import JustElement, JustTable
from thnn.nn._lowering._rules import lowers
from thnn.nn._lowering._traced import Traced, slices
from thnn.nn._plumbing import Stateless, resized


@lowers(
    *(nn.SelectTable, nn.NarrowTable, nn.FlattenTable, nn.ZipTable, nn.ZipTableOneToMany),
    *(JustElement, JustTable),
)
def routed(m: Stateless, x: Any) -> Any:
    return m._forward(x)


def joined(parts: Sequence[Traced], axis: int) -> Traced:
    first = parts[0]
    fitted = [part.reshape(*resized(first.shape, axis, part.shape[axis])) for part in parts]
    result: Traced = ops.concatenate(*fitted, dim=axis)
    return result


@lowers(nn.JoinTable)
def join_table(m: nn.JoinTable, xs: list[Traced]) -> Traced:
    return joined(xs, m._axis_of(xs[0].array))


@lowers(nn.SplitTable)
def split_table(m: nn.SplitTable, x: Traced) -> list[Traced]:
    return slices(x, m._axis_of(x.array))


def preferring(better: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Return an elementwise choice of two, in which NaN wins."""
    return lambda a, b: ops.where(ops.logical_or(better(a, b), ops.not_equal(a, a)), a, b)


def folding(combine: Callable[[Any, Any], Any]) -> Callable[[Any, list[Traced]], Any]:
    return lambda m, xs: functools.reduce(combine, (x.reshape(*xs[0].shape) for x in xs))


lowers(nn.CSubTable)(folding(ops.subtract))
lowers(nn.CMulTable)(folding(ops.multiply))
lowers(nn.CDivTable)(folding(ops.divide))
lowers(nn.CMaxTable)(folding(preferring(ops.greater)))
lowers(nn.CMinTable)(folding(preferring(ops.less)))


@lowers(nn.CAddTable)
def add_table(m: nn.CAddTable, xs: list[Traced]) -> Traced:
    total = xs[0] if m.inplace else xs[0].detached()
    for x in xs[1:]:  # which, in place, may be the total so far
        total.overwrite(total + x.reshape(*total.shape))
    return total


@lowers(nn.CAddTensorTable)
def add_to_each(m: nn.CAddTensorTable, input: Any) -> list[Traced]:
    common, terms = input
    return [common + term.reshape(*common.shape) for term in terms]


@lowers(nn.MixtureTable)
def mixture(m: nn.MixtureTable, input: Any) -> Any:
    gater, experts = input
    if isinstance(experts, Traced):
        experts = slices(experts, m._axis(default(m.dim, gater.ndim - 1), experts.ndim))
    samples = gater.shape[:-1]
    spread = *samples, *[1] * (experts[0].ndim - len(samples))
    pairs = zip(slices(gater, gater.ndim - 1), experts, strict=True)
    return functools.reduce(ops.add, (gate.reshape(*spread) * expert for gate, expert in pairs))


@lowers(nn.Index)
def index(m: nn.Index, input: list[Traced]) -> Any:
    return ops.take(*input, axis=m._axis(m.dimension, input[0].ndim), mode="raise")
