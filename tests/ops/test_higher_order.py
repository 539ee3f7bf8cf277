"""Derivatives of derivatives, and forward mode, match finite differences."""

import numpy as np
import pytest

import thnn
from tests.ops.calls import call, every_op, indices
from tests.support import assert_close, signed
from thnn import nn, ops
from thnn._tree import leaves, mapped
from thnn.autograd import define_op, grad, gradcheck, jvp, vjp
from thnn.ops._inner import norm, recurrence

SMALL = 2, 3, 5, 4
CALLS = [
    *(each for each in every_op(6, 8) if each.values[0] not in ("softmax_output", "block_grad")),
    *(call("activation", SMALL, act_type=kind) for kind in ("softrelu", "tanh")),
    call("adaptive_pooling", SMALL, size=(3, 2), pool_type="avg"),
    call("batch_norm", SMALL, *[(5,)] * 4, axis=2, training=True),
    call("convolution", (2, 4, 7), (6, 2, 3), (6,), stride=2, dilate=2, num_group=2),
    call("index", SMALL, key=(indices((5,), 2), ..., 1)),
    call("lrn", SMALL, size=2, alpha=0.7, beta=0.6),
    call("matmul", (2, 1, 3, 4), (5, 4, 2)),
    call("matmul", (4,), (5, 4, 2)),
    call("matmul", (4,), (4,)),
    call("pad", SMALL, widths=[(2, 1), (1, 3)], mode="wrap"),
    call("pooling", SMALL, kernel=3, pad=2, pool_type="avg", count_include_pad=False),
    call("pooling", SMALL, kernel=2, pool_type="lp", p_value=2),
    call("prelu", (4,), (1,)),
    call("softmax_ce", (3, 4), (3, 4), (3, 1)),
    call("transposed_convolution", SMALL, (3, 2, 4, 4), (2,), stride=2, pad=1, adj=1),
]
POSITIVE = "log", "log2", "sqrt", "rsqrt", "loss_cross_entropy", "batch_norm", "divide", "pooling"
# How many arrays get gradients, where the others have none by definition.
LEADING = {"squared_difference": 1, "loss_softmax_cross_entropy": 1, "batch_norm": 3}
calls = pytest.mark.parametrize(("name", "operands", "attributes"), CALLS)


def prepared(name, operands, attributes):
    """Return a function of the arrays that have gradients, and those."""
    arrays = [signed(n, *x) if isinstance(x, tuple) else x for n, x in enumerate(operands)]
    arrays = [0.5 + abs(x) for x in arrays] if name in POSITIVE else arrays
    if name == "max_unpool":  # a repeated index has a gradient, although it is overwritten
        arrays[1] = 7 * np.argsort(arrays[1].reshape(8, 8, -1)).reshape(arrays[1].shape)
    count = LEADING.get(name, len(arrays))

    def function(*given):
        thnn.manual_seed(0)
        result = getattr(ops, name)(*given, *(x.copy() for x in arrays[count:]), **attributes)
        return (
            result[0]
            if name in ("batch_norm", "max_pool_with_indices") and type(result) is tuple
            else result
        )

    return function, arrays[:count]


def pulled_back(function):
    return lambda arrays, seeds: vjp(function, *arrays)[1](seeds)


def like(results, seed=9):
    return mapped(lambda y: signed(seed, *np.shape(y)), results, keep_tuples=True)


@calls
def test_second_derivatives(name, operands, attributes):
    function, arrays = prepared(name, operands, attributes)
    assert gradcheck(pulled_back(function), arrays, like(function(*arrays)))


@calls
def test_forward_mode(name, operands, attributes):
    function, arrays = prepared(name, operands, attributes)
    tangents = tuple(like(x, 20 + n) if x.dtype.kind == "f" else None for n, x in enumerate(arrays))
    pairs = list(zip(arrays, tangents, strict=True))
    ahead, behind = (
        function(*(x if v is None else x + step * v for x, v in pairs)) for step in (1e-6, -1e-6)
    )
    output, derivative = jvp(function, tuple(arrays), tangents)
    np.testing.assert_equal(output, function(*arrays))
    for got, a, b in zip(*map(leaves, (derivative, ahead, behind)), strict=True):
        np.testing.assert_allclose(got, (a - b) / 2e-6, rtol=1e-5, atol=1e-6)


