"""Bounds, running sums, half-pixel resizing, the ends of the gates, and NumPy's methods."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support import assert_close, signed
from thnn import layers, nn, ops
from thnn.autograd import grad, gradcheck, vjp


@pytest.mark.parametrize("name", ["maximum", "minimum"])
@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int32, bool])
def test_bounds_like_numpy(name, kind, isa):
    a, b = (3 * signed(0, 4, 37)).astype(kind), (3 * signed(1, 37)).astype(kind)
    if a.dtype.kind == "f":
        a[0, 0] = b[1] = np.nan
    np.testing.assert_array_equal(getattr(ops, name)(a, b), getattr(np, name)(a, b), strict=True)


@pytest.mark.parametrize("bounds", [(-1, 1), (None, 1), (0, None), (2, -2), (np.arange(5) - 3, 1)])
@pytest.mark.parametrize("kind", [np.float64, np.int64])
def test_clip_like_numpy(bounds, kind):
    x = (2 * signed(0, 6, 5)).astype(kind)
    np.testing.assert_array_equal(ops.clip(x, *bounds), np.clip(x, *bounds), strict=True)


def test_ties():
    assert grad(ops.maximum, (0, 1))(1.0, 1.0) == grad(ops.minimum, (0, 1))(1.0, 1.0) == (1, 0)
    for bounds in (0, 1), (np.zeros(3), np.ones(3)):
        slopes = grad(lambda x, b=bounds: ops.clip(x, *b).sum())(np.array([0, 0.5, 1]))
        assert slopes.tolist() == [0, 1, 0]


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("shape", [(3, 5, 7), (2, 40, 1100), (4, 0, 2)])
def test_cumsum(shape, axis, isa, dtype):
    x = signed(0, *shape)
    assert_close(ops.cumsum(x.astype(dtype), axis=axis), np.cumsum(x, axis))
    np.testing.assert_array_equal(ops.cumsum(x > 0, axis=axis), np.cumsum(x > 0, axis), strict=True)


@pytest.mark.parametrize("columns", [1, 3])
def test_cumsum_does_not_drift(columns):
    x = np.full((1_000_000, columns), 0.1, np.float32)
    np.testing.assert_allclose(ops.cumsum(x, axis=0)[-1], 100_000, rtol=1e-7)


def interpolation(n, m):
    places = np.clip((np.arange(m) + 0.5) * n / m - 0.5, 0, n - 1)
    return np.maximum(1 - abs(places[:, None] - np.arange(n)), 0)


@given(
    axes=st.lists(st.tuples(st.integers(1, 23), st.integers(1, 23)), min_size=1, max_size=3),
    last=st.booleans(),
)
@example(axes=[(700, 3), (2, 900)], last=False)
def test_half_pixel_resizing(axes, last):
    sizes, size = zip(*axes, strict=True)
    x, dy = signed(0, 2, 9, *sizes), signed(1, 2, 9, *size)
    expected, back = x, dy
    for pair in axes:  # each takes axis 2, and puts its result last
        expected = np.tensordot(expected, interpolation(*pair), (2, 1))
        back = np.tensordot(back, interpolation(*pair), (2, 0))
    if last:
        x, dy = (np.moveaxis(np.moveaxis(each, 1, -1).copy(), -1, 1) for each in (x, dy))
    y, pullback = vjp(lambda x: ops.upsample_linear(x, size=size, align_corners=False), x)
    assert_close(y, expected)
    assert_close(pullback(dy)[0], back)


@pytest.mark.parametrize(
    "op", [ops.gelu, lambda x: ops.gelu(x, approximate=True), ops.silu, ops.hard_swish]
)
def test_gates_end_as_a_relu(op, isa, dtype):
    ends = np.array([800, 1e15, np.finfo(dtype).max, np.inf], dtype)
    x = np.concatenate([-ends, ends])
    y, pullback = vjp(op, x)
    np.testing.assert_array_equal(y, np.maximum(x, 0))
    np.testing.assert_array_equal(pullback(np.ones_like(x))[0], x > 0)


@pytest.mark.parametrize(
    "method",
    [
        lambda x: x.reshape(4, -1),
        lambda x: x.reshape((-1,)),
        lambda x: x[:0].reshape(3, 0, 2),
        lambda x: x.transpose(),
        lambda x: x.transpose(1, 0, 2),
        lambda x: x.transpose([2, 0, 1]),
        lambda x: x.sum(),
        lambda x: x.sum((0, 2), keepdims=True),
        lambda x: x.mean(axis=-1),
        lambda x: x.max(1, keepdims=True),
        lambda x: x.max(axis=(0, 2)),
        lambda x: x.min(),
        lambda x: x.astype(np.float64),
    ],
)
def test_traced_values_have_numpys_methods(method):
    x = signed(0, 2, 3, 4)
    assert_close(vjp(method, x)[0], method(x))
    assert gradcheck(method, x)
    assert_close(nn.freeze(method, np.zeros_like(x))(x), method(x))


def test_the_method_reshape_has_no_codes():
    assert_close(
        nn.freeze(layers.variable("x").reshape(-1).sum(), np.ones((2, 3)))(np.ones((2, 3))), 6.0
    )
    with pytest.raises(ValueError, match="expected positive lengths or -1"):
        vjp(lambda x: x.reshape(0, 3), np.ones((2, 3)))
