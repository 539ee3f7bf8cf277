"""What is folded, fused and packed when weights are fixed, and what must be left alone."""

import numpy as np
import pytest

from tests.support import assert_close, signed
from thnn import ops
from thnn.graph._inference import Planner
from thnn.graph._kernels import layer
from thnn.graph._passes._blocks import in_blocks
from thnn.graph._passes._constants import precomputed
from thnn.graph._passes._expansion import expanded
from thnn.graph._passes._folding import folded
from thnn.graph._passes._fusion import FORMULAS, fused
from thnn.graph._passes._joins import activated_early
from thnn.graph._passes._layers import as_layers, without_paddings
from thnn.graph._passes._native import native
from thnn.graph._passes._packing import Memo, packed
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


def depthwise(x, **settings):
    return conv(x, 7, 3, num_group=PLANES, **settings)


def inverted(x):
    return conv(ops.relu(depthwise(ops.relu(conv(x, 1, 1)))), 3, 1) + x


def padded(x, *widths, **settings):
    return ops.pad(x, widths=widths, **settings)


def joined(*parts):
    return ops.concatenate(*parts, dim=1)


def with_constant_branch(x):
    return x + ops.tanh(x.recording.constant(vector(5)))


def with_noisy_constant(x):
    return x + ops.dropout(x.recording.constant(vector(5)), p=0, training=True)


def packing(graph):
    return packed(graph, Memo())


# For each list of passes: functions of images, and the steps that are left of them. L is a layer.
CASES = {
    (precomputed,): {
        "constant branch": (with_constant_branch, "add"),
        "noise is drawn anew": (with_noisy_constant, "dropout add"),
        "constant output": (lambda x: ops.exp(x.recording.constant(vector(2))), "copy"),
    },
    (as_layers,): {
        "transposed in groups": (upsampled, "L batch_norm"),
        "flattened": (lambda x: ops.fully_connected(x, signed(1, 7, 960)), "flatten L"),
        "product": (lambda x: x @ signed(1, 5, 9).astype(x.dtype), "L"),
        "weight from the input": (lambda x: ops.convolution(x, x), "convolution"),
    },
    (as_layers, without_paddings): {
        "uneven zeros": (lambda x: conv(padded(x, (0, 0), (0, 0), (0, 1), (2, 0)), stride=2), "L"),
        "ones": (lambda x: conv(padded(x, (0, 0), (0, 0), (1, 1), (1, 1), value=1)), "pad L"),
        "more channels": (lambda x: conv(padded(x, (0, 0), (1, 1), (0, 0), (0, 0))), "pad L"),
    },
    (as_layers, folded): {
        "no bias": (lambda x: norm(conv(x, biased=False), fix_gamma=True), "L"),
        "scale and shift": (lambda x: vector(PLANES, 1, 1) * (conv(x) + 2.0) + vector(1), "L"),
        "depthwise": (lambda x: norm(depthwise(x)), "L"),
        "transposed in groups": (upsampled, "L"),
        "fully connected": (lambda x: dense(x, -1), "L"),
        "across its outputs": (lambda x: dense(x, 1), "L batch_norm"),
        "along rows": (lambda x: conv(x) * vector(5), "L multiply"),
        "batch statistics": (lambda x: norm(conv(x), training=True, momentum=1), "L batch_norm"),
        "read twice": (reused, "L batch_norm add"),
        "infinite factor": (lambda x: conv(x) * np.inf, "L multiply"),
    },
    (as_layers, folded, fused): {
        "residual block": (block, "L L"),
        "two branches": (lambda x: ops.relu(norm(conv(x)) + norm(conv(x, 3, 1))), "L L"),
        "sum alone": (lambda x: conv(conv((y := conv(x)), 3) + y), "L L L"),
        "sum with a later value": (lambda x: conv(x) + ops.tanh(x), "tanh L"),
        "leaky and clipped": (lambda x: ops.hard_tanh(ops.leaky_relu(conv(x), slope=-0.3)), "L"),
        "clipped and leaky": (lambda x: ops.leaky_relu(ops.hard_tanh(conv(x))), "L leaky_relu"),
        "two formulas": (lambda x: ops.tanh(ops.sigmoid(ops.relu(conv(x)))), "L tanh"),
        "depthwise": (lambda x: ops.elu(depthwise(x) + x), "L"),
        "after the activation": (lambda x: norm(ops.relu(conv(x))), "L batch_norm"),
        "sum after the activation": (lambda x: ops.relu(conv(x)) + x, "L add"),
        "broadcast sum": (lambda x: conv(x) + x[:1], "L index add"),
        "returned": (returned, "L relu"),
        "added to itself": (doubled, "L add"),
    },
    (as_layers, activated_early, fused): {
        "two layers": (lambda x: ops.relu(joined(conv(x), conv(x, 3))), "L L concatenate"),
        "a skip": (lambda x: ops.tanh(joined(conv(x), x)), "L tanh concatenate"),
    },
    (as_layers, fused, packing, in_blocks): {
        "three stages": (inverted, "inverted_residual"),
        "two stages": (lambda x: conv(depthwise(x, stride=2), 1, 1), "inverted_residual"),
        "a chain": (lambda x: inverted(inverted(x)), "inverted_residual inverted_residual"),
        "no projection": (lambda x: conv(depthwise(conv(x, 1, 1))), "L L L"),
    },
    (expanded, native): {
        "maxima": (lambda x: pooled(x, 0, pooling_convention="full"), "maxima"),
        "averages": (lambda x: pooled(x, pool_type="avg"), "SpatialAveragePooling"),
        "wide padding": (lambda x: pooled(x, (2, 0)), "SpatialReplicationPadding maxima"),
        "gate": (lambda x: x * ops.mean(x, axis=(2, 3), keepdims=True), "plane_means arithmetic"),
        "view": (lambda x: x[1, ::-2, None], "part"),
        "picks": (lambda x: x[[1, 0]], "gathered"),
    },
}


