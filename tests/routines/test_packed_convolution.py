"""Convolution on packed weights: both methods, any layout, and what is fused with it."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thnn
from tests.routines.convolution_reference import Axis, axes_of, convolve, per_channel
from tests.routines.harness import LAYOUTS, Fenced
from tests.support import ISAS, assert_close, signed, using_convolution, using_isa, using_threads
from thnn import backend

PLAIN, RELU, LEAKY_AND_CLIPPED = (1, -np.inf, np.inf), (1, 0, np.inf), (0.25, -2, 3)


def packing(x, w, *settings):
    packed = thnn.Tensor(dtype=x.dtype)
    backend.PackedConvolution_pack(x, packed, w, *settings)
    return np.asarray(packed)


def laid_out(value, layout, written=False):
    fence = Fenced(value, layout, written)
    return fence, fence.array


def check(batch, inputs, outputs, groups, axes, activation=LEAKY_AND_CLIPPED, added=True):
    sizes, kernel, *settings = *zip(*axes, strict=True), groups
    x, b = signed(1, batch, groups * inputs, *sizes), signed(3, groups * outputs)
    w = signed(2, groups * outputs, inputs, *kernel) / 2 ** np.round(np.log2(inputs) / 2)
    y = convolve(x, w, axes, groups)
    residual = signed(4, *y.shape)
    if added:
        y = y + per_channel(b, len(axes)) + residual
    expected = np.clip(np.where(y > 0, y, activation[0] * y), *activation[1:])

    def result(dtype, weight, packed, layouts):
        fence, output = laid_out(np.full(y.shape, np.nan, dtype), layouts[1], written=True)
        terms = (b.astype(dtype), laid_out(residual.astype(dtype), layouts[2])[1])
        backend.PackedConvolution_updateOutput(
            laid_out(x.astype(dtype), layouts[0])[1],
            *(output, weight, packed, *(terms if added else (None, None)), *settings, *activation),
        )
        assert fence.fence_intact()
        return output

    for turn, (isa, dtype) in enumerate(product(ISAS, (np.float32, np.float64))):
        with using_isa(isa):
            weight = Fenced(w.astype(dtype), LAYOUTS[turn % len(LAYOUTS)]).array
            packed = packing(x.astype(dtype), weight, *settings)
            assert packed.size
            with using_threads(1):
                serial = result(dtype, weight, packed, ["dense"] * 3)
            assert_close(serial, expected, f"output ({isa})")
            for threads, layouts in (2, ["channels last"] * 3), (7, np.roll(LAYOUTS, turn)):
                with using_threads(threads):
                    np.testing.assert_array_equal(result(dtype, weight, packed, layouts), serial)


batches, groups = st.integers(1, 3), st.integers(1, 2)
inputs, outputs = st.sampled_from([1, 3, 8, 17, 35]), st.sampled_from([25, 32, 47, 70])
activations = st.sampled_from([PLAIN, RELU, LEAKY_AND_CLIPPED])
planes = st.integers(1, 3).flatmap(axes_of)
three_taps = st.builds(
    lambda n, pad: Axis(max(n, 3 - 2 * pad), 3, 1, pad), st.integers(1, 21), st.integers(0, 4)
)


@given(batches, inputs, outputs, groups, planes, activations, st.booleans())
def test_direct_method(batch, inputs, outputs, groups, axes, activation, added):
    with using_convolution("direct"):
        check(batch, inputs, outputs, groups, axes, activation, added)


@given(batches, inputs, inputs, groups, st.tuples(three_taps, three_taps), activations)
def test_winograd(batch, inputs, outputs, groups, axes, activation):
    with using_convolution("winograd"):
        check(batch, inputs, outputs, groups, axes, activation)


LARGE = {
    "first layer": (2, 3, 64, 1, [Axis(70, 7, 2, 3)] * 2),
    "product": (2, 530, 70, 2, [Axis(9)] * 2),
    "subsampling": (3, 70, 135, 1, [Axis(15, 1, 2)] * 2),
    "one pixel of many": (2, 9, 30, 1, [Axis(3, 1, 1000)] * 2),
    "many small frames": (50, 20, 40, 1, [Axis(4, 3, 2, 1)] * 2),
    "deep inputs": (2, 300, 130, 1, [Axis(7, 3, 1, 1)] * 2),
    "few tiles and uneven panels": (1, 70, 200, 2, [Axis(9, 3, 1, 1)] * 2),
    "many tiles and uneven panels": (7, 70, 200, 1, [Axis(7, 3, 1, 1)] * 2),
    "wide rows": (1, 5, 26, 2, [Axis(5, 3, 1, 1), Axis(700, 3, 1, 1)]),
    "only padding in a patch": (1, 2, 30, 1, [Axis(3, 3, 1, 30)] * 2),
}


@pytest.mark.parametrize("name", LARGE)
def test_shapes_that_are_cut_up(name):
    axes = LARGE[name][-1]
    for method in ["direct", "winograd"] if axes[0].kernel > 1 else ["direct"]:
        with using_convolution(method):
            check(*LARGE[name])


@pytest.mark.parametrize("method", ["direct", "winograd"])
def test_a_packing_serves_other_sizes_and_outlasts_the_switch(method):
    x, w, y = signed(1, 9, 8, 5, 21), signed(2, 32, 8, 3, 3), thnn.Tensor(dtype=np.float64)
    with using_convolution(method):
        packed = packing(signed(1, 1, 8, 12, 12), w, 1, 1, 1, 1)
    backend.PackedConvolution_updateOutput(x, y, 0 * w, packed, None, None, 1, 1, 1, 1, *PLAIN)
    assert_close(y, convolve(x, w, [Axis(5, 3, 1, 1), Axis(21, 3, 1, 1)]))


@pytest.mark.parametrize("activation", [PLAIN, RELU, LEAKY_AND_CLIPPED])
def test_nan_passes_the_activation(activation, isa):
    x, w, y = signed(1, 1, 2, 3, 3), signed(2, 32, 2, 1, 1), np.empty((1, 32, 3, 3))
    x[0, 1, 2, 0] = np.nan
    packed = packing(x, w, 1, 0, 1, 1)
    backend.PackedConvolution_updateOutput(x, y, w, packed, None, None, 1, 0, 1, 1, *activation)
    assert (np.isnan(y) == np.isnan(x[:, 1:])).all()


@pytest.mark.parametrize(
    ("x", "w", "settings"),
    [
        ((1, 32, 9, 9), (32, 1, 5, 5), (1, 0, 1, 32)),
        ((1, 1, 70, 70), (32, 1, 65, 65), (1, 0, 1, 1)),
    ],
)
def test_what_is_not_worth_packing_is_refused_later(x, w, settings):
    x, w, y = signed(1, *x), signed(2, *w), thnn.Tensor(dtype=np.float64)
    packed = packing(x, w, *settings)
    assert packed.shape == (0,)
    with pytest.raises(ValueError, match="no packing of a weight"):
        backend.PackedConvolution_updateOutput(x, y, w, packed, None, None, *settings, *PLAIN)


def test_packing_for_an_output_beyond_the_limit_is_refused():
    with pytest.raises(ValueError, match="output cannot have shape"):
        packing(signed(1, 1, 8, 6, 6), signed(2, 32, 8, 3, 3), 1, 2**31 - 1, 1, 1)
