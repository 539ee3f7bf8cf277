"""Layers from outside torch/nn compute what a short NumPy definition does, and train."""

import itertools
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import thnn
from tests.support import assert_close, assert_gradient, signed
from tests.t7.stored import load_stored, record
from tests.torch7 import as_stored, dumps, loads
from thnn import nn, t7
from thnn._tree import leaves, mapped

IMAGES, IMAGE, VOLUMES = signed(0, 2, 4, 5, 7), signed(1, 4, 6, 5), signed(2, 2, 4, 3, 5, 4)
GAIN, SHIFT, VARIANCE = signed(3, 4), signed(4, 4), 1 + signed(5, 4) ** 2


@dataclass
class Case:
    name: str
    fields: dict
    input: object
    define: object
    derivative: bool = True  # whether backward is meant to be that of forward


def per_plane(vector, rank=2):
    return vector.reshape(-1, *[1] * rank)


def standard(x, eps):
    return (x - x.mean((-2, -1), keepdims=True)) / np.sqrt(x.var((-2, -1), keepdims=True) + eps)


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


def convolve(x, weight, stride=1, pad=0, dilation=1):
    rank, groups = weight.ndim - 2, x.shape[1] // weight.shape[1]
    x = np.pad(x, [(0, 0)] * 2 + [(pad, pad)] * rank)
    spans = [(k - 1) * dilation + 1 for k in weight.shape[2:]]
    windows = sliding_window_view(x, spans, tuple(range(-rank, 0)))
    windows = windows[..., *[np.s_[::stride]] * rank, *[np.s_[::dilation]] * rank]
    axes = [1, *range(-rank, 0)]
    parts = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*p, (axes, axes)) for p in parts], -1), -1, 1)


def spread(x, weight):
    """A full convolution whose stride is its 2x2 window."""
    n, _, h, w = x.shape
    return np.einsum("nchw,coij->nohiwj", x, weight).reshape(n, -1, 2 * h, 2 * w)


def pool(x, rank, reduce, fill, k, d, pad, keep_last):
    """Pooling in ceil mode, an axis at a time."""
    for axis in range(-rank, 0):
        x, size = np.moveaxis(x, axis, -1), x.shape[axis]
        starts = d * np.arange(-((k - size - 2 * pad) // d) + 1)
        starts = starts if keep_last else starts[starts < size + pad]
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(pad, pad)], constant_values=fill)
        windows = [x[..., min(start, x.shape[-1] - 1) : start + k] for start in starts]
        x = np.moveaxis(np.stack([reduce(window, -1) for window in windows], -1), -1, axis)
    return x


def window(axes, **settings):
    return {name + axis: value for name, value in settings.items() for axis in axes}


def lrn(x):
    squares = np.pad(x**2, [(0, 0), (1, 1), (0, 0), (0, 0)])
    return x / (2 + 0.3 * sliding_window_view(squares, 3, 1).mean(-1)) ** 0.75