def test_any_order():
    f = ops.tanh
    for _ in range(4):
        f = grad(f)
    t = np.tanh(0.3)
    assert f(0.3) == pytest.approx(8 * t * (1 - t**2) * (2 - 3 * t**2))


def test_an_inner_differentiation_keeps_its_variable_apart():
    assert grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0) == 1
    assert grad(lambda x: x * grad(lambda y: x * y)(1.0))(3.0) == 6
    assert grad(lambda x: vjp(lambda y: x * x, 1.0)[0])(3.0) == 6


def test_hessian_vector_products():
    matrix, x, v = signed(0, 4, 4), signed(1, 4), signed(2, 4)
    gradient = grad(lambda x: x @ (matrix @ x))
    assert_close(jvp(gradient, x, v)[1], (matrix + matrix.T) @ v)
    assert_close(grad(lambda x: ops.sum(gradient(x) * v))(x), (matrix + matrix.T) @ v)


def test_a_gradient_penalty_through_convolutions():
    def critic(x, first, second):
        h = ops.instance_norm(ops.convolution(x, first, stride=2, pad=1))
        return ops.sum(ops.convolution(ops.pooling(ops.elu(h), kernel=2), second))

    def penalty(*weights):
        slopes = ops.flatten(grad(critic)(signed(0, 2, 3, 8, 8), *weights))
        return ops.mean((norm(slopes) - 1) ** 2)

    assert gradcheck(penalty, signed(1, 4, 3, 3, 3), signed(2, 1, 4, 2, 2))


def test_a_gradient_can_be_frozen():
    gradient, x = grad(lambda x: ops.sum(ops.softmax(ops.tanh(x) @ x.T) ** 2)), signed(0, 3, 4)
    assert_close(nn.freeze(gradient, x)(2 * x), gradient(2 * x))


@pytest.mark.parametrize("gates", [1, 4])
@pytest.mark.parametrize(("samples", "units"), [(1, 3), (50, 70)])
def test_the_gradient_through_time(gates, samples, units, isa):
    shapes = (samples, 3, 2), (2, gates * units), (units, gates * units), (gates * units,)
    arrays = [signed(n, *shape) / 4 for n, shape in enumerate((*shapes, *[(samples, units)] * 2))]
    assert gradcheck(recurrence, *arrays)
    assert gradcheck(recurrence, *arrays[:4])


def wave(x):
    return np.sin(x)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("wave", define_op(wave, lambda dy, y, x: dy * np.cos(x))),
        ("softmax_output", lambda x: ops.softmax_output(x, np.zeros(2))),
        ("recurrence", lambda x: recurrence(x[None], *signed(0, 2, 3, 3), np.zeros(3))),
    ],
)
def test_an_op_that_cannot_go_further_says_so(name, function):
    gradient, x = grad(lambda x: ops.sum(function(x))), signed(0, 2, 3)
    assert gradient(x).shape == x.shape
    for further in grad(lambda x: ops.sum(gradient(x))), lambda x: jvp(function, x, x):
        with pytest.raises(TypeError, match=f"{name}: its gradient cannot be differentiated"):
            further(x)


def test_forward_mode_takes_nested_values_and_checks_them():
    def f(tree, scale):
        return {"y": tree["a"] * tree["b"] * scale, "constant": 3.0}

    primals = {"a": 2.0, "b": 5.0}, 10.0
    assert jvp(f, primals, ({"a": 1.0, "b": None}, 1.0))[1] == {"y": 60, "constant": 0}
    with pytest.raises(ValueError, match=r"jvp: tangents do not fit primals: .* \(2,\)"):
        jvp(ops.exp, np.ones(3), np.ones(2))
