"""Replaces steps that would compute in NumPy, or in one layout only, by native ones."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from thnn import backend, ops
from thnn.graph import _kernels as kernels
from thnn.graph._form import Graph, Step, Value
from thnn.ops._inner import (
    PADDING_ROUTINES,
    Op,
    distinct_axes,
    for_all_axes,
    is_basic,
    overpadded,
    pooling_arguments,
    pooling_windows,
)

ARITHMETIC = ops.add, ops.subtract, ops.multiply, ops.divide

Rule = Callable[..., Step | None]
"""Takes a step and its settings. It returns the native step, if there is one for those."""

RULES: dict[Op, Rule] = {}


def native(graph: Graph) -> Graph:
    def replaced(step: Step) -> Step:
        rule = RULES.get(step.op)
        fits = any(step.reads()) and step.suits_routines()
        return (rule(step, **step.settings) if rule and fits else None) or step

    return replace(graph, steps=list(map(replaced, graph.steps)))


def replaces(*which: Op) -> Callable[[Rule], Rule]:
    def enter(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(which, rule))
        return rule

    return enter


def becomes(step: Step, op: Op, **attributes: Any) -> Step:
    """Return a step of another op, on the same operands in the dtype of the result."""
    dtype = step.outputs[0].dtype
    inputs = [x if x is None or isinstance(x, Value) else np.asarray(x, dtype) for x in step.inputs]
    return Step(step.name, op, [*inputs], attributes, step.outputs)


def routine_step(step: Step, routine: Callable[..., None], *settings: Any) -> Step:
    shape, first = step.outputs[0].shape, replace(step, inputs=step.inputs[:1])
    return becomes(first, kernels.on_routine(routine), shape=shape, settings=settings)


@replaces(*ARITHMETIC)
def arithmetic(step: Step) -> Step:
    shape = step.outputs[0].shape
    return becomes(step, kernels.arithmetic, shape=shape, operation=ARITHMETIC.index(step.op))


@replaces(ops.concatenate)
def concatenate(step: Step, dim: int) -> Step:
    shape = step.outputs[0].shape
    return becomes(step, kernels.joined, shape=shape, axis=dim % len(shape))


@replaces(ops.index)
def index(step: Step, key: Any) -> Step | None:
    parts = key if isinstance(key, tuple) else (key,)
    basic = all(is_basic(part) and not isinstance(part, bool) for part in parts)
    return becomes(step, kernels.part_of, key=parts) if basic else None


@replaces(ops.softmax, ops.log_softmax)
def softmax(step: Step, axis: int | None, temperature: float | None = None) -> Step | None:
    if axis is None or temperature is not None or any(x is not None for x in step.inputs[1:]):
        return None
    log = step.op is ops.log_softmax
    routine = backend.LogSoftMax_updateOutput if log else backend.SoftMax_updateOutput
    return routine_step(step, routine, axis)


@replaces(ops.batch_norm)
def batch_norm(step: Step, eps: float, fix_gamma: bool, axis: int, **settings: Any) -> Step | None:
    (data, *statistics), (result, *more) = step.inputs, step.outputs
    fixed = [*step.reads()] == [data] and not settings["training"]
    if not fixed or more or axis % len(result.shape) != 1:
        return None
    gamma, *rest = (np.asarray(x, result.dtype) for x in statistics)
    arguments = None if fix_gamma else gamma, *rest, None, None, False, 0.0, eps
    return routine_step(step, backend.BatchNormalization_updateOutput, *arguments)


@replaces(ops.instance_norm)
def instance_norm(step: Step, eps: float) -> Step | None:
    area = math.prod(step.outputs[0].shape[2:])
    return becomes(step, kernels.standardized, eps=eps) if area > 1 else None


@replaces(ops.lrn)
def lrn(step: Step, **settings: Any) -> Step:
    return becomes(step, kernels.local_response, **settings)


@replaces(ops.pad)
def pad(step: Step, widths: Any, mode: str, value: float) -> Step | None:
    pairs = for_all_axes(widths, len(step.outputs[0].shape))
    if mode == "constant" and min(map(min, pairs), default=-1) >= 0:
        return becomes(step, kernels.framed, widths=pairs, value=value)
    if mode in PADDING_ROUTINES and len(pairs) == 4 and not any(map(any, pairs[:2])):
        return routine_step(step, PADDING_ROUTINES[mode][0], *pairs[3], *pairs[2])
    return None


@replaces(ops.pooling)
def pooling(step: Step, pool_type: str, global_pool: bool, **settings: Any) -> Step | None:
    source = next(step.reads()).shape
    if len(source) != 4 or pool_type not in ("max", "avg"):
        return None
    given = (settings[name] for name in ("kernel", "stride", "pad", "pooling_convention"))
    axes = pooling_windows(source, *((source[2:], (), (), "valid") if global_pool else given))
    if overpadded(*axes):
        return None
    shape, arguments = pooling_arguments(source, *axes)
    if pool_type == "max":
        return becomes(step, kernels.maxima, shape=shape, settings=arguments)
    routine = backend.SpatialAveragePooling_updateOutput
    return routine_step(step, routine, *arguments, bool(settings["count_include_pad"]))


@replaces(ops.mean)
def mean(step: Step, axis: Any, keepdims: bool) -> Step | None:
    rank = len(next(step.reads()).shape)
    over_planes = rank == 4 and sorted(distinct_axes(axis, rank)) == [2, 3]
    return becomes(step, kernels.plane_means, keepdims=keepdims) if over_planes else None