def convolutions():
    for rank, kind, x in (2, "Spatial", IMAGES), (3, "Volumetric", VOLUMES):
        for groups, dilation in itertools.product((1, 2), (1, 2)):
            axes, weight = "THW"[-rank:], signed(6, 4, 4 // groups, *[2] * rank)
            fields = window(axes, k=2, d=2, pad=1, dilation=dilation) | {"groups": groups}
            yield Case(
                f"cudnn.{kind}{'Dilated' * (dilation > 1)}Convolution",
                fields | {"nInputPlane": 4, "nOutputPlane": 4, "weight": weight, "bias": SHIFT},
                x,
                lambda x, w=weight, r=rank, d=dilation: (
                    convolve(x, w, 2, 1, d) + per_plane(SHIFT, r)
                ),
            )
    weight = signed(7, 4, 4, 2, 2)
    bare = {"nInputPlane": 4, "nOutputPlane": 4, "weight": weight}
    yield Case(
        "cudnn.SpatialConvolution", bare | window("HW", k=2), IMAGES, lambda x: convolve(x, weight)
    )
    fields = bare | window("HW", k=2, d=2)
    yield Case("cudnn.SpatialFullConvolution", fields, IMAGES, lambda x: spread(x, weight))


def poolings():
    kinds = ("Max", np.max, -np.inf), ("Average", np.mean, 0)
    layouts = ("cudnn.Spatial", 2, IMAGES), ("cudnn.Spatial", 2, IMAGE), ("inn.Spatial", 2, IMAGES)
    for (kind, reduce, fill), (prefix, rank, x) in itertools.product(
        kinds, [*layouts, ("cudnn.Volumetric", 3, VOLUMES)]
    ):
        cudnn = prefix.startswith("cudnn")
        for k, d, pad in (2, 2, 1), (3, 2, 0):
            yield Case(
                f"{prefix}{kind}Pooling",
                window("THW"[-rank:], k=k, d=d, pad=pad) | {"ceil_mode": cudnn},
                x,
                lambda x, a=(rank, reduce, fill, k, d, pad, cudnn): pool(x, *a),
            )


def normalisations():
    affine = {"weight": GAIN, "bias": SHIFT}
    for kind, x in ("", IMAGES[..., 0, 0]), ("Spatial", IMAGES), ("Volumetric", VOLUMES):
        for old in {"running_var": VARIANCE}, {"running_std": (VARIANCE + 0.01) ** -0.5}:
            yield Case(
                f"cudnn.{kind}BatchNormalization",
                affine | old | {"running_mean": SHIFT / 2, "eps": 0.01, "train": False},
                x,
                lambda x: (
                    (x.swapaxes(1, -1) - SHIFT / 2) / np.sqrt(VARIANCE + 0.01) * GAIN + SHIFT
                ).swapaxes(1, -1),
            )
    stale = {"bn": nn.SpatialBatchNormalization(12), "prev_N": 3, "train": False}
    for x in IMAGES, IMAGE, IMAGES[..., :1, :1]:
        yield Case(
            "nn.InstanceNormalization",
            affine | stale | {"nOutput": 4, "eps": 0.01},
            x,
            lambda x: standard(x, 0.01) * per_plane(GAIN) + per_plane(SHIFT),
        )
    running = {"running_mean": SHIFT, "running_var": VARIANCE, "momentum": 0, "affine": False}
    yield Case(
        "nn.InstanceNormalization", running | {"nOutput": 4}, IMAGES, lambda x: standard(x, 1e-5)
    )
    for pair in [IMAGES, signed(8, 2, 4, 3, 2)], [IMAGE, signed(9, 4, 1, 1)]:
        yield Case(
            "nn.AdaptiveInstanceNormalization",
            {"nOutput": 4, "eps": 0.01},
            pair,
            lambda x: (
                standard(x[0], 0.01) * x[1].std((-2, -1), keepdims=True)
                + x[1].mean((-2, -1), keepdims=True)
            ),
        )
    disabled = {"nOutput": 4, "disabled": True}
    yield Case("nn.AdaptiveInstanceNormalization", disabled, [IMAGES, IMAGE], lambda x: x[0])
    for name, inplace in ("inn.ConstAffine", False), ("nn.SpatialConstDiagonal", True):
        fields = {"a": GAIN, "b": SHIFT, "inplace": inplace}
        for x in IMAGES, IMAGE:
            yield Case(name, fields, x, lambda x: x * per_plane(GAIN) + per_plane(SHIFT))
        yield Case(name, fields, IMAGES[..., 0, 0], lambda x: x * GAIN + SHIFT)
    settings = {"size": 3, "alpha": 0.3, "beta": 0.75}
    yield Case("cudnn.SpatialCrossMapLRN", settings | {"k": 2}, IMAGES, lrn)
    yield Case("cudnn.SpatialCrossMapLRN", settings | {"K": 2}, IMAGES, lrn)
    yield Case("inn.SpatialCrossResponseNormalization", settings | {"k": 2}, IMAGES, lrn)


def paddings():
    def sides(*widths):
        return dict(zip(("pad_l", "pad_r", "pad_t", "pad_b"), widths, strict=True))

    for kind, mode in ("Symmetric", "symmetric"), ("Circular", "wrap"):
        for x in IMAGES, IMAGE:
            yield Case(
                f"nn.Spatial{kind}Padding",
                sides(1, 9, 3, 0),
                x,
                lambda x, mode=mode: np.pad(x, [(0, 0)] * (x.ndim - 2) + [(3, 0), (1, 9)], mode),
            )
    yield Case(
        "nn.SpatialSymmetricPadding",
        sides(-1, 2, 1, -2),
        IMAGE,
        lambda x: np.pad(x[:, :-2, 1:], [(0, 0), (1, 0), (0, 2)], "symmetric"),
    )
    yield Case("nn.ShaveImage", {"size": 2}, IMAGES, lambda x: x[..., 2:-2, 2:-2])
    yield Case("nn.ShaveImage", {"size": 0}, IMAGE, lambda x: x)


def others():
    for x in IMAGE[0, 0], IMAGE[0]:
        yield Case("nn.LinearNoBias", {"weight": IMAGE[1]}, x, lambda x: x @ IMAGE[1].T)
    yield Case("cudnn.ReLU", {"inplace": True}, IMAGES, lambda x: np.maximum(x, 0))
    yield Case("cudnn.Tanh", {"mode": "CUDNN_ACTIVATION_TANH"}, IMAGES, np.tanh)
    yield Case("cudnn.Sigmoid", {}, IMAGES, lambda x: 1 / (1 + np.exp(-x)))
    yield Case("cudnn.ClippedReLU", {"ceiling": 0.5}, IMAGES, lambda x: x.clip(0, 0.5))
    for name, axes in ("", (-3, -2, -1)), ("Spatial", -3):
        for x in IMAGES, IMAGE:
            yield Case(f"cudnn.{name}SoftMax", {}, x, lambda x, a=axes: softmax(x, a))
            yield Case(f"cudnn.{name}LogSoftMax", {}, x, lambda x, a=axes: np.log(softmax(x, a)))
    yield Case("cudnn.SoftMax", {}, IMAGE[0], lambda x: softmax(x, 1))
    for name in "w2nn.LeakyReLU", "nn.LeakyReLU":
        yield Case(name, {"negative_scale": 0.3}, IMAGES, lambda x: np.maximum(x, 0.3 * x))
    yield Case("w2nn.InplaceClip01", {}, IMAGES, lambda x: x.clip(0, 1), derivative=False)
    yield Case("w2nn.ScaleTable", {}, [IMAGES, signed(8, 2, 4, 1, 1)], lambda x: x[0] * x[1])
    yield Case("w2nn.AuxiliaryLossTable", {"i": 2}, [IMAGES, IMAGE], lambda x: x[1])
    yield Case("w2nn.AuxiliaryLossTable", {"i": 2, "train": True}, [IMAGES, IMAGE], lambda x: x)
    for name in "nn.TotalVariation", "nn.TVLoss":
        yield Case(name, {"strength": 2}, IMAGES, lambda x: x, derivative=False)


def recur(input, weight, bias):
    *states, x = input if isinstance(input, list) else [input]
    c, h = [np.zeros((len(x), 3))] * (2 - len(states)) + states
    outputs = []
    for step in x.swapaxes(0, 1):
        a = np.hstack([step, h]) @ weight + bias
        if bias.size == 3:
            h = np.tanh(a)
        else:
            i, f, o = np.split(1 / (1 + np.exp(-a[:, :9])), 3, 1)
            c = f * c + i * np.tanh(a[:, 9:])
            h = o * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs, 1)


