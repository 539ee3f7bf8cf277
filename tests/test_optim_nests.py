"""The optimisers on nested dicts, lists and tuples of arrays."""

import copy
import pickle
from collections import namedtuple

import numpy as np
import pytest

import thnn
from tests.support import assert_close, signed
from tests.test_optim import STEPPERS, rosenbrock
from thnn import autograd, nn, ops, optim, static

METHODS = [*STEPPERS, "lbfgs", "cg"]
OPTIONS = {"momentum": 0.5, "weightDecay": 0.1, "niter": 2, "lineSearch": optim.lswolfe}
Layer = namedtuple("Layer", "weight bias")


def nested(vector):
    """Copy 12 numbers into a nest with a strided, a transposed, an empty and a 0-d array."""
    weight = vector[:6].reshape(2, 3).copy(order="F")
    bias = np.repeat(vector[6:8][::-1], 2)[::-2]
    rest = [vector[8:11].copy(), None, (np.array(vector[11]), vector[:0].copy())]
    return {"rest": rest, "layer": Layer(weight, bias)}


def flat(nest):
    vector, _, (number, _) = nest["rest"]
    return np.concatenate([np.ravel(a) for a in (*nest["layer"], vector, number)])


def valley(nest):
    value, gradient = rosenbrock(flat(nest))
    return value, dict(reversed(nested(gradient).items()))


def squares(nest):
    return sum(ops.sum(ops.square(leaf - 1)) for leaf in nest)


@pytest.mark.parametrize("method", METHODS)
def test_a_nest_moves_as_its_vector_does(method, dtype):
    vector = signed(0, 12).astype(dtype) / 4
    x, ours, theirs = nested(vector), dict(OPTIONS), dict(OPTIONS)
    for _ in range(3):
        returned, values, *_ = getattr(optim, method)(valley, x, ours)
        assert values == getattr(optim, method)(rosenbrock, vector, theirs)[1]
        assert returned is x
        np.testing.assert_array_equal(flat(x), vector, strict=True)
        x, ours = dict(reversed(x.items())), pickle.loads(pickle.dumps(ours))


def test_asgd_returns_its_average_as_a_nest():
    vector = signed(0, 12)
    x, ours, theirs = nested(vector), {"t0": 0}, {"t0": 0}
    for _ in range(4):
        average = optim.asgd(valley, x, ours)[2]
        np.testing.assert_array_equal(flat(average), optim.asgd(rosenbrock, vector, theirs)[2])
    assert average["layer"].weight.shape == (2, 3)


@pytest.mark.parametrize("method", ["adamw", "lbfgs", "cg"])
def test_takes_tensors_and_what_autograd_returns(method):
    def loss(x):
        return static.sum((x["static"] - 1) ** 2) + squares([x["dynamic"], x["number"]])

    arrays = np.zeros(2), np.zeros(3), np.zeros(())
    x = {"static": static.Tensor(arrays[0]), "dynamic": thnn.Tensor(arrays[1]), "number": arrays[2]}
    config = {"learningRate": 0.1, "weightDecay": 0}
    history = [getattr(optim, method)(autograd.value_and_grad(loss), x, config) for _ in range(200)]
    assert (type(history[0][1][0]), history[0][1][0]) == (float, 6)
    np.testing.assert_allclose(np.hstack(arrays), 1, atol=1e-3)


def test_each_array_keeps_its_dtype_and_precision():
    x = [signed(0, 3).astype(np.float32), signed(1, 3)]
    alone, states = copy.deepcopy(x), [{}, {}, {}]
    for _ in range(3):
        optim.adam(autograd.value_and_grad(squares), x, states[2])
        for array, state in zip(alone, states, strict=False):
            optim.adam(lambda a: (0, 2 * (a - 1)), array, state)
    assert x[0].dtype == np.float32
    assert_close(x[0], alone[0])
    np.testing.assert_array_equal(x[1], alone[1])


def test_a_tied_array_takes_one_step_on_the_sum_of_its_gradients():
    tied, config = np.array([1.0, 2.0]), {"learningRate": 0.25, "weightDecay": 1}
    objective = autograd.value_and_grad(lambda x: ops.sum(x[0] + 2 * x[1] + 4 * x[2]))
    optim.sgd(objective, [tied, tied, tied[:]], config)
    assert tied.tolist() == [1 - (7 + 1) / 4, 2 - (7 + 2) / 4]


def test_a_gradient_that_modules_share_counts_once():
    layer = nn.Linear(2, 2)
    model = nn.Sequential().add(layer).add(layer.clone("weight", "bias", "gradWeight", "gradBias"))
    model.zeroGradParameters()
    model.backward(signed(0, 2), model.forward(signed(0, 2)))
    weights, gradients = model.parameters()
    expected = layer.weight - layer.gradWeight
    optim.sgd(lambda _: (0, gradients), weights, {"learningRate": 1})
    assert len(weights) == 4
    np.testing.assert_array_equal(layer.weight, expected)


