"""Each layer and criterion, against its definition and Torch7's conventions."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import thnn
from tests.support import assert_close, assert_gradient, signed
from thnn import nn


def windows(m, x, fill):
    padded = np.pad(x, [(0, 0), (0, 0), (m.padH,) * 2, (m.padW,) * 2], constant_values=fill)
    return sliding_window_view(padded, (m.kH, m.kW), (2, 3))[:, :, :: m.dH, :: m.dW]


def convolve(m, x):
    weight = m.weight.reshape(m.nOutputPlane, -1, m.kH, m.kW)
    return np.einsum("ncyxhw,ochw->noyx", windows(m, x, 0), weight) + m.bias[:, None, None]


def normalize(m, x):
    last = np.moveaxis(x, 1, -1)
    rows = last.reshape(-1, x.shape[1])
    standard = (last - rows.mean(0)) / np.sqrt(rows.var(0) + m.eps)
    return np.moveaxis(standard * m.weight + m.bias if m.affine else standard, -1, 1)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def dropped(m, x):
    return x * thnn.Generator(1).bernoulli(1 - m.p, x.shape) / (1 - m.p if m.v2 else 1)


def pooled(m, x):
    return windows(m, x, -np.inf).max(axis=(4, 5))


IMAGES = (2, 3, 7, 6)
LAYERS = [
    ("Linear", (4, 3), (5, 4), lambda m, x: x @ m.weight.T + m.bias),
    ("Linear", (4, 3, False), (4,), lambda m, x: m.weight @ x),
    ("SpatialConvolution", (3, 4, 3, 2, 2, None, 1), IMAGES, convolve),
    ("SpatialConvolutionMM", (3, 4, 2, 3, 1, 2, 0, 1), IMAGES, convolve),
    ("SpatialMaxPooling", (3, 2, None, 1, 1), IMAGES, pooled),
    ("Threshold", (0.3, 5), (9,), lambda m, x: np.where(x > 0.3, x, 5)),
    ("ReLU", (), IMAGES, lambda m, x: np.maximum(x, 0)),
    ("ReLU", (True,), IMAGES, lambda m, x: np.maximum(x, 0)),
    ("Tanh", (), IMAGES, lambda m, x: np.tanh(x)),
    ("Sigmoid", (), IMAGES, lambda m, x: 1 / (1 + np.exp(-x))),
    ("SoftMax", (), (5,), lambda m, x: softmax(x, 0)),
    ("SoftMax", (), IMAGES, lambda m, x: softmax(x, 1)),
    ("LogSoftMax", (), (4, 5), lambda m, x: np.log(softmax(x, 1))),
    ("LogSoftMax", (), (3, 4, 5), lambda m, x: np.log(softmax(x, 0))),
    ("View", (21, 6), IMAGES, lambda m, x: x.reshape(2, 21, 6)),
    ("Reshape", (126,), IMAGES, lambda m, x: x.reshape(2, 126)),
    ("Dropout", (0.3,), IMAGES, dropped),
    ("Dropout", (0.3, True, True), IMAGES, dropped),
    ("BatchNormalization", (4, 0.1, None, False), (5, 4), normalize),
    ("SpatialBatchNormalization", (3,), IMAGES, normalize),
    ("SpatialBatchNormalization", (3,), (1, 3, 4, 4), normalize),
]
each_layer = pytest.mark.parametrize(("name", "args", "shape", "definition"), LAYERS)


def run(module, x):
    thnn.manual_seed(1)
    return module.forward(x.copy(order="F"))


@each_layer
def test_output(name, args, shape, definition, dtype):
    module, x = getattr(nn, name)(*args).type(dtype), signed(0, *shape)
    output = run(module, x.astype(dtype))
    assert output is module.output
    assert output.dtype == dtype
    assert_close(output, definition(module, x))


@each_layer
def test_gradients(name, args, shape, definition):
    module, x = getattr(nn, name)(*args), signed(0, *shape)
    weights, gradients = module.getParameters()
    grad = signed(1, *run(module, x).shape)
    gradInput = module.backward(x, grad.copy(), 0.25)
    assert_close(module.updateGradInput(x, grad.copy()), gradInput)
    module.accGradParameters(x, grad.copy(), 0.25)
    module.gradInput = None
    assert module.backward(x, grad.copy(), 0.5) is None
    assert_gradient(lambda x: run(module, x), x, gradInput, grad)

    def with_weights(values):
        weights[...] = values
        return run(module, x)

    assert_gradient(with_weights, weights.copy(), gradients, grad)


@each_layer
def test_an_input_that_is_no_array(name, args, shape, definition):
    with pytest.raises(TypeError, match=f"nn.{name}: input is list, expected a NumPy array"):
        getattr(nn, name)(*args).forward([1.0])


@pytest.mark.parametrize(
    ("make", "fan_in"),
    [(lambda: nn.Linear(4, 3), 4), (lambda: nn.SpatialConvolutionMM(2, 3, 4, 5), 40)],
)
def test_weights_are_drawn_before_biases(make, fan_in):
    thnn.manual_seed(9)
    module, generator = make(), thnn.Generator(9)
    weights, _ = module.getParameters()
    assert_close(weights, generator.uniform(-1, 1, weights.size) / fan_in**0.5)
    module.reset(2)
    assert_close(weights, generator.uniform(-1, 1, weights.size) * 2 * 3**0.5)


@pytest.mark.parametrize(
    ("module", "text"),
    [
        (nn.SpatialConvolution(1, 2, 3, 4), "nn.SpatialConvolution(1 -> 2, 3x4)"),
        (nn.SpatialConvolution(1, 2, 3, 4, 2), "nn.SpatialConvolution(1 -> 2, 3x4, 2,1)"),
        (
            nn.SpatialConvolutionMM(1, 4 / 2, 3, 4, padW=1).noBias(),
            "nn.SpatialConvolutionMM(1 -> 2, 3x4, 1,1, 1,1) without bias",
        ),
        (nn.SpatialMaxPooling(2, 3), "nn.SpatialMaxPooling(2x3, 2,3)"),
        (nn.SpatialMaxPooling(2, 3, padW=1), "nn.SpatialMaxPooling(2x3, 2,3, 1,0)"),
        (nn.View(-1, 4), "nn.View(-1, 4)"),
        (nn.Reshape((2, 4), True), "nn.Reshape(2x4)"),
        (nn.Dropout(), "nn.Dropout(0.500000)"),
        (nn.SpatialBatchNormalization(8), "nn.SpatialBatchNormalization (4D) (8)"),
        (nn.MSECriterion(), "nn.MSECriterion"),
    ],
)
def test_printing(module, text):
    assert str(module) == text


@pytest.mark.parametrize(
    ("module", "given", "expected"),
    [
        (nn.View(6), (1, 2, 3), (6,)),
        (nn.View(6), (0, 2, 3), (0, 6)),
        (nn.View(-1, 2), (4, 3), (6, 2)),
        (nn.View(-1).setNumInputDims(2), (1, 2, 3), (1, 6)),
        (nn.View(-1).setNumInputDims(2), (0, 2, 3), (0, 6)),
        (nn.View(3).setNumInputDims(1), (4, 5, 6), (40, 3)),
        (nn.Reshape(6), (2, 3), (6,)),
        (nn.Reshape(6), (1, 2, 3), (1, 6)),
        (nn.Reshape(6, False), (1, 2, 3), (6,)),
        (nn.Reshape(-1, 2), (5, 2, 3), (5, 3, 2)),
        (nn.SpatialMaxPooling(2, 2).ceil(), (1, 5, 4), (1, 3, 2)),
        (nn.SpatialMaxPooling(2, 2).ceil().floor(), (1, 5, 4), (1, 2, 2)),
    ],
)
def test_output_shapes(module, given, expected):
    assert module.forward(np.zeros(given)).shape == expected


@pytest.mark.parametrize("module", [nn.View(6), nn.ReLU(True), nn.Dropout(inplace=True)])
def test_views_and_in_place_modules_use_the_callers_memory(module):
    x, grad = signed(0, 2, 6), signed(1, 2, 6)
    assert np.shares_memory(module.forward(x), x)
    assert np.shares_memory(module.backward(x, grad), grad)


@pytest.mark.parametrize(("v1", "factor"), [(False, 1), (True, 0.75)])
def test_dropout_in_evaluation(v1, factor):
    module, x = nn.Dropout(0.25, v1), signed(0, 100)
    module.evaluate()
    assert np.array_equal(module.forward(x), factor * x)
    assert np.array_equal(module.backward(x, x), factor * x)
    module.stochastic_inference = True
    assert 0 < np.count_nonzero(module.forward(x)) < 100


def test_running_statistics(dtype):
    module, x = nn.BatchNormalization(3).type(dtype), signed(0, 6, 3).astype(dtype)
    module.forward(x)
    mean, variance = 0.1 * x.mean(0), 0.9 + 0.1 * x.var(0, ddof=1)
    expected = (x - mean) / np.sqrt(variance + 1e-5) * module.weight
    assert_close(module.forward(x[:1]), expected[:1])
    module.evaluate()
    assert_close(module.forward(x), expected)
    assert_close(module.backward(x, x), x * module.weight / np.sqrt(variance + 1e-5))
    assert_close(module.forward(x[0]), expected[:1])
    assert_close(module.running_mean, mean)
    assert_close(module.running_var, variance)


@pytest.mark.parametrize("kind", [np.int64, np.uint8, np.float32, list])
def test_class_nll(kind, dtype):
    x, weights = signed(0, 3, 4), np.array([1.0, 2, 3, 4])
    criterion = nn.ClassNLLCriterion(weights, None, 1).type(dtype)
    loss, gradient = criterion(x.astype(dtype), kind([3, 1, 0]))
    expected = np.zeros((3, 4))
    expected[0, 3], expected[2, 0] = -0.8, -0.2
    assert type(loss) is float
    assert_close(dtype(loss), (expected * x).sum())
    assert_close(gradient, expected)
    assert nn.ClassNLLCriterion().forward(x[0], 2) == -x[0, 2]


@pytest.mark.parametrize(("average", "count"), [(None, 6), (False, 1)])
def test_mse(average, count):
    x, target = signed(0, 2, 3), signed(1, 2, 3)
    loss, gradient = nn.MSECriterion(average)(x, target.ravel())
    assert_close(loss, ((x - target) ** 2).sum() / count)
    assert_close(gradient, 2 * (x - target) / count)


ONES = np.ones((2, 3))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: nn.Linear(0, 2), ValueError, "inputSize is 0"),
        (lambda: nn.Linear(2, 2.5), TypeError, "outputSize is 2.5"),
        (lambda: nn.SpatialConvolution(1, 1, 3, 3, padW=-1), ValueError, "padW is -1"),
        (lambda: nn.Threshold(0, 1, True), ValueError, "must not exceed"),
        (lambda: nn.Threshold(True), TypeError, "th is True"),
        (lambda: nn.Dropout(1), ValueError, "p is 1"),
        (lambda: nn.Dropout().backward(ONES, ONES), ValueError, "mask"),
        (lambda: nn.View(-1, -1), ValueError, "at most one -1"),
        (lambda: nn.View(4).forward(ONES), ValueError, "does not divide"),
        (lambda: nn.Reshape(4).forward(ONES), ValueError, "cannot give the shape"),
        (lambda: nn.SoftMax().forward(np.ones((1,) * 5)), ValueError, "1-d to 4-d"),
        (lambda: nn.Tanh().forward(np.ones(2, int)), TypeError, "input is int64"),
        (lambda: nn.BatchNormalization(2).forward(ONES), ValueError, "2 features"),
        (lambda: nn.BatchNormalization(3).forward(ONES[0]), ValueError, "2-d batch"),
        (lambda: nn.ClassNLLCriterion().forward(ONES, [0, 3]), IndexError, "target"),
        (lambda: nn.ClassNLLCriterion().forward(ONES, [0, 0.5]), IndexError, "holds 0.5"),
        (lambda: nn.ClassNLLCriterion().forward(ONES, [0, np.nan]), IndexError, "holds nan"),
        (lambda: nn.MSECriterion().forward(ONES, np.float32(ONES)), TypeError, "target.astype"),
    ],
)
def test_refusals(action, error, message):
    with pytest.raises(error, match=message):
        action()
