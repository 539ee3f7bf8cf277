"""What is folded, fused and packed when weights are fixed, and what must be left alone."""

import numpy as np
import pytest

from tests.support import assert_close, signed
from thnn import ops
from thnn.graph._inference import optimized, prepare
from thnn.graph._passes._layout import pixel_maxima
from thnn.graph._passes._packing import packed_convolution
from thnn.graph._recorder import Recording

PLANES = 32
IMAGES = 2, PLANES, 6, 5


def conv(x, seed=1, kernel=3, biased=True, **settings):
    weight = signed(seed, PLANES, x.shape[1] // settings.get("num_group", 1), kernel, kernel) / 8
    bias = signed(seed + 1, PLANES) if biased else None
    return ops.convolution(x, weight, bias, pad=kernel // 2, **settings)


def norm(x, axis=1, **settings):
    gamma, beta, mean, deviation = signed(9, 4, x.shape[axis])
    settings = {"fix_gamma": False, "axis": axis} | settings
    return ops.batch_norm(x, gamma, beta, mean, 0.5 + deviation**2, **settings)


def vector(*shape):
    return signed(5, *shape).astype(np.float32)


def block(x):
    return ops.relu(norm(conv(ops.relu(norm(conv(x))), 3)) + x)


def reused(x):
    y = conv(x)
    return norm(y) + y


def returned(x):
    y = conv(x)
    return y, ops.relu(y)


def doubled(x):
    y = conv(x)
    return y + y


def pooled(x, pad=1, **settings):
    return ops.pooling(x, kernel=(3, 2), stride=2, pad=pad, **settings)


def upsampled(x):
    weight = signed(1, PLANES, 3, 2, 2)
    return norm(ops.transposed_convolution(x, weight, signed(2, 12), stride=2, num_group=4))


def dense(x, axis):
    return norm(ops.fully_connected(x, signed(1, PLANES, 5), flatten=False), axis)


LETTERS = {packed_convolution: "P", pixel_maxima: "M"}

# Each function of images, and the steps that are left of it.
CASES = {
    "residual block": (block, "P P"),
    "two branches": (lambda x: ops.relu(norm(conv(x)) + norm(conv(x, 3, 1))), "P P"),
    "sum with a later value": (lambda x: conv(x) + ops.tanh(x), "tanh P"),
    "no bias": (lambda x: norm(conv(x, biased=False), fix_gamma=True), "P"),
    "scale and shift": (lambda x: vector(PLANES, 1, 1) * (conv(x) + 2.0) + vector(1), "P"),
    "leaky and clipped": (lambda x: ops.hard_tanh(ops.leaky_relu(conv(x), slope=-0.3)), "P"),
    "clipped and leaky": (lambda x: ops.leaky_relu(ops.hard_tanh(conv(x))), "P leaky_relu"),
    "depthwise": (lambda x: ops.relu(norm(conv(x, 1, 5, num_group=PLANES))), "convolution relu"),
    "transposed in groups": (upsampled, "transposed_convolution"),
    "fully connected": (lambda x: dense(x, -1), "fully_connected"),
    "across its outputs": (lambda x: dense(x, 1), "fully_connected batch_norm"),
    "along rows": (lambda x: conv(x) * vector(5), "P multiply"),
    "after the activation": (lambda x: norm(ops.relu(conv(x))), "P batch_norm"),
    "sum after the activation": (lambda x: ops.relu(conv(x)) + x, "P add"),
    "broadcast sum": (lambda x: conv(x) + x[:1], "P index add"),
    "batch statistics": (lambda x: norm(conv(x), training=True, momentum=1), "P batch_norm"),
    "pooling between": (lambda x: conv(pooled(pooled(conv(x)))), "P M M P"),
    "rounded up": (lambda x: conv(pooled(conv(x), 0, pooling_convention="full")), "P M P"),
    "pooling first and last": (lambda x: pooled(conv(pooled(x))), "pooling P pooling"),
    "averages between": (lambda x: conv(pooled(conv(x), pool_type="avg")), "P pooling P"),
    "wide padding": (lambda x: conv(pooled(conv(x), (2, 0))), "P pooling P"),
    "read twice": (reused, "P batch_norm add"),
    "returned": (returned, "P relu"),
    "added to itself": (doubled, "P add"),
    "infinite factor": (lambda x: conv(x) * np.inf, "P multiply"),
    "weight from the input": (lambda x: ops.relu(ops.convolution(x, x)), "convolution relu"),
}


def graph_of(function, x):
    recording = Recording()
    results = function(recording.input(x))
    recording.graph.outputs = [y.value for y in (results if type(results) is tuple else [results])]
    return recording.graph


@pytest.mark.parametrize("name", CASES)
def test_steps_and_results(name, dtype):
    function, remaining = CASES[name]
    graph = graph_of(function, signed(0, *IMAGES).astype(dtype))
    names = [LETTERS.get(step.op, step.op.__name__) for step in optimized(graph).steps]
    assert " ".join(names) == remaining
    run = prepare(graph)
    for seed in 1, 2:  # the second call runs in the planned memory
        x = signed(seed, *IMAGES).astype(dtype)
        for got, expected in zip(run([x]), graph.evaluate([x]), strict=True):
            assert got.dtype == expected.dtype
            assert got.flags.c_contiguous
            assert_close(got, expected)


def test_channels_stay_together_only_between_packed_convolutions():
    graph = graph_of(lambda x: conv(ops.tanh(block(conv(x)))), signed(0, *IMAGES))
    layouts = ["channels_last" in step.attributes for step in optimized(graph).steps]
    assert layouts == [True, True, False, False, False]


def test_a_wider_dtype_is_not_folded_away():
    graph = graph_of(lambda x: conv(x) * signed(1, PLANES, 1, 1), vector(*IMAGES))
    assert prepare(graph)([vector(*IMAGES)])[0].dtype == np.float64