def recurrent_fields(gates, inputs=5):
    weight, bias = signed(6, inputs + 3, 3 * gates) / 2, signed(7, 3 * gates)
    return {"input_dim": inputs, "hidden_dim": 3, "weight": weight, "bias": bias}


def recurrences():
    for name, gates, most in ("nn.LSTM", 4, 2), ("nn.VanillaRNN", 1, 1):
        fields, states = recurrent_fields(gates), [signed(8, 4, 3), signed(9, 4, 3)]
        for x in IMAGE, *([*states[: n + 1], IMAGE] for n in range(most)):
            yield Case(name, fields, x, lambda x, f=fields: recur(x, f["weight"], f["bias"]))


def inceptions():
    weights = signed(6, 2, 4, 1, 1), signed(7, 3, 4, 2, 2)
    columns = nn.DepthConcat(1)
    for weight in weights:
        columns.add(layer := nn.SpatialConvolution(4, len(weight), *weight.shape[2:]).noBias())
        layer.weight[...] = weight

    def define(x):
        small, large = (convolve(x.reshape(-1, *x.shape[-3:]), weight) for weight in weights)
        joined = np.hstack([small, np.pad(large, [(0, 0), (0, 0), (0, 1), (0, 1)])])
        return joined.reshape(*x.shape[:-3], *joined.shape[1:])

    for fields in {"modules": [columns], "module": columns}, {"module": columns}:
        for x in IMAGES, IMAGE:
            yield Case("nn.Inception", fields | {"kernelSize": [2]}, x, define)


