"""Float32 on very long sums and very large values, against float64."""

import numpy as np
import pytest

from tests.support import signed
from thnn import autograd, nn, ops
from thnn._tree import leaves, mapped_arrays

LONG = 1 << 19


def tenths(*shape):
    """Equal terms round alike, which is the worst case for a sum."""
    return np.full(shape, 0.1, np.float32)


def widened(value):
    return mapped_arrays(lambda x: x.astype(float) if x.dtype.kind == "f" else x, value)


def assert_accurate(got, expected):
    for narrow, wide in zip(leaves(got), leaves(expected), strict=True):
        assert np.abs(narrow - wide).max() <= 1e-5 * np.abs(wide).max()


def assert_passes_accurate(module, input, gradient):
    def passes(module, input):
        module.zeroGradParameters()
        output = module.forward(input)
        gradInput = module.backward(input, gradient(*output.shape).astype(output.dtype))
        return [output, gradInput, module.parameters()[1]]

    twin = module.float().clone().double()
    assert_accurate(passes(module, input), passes(twin, widened(input)))


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Linear(3, 2), (LONG, 3)),
        (lambda: nn.Linear(LONG, 2), (3, LONG)),
        (lambda: nn.Linear(3, LONG), (2, 3)),
        (lambda: nn.SpatialConvolution(2, 2, 3, 3), (1, 2, 700, 700)),
        (lambda: nn.SpatialConvolution(16, 16, 3, 3), (2048, 16, 14, 14)),
        (lambda: nn.SpatialConvolution(16, 16, 1, 1), (LONG // 4, 16, 2, 2)),
        (lambda: nn.SpatialFullConvolution(2, 2, 4, 4, 2, 2), (1, 2, 500, 500)),
        (lambda: nn.SpatialDepthWiseConvolution(2, 1, 3, 3), (LONG // 4, 2, 4, 4)),
        (lambda: nn.TemporalConvolution(2, 2, 3), (LONG, 2)),
        (lambda: nn.SpatialAveragePooling(700, 700), (1, 700, 700)),
        (lambda: nn.SpatialAveragePooling(1, LONG), (1, LONG, 3)),
        (lambda: nn.SpatialAdaptiveAveragePooling(700, 700), (1, 1, 1)),
        (lambda: nn.Add(3), (LONG, 3)),
        (lambda: nn.CMul(3), (LONG, 3)),
        (lambda: nn.Mul(), (LONG, 3)),
        (lambda: nn.Mean(0), (LONG, 3)),
        (lambda: nn.Sum(0), (LONG, 3)),
        (lambda: nn.Replicate(LONG), (3,)),
    ],
)
def test_long_sums_in_layers(make, shape):
    module = make()
    for parameter in module.parameters()[0]:
        parameter.fill(0.1)
    assert_passes_accurate(module, tenths(*shape), tenths)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, b: ops.mean(x + b, axis=0),
        lambda x, b: ops.sum(x * b, axis=0),
        lambda x, b: ops.softmax(x * b, axis=0) + b,
    ],
)
def test_long_sums_in_ops(function):
    def passes(*arguments):
        output, pull_back = autograd.vjp(function, *arguments)
        return [output, pull_back(tenths(*output.shape).astype(output.dtype))[1]]

    arguments = [tenths(LONG, 3), tenths(3)]
    assert_accurate(passes(*arguments), passes(*widened(arguments)))


def test_margins_over_many_classes():
    scores, target = 2 * tenths(2, LONG), np.zeros(2, np.int64)
    scores[:, 0] = 0.1
    loss = nn.MultiMarginCriterion().float().forward(scores, target)
    assert loss == pytest.approx(1.1, rel=1e-5)


@pytest.mark.parametrize("size", [1e20, 3e37])
@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.BatchNormalization(3), (8, 3)),
        (lambda: nn.SpatialBatchNormalization(3), (2, 3, 5, 5)),
        (lambda: nn.Normalize(2), (3, 9)),
        (lambda: nn.Normalize(3), (3, 9)),
        (lambda: nn.LayerNormalization(9), (3, 9)),
        (lambda: nn.SpatialCrossMapLRN(3, 1, 0.5), (2, 5, 3, 3)),
        (lambda: nn.Cosine(9, 2), (3, 9)),
        (lambda: nn.Mean(0), (300, 9)),
    ],
)
def test_statistics_of_large_values(make, shape, size):
    input = (size * np.random.default_rng(0).uniform(0.2, 1, shape)).astype(np.float32)
    assert_passes_accurate(make(), input, lambda *shape: signed(1, *shape))
    (module := make().float()).evaluate()
    assert_accurate(nn.freeze(module, input)(input), module.double().forward(widened(input)))


def test_a_lookup_table_limits_the_norm_of_a_large_row():
    table = nn.LookupTable(2, 4).float().setMaxNorm(2)
    table.weight.fill(1e30)
    assert_accurate(table.forward(np.array([1])), np.ones((1, 4)))
