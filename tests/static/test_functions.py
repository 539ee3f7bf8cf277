"""Each static function has its formula's values, and a gradient that differences confirm."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import thnn
from tests.support import assert_close, signed
from thnn import autograd, static
from thnn.static import Tensor

V, X, IMAGES = signed(0, 4), signed(1, 3, 4), signed(2, 2, 3, 6, 7)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def windows(images, size, margins):
    return sliding_window_view(np.pad(images, [(0, 0), (0, 0), *margins]), size, (2, 3))


def convolve(x, weight, bias):
    patches = windows(x, (3, 5), [(1, 1), (0, 0)])[:, :, ::2, ::2, :, ::2]
    return np.einsum("nchwij,fcij->nfhw", patches, weight) + bias[:, None, None]


# The arrays, the settings and the formula.
CASES = {
    "abs": ([X], {}, np.abs),
    "sqrt": ([X * X + 1], {}, np.sqrt),
    "square": ([X], {}, np.square),
    "sigmoid": ([X], {}, lambda x: 1 / (1 + np.exp(-x))),
    "log_sigmoid": ([X], {}, lambda x: -np.logaddexp(0, -x)),
    "tanh": ([X], {}, np.tanh),
    "hard_tanh": ([X], {"min_value": -0.2, "max_value": 0.4}, lambda x: x.clip(-0.2, 0.4)),
    "softplus": (
        [X],
        {"beta": 2, "threshold": 1},
        lambda x: np.where(x > 0.5, x, np.logaddexp(0, 2 * x) / 2),
    ),
    "soft_shrink": ([X], {"lambda_": 0.3}, lambda x: x - x.clip(-0.3, 0.3)),
    "hard_shrink": ([X], {"lambda_": 0.3}, lambda x: x * (abs(x) > 0.3)),
    "threshold": ([X], {"threshold": 0.1, "value": 7}, lambda x: np.where(x > 0.1, x, 7)),
    "relu": ([X], {}, lambda x: np.maximum(x, 0)),
    "leaky_relu": ([X], {"slope": 0.2}, lambda x: np.maximum(x, 0.2 * x)),
    "elu": ([X], {"alpha": 2, "scale": 3}, lambda x: 3 * np.where(x > 0, x, 2 * np.expm1(x))),
    "prelu": ([X, V], {}, lambda x, w: np.where(x > 0, x, w * x)),
    "rrelu": ([X], {"lower": 0.1, "upper": 0.5}, lambda x: np.maximum(x, 0.3 * x)),
    "softmax": ([V], {}, lambda x: softmax(x, 0)),
    "softmax_batch": ([X], {}, lambda x: softmax(x, 1)),
    "softmax_n": ([IMAGES], {"axis": 2}, lambda x: softmax(x, 2)),
    "log_softmax": ([V], {}, lambda x: np.log(softmax(x, 0))),
    "log_softmax_batch": ([X], {}, lambda x: np.log(softmax(x, 1))),
    "log_softmax_n": ([IMAGES], {"axis": 1}, lambda x: np.log(softmax(x, 1))),
    "unsqueeze1d": ([X], {"axis": 1}, lambda x: x[:, None]),
    "squeeze1d": ([X[None, :, None]], {"axis": 2}, lambda x: x[:, :, 0]),
    "flatten_batch": ([IMAGES], {}, lambda x: x.reshape(2, -1)),
    "sum": ([X], {}, np.sum),
    "mean": ([X], {}, np.mean),
    "linear": ([IMAGES, signed(3, 4, 7), V], {}, lambda x, w, b: x @ w.T + b),
    "conv2d": (
        [IMAGES, signed(4, 4, 3, 3, 3), V],
        {"stride": 2, "padding": (1, 0), "dilation": (1, 2)},
        convolve,
    ),
    "max_pool2d": (
        [IMAGES],
        {"kernel": (2, 3)},
        lambda x: windows(x, (2, 3), [(0, 0)] * 2)[:, :, ::2, ::3].max((4, 5)),
    ),
    "nll_loss": ([X, np.array([3, 0, 3])], {}, lambda x, labels: -x[range(3), labels].mean()),
    "mse_loss": ([X, signed(5, 3, 4)], {}, lambda x, y: np.mean((x - y) ** 2)),
}


@pytest.mark.parametrize("name", sorted({*static.__all__} - {"Tensor", "checked"}))
def test_value_and_gradient(name):
    arrays, settings, formula = CASES[name]
    function, expected = getattr(static, name), np.asarray(formula(*arrays))
    tensors = [Tensor[array.shape](array) for array in arrays]
    result = function(*tensors, **settings)
    assert isinstance(result, Tensor[expected.shape])
    assert_close(np.asarray(result), expected)
    assert autograd.gradcheck(lambda *tensors: function(*tensors, **settings), *tensors)


def test_linear_takes_a_vector():
    assert_close(np.asarray(static.linear(Tensor[4](V), Tensor[3, 4](X))), X @ V)


def test_rrelu_draws_from_the_generator():
    x = Tensor[9].constant(-1)
    y, pullback = autograd.vjp(
        lambda x: static.rrelu(x, training=True, generator=thnn.Generator(3)), x
    )
    slopes = thnn.Generator(3).uniform(1 / 8, 1 / 3, 9)
    assert_close(np.asarray(y), -slopes)
    assert_close(np.asarray(pullback(Tensor[9].ones())[0]), slopes)


@pytest.mark.parametrize(
    ("name", "arrays", "settings"),
    [
        ("softmax", [X], {}),
        ("softmax_batch", [V], {}),
        ("log_softmax", [X], {}),
        ("log_softmax_batch", [IMAGES], {}),
        ("softmax_n", [X], {"axis": 2}),
        ("squeeze1d", [X], {"axis": 0}),
        ("linear", [X, X.T], {}),
        ("conv2d", [IMAGES[0], IMAGES[0]], {}),
        ("conv2d", [IMAGES, signed(0, 1, 3, 7, 7)], {}),
        ("max_pool2d", [IMAGES[0]], {"kernel": 2}),
        ("mse_loss", [X, X.T], {}),
    ],
)
def test_shapes_are_checked_without_a_type_checker(name, arrays, settings):
    with pytest.raises(ValueError, match=r"shape|axis|kernel|weight"):
        getattr(static, name)(*map(Tensor, arrays), **settings)