def temporal_convolutions():
    weight = signed(6, 4, 3 * 5)

    def define(x, stride, pad):
        x = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(pad, pad), (0, 0)])
        windows = sliding_window_view(x, 3, -2)[..., ::stride, :, :].swapaxes(-1, -2)
        return windows.reshape(*windows.shape[:-2], -1) @ weight.T + SHIFT

    for x, (stride, pad) in itertools.product((IMAGE, IMAGE[0]), [(1, 0), (2, 2)]):
        fields = {"inputFrameSize": 5, "outputFrameSize": 4, "weight": weight, "bias": SHIFT}
        fields |= {"kW": 5, "dW": 1, "padW": 0, "kH": 3, "dH": stride, "padH": pad}
        yield Case("cudnn.TemporalConvolution", fields, x, lambda x, a=(stride, pad): define(x, *a))


CUDNN_MODES = {"RNN_RELU": 1, "RNN_TANH": 1, "LSTM": 4, "GRU": 3}


def cudnn_fields(mode, directions=1, layers=2, inputs=5, **more):
    columns = inputs + (layers - 1) * 3 * directions + layers * (3 + 2)
    sizes = {"inputSize": inputs, "hiddenSize": 3, "numLayers": layers, "numDirections": directions}
    weight = signed(6, directions * CUDNN_MODES[mode] * 3 * columns) / 2
    return sizes | {"mode": f"CUDNN_{mode}", "weight": weight} | more


