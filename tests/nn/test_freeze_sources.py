"""Freezing functions, symbols and programs, and the profiles of what is frozen."""

import pickle

import numpy as np
import pytest

from tests.support import assert_close, signed
from thnn import autograd, graph, layers, nn, ops

WEIGHT = signed(1, 6, 4)


def dense(x):
    return ops.relu(ops.fully_connected(x, WEIGHT))


def difference(a, b):
    return {"both": (a - b, len(a) * a.reshape(-1)), "constant": np.arange(a.size)}


def test_a_function_serves_any_shape_and_pickles():
    frozen = pickle.loads(pickle.dumps(nn.freeze(dense, signed(0, 2, 4))))
    for x in signed(2, 2, 4), signed(3, 5, 2, 2).astype(np.float32):
        assert_close(frozen(x), dense(x))
        assert frozen(x).dtype == x.dtype
    assert repr(frozen) == "<frozen dense>"


def test_several_arguments_and_nested_results():
    a, b = signed(0, 2, 3, 4)
    by_place, by_name = nn.freeze(difference, [b, b]), nn.freeze(difference, {"a": b, "b": b})
    for result in by_place(a, b), by_place([a, b]), by_name(b=b, a=a), by_name({"a": a, "b": b}):
        np.testing.assert_equal(result, difference(a, b))
        assert type(result["both"]) is tuple
    assert_close(nn.freeze(lambda pair: pair[0] * pair[1], [b, b])(a, b), a * b)


def test_later_changes_to_a_function_s_arrays_have_no_effect():
    weight, x = WEIGHT.copy(), signed(0, 3, 4)
    frozen = nn.freeze(lambda x: x @ weight.T + weight[:, 0], x)
    weight.fill(0)
    for rows in x, x[:2]:
        assert_close(frozen(rows), rows @ WEIGHT.T + WEIGHT[:, 0])


def test_arrays_that_a_function_makes_are_not_confused():
    frozen = nn.freeze(lambda x: x[0] + np.full(4, len(x), float), np.zeros((1, 4)))
    assert [frozen(np.zeros((rows, 4)))[0] for rows in range(1, 9)] == list(range(1, 9))


@pytest.mark.parametrize("function", [lambda x: x if x[0] > 0 else -x, np.sum, float, np.asarray])
def test_a_function_cannot_look_at_the_elements(function):
    with pytest.raises(TypeError):
        nn.freeze(function, np.ones(2))


def test_a_user_s_op_gets_real_values():
    seen = []
    twice = autograd.define_op(lambda x: seen.append(x.copy()) or 2 * x, None)
    x = signed(0, 3, 4)
    assert_close(nn.freeze(lambda x: dense(twice(ops.tanh(x))), x)(x), dense(2 * np.tanh(x)))
    assert_close(seen, [np.tanh(x)] * 2)


@pytest.fixture
def symbol():
    with layers.sequential():
        features = layers.convolution(layers.variable("x"), num_filter=9, kernel=(3, 3))
        return ops.dropout(layers.batchnorm(features))


@pytest.mark.parametrize("training", [False, True])
def test_a_program_is_frozen_as_it_stands(symbol, training, dtype):
    program = graph.compile(symbol, {"x": (2, 3, 5, 5)}, dtype, training)
    x = signed(0, 4, 3, 6, 7)
    plain = graph.compile(symbol, {"x": x.shape}, dtype)
    plain.parameters = program.parameters
    frozen = nn.freeze(program, x[:2, :, :5, :5])
    program.flat_parameters.fill(0)
    for y in frozen(x), frozen(x=x), frozen({"x": x}):
        assert y.dtype == dtype
        assert_close(y, plain.forward(x=x))


def test_symbols_take_their_weights_from_the_example(symbol):
    outputs, x = [symbol, symbol * layers.variable("gain")], signed(0, 2, 3, 5, 5)
    program = graph.compile(outputs, {"x": x.shape, "gain": ()}, np.float64)
    frozen = nn.freeze(outputs, program.parameters | {"x": x, "gain": 1.0})
    assert_close(frozen(x=x, gain=3.0), program.forward(x=x, gain=3.0))
    with pytest.raises(ValueError, match=r"lacks the inputs \['gain'\]"):
        frozen(x=x)
    with pytest.raises(ValueError, match="but the inputs are"):
        frozen(x=x, gain=1.0, other=x)
    with pytest.raises(TypeError, match="must be a dict"):
        frozen(x)


def test_indices_stay_whole_numbers():
    frozen = nn.freeze(ops.take(WEIGHT, layers.variable("i")), np.array([0]))
    assert_close(frozen(np.array([2, 1], np.int32)), WEIGHT[[2, 1]])
    with pytest.raises(TypeError, match="i has dtype float64, expected int64"):
        frozen(np.array([0.5]))


def test_a_profile_has_each_step_s_work_and_method():
    frozen = nn.freeze(lambda x: ops.exp(ops.softmax(dense(x))), signed(0, 5, 4))
    profile = frozen.profile(signed(0, 3, 4), runs=3)
    assert [(t.op, t.shape, t.flops) for t in profile] == [
        ("linear", (3, 6), 2 * 3 * 4 * 6),
        ("soft_max", (3, 6), 0),
        ("exp", (3, 6), 0),
    ]
    assert [t.method for t in profile[1:]] == ["C", "Python"]
    assert profile[0].flops_per_second == profile[0].flops / profile[0].seconds
    assert [line.split()[0] for line in str(profile).splitlines()][::4] == ["op", "total"]
    assert frozen.profile()[0].shape == (5, 6)


def test_the_profile_of_a_model_that_runs_as_itself():
    frozen = nn.freeze(nn.MaskedSelect(), [signed(0, 4), np.arange(4) < 1])
    (whole,) = frozen.profile([signed(0, 4), np.arange(4) < 2])
    assert (whole.op, whole.method) == ("nn.MaskedSelect", "Python")
