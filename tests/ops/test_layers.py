"""The ops with weights: convolution, fully_connected and batch_norm."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from tests.support import assert_close, signed
from thnn import ops
from thnn.autograd import gradcheck, vjp

counts = st.integers(1, 3)


def convolve(x, weight, margins, stride=(1, 1), dilate=(1, 1), groups=1):
    x = np.pad(x, [(0, 0), (0, 0), *margins])
    spans = [d * (k - 1) + 1 for k, d in zip(weight.shape[2:], dilate, strict=True)]
    patches = np.lib.stride_tricks.sliding_window_view(x, spans, range(2, x.ndim))
    patches = patches[(..., *(slice(None, None, step) for step in (*stride, *dilate)))]
    summed = [1, *range(x.ndim, patches.ndim)], range(1, weight.ndim)
    pairs = zip(np.split(patches, groups, 1), np.split(weight, groups), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(p, w, summed) for p, w in pairs], -1), -1, 1)


@given(counts, counts, st.integers(0, 2), st.data())
def test_convolution(rank, groups, batch, data):
    kernel, stride, dilate, extra, pad = np.array(
        [[data.draw(counts) for _ in range(rank)] for _ in range(5)]
    )
    pad = 2 * (pad - 1)
    sizes = np.maximum(dilate * (kernel - 1) - 2 * pad, 0) + extra
    x, weight = signed(0, batch, 2 * groups, *sizes), signed(1, 3 * groups, 2, *kernel)
    bias = signed(2, 3 * groups)
    op = partial(ops.convolution, stride=stride, dilate=dilate, pad=pad, num_group=groups)
    expected = convolve(x, weight, [(p, p) for p in pad], stride, dilate, groups)
    assert_close(op(x, weight), expected)
    assert_close(op(x, weight, bias), expected + bias.reshape(-1, *[1] * rank))
    assert gradcheck(op, x, weight, bias)


@given(counts, counts, counts, counts)
def test_conv2d_forms(H, W, KH, KW):
    image, kernel = signed(0, 2, 3, H, W), signed(1, 4, 3, KH, KW)
    forms = {
        ops.conv2d_same: [(0, KH - 1), (0, KW - 1)],
        ops.conv2d_padded: [(KH - 1, KH - 1), (KW - 1, KW - 1)],
        partial(ops.conv2d_custom_padded, pad=(4, 1)): [(4, 4), (1, 1)],
    }
    if KH <= H and KW <= W:
        forms[ops.conv2d_shrinking] = [(0, 0), (0, 0)]
    for op, margins in forms.items():
        assert_close(op(image, kernel), convolve(image, kernel, margins))
        assert gradcheck(op, image, kernel)


@given(array_shapes(max_dims=4, min_side=0, max_side=3), st.booleans())
def test_fully_connected(shape, flatten):
    x = signed(0, *shape)
    rows = x.reshape(len(x), np.prod(shape[1:], dtype=int)) if flatten else x
    weight, bias = signed(1, 4, rows.shape[-1]), signed(2, 4)
    op = partial(ops.fully_connected, flatten=flatten)
    assert_close(op(x, weight, bias), rows @ weight.T + bias)
    assert gradcheck(op, x, weight, bias)


def test_the_data_decides_the_dtype():
    x, weight = signed(0, 2, 3, 4).astype(np.float32), signed(1, 5, 3, 2)
    y, pullback = vjp(ops.convolution, x, weight)
    assert y.dtype == np.float32
    assert [gradient.dtype for gradient in pullback(y)] == [np.float32, np.float64]


@given(array_shapes(max_dims=4, max_side=4), st.booleans(), st.data())
def test_batch_norm(shape, training, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    x, (gamma, beta, *moving) = signed(0, *shape), np.exp(signed(1, 4, shape[axis]))
    op = partial(ops.batch_norm, axis=axis, training=training, fix_gamma=False, momentum=0.75)
    last = np.moveaxis(x, axis, -1)
    columns = last.reshape(-1, shape[axis])
    mean, var = (columns.mean(0), columns.var(0)) if training else moving

    updated = np.array(moving)
    y, *statistics = op(x, gamma, beta, *updated, output_mean_var=True)
    assert_close(np.moveaxis(y, axis, -1), (last - mean) / np.sqrt(var + 1e-3) * gamma + beta)
    assert_close(statistics, [mean, 1 / np.sqrt(var + 1e-3)])
    assert_close(updated, 0.75 * np.array(moving) + 0.25 * np.array([mean, var]))
    assert gradcheck(lambda *arrays: op(*arrays, *np.array(moving)), x, gamma, beta)
    assert gradcheck(lambda *arrays: op(x, *arrays, *np.array(moving)), gamma, beta)


def test_batch_norm_of_an_empty_batch_leaves_the_moving_arrays():
    arrays = np.ones((4, 3))
    assert ops.batch_norm(np.zeros((0, 3)), *arrays, training=True).shape == (0, 3)
    assert (arrays == 1).all()


def test_batch_norm_gradient_uses_the_statistics_of_its_call():
    arrays = np.ones((4, 3))
    y, pullback = vjp(lambda x: ops.batch_norm(x, *arrays, eps=3), signed(0, 2, 3))
    arrays[2:] = 100
    assert_close(pullback(y)[0], y / 2)


def test_batch_norm_updates_both_moving_arrays_or_neither():
    mean, frozen = np.ones(3), np.broadcast_to(1.0, 3)
    with pytest.raises(ValueError, match="moving_var is read-only"):
        ops.batch_norm(signed(0, 2, 3), frozen, frozen, mean, frozen, training=True)
    assert (mean == 1).all()


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        (ops.convolution, [(2, 3), (4, 3)], {}, "data has shape"),
        (ops.convolution, [(1, 2, 5), (4, 2, 3, 3)], {}, "weight has shape"),
        (ops.convolution, [(1, 4, 5), (3, 2, 3)], {"num_group": 2}, "divides F"),
        (ops.convolution, [(1, 2, 5), (4, 2, 3)], {"num_group": 0}, "num_group is 0"),
        (ops.convolution, [(1, 2, 5), (4, 2, 3), (2,)], {}, "bias has shape"),
        (ops.convolution, [(1, 2, 5), (4, 2, 3)], {"dilate": 3}, "does not fit"),
        (ops.convolution, [(1, 2, 5), (4, 2, 3)], {"stride": (1, 1)}, "stride is"),
        (ops.convolution, [(1, 2, 5), (4, 2, 3)], {"pad": -1}, "pad is -1"),
        (ops.conv2d_shrinking, [(1, 2, 2, 2), (4, 2, 3, 3)], {}, "does not fit"),
        (ops.conv2d_same, [(2, 2, 2), (4, 2, 3, 3)], {}, "image has shape"),
        (ops.fully_connected, [(2, 3, 4), (5, 4)], {}, r"expected \(outputs, 12\)"),
        (ops.batch_norm, [(2, 3), (3,), (3,), (3,), (2,)], {}, "moving_var has shape"),
        (ops.batch_norm, [(2, 3), *[(3,)] * 4], {"eps": -1}, "eps is -1"),
    ],
)
def test_errors(op, shapes, attributes, message):
    with pytest.raises(ValueError, match=f"^{op.__name__}: .*{message}"):
        op(*map(np.ones, shapes), **attributes)
