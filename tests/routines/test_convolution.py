"""The convolution engine, and each routine on it, against one short definition."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.routines.convolution_reference import (
    Axis,
    axes_of,
    check_engine,
    check_layer,
    convolve,
    convolve_transposed,
    per_channel,
    windows,
)
from tests.routines.harness import evaluate, run
from tests.support import assert_close, assert_gradient, signed, using_convolution

channels = st.sampled_from([1, 2, 3, 7, 18])


@pytest.mark.parametrize("rank", [1, 2, 3])
@given(data=st.data(), batch=st.integers(1, 5), inputs=channels, outputs=channels)
def test_engine(rank, data, batch, inputs, outputs):
    check_engine(batch, inputs, outputs, data.draw(st.integers(1, 3)), data.draw(axes_of(rank)))


@pytest.mark.parametrize("rank", [1, 2])
@given(data=st.data(), groups=st.sampled_from([8, 19, 140]), multiplier=st.integers(1, 2))
def test_engine_with_many_single_planes(rank, data, groups, multiplier):
    check_engine(2, 1, multiplier, groups, data.draw(axes_of(rank)))


LARGE = {
    "rows that meet few taps": (9, 17, 5, 1, [Axis(12, 5)] * 2),
    "strided rows that meet few taps": (20, 16, 3, 2, [Axis(11, 3, 2, 1, 3), Axis(9, 4, 2)]),
    "depthwise in slices": (5, 1, 1, 9, [Axis(70, 3, 2, 1), Axis(125, 5, 1, 2)]),
    "depthwise over frames": (2, 1, 1, 20, [Axis(3), Axis(9, 3, 1, 1), Axis(8, 3, 1, 1)]),
    "several chunks of inputs": (2, 101, 37, 1, [Axis(9, 3, 1, 1)] * 2),
    "1x1 on one image": (1, 400, 130, 1, [Axis(23)] * 2),
    "1x1 on many small ones": (21, 70, 150, 1, [Axis(5)] * 2),
    "1x1 with a stride": (2, 40, 50, 1, [Axis(27, 1, 2)] * 2),
    "first layer": (3, 3, 20, 1, [Axis(75, 7, 2, 3)] * 2),
    "depthwise": (3, 1, 1, 70, [Axis(14, 3, 1, 1)] * 2),
    "depthwise on large planes": (1, 1, 2, 3, [Axis(131, 3, 2, 1)] * 2),
    "one long row": (1, 5, 4, 1, [Axis(9001, 5, 1, 2, 2)]),
    "wide rows": (1, 4, 3, 1, [Axis(6, 3, 1, 1), Axis(2100, 2)]),
    "one narrow column": (2, 4, 3, 1, [Axis(700, 3, 2, 1), Axis(1)]),
    "volume": (2, 6, 9, 2, [Axis(7, 3, 2, 1), Axis(17, 3, 1, 1), Axis(19, 3, 1, 1)]),
    "dilation beyond the output": (2, 3, 4, 1, [Axis(43, 3, 1, 0, 20)] * 2),
    "a kernel of the image's size": (9, 3, 40, 1, [Axis(24, 24)] * 2),
}


@pytest.mark.parametrize("name", LARGE)
def test_direct_method_on_shapes_that_are_cut_up(name):
    with using_convolution("patches"):
        check_engine(*LARGE[name])


def test_huge_padding_and_stride_need_no_huge_work_space():
    x, w = signed(1, 1, 2, 3, 3), signed(2, 4, 2, 3, 3)
    settings = {"stride": 2**30, "padding": 2**30, "dilation": 1, "groups": 1}
    y = run("Convolution_updateOutput", input=x, weight=w, **settings).output
    expected = np.zeros((1, 4, 3, 3))
    expected[0, :, 1, 1] = (x * w).sum((1, 2, 3))
    assert_close(y, expected)


def thnn_settings(axes, adj=0):
    """Spell the axes in every way that some routine does."""
    settings = {}
    for letter, axis in zip("THW"[-len(axes) :], axes, strict=True):
        values = {"k": axis.kernel, "d": axis.stride, "pad": axis.pad, "p": axis.pad}
        values |= {"dilation": axis.dilation, "adj": adj, "a": adj}
        settings |= {prefix + letter: value for prefix, value in values.items()}
    return settings


def tensors(axes, inputs, weight, bias):
    return signed(1, 3, inputs, *(a.size for a in axes)), signed(2, *weight), signed(3, *bias)


def kernel_of(axes):
    return [a.kernel for a in axes]


@pytest.mark.parametrize(
    "module",
    [
        *("SpatialConvolutionMM", "SpatialDilatedConvolution", "VolumetricConvolution"),
        *("VolumetricConvolutionMM", "VolumetricDilatedConvolution"),
    ],
)
@given(st.data())
def test_plain(module, data):
    rank = 2 + module.startswith("Vol")
    axes = data.draw(axes_of(rank, dilated="Dilated" in module))
    x, w, b = tensors(axes, 2, (5, 2, *kernel_of(axes)), (5,))
    flat = module.endswith("MM") and data.draw(st.booleans())

    def definition(x, w, b):
        return convolve(x, w.reshape(5, 2, *kernel_of(axes)), axes) + per_channel(b, rank)

    check_layer(module, definition, x, w.reshape(5, -1) if flat else w, b, **thnn_settings(axes))


@pytest.mark.parametrize("kind", ["Full", "FullDilated"])
@pytest.mark.parametrize("prefix", ["Spatial", "Volumetric"])
@given(st.data())
def test_transposed(prefix, kind, data):
    rank = 2 + (prefix == "Volumetric")
    axes = data.draw(axes_of(rank, dilated="Dilated" in kind))
    axes = [a._replace(pad=min(a.pad, a.kernel // 2), size=2 + a.size // 2) for a in axes]
    adj = min(max(a.stride, a.dilation) for a in axes) - 1

    def definition(x, w, b):
        return convolve_transposed(x, w, axes, adj) + per_channel(b, rank)

    given = tensors(axes, 2, (2, 5, *kernel_of(axes)), (5,))
    check_layer(f"{prefix}{kind}Convolution", definition, *given, **thnn_settings(axes, adj))


@given(axes_of(2, dilated=False))
def test_depthwise(axes):
    def definition(x, w, b):
        filters = w.swapaxes(0, 1).reshape(6, 1, *kernel_of(axes))
        return convolve(x, filters, axes, 3) + per_channel(b.T, 2)

    given = tensors(axes, 3, (2, 3, *kernel_of(axes)), (2, 3))
    check_layer("SpatialDepthWiseConvolution", definition, *given, **thnn_settings(axes))


@given(axes_of(2, padded=False, dilated=False))
def test_spatial_subsampling(axes):
    def definition(x, w, b):
        return windows(x, axes).sum((4, 5)) * per_channel(w, 2) + per_channel(b, 2)

    given = tensors(axes, 3, (3,), (3,))
    check_layer("SpatialSubSampling", definition, *given, **thnn_settings(axes))


@given(axes_of(1, padded=False, dilated=False))
@example([Axis(300, 3, 1)])
def test_temporal(axes):
    size, kernel = axes[0][:2]
    x, settings = signed(1, 3, size, 19), thnn_settings(axes)
    settings |= {"inputFrameSize": 19, "outputFrameSize": 23}

    def frames(x):
        return windows(x.swapaxes(1, 2), axes).transpose(0, 2, 3, 1)

    def convolution(x, w, b):
        return frames(x).reshape(3, -1, kernel * 19) @ w.T + b

    def subsampling(x, w, b):
        return frames(x).sum(2) * w + b

    w, b = signed(2, 23, kernel * 19), signed(3, 23)
    check_layer("TemporalConvolution", convolution, x, w, b, **settings)
    check_layer("TemporalSubSampling", subsampling, x, signed(2, 19), signed(3, 19), **settings)


def test_temporal_data_gradient_with_weights_that_are_packed():
    x, w, dy = signed(1, 3, 90, 21), signed(2, 70, 3 * 21), signed(3, 3, 44, 70)
    dx = run("TemporalConvolution_updateGradInput", input=x, gradOutput=dy, weight=w, kW=3, dW=2)
    expected = np.zeros_like(x)
    for tap, part in enumerate(np.split(dy @ w, 3, axis=2)):
        expected[:, tap : tap + 88 : 2] += part
    assert_close(dx.gradInput, expected)


@given(axes_of(1, dilated=False), st.booleans())
def test_row(axes, features_first):
    def arrange(x):
        return x if features_first else x.swapaxes(1, 2)

    def definition(x, w, b):
        return arrange(convolve(arrange(x), w, axes, 5) + b[:, None])

    x, w, b = tensors(axes, 5, (5, 1, axes[0].kernel), (5,))
    settings = thnn_settings(axes) | {"featFirst": features_first}
    check_layer("TemporalRowConvolution", definition, arrange(x), w, b, **settings)


@pytest.mark.parametrize("full", [False, True])
@given(axes_of(2, padded=False, dilated=False))
def test_connection_maps(full, axes):
    table = np.array([[0, 3], [2, 0], [0, 0], [2, 3], [2, 3]])

    def definition(x, w, b):
        dense = np.zeros((3, 4, *w.shape[1:]))
        np.add.at(dense, tuple(table.T), w)
        y = (
            convolve_transposed(x, dense, axes, 0)
            if full
            else convolve(x, dense.swapaxes(0, 1), axes)
        )
        return y + per_channel(b, 2)

    settings = thnn_settings(axes) | {"connTable": table * 1.0, "nInputPlane": 3, "nOutputPlane": 4}
    given = tensors(axes, 3, (5, *kernel_of(axes)), (4,))
    check_layer(f"Spatial{'Full' * full}ConvolutionMap", definition, *given, **settings)


@given(axes_of(2, dilated=False), st.sampled_from([1, 3, 35]))
def test_local(axes, batch):
    axes = [a._replace(size=min(a.size, a.kernel + 5)) for a in axes]
    x = signed(1, batch, 2, axes[0].size, axes[1].size)
    height, width = windows(x, axes).shape[2:4]

    def definition(x, w, b):
        return np.einsum("nchwij,hwocij->nohw", windows(x, axes), w) + b

    sizes = {"inputHeight": axes[0].size, "inputWidth": axes[1].size}
    sizes |= {"outputHeight": height, "outputWidth": width}
    w, b = signed(2, height, width, 3, 2, *kernel_of(axes)), signed(3, 3, height, width)
    check_layer("SpatialConvolutionLocal", definition, x, w, b, **thnn_settings(axes), **sizes)


@given(axes_of(2))
@example([Axis(120, 3, 1, 1), Axis(150, 2, 2)])
def test_unfolding_and_its_adjoint(axes):
    def unfold(x):
        view = windows(x, axes)
        return view.transpose(0, 1, 4, 5, 2, 3).reshape(len(x), -1, np.prod(view.shape[2:4]))

    (height, *_), (width, *_) = axes
    x, settings = signed(1, 2, 3, height, width), {}
    for letter, axis in zip("HW", axes, strict=True):
        settings |= {p + letter: v for p, v in zip(("k", "s", "pad", "d"), axis[1:], strict=True)}
    columns = run("Im2Col_updateOutput", input=x, **settings).output
    np.testing.assert_array_equal(columns, unfold(x))
    same = evaluate("Col2Im_updateGradInput", gradOutput=x, **settings).gradInput
    np.testing.assert_array_equal(same, columns)

    dy = signed(2, *columns.shape)
    dx = run(
        "Im2Col_updateGradInput", gradOutput=dy, inputHeight=height, inputWidth=width, **settings
    )
    assert_gradient(unfold, x, dx.gradInput, dy)
    same = evaluate(
        "Col2Im_updateOutput", input=dy, outputHeight=height, outputWidth=width, **settings
    )
    np.testing.assert_array_equal(same.output, dx.gradInput)
