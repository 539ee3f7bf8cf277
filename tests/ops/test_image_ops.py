"""Transposed convolution, padding, resampling, unpooling and normalisation of samples."""

import itertools
from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support import assert_close, signed
from thnn import ops
from thnn.autograd import gradcheck, vjp

RANKS = pytest.mark.parametrize("rank", [1, 2, 3])


def check(op, expected, *arrays):
    assert_close(op(*arrays), expected)
    single = op(*(array.astype(np.float32) for array in arrays))
    assert single.dtype == np.float32
    assert_close(single, expected)
    assert gradcheck(op, *arrays)


@RANKS
@pytest.mark.parametrize("groups", [1, 2])
def test_transposed_convolution(rank, groups):
    stride, dilate, pad, adj = (s[:rank] for s in [(2, 3, 1), (1, 2, 2), (1, 0, 1), (1, 2, 0)])
    x, weight = signed(0, 2, 4, *(3, 2, 4)[:rank]), signed(1, 4, 3, *(3, 2, 2)[:rank])
    bias = signed(2, 3 * groups)
    reach = np.multiply(np.subtract(x.shape[2:], 1), stride) + 1
    full = np.zeros((2, 3 * groups, *reach + np.subtract(weight.shape[2:], 1) * dilate + adj))
    for c, f, *tap in np.ndindex(weight.shape):
        start = np.multiply(tap, dilate)
        places = map(slice, start, start + reach, stride)
        full[:, c // (4 // groups) * 3 + f, *places] += x[:, c] * weight[c, f, *tap]
    cropped = full[..., *(slice(p, -p or None) for p in pad)]
    settings = {"stride": stride, "dilate": dilate, "pad": pad, "adj": adj, "num_group": groups}
    op = partial(ops.transposed_convolution, **settings)
    check(op, cropped, x, weight)
    check(op, cropped + bias.reshape(-1, *[1] * rank), x, weight, bias)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@given(st.lists(st.tuples(st.integers(-3, 2), st.integers(-3, 2)), max_size=3), st.integers(0, 1))
def test_pad(mode, widths, leading):
    x = signed(0, *[2] * leading, *(3, 4, 3)[: len(widths)]) if widths else signed(0, 2)
    pairs = [(0, 0)] * (x.ndim - len(widths)) + widths
    assume(all(n + sum(pair) > 0 for n, pair in zip(x.shape, pairs, strict=True)))
    filler = {"constant_values": 1.5} if mode == "constant" else {}
    grown = np.pad(x, np.maximum(pairs, 0), mode, **filler)
    expected = grown[*(slice(max(-b, 0), a if a < 0 else None) for b, a in pairs)]
    op = partial(ops.pad, widths=widths, mode=mode, value=1.5)
    check(op, expected, x)
    assert not np.shares_memory(op(x), x)


@RANKS
def test_upsampling(rank):
    x, size = signed(0, 2, 2, *(3, 4, 2)[:rank]), (7, 3, 1)[:rank]
    repeated = interpolated = x
    for axis, length in enumerate(size, 2):
        repeated, n = repeated.repeat(2, axis), x.shape[axis]
        line = partial(np.interp, np.linspace(0, n - 1, length), range(n))
        interpolated = np.apply_along_axis(line, axis, interpolated)
    check(partial(ops.upsample_nearest, scale=2), repeated, x)
    check(partial(ops.upsample_linear, size=size), interpolated, x)


@RANKS
@pytest.mark.parametrize(("pool_type", "reduce"), [("max", np.max), ("avg", np.mean)])
def test_adaptive_pooling(rank, pool_type, reduce):
    x, size = signed(0, 2, 2, *(7, 3, 5)[:rank]), (3, 4, 2)[:rank]
    expected = np.empty((2, 2, *size))
    for at in np.ndindex(size):
        axes = zip(at, x.shape[2:], size, strict=True)
        window = [slice(i * n // m, -(-(i + 1) * n // m)) for i, n, m in axes]
        expected[..., *at] = reduce(x[..., *window].reshape(2, 2, -1), -1)
    check(partial(ops.adaptive_pooling, size=size, pool_type=pool_type), expected, x)


@RANKS
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_max_pool_with_indices(rank, ceil_mode):
    # Rounding up adds a window on the first axis, and on the second one that starts too late.
    given = [(6, 5, 4), (2, 2, 3), (2, 2, 1), (0, 1, 1), (2, 1, 1), (2 + ceil_mode, 3, 4)]
    sizes, kernel, stride, pad, dilate, counts = (each[:rank] for each in given)
    x, expected = signed(0, 2, 2, *sizes), np.empty((2, 2, *counts), np.int64)
    flat = x.reshape(2, 2, -1)
    for at in np.ndindex(counts):
        axes = zip(at, sizes, kernel, stride, pad, dilate, strict=True)
        taps = [{i * s - p + d * t for t in range(k)} & set(range(n)) for i, n, k, s, p, d in axes]
        places = np.array([np.ravel_multi_index(tap, sizes) for tap in itertools.product(*taps)])
        expected[..., *at] = places[flat[..., places].argmax(-1)]
    settings = {"kernel": kernel, "stride": stride, "pad": pad, "dilate": dilate}
    op = partial(ops.max_pool_with_indices, **settings, ceil_mode=ceil_mode)
    assert_close(op(x)[1], expected)
    maxima = np.take_along_axis(flat, expected.reshape(2, 2, -1), -1).reshape(expected.shape)
    check(lambda x: op(x)[0], maxima, x)


@RANKS
def test_unpooling_puts_the_maxima_back(rank):
    x = signed(0, 2, 2, *(5, 4, 3)[:rank])

    def there_and_back(x):
        return ops.max_unpool(*ops.max_pool_with_indices(x, kernel=2, stride=2), size=x.shape[2:])

    check(there_and_back, x * np.isin(x, ops.pooling(x, kernel=2, stride=2)), x)


@pytest.mark.parametrize("sizes", [(5,), (3, 4), (2, 3, 2), (1, 1)])
def test_instance_norm(sizes):
    x, gamma, beta = signed(0, 2, 3, *sizes), signed(1, 3), signed(2, 3)
    axes = tuple(range(2, x.ndim))
    plain = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)
    op, spread = partial(ops.instance_norm, eps=0.01), (slice(None), *[None] * len(sizes))
    check(op, plain, x)
    check(op, plain * gamma[spread] + beta[spread], x, gamma, beta)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 11])
