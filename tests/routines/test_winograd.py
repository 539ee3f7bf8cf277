"""Winograd's method: that it is a convolution, how exact it is, and the switch for it."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thnn
from tests.routines.convolution_reference import Axis, check_engine
from tests.routines.harness import call_once
from tests.support import ISAS, signed, using_convolution, using_isa

axes = st.builds(
    lambda n, pad: Axis(max(n, 3 - 2 * pad), 3, 1, pad), st.integers(1, 21), st.integers(0, 4)
)
channels = st.sampled_from([1, 3, 8, 17, 35])


@given(st.integers(1, 3), channels, channels, st.integers(1, 2), axes, axes)
def test_any_small_shape(batch, inputs, outputs, groups, height, width):
    with using_convolution("winograd"):
        check_engine(batch, inputs, outputs, groups, [height, width])


LARGE = {
    "few tiles and many filters": (2, 150, 135, 1, [Axis(7, 3, 1, 1)] * 2),
    "many tiles": (5, 20, 70, 1, [Axis(45, 3, 1, 1)] * 2),
    "deep inputs": (3, 400, 9, 1, [Axis(13, 3)] * 2),
    "wide rows": (1, 5, 6, 1, [Axis(9, 3, 1, 1), Axis(700, 3, 1, 1)]),
    "padding wider than a band": (1, 2, 3, 1, [Axis(3, 3, 1, 70)] * 2),
    "volume": (2, 18, 10, 1, [Axis(7, 3, 2, 2, 2), Axis(17, 3, 1, 1), Axis(9, 3, 1, 1)]),
    "volume with few tiles": (1, 35, 40, 2, [Axis(3, 2), Axis(6, 3, 1, 1), Axis(6, 3, 1, 1)]),
}


@pytest.mark.parametrize("name", LARGE)
def test_shapes_that_are_cut_up(name):
    with using_convolution("winograd"):
        check_engine(*LARGE[name])


def all_passes(x, w, dy, dtype):
    settings = {"input": x, "stride": 1, "padding": 1, "dilation": 1, "groups": 1}
    calls = {
        "updateOutput": {"weight": w},
        "updateGradInput": {"weight": w, "gradOutput": dy},
        "accGradParameters": {"gradWeight": np.zeros_like(w), "gradOutput": dy, "scale": 1},
    }
    results = {}
    for phase, tensors in calls.items():
        results |= call_once(f"Convolution_{phase}", settings | tensors, dtype)
    return results


def exact_passes(x, w, dy):
    def windows(images):
        padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)])
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))

    def convolved(images, filters):
        return np.tensordot(filters, windows(images), [(1, 2, 3), (1, 4, 5)]).swapaxes(0, 1)

    return {
        "output": convolved(x, w),
        "gradInput": convolved(dy, w.swapaxes(0, 1)[..., ::-1, ::-1]),
        "gradWeight": np.tensordot(dy, windows(x), [(0, 2, 3), (0, 2, 3)]),
    }


@pytest.mark.parametrize(("batch", "channels", "side"), [(8, 64, 56), (4, 256, 14), (2, 512, 7)])
def test_error_is_bounded(batch, channels, side):
    x, dy = signed(1, batch, channels, side, side), signed(2, batch, channels, side, side)
    w = signed(3, channels, channels, 3, 3)
    exact = exact_passes(x, w, dy)
    for isa, (dtype, bound) in product(ISAS, [(np.float32, 1e-5), (np.float64, 1e-13)]):
        with using_isa(isa), using_convolution("winograd"):
            for key, got in all_passes(x, w, dy, dtype).items():
                assert abs(got - exact[key]).max() <= bound * abs(exact[key]).max(), (key, isa)


def test_switching_it_off_keeps_a_nan_within_its_window():
    x, w = signed(1, 4, 64, 24, 24), signed(2, 64, 64, 3, 3)
    x[1, 5, 9, 9] = np.nan

    def spoilt_pixels():
        return np.isnan(all_passes(x, w, x, np.float32)["output"][:, 0]).sum()

    assert spoilt_pixels() > 9
    thnn.set_fast_convolution(False)
    try:
        assert spoilt_pixels() == 9
    finally:
        thnn.set_fast_convolution(True)
