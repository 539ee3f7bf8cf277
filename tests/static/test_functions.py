"""Each static function has its formula's values, and a gradient that differences confirm."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import thnn
from tests.support import assert_close, signed
from thnn import autograd, static
from thnn.static import Tensor

V, X, IMAGES = signed(0, 4), signed(1, 3, 4), signed(2, 2, 3, 6, 7)
Y, GAMMA, BETA = signed(5, 3, 4), signed(6, 3), signed(7, 3)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def windows(images, size, margins):
    return sliding_window_view(np.pad(images, [(0, 0), (0, 0), *margins]), size, (2, 3))


def convolve(x, weight, bias):
    patches = windows(x, (3, 5), [(1, 1), (0, 0)])[:, :, ::2, ::2, :, ::2]
    return np.einsum("nchwij,fcij->nfhw", patches, weight) + bias[:, None, None]


def spread(x, weight, bias):
    """A 2 by 2 kernel at a stride of 2, less a row at each end, and with one more column."""
    blocks = np.einsum("nchw,cfij->nfhiwj", x, weight).reshape(2, 4, 12, 14)
    return np.pad(blocks[:, :, 1:-1], [(0, 0)] * 3 + [(0, 1)]) + bias[:, None, None]


def standard(x, axis):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 0.1)


def by_channel(x, gamma, beta):
    return x * gamma[:, None, None] + beta[:, None, None]


def stretch(x, axis, size):
    length = x.shape[axis]
    places = (np.arange(size) + 0.5) * length / size - 0.5
    return np.apply_along_axis(lambda row: np.interp(places, range(length), row), axis, x)


def attend(query, key, value, mask):
    scores = 0.7 * query @ key.swapaxes(-2, -1) + mask
    return softmax(np.where(np.tri(*mask.shape), scores, -np.inf), -1) @ value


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
    "rsqrt": ([X * X + 1], {}, lambda x: x**-0.5),
    "sin": ([X], {}, np.sin),
    "cos": ([X], {}, np.cos),
    "erf": ([X], {}, np.vectorize(math.erf)),
    "gelu": (
        [X],
        {"approximate": True},
        lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    ),
    "silu": ([X], {}, lambda x: x / (1 + np.exp(-x))),
    "hard_sigmoid": ([X], {"alpha": 2, "beta": 0.3}, lambda x: (2 * x + 0.3).clip(0, 1)),
    "hard_swish": ([5 * X], {}, lambda x: x * (x / 6 + 0.5).clip(0, 1)),
    "maximum": ([X, Y], {}, np.maximum),
    "minimum": ([X], {"b": 0.1}, lambda x: np.minimum(x, 0.1)),
    "clip": ([X], {"low": -0.2, "high": 0.4}, lambda x: x.clip(-0.2, 0.4)),
    "cumsum": ([X], {"axis": 1}, lambda x: x.cumsum(1)),
    "dropout": ([X], {"p": 0.3}, lambda x: x),
    "transpose": ([IMAGES], {"first": -1, "second": 1}, lambda x: x.swapaxes(1, 3)),
    "reshape": ([X], {"kind": Tensor[3, 2, "n"], "n": 2}, lambda x: x.reshape(3, 2, 2)),
    "concatenate": ([X, Y[:, :1], Y], {"axis": -1}, lambda *arrays: np.hstack(arrays)),
    "conv_transpose2d": (
        [IMAGES, signed(4, 3, 4, 2, 2), V],
        {"stride": 2, "padding": (1, 0), "output_padding": (0, 1)},
        spread,
    ),
    "upsample_nearest2d": ([IMAGES], {"scale": 2}, lambda x: x.repeat(2, 2).repeat(2, 3)),
    "upsample_bilinear2d": (
        [IMAGES],
        {"size": (9, 10), "align_corners": False},
        lambda x: stretch(stretch(x, 2, 9), 3, 10),
    ),
    "layer_norm": ([X, V, Y[0]], {"eps": 0.1}, lambda x, g, b: standard(x, 1) * g + b),
    "rms_norm": (
        [X, V],
        {"eps": 0.1},
        lambda x, g: x / np.sqrt(np.mean(x * x, 1, keepdims=True) + 0.1) * g,
    ),
    "group_norm": (
        [IMAGES, GAMMA, BETA],
        {"num_groups": 1, "eps": 0.1},
        lambda x, g, b: by_channel(standard(x, (1, 2, 3)), g, b),
    ),
    "instance_norm": (
        [IMAGES, GAMMA, BETA],
        {"eps": 0.1},
        lambda x, g, b: by_channel(standard(x, (2, 3)), g, b),
    ),
    "batch_norm": (
        [IMAGES, GAMMA, BETA],
        {
            "moving_mean": Tensor[3].zeros(),
            "moving_var": Tensor[3].ones(),
            "eps": 0.1,
            "training": True,
        },
        lambda x, g, b: by_channel(standard(x, (0, 2, 3)), g, b),
    ),
    "attention": (
        [IMAGES, signed(3, 2, 3, 5, 7), signed(4, 2, 3, 5, 4), signed(5, 6, 5)],
        {"scale": 0.7, "causal": True},
        attend,
    ),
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


def test_stacks_of_matrices_multiply():
    x = Tensor(IMAGES)
    assert_close(np.asarray(x @ static.transpose(x, 2, 3)), IMAGES @ IMAGES.swapaxes(2, 3))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ((2, 3, 4), (6, 4)),
        ((6, 4), (2, 3, 2, 2)),
        ((1, 3), (3, 1)),
        ((1,), ()),
        ((0, 6), (0, 2, 3)),
    ],
)
def test_reshape_splits_or_merges(old, new):
    x = signed(0, *old[::-1]).T
    np.testing.assert_array_equal(
        static.reshape(Tensor(x), Tensor[new]), x.reshape(new), strict=True
    )


@pytest.mark.parametrize(
    ("kind", "error", "message"),
    [
        (Tensor[4, 3], ValueError, "only splitting or only merging"),
        (Tensor[13], ValueError, "12 elements, expected 13"),
        (Tensor["n"], ValueError, "size of n is not known"),
        ((12,), TypeError, r"kind is \(12,\), expected a type"),
    ],
)
def test_reshape_says_what_does_not_fit(kind, error, message):
    with pytest.raises(error, match=message):
        static.reshape(Tensor(X), kind)


def test_attention_broadcasts_a_mask_that_is_an_array():
    x, padding = Tensor(IMAGES), (np.arange(6) < 4).reshape(1, 1, 1, 6)
    expected = static.attention(x, x[:, :, :4], x[:, :, :4])
    assert_close(np.asarray(static.attention(x, x, x, padding)), np.asarray(expected))


def test_batch_norm_moves_its_statistics():
    mean, variance, ones = Tensor[4].zeros(), Tensor[4].ones(), Tensor[4].ones()
    static.batch_norm(Tensor(X), ones, ones, mean, variance, momentum=0.75, training=True)
    assert_close(np.array([mean, variance]), np.array([X.mean(0), 3 + X.var(0)]) / 4)


def test_dropout_drops_in_training():
    y = static.dropout(Tensor[200].ones(), p=0.75, training=True)
    assert set(np.asarray(y)) == {0, 4}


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
        ("maximum", [X, V], {}),
        ("transpose", [X], {"first": 1, "second": 2}),
        ("concatenate", [X, X.T], {"axis": 0}),
        ("layer_norm", [X, V[:1]], {}),
        ("rms_norm", [X, GAMMA], {}),
        ("group_norm", [IMAGES, V], {"num_groups": 1}),
        ("conv_transpose2d", [IMAGES[0], signed(0, 3, 1, 2)], {}),
        ("upsample_nearest2d", [IMAGES[0]], {"scale": 2}),
        ("upsample_bilinear2d", [IMAGES[0]], {"size": 2}),
        ("attention", [IMAGES, IMAGES[:1], IMAGES], {}),
        ("attention", [IMAGES, IMAGES, IMAGES[0]], {}),
        ("attention", [X, X, X, GAMMA[None]], {}),
    ],
)
def test_shapes_are_checked_without_a_type_checker(name, arrays, settings):
    with pytest.raises(ValueError, match=r"shape|axis|kernel|weight"):
        getattr(static, name)(*map(Tensor, arrays), **settings)
