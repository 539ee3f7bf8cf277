"""Packs the weights of convolutions, and fuses the sum and the activation that follow each."""

import math

import numpy as np

from thnn import backend, ops
from thnn._memory import empty
from thnn._typing import Array, Shape
from thnn.dynamic import Tensor
from thnn.graph._form import Graph, Operand, Step
from thnn.graph._passes._chains import Chains, has_fixed_weights
from thnn.ops._inner import Geometry, Op, Result, outline


def _packed_convolution(
    data: Array,
    weight: Array,
    packed: Array,
    bias: Array | None,
    residual: Array | None,
    *,
    shape: Shape,
    geometry: Geometry,
    slope: float = 1.0,
    min_value: float = -math.inf,
    max_value: float = math.inf,
    channels_last: bool = False,
) -> Result:
    y = empty(shape, data.dtype)
    if channels_last:
        y = y.reshape(shape[0], *shape[2:], shape[1]).transpose(0, -1, *range(1, y.ndim - 1))
    backend.PackedConvolution_updateOutput(
        data, y, weight, packed, bias, residual, *geometry, slope, min_value, max_value
    )
    return y, None


packed_convolution = Op(_packed_convolution, None)


def packed(graph: Graph) -> Graph:
    chains = Chains(graph)
    for step in graph.steps:
        if step.op is ops.convolution and has_fixed_weights(step) and (fused := pack(step)):
            chain = [step]
            for fuse in fuse_sum, fuse_slope, fuse_bounds:
                if (follower := chains.follower(fused)) and fuse(fused, follower):
                    fused.outputs = follower.outputs
                    chain.append(follower)
            chains.merge(chain, fused)
    return chains.graph()


def pack(step: Step) -> Step | None:
    """Return a convolution's packed form, unless it is better off without."""
    data, result = next(step.reads()), step.outputs[0]
    weight, bias = (x if x is None else np.asarray(x, data.dtype) for x in step.inputs[1:])
    assert weight is not None
    geometry, packing = Geometry.of(weight.ndim - 2, **step.settings), Tensor(dtype=data.dtype)
    blank = np.broadcast_to(data.dtype.type(0), data.shape)
    backend.PackedConvolution_pack(blank, packing, weight, *geometry)
    if not np.asarray(packing).size:
        return None
    inputs: list[Operand] = [data, outline(weight), np.asarray(packing), bias, None]
    attributes = {"shape": result.shape, "geometry": geometry}
    return Step(step.name, packed_convolution, inputs, attributes, [result])


def fuse_sum(fused: Step, follower: Step) -> bool:
    (result,) = fused.outputs
    terms = [x for x in follower.reads() if (x.shape, x.dtype) == (result.shape, result.dtype)]
    if follower.op is not ops.add or len(terms) != 2:
        return False
    first, second = terms
    fused.inputs[-1] = second if first is result else first  # the residual
    return True


def fuse_slope(fused: Step, follower: Step) -> bool:
    if follower.op is not ops.leaky_relu:
        return False
    fused.attributes |= follower.settings
    return True


def fuse_bounds(fused: Step, follower: Step) -> bool:
    if follower.op not in (ops.relu, ops.hard_tanh):
        return False
    fused.attributes |= {"min_value": 0.0} | follower.settings
    return True
