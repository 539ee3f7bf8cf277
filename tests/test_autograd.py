"""Differentiation of whole functions."""

import collections
import gc
import math
import operator
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thnn
from thnn import ops
from thnn.autograd import define_op, grad, gradcheck, value_and_grad, vjp

Pair = collections.namedtuple("Pair", "left right")


@pytest.fixture
def x():
    return np.array([1.0, -2.0, 3.0])


def sum_of_squares(x):
    return ops.sum(x * x)


def test_value_and_grad(x, dtype):
    value, gradient = value_and_grad(sum_of_squares)(x.astype(dtype))
    assert (value, gradient.tolist()) == (14, [2, -4, 6])
    assert value.dtype == gradient.dtype == dtype


def test_python_numbers_are_floats():
    assert grad(lambda x: x**3)(2) == 12
    assert grad(lambda scale: ops.sum(scale * np.ones(3, np.float32)))(0.5) == 3


def test_argnums_and_keywords():
    def f(a, label, b, *, scale):
        return a * b * scale * len(label)

    assert grad(f, np.int64(2))(2.0, "one", 5.0, scale=10) == 60
    assert grad(f, (-1, 0))(2.0, "one", 5.0, scale=10) == (60, 150)


def test_gradients_have_the_form_of_the_arguments(x):
    def f(tree):
        return ops.sum(tree["layers"][0] * tree["pair"].left + tree["layers"][1][0])

    gradient = grad(f)({"layers": [x, (2.0, None)], "pair": Pair(2 * x, x)})
    np.testing.assert_equal(gradient, {"layers": [2 * x, (3, None)], "pair": (x, 0 * x)})
    assert type(gradient["pair"]) is Pair
    assert [type(gradient["layers"]), type(gradient["layers"][1])] == [list, tuple]


def test_nested_outputs_and_a_pullback_called_twice(x):
    output, pullback = vjp(lambda x: {"same": x, "more": [2 * x, x, 7]}, x)
    np.testing.assert_equal(output, {"same": x, "more": [2 * x, x, 7]})
    np.testing.assert_equal(pullback({"same": x, "more": [x, x, 1]}), (4 * x,))
    np.testing.assert_equal(pullback({"same": None, "more": [x, None, None]}), (2 * x,))


def test_a_dynamic_tensor_gets_a_tensor(x):
    gradient = grad(lambda t: ops.sum(t * thnn.Tensor(x)))(thnn.Tensor(2 * x))
    assert type(gradient) is thnn.Tensor
    np.testing.assert_array_equal(gradient, x)


def test_integer_arguments_can_index_and_get_zeros(x):
    y, pullback = vjp(lambda x, labels: x[labels], x, np.array([2, 2, 0]))
    np.testing.assert_equal((y, *pullback(np.ones(3))), ([3, 3, 1], [1, 0, 2], [0, 0, 0]))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "matmul", "lt", "le", "gt", "ge"])
def test_binary_operators_from_either_side(name):
    apply = getattr(operator, name)
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 3, 3))
    for f, args in [(apply, (a, b)), (lambda a: apply(a, b), (a,)), (lambda b: apply(a, b), (b,))]:
        np.testing.assert_allclose(vjp(f, *args)[0], apply(a, b), rtol=1e-14)
        assert gradcheck(f, *args)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: -x,
        lambda x: abs(x),
        lambda x: x**2,
        lambda x: (x == 3) + 2 * (x != 1) * x,
        lambda x: x[None, ::-1].T,
        lambda x: sum(x) / len(x) + x.size * x.ndim * x.shape[0],
        lambda x: x if x[1] > 0 else 1 - x,
    ],
)
def test_traced_values_behave_as_arrays(f, x):
    np.testing.assert_allclose(vjp(f, x)[0], f(x))
    assert gradcheck(f, x + 0.25)


def test_each_gradient_has_its_own_writable_memory(x):
    returns_its_input = define_op(lambda x: x * x / 2, lambda dy, y, x: x)
    returns_its_output = define_op(lambda x: np.exp(x), lambda dy, y, x: y)
    seed = np.ones(3)

    def f(a, b, c, d, e):
        return a + b, ops.sum(c), returns_its_input(d), returns_its_output(e)

    outputs, pullback = vjp(f, x, x, x, x, x)
    gradients = pullback((seed, 1, seed, seed))
    for position, gradient in enumerate(gradients):
        others = [x, seed, *outputs, *gradients[:position]]
        assert gradient.flags.writeable
        assert not any(np.shares_memory(gradient, other) for other in others)


def test_a_chain_of_100_000_ops():
    def chain(x):
        for _ in range(50_000):
            x = x + 1 - 0.5
        return x

    assert value_and_grad(chain)(0.0) == (25_000, 1)


def test_a_value_used_twice_is_visited_once():
    def doubled(x):
        for _ in range(200):
            x = x + x
        return x

    assert grad(doubled)(1.0) == 2.0**200


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
def test_arrays_are_freed_without_the_collector(x):
    references, escaped = {}, []

    def f(x):
        unneeded = x + 1
        needed = ops.exp(unneeded)
        references.update(unneeded=weakref.ref(unneeded._value), needed=weakref.ref(needed._value))
        escaped.append(x)
        return ops.sum(needed)

    pullback = vjp(f, x)[1]
    gradient = weakref.ref(pullback(1)[0])
    assert references["unneeded"]() is None
    assert references["needed"]() is not None
    assert gradient() is None
    del pullback
    assert references["needed"]() is None


