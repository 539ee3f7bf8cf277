from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from tests.support import assert_close, signed
from thnn import ops
from thnn.autograd import grad, gradcheck, vjp

shapes = array_shapes(max_dims=4, max_side=4)


def log_softmax(x, axis):
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


def draw_axis(data, shape):
    return data.draw(st.integers(-len(shape), len(shape) - 1))


def draw_weight(data, shape):
    stretched = [data.draw(st.sampled_from([1, n])) for n in shape]
    return signed(2, *stretched[data.draw(st.integers(0, len(shape))) :])


@given(shapes, st.data())
def test_softmax_and_its_logarithm(shape, data):
    x, axis = signed(0, *shape), draw_axis(data, shape) if data.draw(st.booleans()) else None
    assert_close(ops.log_softmax(x, axis=axis), log_softmax(x, axis))
    assert_close(ops.softmax(x, axis=axis, temperature=2), np.exp(log_softmax(x / 2, axis)))
    assert_close(ops.logsumexp(x), np.log(np.exp(x).sum()))
    assert gradcheck(partial(ops.log_softmax, axis=axis), x)
    assert gradcheck(partial(ops.softmax, axis=axis, temperature=2), x)
    assert gradcheck(ops.logsumexp, x)


def test_softmax_leaves_out_whatever_lies_beyond_the_length():
    x = np.array([[np.nan, 1, 1], [0, 0, np.nan], [0, 0, 0]])
    y, pullback = vjp(lambda x: ops.softmax(x, [0, 2, 9]), x)
    assert_close(y, [[0, 0, 0], [1 / 2, 1 / 2, 0], [1 / 3, 1 / 3, 1 / 3]])
    (dx,) = pullback(np.array([[np.inf, 1, 1], [1, 0, np.inf], [1, 1, 1]]))
    assert_close(dx, [[0, 0, 0], [1 / 4, -1 / 4, 0], [0, 0, 0]])


@given(shapes, st.sampled_from(["mean", "sum"]), st.data())
def test_sigmoid_bce(shape, agg, data):
    x, label, weight = signed(0, *shape), signed(1, *shape), draw_weight(data, shape)
    losses = ((np.logaddexp(0, x) - x * label) * weight).reshape(len(x), -1)
    assert_close(ops.sigmoid_bce(x, label, weight, agg=agg), getattr(losses, agg)(1))
    assert gradcheck(partial(ops.sigmoid_bce, agg=agg), x, label, weight)


@given(shapes, st.data())
def test_softmax_ce(shape, data):
    x, label, axis = signed(0, *shape), signed(1, *shape), draw_axis(data, shape)
    losses = -(label * log_softmax(x, axis)).sum(axis, keepdims=True)
    weight = draw_weight(data, losses.shape)
    expected = (losses * weight).reshape(len(losses), -1).mean(1)
    assert_close(ops.softmax_ce(x, label.ravel(), weight, axis=axis), expected)
    assert gradcheck(partial(ops.softmax_ce, axis=axis), x, label.ravel(), weight)


@pytest.mark.parametrize("shape", [(), (5,), (2, 3, 4)])
def test_elementwise_losses(shape, dtype):
    x, target = signed(0, *shape), signed(1, *shape)
    for op, expected in [
        (ops.mse_loss, np.mean((x - target) ** 2)),
        (ops.squared_difference, (x - target) ** 2),
        (ops.loss_softmax_cross_entropy, -np.sum(target * (x - np.log(np.exp(x).sum())))),
    ]:
        loss = op(x.astype(dtype), target)
        assert loss.dtype == dtype
        assert_close(loss, expected)
    assert gradcheck(ops.mse_loss, x, target)
    assert gradcheck(ops.loss_cross_entropy, np.exp(x), target)
    assert gradcheck(lambda x: ops.loss_softmax_cross_entropy(x, target), x)


