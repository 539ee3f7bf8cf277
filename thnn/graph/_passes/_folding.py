"""Folds what scales and shifts each channel, like batch normalisation, into the layer before."""

from dataclasses import replace

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.graph._form import Graph, Step, Value
from thnn.graph._kernels import layer
from thnn.graph._passes._chains import extended

Affine = tuple[Array, Array]
"""`scale * x + shift`, as two vectors in float64 with an entry for each channel."""


def folded(graph: Graph) -> Graph:
    return extended(graph, layer, absorbing)


def absorbing(step: Step, follower: Step) -> Step | None:
    settings, (result,) = step.settings, step.outputs
    affine = affine_of(follower, settings["axis"] % len(result.shape))
    if affine is None:
        return None
    (scale, shift), earlier = affine, settings["scale"]
    bias = shift if settings["bias"] is None else shift + scale * settings["bias"]
    scale, bias = np.array([scale if earlier is None else scale * earlier, bias], result.dtype)
    # An infinite factor would turn a weight of 0 into NaN.
    if not np.isfinite(scale).all() or not np.isfinite(bias).all():
        return None
    return replace(step, attributes=step.attributes | {"scale": scale, "bias": bias})


def affine_of(step: Step, axis: int) -> Affine | None:
    """Return what a step does to each channel of the one value that it reads, if it is no more."""
    if step.op not in (ops.batch_norm, ops.add, ops.multiply):
        return None
    shape, settings = step.outputs[0].shape, step.settings
    constants = [np.asarray(x, np.float64) for x in step.inputs if not isinstance(x, Value)]
    if len(constants) != len(step.inputs) - 1:
        return None
    if step.op is ops.batch_norm:
        moving = isinstance(step.inputs[0], Value) and not settings["training"]
        if not moving or settings["axis"] % len(shape) != axis:
            return None
        gamma, beta, mean, variance = constants
        scale = (1 if settings["fix_gamma"] else gamma) / np.sqrt(variance + settings["eps"])
        return scale, beta - scale * mean
    spread = np.moveaxis(np.array(constants[0], ndmin=len(shape)), axis, 0)
    if spread.size != len(spread):
        return None
    vector, ones = spread.reshape(-1), np.ones(shape[axis])
    return (ones, vector * ones) if step.op is ops.add else (vector * ones, 0 * ones)