def test_an_escaped_value_is_a_constant(x):
    escaped = []
    vjp(escaped.append, x)
    np.testing.assert_array_equal(escaped[0], x)
    np.testing.assert_array_equal(grad(lambda y: ops.sum(y * escaped[0]))(2 * x), x)


def test_threads_do_not_disturb_each_other():
    scales, steps = [1, 2, 3, 4], 10
    barrier = threading.Barrier(len(scales), timeout=60)

    def work(scale):
        def f(x):
            for _ in range(steps):
                barrier.wait()
                x = x * scale
            return ops.sum(x)

        return np.unique(grad(f)(np.ones(20_000))).tolist()

    with ThreadPoolExecutor(len(scales)) as executor:
        assert list(executor.map(work, scales)) == [[scale**steps] for scale in scales]


def test_define_op_with_attributes_and_a_shape_rule(x):
    def affine(x, shift, *, scale=2):
        """Scale and shift."""
        return scale * x + shift

    def shape(x, shift, *, scale):
        if x != shift:
            raise ValueError("the shapes differ")
        return x

    op = define_op(affine, lambda dy, y, x, shift, *, scale: (scale * dy, None), shape=shape)
    assert (op.__name__, op.__doc__) == ("affine", "Scale and shift.")
    np.testing.assert_array_equal(op(x, shift=x), 3 * x)
    np.testing.assert_equal(vjp(op, x, x)[1](x), (2 * x, 0 * x))
    np.testing.assert_equal(vjp(lambda a: op(a, x, scale=5), x)[1](x), (5 * x,))
    with pytest.raises(ValueError, match="affine: the shapes differ"):
        op(x, x[:2])


def test_define_op_with_any_keywords(x):
    op = define_op(lambda x, **given: x * given["by"], lambda dy, y, x, **given: dy * given["by"])
    np.testing.assert_equal(vjp(lambda x: op(x, by=3), x)[1](x), (3 * x,))


def test_define_op_with_several_outputs(x):
    both = define_op(lambda x: (np.sin(x), np.cos(x)), lambda dy, y, x: dy[0] * y[1] - dy[1] * y[0])
    assert gradcheck(both, x)
    assert gradcheck(lambda x: both(x)[1], x)


@pytest.mark.parametrize(
    "backward",
    [
        lambda dy, y, x: 1.001 * dy * y,
        lambda dy, y, x: y,
        lambda dy, y, x: (dy * y)[::-1],
        lambda dy, y, x: None,
        lambda dy, y, x: np.full_like(y, np.nan),
    ],
)
def test_gradcheck_fails_on_a_wrong_gradient(backward, x):
    wrong = define_op(lambda x: np.exp(x), backward)
    with pytest.raises(AssertionError, match=r"array 1, of shape \(3,\)"):
        gradcheck(lambda tree: tree["a"] * wrong(tree["b"]), {"a": x, "b": x})


def test_gradcheck_widens_float32_and_takes_tensors(x):
    assert gradcheck(lambda a, b: ops.tanh(a) * b, x.astype(np.float32), thnn.Tensor(x))


def through(backward):
    return lambda x: vjp(define_op(lambda x: 2 * x, backward), x)[1](x)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (grad(ops.exp), ValueError, r"shapes \[\(3,\)\], expected one number"),
        (grad(lambda x: None), ValueError, "expected one number"),
        (grad(ops.sum, 1), ValueError, "argnums is 1"),
        (grad(ops.sum, (0, -1)), ValueError, "distinct"),
        (grad(np.asarray), TypeError, "lose its gradient"),
        (grad(lambda x: math.exp(x[0])), TypeError, "lose its gradient"),
        (grad(lambda x: ops.sum([x[0], x[1]])), TypeError, "sum: .*lose its gradient"),
        (grad(lambda x: x ** x[0]), ValueError, "power: .*constant number"),
        (lambda x: vjp(ops.exp, "x"), TypeError, "vjp: got str"),
        (lambda x: vjp(ops.exp, x)[1](x[:2]), ValueError, r"\(2,\), expected \(3,\)"),
        (lambda x: vjp(lambda x: [x, x], x)[1]([x]), ValueError, "list or tuple of 2"),
        (lambda x: vjp(lambda x: {"y": x}, x)[1]({"z": x}), ValueError, r"keys \['y'\]"),
        (through(lambda dy, y, x: dy[:1]), ValueError, r"a gradient has shape \(1,\)"),
        (through(lambda dy, y, x: (dy, dy)), ValueError, "2 gradients for 1 arrays"),
        (lambda x: gradcheck(ops.exp, x.astype(int)), ValueError, "nothing to check"),
    ],
)
def test_errors_name_their_cause(call, error, message, x):
    with pytest.raises(error, match=message):
        call(x)
