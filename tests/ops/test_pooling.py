import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import assert_close, signed
from thnn import ops
from thnn.autograd import gradcheck, vjp


@st.composite
def geometries(draw):
    """Sizes, lengths of the result, and settings under which every window holds some input."""
    convention, rounded = draw(st.sampled_from([("valid", math.floor), ("full", math.ceil)]))
    axes = [
        (n, length, k, s, p)
        for n in range(1, 7)
        for k in range(1, 6)
        for s in range(1, 4)
        for p in range(k)
        if (length := rounded((n + 2 * p - k) / s) + 1) > 0 and (length - 1) * s - p < n
    ]
    chosen = [draw(st.sampled_from(axes)) for _ in range(draw(st.integers(1, 3)))]
    sizes, lengths, kernel, stride, pad = zip(*chosen, strict=True)
    settings = {"kernel": kernel, "stride": stride, "pad": pad, "pooling_convention": convention}
    return sizes, lengths, settings


def windows(sizes, lengths, kernel, stride, pad, **_):
    """Yield each window's position, its part of the input, and its size with the padding."""
    for at in np.ndindex(lengths):
        start = np.multiply(at, stride) - pad
        end = np.minimum(start + kernel, np.add(sizes, pad))
        yield (..., *at), (..., *map(slice, np.maximum(start, 0), end)), np.prod(end - start)


@pytest.mark.parametrize(
    ("attributes", "reduce"),
    [
        ({"pool_type": "max"}, lambda cells, _: cells.max(-1)),
        ({"pool_type": "sum"}, lambda cells, _: cells.sum(-1)),
        ({"pool_type": "avg"}, lambda cells, size: cells.sum(-1) / size),
        ({"pool_type": "avg", "count_include_pad": False}, lambda cells, _: cells.mean(-1)),
        ({"pool_type": "lp", "p_value": 1}, lambda cells, _: cells.sum(-1)),
        ({"pool_type": "lp", "p_value": 2}, lambda cells, _: np.sqrt((cells**2).sum(-1))),
        ({"pool_type": "lp", "p_value": 3}, lambda cells, _: np.cbrt((cells**3).sum(-1))),
    ],
)
@given(geometries())
def test_pooling(attributes, reduce, geometry):
    sizes, lengths, settings = geometry
    x, expected = signed(0, 2, 3, *sizes), np.empty((2, 3, *lengths))
    for at, part, size in windows(sizes, lengths, **settings):
        expected[at] = reduce(x[part].reshape(2, 3, -1), size)
    op = partial(ops.pooling, **settings, **attributes)
    assert_close(op(x), expected)
    assert gradcheck(op, x, eps=1e-7)
    assert op(x[:0]).shape == (0, 3, *lengths)
    whole = reduce(x.reshape(2, 3, -1), math.prod(sizes))
    assert_close(op(x, global_pool=True), whole.reshape(2, 3, *[1] * len(sizes)))


@given(geometries())
def test_the_first_maximum_takes_the_gradient(geometry):
    sizes, lengths, settings = geometry
    x, dy = np.where(signed(0, *sizes) > 0.5, 1, -np.inf), signed(1, *lengths)
    expected = np.zeros(sizes)
    for at, part, _ in windows(sizes, lengths, **settings):
        expected[part].flat[x[part].argmax()] += dy[at]
    _, pullback = vjp(partial(ops.pooling, **settings), x[None, None])
    assert_close(pullback(dy[None, None])[0][0, 0], expected)


def test_a_volume_takes_kernels_of_any_length():
    x = signed(0, 1, 1, 300, 2, 300)
    assert ops.pooling(x, kernel=(300, 2, 300)).item() == x.max()


def test_a_norm_of_zeros_has_no_slope():
    op = partial(ops.pooling, kernel=2, pool_type="lp", p_value=2)
    y, pullback = vjp(op, np.array([[[0.0, 0.0, -2.0]]]))
    assert pullback(np.ones_like(y))[0].tolist() == [[[0, 0, -1]]]


@given(*[st.integers(1, 7)] * 2, *[st.integers(1, 4)] * 2)
def test_max_pool2d_unpadded(H, W, ksize, stride):
    x, expected = signed(0, 1, 2, H, W), np.empty((1, 2, H // stride, W // stride))
    padded = np.pad(x, [(0, 0), (0, 0), (0, ksize), (0, ksize)])
    for i, j in np.ndindex(expected.shape[2:]):
        expected[..., i, j] = padded[..., i * stride :, j * stride :][..., :ksize, :ksize].max(
            (2, 3)
        )
    op = partial(ops.max_pool2d_unpadded, ksize=ksize, stride=stride)
    assert_close(op(x), expected)
    assert gradcheck(op, x)


@given(st.integers(0, 9), st.integers(1, 4), st.integers(1, 4))
def test_max_pool1(slack, ksize, stride):
    x, op = signed(0, ksize + slack), partial(ops.max_pool1, ksize=ksize, stride=stride)
    assert_close(op(x), [x[i : i + ksize].max() for i in range(0, slack + 1, stride)])
    assert gradcheck(op, x)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "or global_pool"),
        ({"kernel": (2, 2)}, "kernel is"),
        ({"kernel": 6}, "no window"),
        ({"kernel": 2, "stride": 0}, "stride is 0"),
        ({"kernel": 2, "pad": 2}, "without any input"),
        ({"kernel": 1, "stride": 3, "pooling_convention": "full"}, "without any input"),
        ({"kernel": 2, "pooling_convention": "same"}, "pooling_convention is 'same'"),
        ({"kernel": 2, "pool_type": "lp"}, "p_value is None"),
        ({"kernel": 2, "pool_type": "min"}, "pool_type is 'min'"),
    ],
)
def test_errors(attributes, message):
    with pytest.raises(ValueError, match=f"^pooling: .*{message}"):
        ops.pooling(np.ones((1, 1, 5)), **attributes)