@pytest.mark.parametrize("kind", [np.int64, np.int32, np.uint8, np.float32])
def test_nll_loss(kind):
    x, labels = signed(0, 4, 3), np.array([2, 0, 0, 1])
    assert_close(ops.nll_loss(x, labels.astype(kind)), -x[range(4), labels].mean())
    assert_close(ops.nll_loss(x[0], kind(2)), -x[0, 2])
    assert gradcheck(lambda x: ops.nll_loss(x, labels.astype(kind)), x)
    assert gradcheck(lambda x: ops.nll_loss(x, kind(2)), x[0])


@pytest.mark.parametrize("label", [-100, -1, 3, 0.5, np.nan, np.iinfo(np.int64).min])
def test_nll_loss_refuses_what_is_no_class(label):
    with pytest.raises(IndexError):
        ops.nll_loss(np.zeros((2, 3)), [0, label])


def test_an_empty_batch():
    x = np.zeros((0, 3))
    assert ops.nll_loss(x, np.zeros(0, int)) == ops.mse_loss(x, x) == 0
    assert grad(lambda x: ops.nll_loss(ops.log_softmax(x), np.zeros(0, int)))(x).shape == (0, 3)
    assert ops.softmax_ce(x, x).shape == ops.sigmoid_bce(x, x).shape == (0,)


def test_extreme_logits(dtype):
    x, label = np.array([[-np.inf, -1e30, 1e30]], dtype), np.array([[0, 1, 0]])
    for op in ops.softmax_ce, ops.loss_softmax_cross_entropy:
        loss, pullback = vjp(partial(lambda op, x: op(x, label), op), x)
        assert_close(loss.ravel(), [2e30])
        assert_close(pullback(np.ones_like(loss))[0], [[0, -1, 1]])
    assert_close(ops.sigmoid_bce(x[0], label[0]), [0, 1e30, 1e30])
    assert ops.logsumexp(x) == dtype(1e30)
    assert ops.logsumexp(-x) == np.inf


def test_a_confident_logit_keeps_its_tiny_loss(dtype):
    losses = ops.sigmoid_bce(np.array([30, -30], dtype), [1, 0])
    assert_close(losses / dtype(np.exp(-30)), [1, 1])


def test_softmax_output_reads_labels_only_for_its_gradient():
    s, pullback = vjp(lambda x: ops.softmax_output(x, [0, 2]), np.zeros((2, 2)))
    assert_close(s, np.full((2, 2), 0.5))
    with pytest.raises(IndexError, match="label holds 2"):
        pullback(s)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        (ops.softmax, [(2, 3)], {"axis": 2}, "axis 2"),
        (ops.softmax, [(2, 3)], {"temperature": 0}, "temperature is 0"),
        (ops.softmax, [(2, 3), (3,)], {}, "length has shape"),
        (ops.logsumexp, [(2, 0)], {}, "at least one element"),
        (ops.softmax_output, [(2, 3, 4), (2, 4)], {}, "multi_output or preserve_shape"),
        (ops.softmax_output, [(2, 3), (3,)], {}, "label has shape"),
        (ops.softmax_output, [(2, 3), (2,)], {"normalization": "all"}, "normalization is"),
        (ops.mse_loss, [(2, 1), (2,)], {}, "target has shape"),
        (ops.nll_loss, [(2, 3), (3,)], {}, "labels has shape"),
        (ops.nll_loss, [(2, 3, 4), (2, 3)], {}, "log_probabilities has shape"),
        (ops.sigmoid_bce, [(2, 3), (2, 3)], {"agg": "max"}, "agg is 'max'"),
        (ops.softmax_ce, [(2, 3), (2,)], {}, "label has shape"),
        (ops.softmax_ce, [(2, 3), (2, 3), (2,)], {}, r"broadcasts to \(2, 1\)"),
    ],
)
def test_errors(op, shapes, attributes, message):
    with pytest.raises(ValueError, match=f"^{op.__name__}: .*{message}"):
        op(*map(np.ones, shapes), **attributes)
