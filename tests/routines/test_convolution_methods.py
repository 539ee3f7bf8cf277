"""Each method of convolution, forced wherever it can run, and how exact Winograd's is."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thnn
from tests.routines.convolution_reference import (
    Axis,
    axes_of,
    check_engine,
    convolve,
    convolve_transposed,
    per_channel,
    windows,
)
from tests.routines.harness import call_once, run
from tests.support import (
    CONVOLUTION_METHODS,
    ISAS,
    assert_close,
    signed,
    using_convolution,
    using_isa,
)

channels = st.sampled_from([1, 3, 8, 17, 35])
batches, groups = st.integers(1, 3), st.integers(1, 2)


def pieces_of(taps):
    """An axis whose filter has a phase of at least `taps`, with a stride or with a dilation."""

    @st.composite
    def axes(draw):
        stride, dilation = draw(st.sampled_from([(1, 1), (2, 1), (3, 1), (1, 2), (1, 3)]))
        kernel, pad = (taps - 1) * stride + draw(st.integers(1, 4)), draw(st.integers(0, 4))
        least = max(1, (kernel - 1) * dilation + 1 - 2 * pad)
        return Axis(least + draw(st.integers(0, 14)), kernel, stride, pad, dilation)

    return axes()


@pytest.mark.parametrize("method", ["patches", "scatter", "plain tiles"])
@given(data=st.data(), batch=batches, inputs=channels, outputs=channels, groups=groups)
def test_exact_methods(method, data, batch, inputs, outputs, groups):
    with using_convolution(method):
        check_engine(batch, inputs, outputs, groups, data.draw(st.integers(1, 3).flatmap(axes_of)))


@pytest.mark.parametrize("rank", [1, 2, 3])
@given(data=st.data(), batch=batches, inputs=st.sampled_from([1, 1, 1, 2, 17]), groups=channels)
def test_stencils(rank, data, batch, inputs, groups):
    with using_convolution("stencils"):
        check_engine(batch, inputs, data.draw(st.integers(1, 2)), groups, data.draw(axes_of(rank)))


@given(batches, channels, channels, groups, st.lists(st.integers(1, 9), min_size=1, max_size=3))
def test_products(batch, inputs, outputs, groups, sizes):
    with using_convolution("product"):
        check_engine(batch, inputs, outputs, groups, [Axis(size) for size in sizes])


@given(st.data(), st.sampled_from([m for m in CONVOLUTION_METHODS if "x" in m]), channels, channels)
def test_winograd(data, method, inputs, outputs):
    axes = [data.draw(pieces_of(int(taps))) for taps in method.split("x")]
    with using_convolution(method):
        check_engine(data.draw(batches), inputs, outputs, data.draw(groups), axes)


LARGE = {
    "few outputs as phases": ("3x3", 2, 19, 2, 2, [Axis(37, 9, 1, 4), Axis(22, 6, 1, 7)]),
    "few inputs as phases": ("1x2", 1, 1, 35, 1, [Axis(9, 3), Axis(70, 5, 1, 1)]),
    "few tiles and many filters": ("3x3", 2, 150, 135, 1, [Axis(7, 3, 1, 1)] * 2),
    "many tiles": ("3x3", 5, 20, 70, 1, [Axis(45, 3, 1, 1)] * 2),
    "deep inputs": ("3x3", 3, 530, 9, 1, [Axis(13, 3)] * 2),
    "wide rows": ("3x3", 1, 5, 6, 1, [Axis(9, 3, 1, 1), Axis(700, 3, 1, 1)]),
    "padding wider than a band": ("3x3", 1, 2, 3, 1, [Axis(3, 3, 1, 70)] * 2),
    "volume": ("3x3", 2, 18, 10, 1, [Axis(7, 3, 2, 2, 2), Axis(17, 3, 1, 1), Axis(9, 3, 1, 1)]),
    "phases in time": ("2x2", 1, 35, 20, 2, [Axis(5, 3, 2), *[Axis(6, 4, 2, 1)] * 2]),
    "skipped points": ("2x2", 2, 40, 70, 1, [Axis(23, 3, 2, 1)] * 2),
    "stem": ("4x4", 1, 3, 20, 1, [Axis(70, 7, 2, 3)] * 2),
    "five taps": ("5x5", 2, 20, 20, 1, [Axis(19, 5, 1, 2)] * 2),
    "wide dilation": ("1x3", 1, 9, 9, 1, [Axis(2000, 3, 1, 50, 50)]),
    "rows alone": ("4x1", 1, 9, 20, 1, [Axis(40, 4), Axis(9, 2, 1, 0, 4)]),
    "many taps": ("plain tiles", 1, 9, 17, 1, [Axis(12, 9, 1, 2)] * 2),
    "few pixels": ("plain tiles", 1, 150, 70, 1, [Axis(5, 3, 2, 1)] * 2),
    "many pixels": ("plain tiles", 1, 3, 20, 1, [Axis(30, 2, 3), Axis(900, 2, 2)]),
    "long row": ("stencils", 1, 1, 1, 3, [Axis(3001, 5, 2, 2)]),
    "blocks of groups": ("stencils", 2, 1, 1, 333, [Axis(17, 5, 1, 2)] * 2),
    "along pixels": ("stencils", 1, 1, 1, 512, [Axis(5, 3, 2, 1), Axis(27, 3, 2, 1)]),
    "inputs in lanes": ("stencils", 2, 35, 2, 1, [Axis(11, 3, 1, 1), Axis(19, 5, 2, 1)]),
    "slices of pixels": ("stencils", 3, 1, 1, 9, [Axis(150, 3, 1, 1)] * 2),
    "deep scatter": ("scatter", 1, 70, 530, 1, [Axis(9, 2, 2, 0, 3)] * 2),
    "deep product": ("product", 2, 530, 60, 1, [Axis(25)] * 2),
    "idle taps": ("plain tiles", 2, 5, 9, 1, [Axis(2, 7, 1, 3), Axis(1, 5, 2, 10, 5)]),
}


@pytest.mark.parametrize("name", LARGE)
def test_shapes_that_are_cut_up(name):
    method, *layer = LARGE[name]
    with using_convolution(method):
        check_engine(*layer)


@pytest.mark.parametrize("method", ["patches", "scatter", "plain tiles", "winograd"])
@pytest.mark.parametrize("outputs", [3, 35])
def test_a_transposed_convolution_starts_from_its_bias(method, outputs):
    axes = [Axis(5, 4, 3, 1), Axis(21, 2, 3)]
    x, w, b = signed(1, 2, 9, 5, 21), signed(2, 9, outputs, 4, 2), signed(3, outputs)
    settings = {"kH": 4, "kW": 2, "dH": 3, "dW": 3, "padH": 1, "padW": 0, "adjH": 2, "adjW": 2}
    with using_convolution(method):
        y = run("SpatialFullConvolution_updateOutput", input=x, weight=w, bias=b, **settings).output
    assert_close(y, convolve_transposed(x, w, axes, 2) + per_channel(b, 2))


@pytest.mark.parametrize("method", ["patches", "stencils", "scatter", "plain tiles"])
@pytest.mark.parametrize("inputs", [3, 35])
def test_an_infinite_gradient_reaches_only_the_inputs_that_it_meets(method, inputs):
    x, w, dy = signed(1, 2, inputs, 11, 12), signed(2, 4, inputs, 3, 5), signed(3, 2, 4, 6, 4)
    dy[1, 2, 4, 3] = np.inf
    settings = {"input": x, "stride": 2, "padding": (1, 0), "dilation": 1, "groups": 1}
    with using_convolution(method):
        dx = run("Convolution_updateGradInput", gradOutput=dy, weight=w, **settings).gradInput
    expected = np.zeros(x.shape, bool)
    expected[1, :, 7:10, 6:11] = True
    np.testing.assert_array_equal(~np.isfinite(dx), expected)


@pytest.mark.parametrize("method", ["patches", "stencils", "plain tiles"])
def test_an_infinity_reaches_only_the_results_that_depend_on_it(method):
    x, w, dy = signed(1, 2, 3, 11, 12), signed(2, 4, 3, 3, 5), signed(3, 2, 4, 6, 8)
    x[1, 2, 4, 11] = np.inf
    settings = {"input": x, "stride": (2, 1), "padding": (1, 0), "dilation": 1, "groups": 1}
    with using_convolution(method):
        y = run("Convolution_updateOutput", weight=w, **settings).output
        dw = run("Convolution_accGradParameters", gradOutput=dy, gradWeight=w, scale=1, **settings)
    assert np.argwhere(~np.isfinite(y)).tolist() == [[1, o, 2, 7] for o in range(4)]
    assert np.argwhere(~np.isfinite(dw.gradWeight)).tolist() == [[o, 2, 1, 4] for o in range(4)]


def all_passes(x, w, dy, axis, dtype):
    settings = {"stride": axis.stride, "padding": axis.pad, "dilation": axis.dilation, "groups": 1}
    calls = {
        "updateOutput": {"weight": w},
        "updateGradInput": {"weight": w, "gradOutput": dy},
        "accGradParameters": {"gradWeight": np.zeros_like(w), "gradOutput": dy, "scale": 1},
    }
    results = {}
    for phase, tensors in calls.items():
        results |= call_once(f"Convolution_{phase}", settings | tensors | {"input": x}, dtype)
    return results


@pytest.mark.parametrize(
    ("method", "batch", "channels", "axis"),
    [
        ("3x3", 8, 64, Axis(56, 3, 1, 1)),
        ("3x3", 2, 512, Axis(7, 3, 1, 1)),
        ("3x3", 1, 256, Axis(16, 5, 1, 2)),
        ("5x5", 1, 256, Axis(16, 5, 1, 2)),
        ("2x2", 4, 64, Axis(60, 4, 2, 1)),
        ("2x2", 2, 512, Axis(20, 3, 2, 1)),
        ("4x4", 1, 128, Axis(30, 7, 2, 3)),
    ],
)
def test_error_is_bounded(method, batch, channels, axis):
    axes = [axis] * 2
    x, w = (
        signed(1, batch, channels, axis.size, axis.size),
        signed(3, channels, channels, *[axis.kernel] * 2),
    )
    y = convolve(x, w, axes)
    dy = signed(2, *y.shape)
    spare = (axis.size + 2 * axis.pad - axis.kernel) % axis.stride
    exact = {
        "output": y,
        "gradInput": convolve_transposed(dy, w, [axis._replace(size=y.shape[2])] * 2, spare),
        "gradWeight": np.tensordot(dy, windows(x, axes), [(0, 2, 3), (0, 2, 3)]),
    }
    for isa, (dtype, bound) in product(ISAS, [(np.float32, 1e-5), (np.float64, 1e-13)]):
        with using_isa(isa), using_convolution(method):
            for key, got in all_passes(x, w, dy, axis, dtype).items():
                assert abs(got - exact[key]).max() <= bound * abs(exact[key]).max(), (key, isa)


@pytest.mark.parametrize(
    ("axis", "window"), [(Axis(24, 3, 1, 1), 9), (Axis(24, 5, 1, 2), 25), (Axis(60, 4, 2, 1), 4)]
)
def test_switching_it_off_keeps_a_nan_within_its_window(axis, window):
    x, w = signed(1, 4, 64, axis.size, axis.size), signed(2, 64, 64, axis.kernel, axis.kernel)
    x[1, 5, 11, 11] = np.nan
    dy = np.zeros((4, 64, *[axis.size // axis.stride] * 2))

    def spoilt_pixels():
        return np.isnan(all_passes(x, w, dy, axis, np.float32)["output"][:, 0]).sum()

    assert spoilt_pixels() > window
    thnn.set_fast_convolution(False)
    try:
        assert spoilt_pixels() == window
    finally:
        thnn.set_fast_convolution(True)