@pytest.mark.parametrize("sizes", [(), (3, 2)])
def test_lrn(size, sizes):
    x = signed(0, 2, 4, *sizes)
    windows = [x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] for c in range(4)]
    means = np.stack([(window**2).sum(1) / size for window in windows], 1)
    op = partial(ops.lrn, size=size, alpha=0.3, beta=0.6, k=2.0)
    check(op, x / (2 + 0.3 * means) ** 0.6, x)


@pytest.mark.parametrize(
    "op",
    [
        lambda x: ops.transposed_convolution(x, np.ones((2, 3, 2, 2)), np.ones(3)),
        lambda x: ops.max_unpool(*ops.max_pool_with_indices(x, kernel=2), size=4),
        partial(ops.pad, widths=[(1, 2)], mode="reflect"),
        partial(ops.upsample_nearest, scale=2),
        partial(ops.upsample_linear, size=5),
        partial(ops.adaptive_pooling, size=3),
        partial(ops.lrn, size=3),
        ops.instance_norm,
    ],
)
def test_an_empty_batch(op):
    y, pullback = vjp(op, np.ones((0, 2, 4, 4)))
    assert y.shape == (0, *op(np.ones((1, 2, 4, 4))).shape[1:])
    assert pullback(y)[0].shape == (0, 2, 4, 4)


IMAGES = (1, 2, 3, 3)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        (ops.transposed_convolution, [IMAGES, (3, 1, 2, 2)], {}, "weight has shape"),
        (ops.transposed_convolution, [IMAGES, (2, 1, 2, 2), (2,)], {}, "bias has shape"),
        (ops.transposed_convolution, [IMAGES, (2, 1, 2, 2)], {"adj": 1}, "less than the stride"),
        (ops.transposed_convolution, [IMAGES, (2, 1, 2, 2)], {"pad": 2}, "crop the whole"),
        (ops.pad, [IMAGES], {"widths": 1}, "a pair of integers"),
        (ops.pad, [IMAGES], {"widths": (1, 1)}, "a pair of integers"),
        (ops.pad, [IMAGES], {"widths": [(-2, -1)]}, "leave some"),
        (ops.pad, [IMAGES], {"widths": [(3, 0)], "mode": "reflect"}, "at most 2"),
        (ops.pad, [(0,)], {"widths": [(1, 0)], "mode": "edge"}, "at most 0"),
        (ops.pad, [IMAGES], {"widths": [], "mode": "mirror"}, "expected one of"),
        (ops.upsample_nearest, [IMAGES], {"scale": 0}, "positive"),
        (ops.upsample_linear, [IMAGES], {"size": (4,)}, "each spatial axis"),
        (ops.adaptive_pooling, [IMAGES], {"size": 1, "pool_type": "sum"}, "expected one of"),
        (ops.max_pool_with_indices, [IMAGES], {"kernel": 2, "pad": 2}, "half the kernel"),
        (ops.max_pool_with_indices, [IMAGES], {"kernel": 2, "dilate": 3}, "no window"),
        (ops.max_unpool, [IMAGES, (1, 2, 3)], {"size": 6}, "indices has shape"),
        (ops.instance_norm, [IMAGES, (3,)], {}, "gamma has shape"),
        (ops.lrn, [(3,)], {"size": 1}, r"expected \(N, C"),
    ],
)
def test_misfits(op, shapes, attributes, message):
    with pytest.raises(ValueError, match=f"{op.__name__}: .*{message}"):
        op(*map(np.ones, shapes), **attributes)


def test_unpooling_checks_its_indices():
    x = np.ones((1, 1, 2))
    with pytest.raises(IndexError):
        ops.max_unpool(x, np.array([[[0, 4]]]), size=4)
    with pytest.raises(TypeError, match="expected integers"):
        ops.max_unpool(x, x, size=4)
