"""Folds what scales and shifts each channel, like batch normalisation, into the layer before."""

from dataclasses import replace
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.graph._form import Graph, Step, Value
from thnn.graph._passes._chains import Chains, has_fixed_weights

Affine = tuple[Array, Array]
"""`scale * x + shift`, as two vectors in float64 with an entry for each channel."""

LAYERS = ops.convolution, ops.transposed_convolution, ops.fully_connected


def folded(graph: Graph) -> Graph:
    chains = Chains(graph)
    for layer in graph.steps:
        if layer.op not in LAYERS or not has_fixed_weights(layer):
            continue
        chain, result = [layer], layer.outputs[0]
        axis = len(result.shape) - 1 if layer.op is ops.fully_connected else 1
        while (follower := chains.follower(layer)) and (affine := affine_of(follower, axis)):
            parameters = absorbed(layer, *affine)
            # An infinite factor would turn a weight of 0 into NaN.
            if not all(np.isfinite(each).all() for each in parameters):
                break
            layer = replace(layer, inputs=[layer.inputs[0], *parameters], outputs=follower.outputs)
            chain.append(follower)
        chains.merge(chain, layer)
    return chains.graph()


def affine_of(step: Step, axis: int) -> Affine | None:
    """Return what a step does to each channel of the one value that it reads, if it is no more."""
    shape, settings = step.outputs[0].shape, step.settings
    constants = [np.asarray(x, np.float64) for x in step.inputs if not isinstance(x, Value)]
    if len(constants) != len(step.inputs) - 1:
        return None
    if step.op is ops.batch_norm and isinstance(step.inputs[0], Value):
        if settings["training"] or settings["axis"] % len(shape) != axis:
            return None
        gamma, beta, mean, variance = constants
        scale = (1 if settings["fix_gamma"] else gamma) / np.sqrt(variance + settings["eps"])
        return scale, beta - scale * mean
    if step.op in (ops.add, ops.multiply):
        spread = np.moveaxis(np.array(constants[0], ndmin=len(shape)), axis, 0)
        if spread.size == len(spread):
            vector, ones = spread.reshape(-1), np.ones(shape[axis])
            return (ones, vector * ones) if step.op is ops.add else (vector * ones, 0 * ones)
    return None


def absorbed(layer: Step, scale: Array, shift: Array) -> tuple[Array, Array]:
    """Return the layer's new weight and bias."""
    weight: Any
    bias: Any
    (_, weight, bias), dtype = layer.inputs, layer.outputs[0].dtype
    if layer.op is ops.transposed_convolution:
        groups = layer.settings["num_group"]
        factors = np.repeat(scale.reshape(groups, -1), len(weight) // groups, axis=0)
    else:
        factors = scale[:, None]
    factors = factors.reshape(*factors.shape, *[1] * (weight.ndim - 2))
    shift = shift if bias is None else shift + scale * bias
    return np.multiply(weight, factors, dtype=dtype), shift.astype(dtype)
