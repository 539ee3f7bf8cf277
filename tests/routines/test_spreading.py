"""The data gradient that spreads pixels over channels-last rows, forced wherever it can run."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.routines.convolution_reference import (
    Axis,
    axes_of,
    convolve,
    convolve_transposed,
    per_channel,
)
from tests.routines.harness import run
from tests.support import assert_close, assert_gradient, signed, using_convolution

channels = st.sampled_from([1, 3, 7, 16, 35])


@pytest.fixture(autouse=True)
def spreading():
    with using_convolution("spread"):
        yield


def check(batch, inputs, outputs, groups, axes):
    sizes, kernel, stride, padding, _ = zip(*axes, strict=True)
    x, w = signed(1, batch, groups * inputs, *sizes), signed(2, groups * outputs, inputs, *kernel)
    dy = signed(3, *convolve(x, w, axes, groups).shape)
    settings = {"stride": stride, "padding": padding, "dilation": 1, "groups": groups}
    dx = run("Convolution_updateGradInput", input=x, gradOutput=dy, weight=w, **settings).gradInput
    assert_gradient(lambda x: convolve(x, w, axes, groups), x, dx, dy)


@pytest.mark.parametrize("rank", [1, 2])
@given(data=st.data(), batch=st.integers(1, 3), inputs=channels, outputs=channels)
def test_any_small_shape(rank, data, batch, inputs, outputs):
    axes = data.draw(axes_of(rank, dilated=False))
    check(batch, inputs, outputs, data.draw(st.integers(1, 2)), axes)


LARGE = {
    "blocks of channels": (1, 75, 130, 2, [Axis(6, 5, 1, 1), Axis(7, 4, 2, 1)]),
    "bands of rows": (1, 3, 40, 1, [Axis(101, 7, 2, 3), Axis(90, 7, 2, 3)]),
    "pieces of a long row": (1, 5, 4, 1, [Axis(9001, 5, 3, 2)]),
    "pieces that no output reaches": (1, 4, 3, 1, [Axis(5, 1, 2), Axis(4100, 2500, 2000)]),
    "many frames": (50, 16, 8, 1, [Axis(3), Axis(12, 5), Axis(12, 5)]),
    "1x1 with joined rows": (2, 40, 50, 1, [Axis(70)] * 2),
    "padding beyond the filter": (2, 6, 5, 1, [Axis(9, 3, 2, 8)] * 2),
}


@pytest.mark.parametrize("name", LARGE)
def test_shapes_that_are_cut_up(name):
    check(*LARGE[name])


def test_a_transposed_convolution_starts_from_its_bias():
    axes = [Axis(5, 4, 3, 1), Axis(21, 3, 3)]
    x, w, b = signed(1, 2, 9, 5, 21), signed(2, 9, 19, 4, 3), signed(3, 19)
    settings = {"kH": 4, "kW": 3, "dH": 3, "dW": 3, "padH": 1, "padW": 0, "adjH": 2, "adjW": 2}
    y = run("SpatialFullConvolution_updateOutput", input=x, weight=w, bias=b, **settings).output
    assert_close(y, convolve_transposed(x, w, axes, 2) + per_channel(b, 2))


def test_an_infinity_reaches_only_the_results_that_depend_on_it():
    x, w, dy = signed(1, 2, 3, 11, 12), signed(2, 4, 3, 3, 5), signed(3, 2, 4, 6, 8)
    dy[1, 2, 4, 7] = np.inf
    settings = {"stride": (2, 1), "padding": (1, 0), "dilation": 1, "groups": 1}
    dx = run("Convolution_updateGradInput", input=x, gradOutput=dy, weight=w, **settings).gradInput
    expected = np.zeros(x.shape, bool)
    expected[1, :, 7:10, 7:12] = True
    np.testing.assert_array_equal(~np.isfinite(dx), expected)