def cudnn_cell(mode, a, b, h, c):
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    if mode == "LSTM":
        i, f, g, o = np.split(a + b, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    if mode == "GRU":
        r, z, _ = np.split(sigmoid(a + b), 3, 1)
        return (1 - z) * np.tanh(a[:, 6:] + r * b[:, 6:]) + z * h, c
    return np.tanh(a + b) if mode == "RNN_TANH" else np.maximum(a + b, 0), c


def cudnn_recur(x, fields):
    mode, directions = fields["mode"].removeprefix("CUDNN_"), fields["numDirections"]
    rows, sweeps = 3 * CUDNN_MODES[mode], directions * fields["numLayers"]
    matrices, biases = np.split(fields["weight"], [-2 * rows * sweeps])
    biases = iter(biases.reshape(sweeps, 2, rows))
    x = x.swapaxes(0, 1) if fields.get("batchFirst") else x
    for _ in range(fields["numLayers"]):
        y = np.zeros((*x.shape[:2], directions, 3))
        for direction in range(directions):
            w, r, matrices = np.split(matrices, np.cumsum([rows * x.shape[2], rows * 3]))
            h = c = np.zeros((x.shape[1], 3))
            first, second = next(biases)
            for t in range(len(x))[:: -1 if direction else 1]:
                a, b = x[t] @ w.reshape(rows, -1).T + first, h @ r.reshape(rows, 3).T + second
                h, c = cudnn_cell(mode, a, b, h, c)
                y[t, :, direction] = h
        x = y.reshape(*y.shape[:2], -1)
    return x.swapaxes(0, 1) if fields.get("batchFirst") else x


def cudnn_recurrences():
    for name, fields in [
        ("LSTM", cudnn_fields("LSTM")),
        ("BLSTM", cudnn_fields("LSTM", 2, batchFirst=True)),
        ("GRU", cudnn_fields("GRU", batchFirst=True, dropout=0.5, train=False)),
        ("BGRU", cudnn_fields("GRU", 2)),
        ("RNNTanh", cudnn_fields("RNN_TANH", layers=3)),
        ("RNNReLU", cudnn_fields("RNN_RELU", layers=1)),
        ("RNN", cudnn_fields("RNN_TANH", 2, reserve=signed(7, 9), hiddenOutput=signed(8, 4, 6, 3))),
    ]:
        yield Case(f"cudnn.{name}", fields, IMAGE, lambda x, f=fields: cudnn_recur(x, f))


def resamplings():
    def stretch(x, axis, size):
        places, pixels = np.linspace(0, x.shape[axis] - 1, size), np.arange(x.shape[axis])
        return np.apply_along_axis(lambda line: np.interp(places, pixels, line), axis, x)

    def block_means(x):
        return x[:, :4, :4].reshape(4, 4, 1, 2, 2).mean((2, 4))

    last = {"yDim": 3, "xDim": 4}
    for x, fields, define in [
        (IMAGE, {"oheight": 9, "owidth": 7}, lambda x: stretch(stretch(x, 1, 9), 2, 7)),
        (IMAGES, {"rheight": 0.7, "rwidth": 0.5}, lambda x: stretch(stretch(x, 1, 3), 2, 3)),
        (IMAGES, last | {"oheight": 6, "owidth": 7}, lambda x: stretch(x, 2, 6)),
    ]:
        yield Case("nn.SpatialReSamplingEx", fields | {"mode": "bilinear"}, x, define)
    for mode, rows, columns, define in [
        ("simple", 3, 2, lambda x: x[:, ::2, :4:2]),
        ("average", 4, 2, block_means),
        ("simple", 13, 5, lambda x: x.repeat(3, 1)[:, :13]),
        ("average", 12, 8, lambda x: x.repeat(2, 1).repeat(2, 2)[..., :8]),
    ]:
        fields = {"mode": mode, "oheight": rows, "owidth": columns, "yDim": 2, "xDim": 3}
        yield Case("nn.SpatialReSamplingEx", fields, IMAGE, define)
    factors = {"dW": 3, "dH": 2}
    yield Case("nn.SpatialUpSampling", factors, IMAGE, lambda x: x.repeat(2, 1).repeat(3, 2))
    factors = factors | last
    yield Case("nn.SpatialUpSampling", factors, IMAGES, lambda x: x.repeat(2, 2).repeat(3, 3))


def transformers():
    def matrix(given, rotation, scale, translation):
        given, product = list(given), np.eye(3)
        if rotation:
            cos, sin = np.cos(angle := given.pop(0)), np.sin(angle)
            product = product @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
        if scale:
            product = product @ np.diag([given.pop(0)] * 2 + [1])
        if translation:
            product = product @ [[1, 0, given.pop(0)], [0, 1, given.pop(0)], [0, 0, 1]]
        return np.reshape(given, (2, 3)) if given else product[:2]

    for uses in itertools.product((False, True), repeat=3):
        fields = dict(zip(("useRotation", "useScale", "useTranslation"), uses, strict=True))
        x = signed(6, 3, sum(uses) + uses[2] or 6)
        yield Case(
            "nn.AffineTransformMatrixGenerator",
            fields,
            x[0] if uses[0] == uses[2] != uses[1] else x,
            lambda x, uses=uses: np.apply_along_axis(matrix, -1, x, *uses),
        )

    grid = np.array([[[y, x, 1] for x in (-1, 0, 1)] for y in (-1, 1)])
    for x in signed(6, 4, 2, 3), signed(7, 2, 3):
        yield Case(
            "nn.AffineGridGeneratorBHWD",
            {"height": 2, "width": 3},
            x,
            lambda x: np.einsum("hwk,...jk->...hwj", grid, x),
        )

    def sample(pair):
        images, points = pair
        tents = [
            np.maximum(1 - abs((points[..., [axis]] + 1) / 2 * (size - 1) - np.arange(size)), 0)
            for axis, size in enumerate(images.shape[-3:-1])
        ]
        return np.einsum("...ijh,...ijw,...hwc->...ijc", *tents, images)

    for pair in [IMAGES, 1.5 * signed(6, 2, 6, 3, 2)], [IMAGE, signed(7, 3, 4, 2)]:
        yield Case("nn.BilinearSamplerBHWD", {}, pair, sample)


def wrappers():
    layer = nn.SpatialConvolution(4, 2, 1, 1).noBias()
    layer.weight[...] = signed(6, 2, 4, 1, 1)
    for fields in {"modules": [layer]}, {"module": layer, "tensortype": "torch.FloatTensor"}:
        yield Case("nn.Serial", fields, IMAGES, lambda x: convolve(x, layer.weight))

    def dense(input):
        parts = input if isinstance(input, list) else [input]
        return [*parts, convolve(np.tanh(np.hstack(parts)), layer.weight)]

    nets = {"net1": nn.Tanh(), "net2": layer}
    for x in IMAGES, [IMAGES[:, :3], IMAGES[:, 3:]]:
        yield Case("nn.DenseConnectLayerCustom", nets | {"modules": [*nets.values()]}, x, dense)


FAMILIES = [convolutions, poolings, normalisations, paddings, others, recurrences, inceptions]
FAMILIES += temporal_convolutions, cudnn_recurrences, resamplings, transformers, wrappers
CASES = [case for family in FAMILIES for case in family()]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def fresh(value, dtype=np.float64):
    return mapped(lambda array: array.astype(dtype), value)


def flat(value):
    return np.concatenate([array.ravel() for array in leaves(value)])


@each(CASES)
def test_forward(case):
    layer, expected = load_stored(case.name, **case.fields), list(leaves(case.define(case.input)))
    twins = layer, loads(dumps(layer)), pickle.loads(pickle.dumps(layer)), layer.clone().float()
    for twin, dtype in zip(twins, [np.float64] * 3 + [np.float32], strict=True):
        output = twin.forward(fresh(case.input, dtype))
        for got, wanted in zip(leaves(output), expected, strict=True):
            assert got.dtype == dtype
            assert_close(got, wanted)
    assert "unknown" not in str(layer)


@each([case for case in CASES if case.derivative])
@pytest.mark.parametrize("split", [False, True])
def test_backward(case, split):
    layer, inputs = load_stored(case.name, **case.fields), fresh(case.input)
    output = layer.forward(given := fresh(inputs))
    gradOutput = mapped(lambda array: signed(10, *array.shape), output)
    if split:
        layer.updateGradInput(given, fresh(gradOutput))
        layer.accGradParameters(given, fresh(gradOutput), 0.5)
    else:
        layer.backward(given, fresh(gradOutput), 0.5)
    weights, halves = layer.parameters()
    gradients = [*leaves(fresh(layer.gradInput)), *(2 * half for half in halves)]
    for array, gradient in zip([*leaves(inputs), *weights], gradients, strict=True):

        def moved(point, array=array):
            array[...] = point
            return np.nan_to_num(flat(layer.forward(fresh(inputs))), neginf=0)

        assert_gradient(moved, point := array.copy(), gradient, flat(gradOutput))
        array[...] = point


@each(CASES)
def test_strides_do_not_matter(case):
    def scattered(value):
        return np.repeat(value.T, 2, axis=-1)[..., ::2].T

    def results(arrange):
        fields = {k: arrange(v) if isinstance(v, np.ndarray) else v for k, v in case.fields.items()}
        layer, input = load_stored(case.name, **fields), mapped(arrange, case.input)
        output = fresh(layer.forward(input))
        gradInput = layer.backward(input, mapped(lambda y: arrange(signed(10, *y.shape)), output))
        return flat([output, gradInput, layer.parameters()[1]])

    assert_close(results(scattered), results(np.array))


def test_total_variation_adds_the_gradient_of_its_penalty():
    def penalised(x):
        pixels = x[..., :-1, :-1]
        roughness = (pixels - x[..., :-1, 1:]) ** 2 + (pixels - x[..., 1:, :-1]) ** 2
        return np.sum(x * gradOutput) + 3 / 2 * roughness.sum()

    layer, gradOutput = load_stored("nn.TotalVariation", strength=3), signed(10, *IMAGES.shape)
    assert_gradient(penalised, IMAGES, layer.backward(IMAGES, gradOutput), 1.0)


def test_waifu2x_clips_without_stopping_the_gradient():
    layer = load_stored("w2nn.InplaceClip01")
    assert layer.backward(np.array([-1.0, 2]), np.array([3.0, 4])).tolist() == [3, 4]


def test_a_flat_style_gives_a_flat_result():
    layer = t7.find_class("nn.AdaptiveInstanceNormalization")(4)
    assert_close(layer.forward([IMAGE, np.full((4, 2, 2), 3.0)]), np.full(IMAGE.shape, 3.0))


def test_only_poolings_that_can_differ_from_nn_have_a_class_of_their_own():
    def pooling(**settings):
        return load_stored("cudnn.SpatialMaxPooling", **window("HW", **settings), ceil_mode=True)

    assert type(pooling(k=3, d=2, pad=1)) is nn.SpatialMaxPooling
    assert pooling(k=1, d=2).forward(np.ones((1, 1, 4))).tolist() == [[[1, 1, -np.inf]]]


@pytest.mark.parametrize(
    ("name", "fields", "kept", "scale"),
    [
        ("nn.NoiseFill", {"num_noise_channels": 1, "mult": 2}, 3, 2),
        ("nn.NoiseFill", {"num_noise_channels": 0}, 4, 1),
        ("nn.NoiseFill", {}, 0, 1),
        ("nn.GenNoise", {}, 1, 1),
    ],
)
def test_noise_fills_the_last_planes(name, fields, kept, scale):
    layer, noise = load_stored(name, **fields), thnn.Generator(5).uniform(0, 1, (2, 4 - kept, 5, 7))
    thnn.manual_seed(5)
    assert_close(layer.forward(IMAGES), np.hstack([IMAGES[:, :kept], scale * noise]))
    assert_close(layer.backward(IMAGES, IMAGES), np.hstack([IMAGES[:, :kept], 0 * noise]))


def test_generated_noise_has_the_size_of_the_input():
    layer = load_stored("nn.GenNoise", num_planes=6, mult=2)
    thnn.manual_seed(5)
    assert_close(layer.forward(IMAGES), 2 * thnn.Generator(5).normal(0, 1, (2, 6, 5, 7)))
    assert_close(layer.backward(IMAGES, layer.output), 0 * IMAGES)


def test_the_one_hot_of_char_rnn():
    layer = load_stored("OneHot", outputSize=3, _eye=np.eye(3), output=np.empty(0, np.float32))
    expected = np.eye(3, dtype=np.float32)[[2, 0]]
    np.testing.assert_array_equal(layer.forward(np.array([2, 0])), expected, strict=True)


@pytest.mark.parametrize(("name", "gates"), [("nn.LSTM", 4), ("nn.VanillaRNN", 1)])
def test_remembered_states(name, gates):
    fields = recurrent_fields(gates)
    stale = {"h0": signed(8, 9, 3), "c0": signed(9, 9, 3), "output": signed(10, 9, 2, 3)}
    layer = load_stored(name, **fields, **stale, remember_states=True)
    whole = recur(IMAGE, fields["weight"], fields["bias"])
    assert_close(np.hstack([layer.forward(part) for part in np.split(IMAGE, [1, 4], 1)]), whole)
    with pytest.raises(ValueError, match=r"remembers a batch of 4.*resetStates"):
        layer.forward(IMAGE[:2])
    layer.resetStates()
    assert_close(layer.forward(IMAGE[:2]), whole[:2])


@pytest.mark.parametrize(
    ("name", "arguments", "input"),
    [
        ("nn.LSTM", (5, 3), IMAGE),
        ("nn.VanillaRNN", (5, 3), IMAGE),
        ("nn.LinearNoBias", (5, 3), IMAGE[0]),
        ("cudnn.BLSTM", (5, 3, 2), IMAGE),
        ("cudnn.TemporalConvolution", (5, 3, 2, 2, 1), IMAGE),
        ("nn.Serial", (nn.Tanh(),), IMAGE),
        ("nn.SpatialReSamplingEx", (0.5, None, None, 2, "average", 2, 3), IMAGES),
        ("nn.SpatialUpSampling", (2, 3), IMAGE),
        ("nn.AffineTransformMatrixGenerator", (True, True, True), GAIN),
        ("nn.AffineGridGeneratorBHWD", (2, 3), IMAGE[:, :2, :3]),
        ("nn.InstanceNormalization", (4,), IMAGES),
        ("inn.ConstAffine", (4,), IMAGES),
        ("nn.ShaveImage", (1,), IMAGES),
        ("nn.TVLoss", (0.1,), IMAGES),
        ("nn.SpatialCircularPadding", (2,), IMAGES),
        ("nn.NoiseFill", (0,), IMAGES),
        ("w2nn.ScaleTable", (), [IMAGES, IMAGES]),
        ("w2nn.AuxiliaryLossTable", (1,), [IMAGES, IMAGE]),
    ],
)
def test_built_layers_are_saved_under_their_names(name, arguments, input):
    layer = t7.find_class(name)(*arguments)
    assert as_stored(dumps(layer)).name == name
    assert_close(loads(dumps(layer)).forward(input), layer.forward(input))


@pytest.mark.parametrize(
    ("name", "fields", "input", "message"),
    [
        ("nn.InstanceNormalization", {"nOutput": 3}, IMAGES, r"expected \(\[N,\] 3, H, W\)"),
        ("nn.AdaptiveInstanceNormalization", {"nOutput": 4}, [IMAGES, IMAGE], "as many images"),
        ("inn.ConstAffine", {"a": GAIN[:3], "b": SHIFT[:3]}, IMAGES, "not 3 planes"),
        ("nn.ShaveImage", {"size": 3}, IMAGES, "over 6 pixels"),
        ("nn.SpatialReSamplingEx", {"oheight": 9, "owidth": 2}, IMAGE, "6x5 to 9x2"),
        ("nn.SpatialUpSampling", {"dW": 2, "dH": 2}, IMAGE[0], "pixels on axes 1 and 2"),
        ("nn.AffineTransformMatrixGenerator", {"useScale": True}, GAIN, r"\(\[N,\] 1\)"),
        ("nn.AffineGridGeneratorBHWD", {}, IMAGE, r"\(\[N,\] 2, 3\)"),
        ("nn.BilinearSamplerBHWD", {}, [IMAGES, IMAGES], "oH, oW, 2"),
        ("nn.NoiseFill", {"num_noise_channels": 5}, IMAGES, "5 planes or more"),
        ("w2nn.ScaleTable", {}, [IMAGES, IMAGES[..., :2]], "sizes of the first, or 1"),
        ("nn.LSTM", recurrent_fields(4), IMAGE[0], r"expected \(N, T, 5\)"),
        ("nn.LSTM", recurrent_fields(4), [IMAGE[0], IMAGE], r"expected \(4, 3\)"),
        ("nn.VanillaRNN", recurrent_fields(1), [IMAGE] * 3, r"expected \[h0, x\]"),
    ],
)
def test_input_that_does_not_fit(name, fields, input, message):
    with pytest.raises(ValueError, match=message):
        load_stored(name, **fields).forward(input)


@pytest.mark.parametrize(
    "value",
    [
        record("nn.LSTM", inputSize=2, outputSize=3),
        record("nn.LanguageModel", core=nn.Tanh(), seq_length=16),
        record("cudnn.SpatialFullConvolution", groups=2),
        record("nn.Inception", towers=[nn.Tanh()]),
        record("nn.LayerNormalization", weight=GAIN),
        record("cudnn.TemporalConvolution"),
        record("cudnn.SpatialDivisiveNormalization"),
    ],
    ids=lambda value: value.typename,
)
def test_namesakes_that_compute_something_else_stay_unknown(value):
    assert isinstance(loads(dumps(value)), t7.UnknownModule)
