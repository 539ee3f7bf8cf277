from functools import partial

import numpy as np
import pytest

import thnn
from tests.support import assert_close, signed
from thnn import ops
from thnn.autograd import gradcheck, vjp

DEFINITIONS = [
    (ops.abs, {}, np.abs),
    (ops.square, {}, np.square),
    (ops.tanh, {}, np.tanh),
    (ops.relu, {}, lambda x: np.maximum(x, 0)),
    (ops.sigmoid, {}, lambda x: 1 / (1 + np.exp(-x))),
    (ops.log_sigmoid, {}, lambda x: -np.logaddexp(0, -x)),
    (ops.leaky_relu, {"slope": -0.5}, lambda x: np.where(x > 0, x, -0.5 * x)),
    (ops.threshold, {"threshold": 0.25, "value": 3}, lambda x: np.where(x > 0.25, x, 3)),
    (ops.softplus, {}, lambda x: np.logaddexp(0, x)),
    (
        ops.softplus,
        {"beta": 2, "threshold": 1},
        lambda x: np.where(2 * x > 1, x, np.logaddexp(0, 2 * x) / 2),
    ),
    (ops.soft_shrink, {}, lambda x: x - np.clip(x, -0.5, 0.5)),
    (ops.hard_shrink, {"lambda_": 0.75}, lambda x: x * (abs(x) > 0.75)),
    (ops.hard_tanh, {}, lambda x: np.clip(x, -1, 1)),
    (ops.hard_tanh, {"min_value": 0, "max_value": 0.5}, lambda x: np.clip(x, 0, 0.5)),
    (ops.elu, {"alpha": 2, "scale": 3}, lambda x: 3 * np.where(x > 0, x, 2 * np.expm1(x))),
    (ops.rrelu, {"lower": 0.25, "upper": 0.75}, lambda x: np.where(x > 0, x, x / 2)),
    (ops.activation, {"act_type": "softrelu"}, lambda x: np.logaddexp(0, x)),
    (ops.activation, {"act_type": "softsign"}, lambda x: x / (1 + abs(x))),
]


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 2, 7)])
@pytest.mark.parametrize(("op", "attributes", "definition"), DEFINITIONS)
def test_elementwise(op, attributes, definition, shape, dtype):
    x = signed(0, *shape).T
    y = op(x.astype(dtype), **attributes)
    assert y.dtype == dtype
    assert_close(y, definition(x))
    assert gradcheck(partial(op, **attributes), x)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (ops.relu, [0, 0, 1e30, np.inf]),
        (ops.sigmoid, [0, 0, 1, 1]),
        (ops.log_sigmoid, [-np.inf, -1e30, 0, 0]),
        (partial(ops.activation, act_type="softrelu"), [0, 0, 1e30, np.inf]),
        (partial(ops.activation, act_type="softsign"), [-1, -1, 1, 1]),
    ],
)
def test_extremes(op, expected, dtype):
    y, pullback = vjp(op, np.array([-np.inf, -1e30, 1e30, np.inf], dtype))
    assert_close(y, expected)
    assert np.isfinite(pullback(np.ones_like(y))[0]).all()


def test_integers_stay_exact_where_the_result_is_one():
    x = np.array([-(2**60) - 1, 2**60 + 1])
    assert ops.abs(x).tolist() == [2**60 + 1, 2**60 + 1]
    assert ops.relu(x).tolist() == [0, 2**60 + 1]
    assert ops.square(np.int32([-3])).dtype == np.int32
    assert_close(ops.sqrt(2), np.sqrt(2))


@pytest.mark.parametrize(
    ("shape", "slopes", "aligned"),
    [((2, 3, 4), (3,), (3, 1)), ((2, 3), (1,), ()), ((2, 3), (), ()), ((5,), (5,), (5,))],
)
def test_prelu(shape, slopes, aligned):
    x, weight = signed(0, *shape), signed(1, *slopes)
    assert_close(ops.prelu(x, weight), np.where(x > 0, x, x * weight.reshape(aligned)))
    assert gradcheck(ops.prelu, x, weight)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gated_linear(axis):
    x = signed(0, 2, 4, 6)
    a, b = np.split(x, 2, axis)
    assert_close(ops.gated_linear(x, axis=axis), a / (1 + np.exp(-b)))
    assert gradcheck(partial(ops.gated_linear, axis=axis), x)


def test_rrelu_draws_slopes_that_its_gradient_reuses():
    x = -np.ones(50)
    y, pullback = vjp(partial(ops.rrelu, training=True, generator=thnn.Generator(3)), x)
    assert_close(-y, thnn.Generator(3).uniform(1 / 8, 1 / 3, 50))
    assert_close(pullback(x)[0], y)
    thnn.manual_seed(3)
    assert_close(ops.rrelu(x, training=True), y)


def test_dropout_follows_the_default_generator_and_zeroes_infinities():
    thnn.manual_seed(5)
    y = ops.dropout(np.full(100, np.inf), p=0.25, training=True)
    assert_close(y, np.where(thnn.Generator(5).bernoulli(0.75, 100), np.inf, 0))


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        (ops.activation, {"act_type": "gelu"}, "act_type is 'gelu'"),
        (ops.softplus, {"beta": 0}, "beta is 0"),
        (ops.soft_shrink, {"lambda_": -1}, "lambda_ is -1"),
        (ops.hard_tanh, {"min_value": 2}, "min_value is 2"),
        (ops.elu, {"alpha": -1}, "alpha is -1"),
        (ops.rrelu, {"lower": 1}, "lower is 1"),
        (ops.prelu, {"weight": np.ones(2)}, r"weight has shape \(2,\)"),
        (ops.gated_linear, {}, "even length"),
        (ops.gated_linear, {"axis": 2}, "axis 2"),
        (ops.dropout, {"p": 1}, "p is 1"),
    ],
)
def test_errors(op, attributes, message):
    with pytest.raises(ValueError, match=f"^{op.__name__}: .*{message}"):
        op(np.ones((2, 3)), **attributes)


def test_float16_is_refused():
    with pytest.raises(TypeError, match="float16, expected float32 or float64"):
        ops.tanh(np.ones(2, np.float16))
