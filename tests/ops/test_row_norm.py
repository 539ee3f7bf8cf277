"""Layer, RMS and group normalisation against their definitions."""

import numpy as np
import pytest

from tests.support import assert_close, assert_gradient, signed, using_threads
from thnn import ops
from thnn.autograd import vjp


def standard(x, axis, eps=1e-5, centred=True):
    x = x - centred * x.mean(axis, keepdims=True)
    return x / np.sqrt((x * x).mean(axis, keepdims=True) + eps)


def check(op, definition, arrays, dtype):
    with using_threads(3):
        y, pullback = vjp(op, *(x.astype(dtype) for x in arrays))
    assert_close(y, definition(*arrays))
    with using_threads(1):
        np.testing.assert_array_equal(op(*(x.astype(dtype) for x in arrays)), y)
    dy = signed(9, *y.shape)
    for i, gradient in enumerate(pullback(dy)):
        assert_gradient(
            lambda x, i=i: definition(*arrays[:i], x, *arrays[i + 1 :]), arrays[i], gradient, dy
        )


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        *(((5, n), (1,)) for n in (1, 3, 8, 17, 33, 96, 4099, 9000)),
        ((700, 131), (1,)),
        ((2, 7, 3, 5), (1,)),
        ((2, 7, 3, 5), (1, 2)),
        ((2, 7, 3), (0, 1, 2)),
    ],
)
def test_layer_and_rms(shape, axes, isa, dtype):
    lengths = [shape[axis] for axis in axes]
    spread = [n if axis in axes else 1 for axis, n in enumerate(shape)]
    x, gamma, beta = signed(0, *shape), signed(1, *lengths), signed(2, *lengths)
    check(
        lambda *a: ops.layer_norm(*a, axis=axes, eps=0.01),
        lambda x, g, b: standard(x, axes, 0.01) * g.reshape(spread) + b.reshape(spread),
        [x, gamma, beta],
        dtype,
    )
    check(
        lambda *a: ops.rms_norm(*a, axis=axes, eps=0.01),
        lambda x, g: standard(x, axes, 0.01, False) * g.reshape(spread),
        [x, gamma],
        dtype,
    )


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_groups(groups, dtype):
    check(
        lambda *a: ops.group_norm(*a, num_groups=groups),
        lambda x, g, b: (
            standard(x.reshape(2, groups, -1), 2).reshape(x.shape) * g[:, None] + b[:, None]
        ),
        [signed(0, 2, 6, 35), signed(1, 6), signed(2, 6)],
        dtype,
    )


def test_extreme_rows(isa, dtype):
    x, huge = signed(0, 3, 50), np.finfo(dtype).max / 8
    assert_close(ops.layer_norm((x * huge).astype(dtype)), standard(x, 1, 0))
    assert_close(ops.rms_norm((x * huge).astype(dtype)), standard(x, 1, 0, False))
    assert not ops.layer_norm(np.full(77, 1000.1, dtype), eps=1e-12).any()
    long = (signed(1, 3_000_000) + 50).astype(dtype)
    assert_close(ops.layer_norm(long), standard(long.astype(float), 0))
    x[1, 7] = np.nan
    assert np.isnan(ops.layer_norm(x.astype(dtype))).sum(1).tolist() == [0, 50, 0]


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (2, 4, 0)])
def test_empty_arrays(shape):
    x, gamma = np.zeros(shape), np.ones(shape[1])
    for op in lambda *a: ops.layer_norm(*a, axis=1), lambda *a: ops.group_norm(*a, num_groups=2):
        y, pullback = vjp(op, x, gamma)
        assert y.shape == shape
        assert not pullback(y)[1].any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.layer_norm(x, np.ones(3)), r"gamma has shape \(3,\), expected \(4,\)"),
        (lambda x: ops.layer_norm(x, axis=(0, 2)), "adjacent"),
        (lambda x: ops.rms_norm(x, eps=-1), "eps"),
        (lambda x: ops.group_norm(x, num_groups=2), "2 divides C"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros((2, 3, 4)))