def graph_of(function, x):
    recording = Recording()
    results = function(recording.input(x))
    recording.graph.outputs = [y.value for y in (results if type(results) is tuple else [results])]
    return recording.graph


def assert_planned_like_eager(graph, dtype):
    plan = Planner().plan(graph)
    for seed in 1, 2:  # the second call finds the first one's values in its memory
        x = signed(seed, *IMAGES).astype(dtype)
        for got, expected in zip(plan([x]), graph.evaluate([x]), strict=True):
            assert got.dtype == expected.dtype
            assert got.flags.c_contiguous
            assert_close(got, expected)


@pytest.mark.parametrize(
    ("passes", "function", "remaining"),
    [
        pytest.param(passes, *case, id=f"{passes[-1].__name__}: {name}")
        for passes, cases in CASES.items()
        for name, case in cases.items()
    ],
)
def test_steps_and_results(passes, function, remaining, dtype):
    x = signed(0, *IMAGES).astype(dtype)
    rewritten = graph = graph_of(function, x)
    with np.errstate(all="ignore"):
        for rewrite in passes:
            rewritten = rewrite(rewritten)
    names = ["L" if step.op is layer else step.op.__name__ for step in rewritten.steps]
    assert " ".join(names) == remaining
    assert_close(rewritten.evaluate([x])[0], graph.evaluate([x])[0])
    assert_planned_like_eager(graph, dtype)


SETTINGS = {"threshold": 0.3, "value": -2, "lambda_": 0.2, "alpha": 0.7, "scale": 1.5, "beta": 2}


@pytest.mark.parametrize(
    ("op", "more"), [*((op, {}) for op in FORMULAS), (ops.gelu, {"approximate": True})], ids=repr
)
@pytest.mark.parametrize("before", [conv, depthwise, inverted, lambda x: dense(x, -1)])
def test_each_formula_is_an_epilogue(op, more, before, dtype, isa):
    settings = {name: SETTINGS[name] for name in SETTINGS.keys() & op._attributes} | more
    settings |= {"beta": 0.25} if op is ops.hard_sigmoid else {}
    graph = graph_of(lambda x: op(before(x), **settings), signed(0, *IMAGES).astype(dtype))
    assert len(Planner().optimized(graph).steps) == 1
    assert_planned_like_eager(graph, dtype)


def test_one_layout_lasts_from_the_first_layer_to_the_last():
    def network(x):
        x = ops.lrn(pooled(conv(x), pool_type="avg"), size=3)
        x = padded(ops.instance_norm(x), (0, 0), (0, 0), (1, 1), (1, 1), mode="reflect")
        x = joined(
            x * ops.sigmoid(conv(ops.mean(x, axis=(2, 3), keepdims=True), 1, 1)), depthwise(x)
        )
        return conv(pooled(x))

    graph = graph_of(network, vector(*IMAGES))
    optimized = Planner().optimized(graph)
    *inner, _ = (step.outputs[0] for step in optimized.steps)
    assert optimized.channels_last == set(inner)
    assert all(step.is_native() for step in optimized.steps)
    assert_planned_like_eager(graph, np.float32)


def test_producers_write_into_a_concatenation_once():
    def network(x):
        y = conv(x)
        return joined(y, x, joined(depthwise(x), y), y)

    graph = graph_of(network, vector(*IMAGES))
    assert len(Planner().optimized(graph).parts) == 3
    assert_planned_like_eager(graph, np.float32)


def test_plans_for_other_sizes_share_the_packed_weights():
    planner = Planner()
    graphs = [planner.optimized(graph_of(block, vector(n, PLANES, 9 * n, 7))) for n in (1, 3)]
    for first, second in zip(*(graph.steps for graph in graphs), strict=True):
        assert first.attributes["packed"] is second.attributes["packed"]
    assert not np.shares_memory(*(step.attributes["packed"] for step in graphs[0].steps))


def test_weights_that_differ_in_one_element_are_not_confused():
    memo, weight = Memo(), np.zeros(1000)
    other = weight.copy()
    other[1] = 1
    assert [memo(w, None, w.sum) for w in (weight, other, weight.copy())] == [0, 1, 0]


def test_a_wider_dtype_is_not_folded_away():
    graph = graph_of(lambda x: conv(x) * signed(1, PLANES, 1, 1), vector(*IMAGES))
    optimized = Planner().optimized(graph)
    assert [step.outputs[0].dtype for step in optimized.steps] == [np.float32, np.float64]