def test_interleaved_arrays_are_separate():
    memory = np.zeros(4)
    gradient = [np.ones(2), np.full(2, 2.0)]
    optim.sgd(lambda _: (0, gradient), [memory[::2], memory[1::2]], {"learningRate": 1})
    assert memory.tolist() == [-1, -2, -1, -2]


def test_options_for_each_parameter_are_nests():
    x = {"w": np.ones(2), "b": np.ones(1)}
    rates = {"b": 2, "w": np.array([0.5, 0.25])}
    config = {"learningRate": 1, "learningRates": rates, "weightDecays": {"w": 1, "b": 0}}
    optim.sgd(lambda x: (0, x), x, config)
    assert (x["w"].tolist(), x["b"].tolist()) == ([0, 0.5], [-1])
    assert (config["learningRates"] is rates, config["evalCounter"]) == (True, 1)


ONES = np.ones(3)


@pytest.mark.parametrize(
    ("gradient", "error", "message"),
    [
        (np.ones(6), TypeError, r" is an array of float64, expected a dict with the keys \['a', "),
        ({"a": ONES}, ValueError, r" is a dict with the keys \['a'\], expected .* 'b'\] like x"),
        ({"a": ONES, "b": [ONES], "c": ONES}, ValueError, r" is a dict with the keys .*'c'"),
        ({"a": ONES, "b": [ONES] * 2}, ValueError, r"\['b'\] is a sequence of 2, expected .* 1"),
        ({"a": ONES, "b": ONES[None]}, TypeError, r"\['b'\] is an array"),
        ({"a": ONES, "b": [None]}, TypeError, r"\['b'\]\[0\] is NoneType"),
        ({"a": ONES, "b": [1.0]}, TypeError, r"\['b'\]\[0\] is float"),
        ({"a": ONES, "b": [ONES[:1]]}, ValueError, r"\['b'\]\[0\] has shape \(1,\), expected \(3,"),
        ({"a": ONES, "b": [np.float32(ONES)]}, TypeError, r"\['b'\]\[0\] is an array of float32"),
    ],
)
def test_a_gradient_that_does_not_match_is_named(gradient, error, message):
    x, config = {"a": np.ones(3), "b": [np.ones(3)]}, {}
    with pytest.raises(error, match=f"adam: the gradient{message}"):
        optim.adam(lambda _: (0, gradient), x, config)
    np.testing.assert_equal((x, config), ({"a": ONES, "b": [ONES]}, {}))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ({"a": [None]}, ValueError, "x holds no arrays"),
        ([ONES, 1.0], TypeError, r"x\[1\] is float, expected a float32 or float64 array"),
        ({"n": np.arange(3)}, TypeError, r"x\['n'\] is an array of int64"),
        ([ONES, np.broadcast_to(1.0, 3)], ValueError, r"x\[1\] is read-only"),
        ([ONES, ONES[::-1]], ValueError, r"x\[0\] and x\[1\] overlap"),
        ([ONES[2:], ONES[1:2], ONES[::2]], ValueError, r"x\[2\] and x\[0\] overlap"),
    ],
)
def test_unfit_parameters_are_named(x, error, message):
    with pytest.raises(error, match=message):
        optim.sgd(lambda x: (0, x), x)


def test_a_state_serves_only_its_own_nest():
    state = {}
    optim.adam(lambda x: (0, x), [np.ones(2), np.ones(3)], state)
    with pytest.raises(ValueError, match=r"has x\[0\] of shape \(2,\) where this has .* \(3,\)"):
        optim.adam(lambda x: (0, x), [np.ones(3), np.ones(2)], state)


@pytest.mark.parametrize(
    ("method", "good_calls"),
    [*((name, 0) for name in METHODS), ("rprop", 1), ("lbfgs", 4), ("cg", 4)],
)
def test_an_error_leaves_the_nest_and_the_state_as_they_were(method, good_calls):
    def failing(x):
        if not next(allowed):
            raise KeyboardInterrupt
        return valley(x)

    x, state, allowed = nested(signed(0, 12) / 4), {}, iter(range(good_calls, -1, -1))
    getattr(optim, method)(valley, x, OPTIONS | {"maxIter": 3}, state)
    before = copy.deepcopy((x, state))
    with pytest.raises(KeyboardInterrupt):
        getattr(optim, method)(failing, x, dict(OPTIONS), state)
    np.testing.assert_equal((x, state), before)
