"""Pooling against its definitions, and its gradients against differences."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

import thnn
from tests.routines.harness import ROUTINES, evaluate, run
from tests.support import assert_close, assert_gradient, signed, using_threads

PREFIX = {2: "Spatial", 3: "Volumetric"}
leading = st.sampled_from([(1,), (3,), (2, 2), (3, 11)])


class Axis(NamedTuple):
    size: int
    kernel: int
    stride: int = 1
    pad: int = 0
    dilation: int = 1

    def windows(self, ceil):
        """Return the positions of each window's taps, padding included."""
        slack = self.size + 2 * self.pad - (self.kernel - 1) * self.dilation - 1
        count = (-(-slack // self.stride) if ceil else slack // self.stride) + 1
        starts = np.arange(count) * self.stride - self.pad
        return starts[starts < self.size, None] + np.arange(self.kernel) * self.dilation

    def is_valid(self, ceil):
        taps = self.windows(ceil)
        return len(taps) and ((taps >= 0) & (taps < self.size)).any(1).all()


@st.composite
def sliding_axes(draw, dilations):
    axes = []
    for longest in draw(st.sampled_from([(9, 40), (4, 5, 20)])):
        kernel = draw(st.integers(1, 5))
        bounds = (1, longest), (kernel, kernel), (1, 4), (0, kernel // 2), (1, dilations)
        axis = st.builds(Axis, *(st.integers(*pair) for pair in bounds))
        axes.append(draw(axis.filter(lambda a: a.is_valid(ceil=True))))
    return axes


def gather(x, windows, outside):
    """Return the taps of every window along one last axis, and their flat positions."""
    rank = len(windows)
    position, inside = 0, True
    for axis, (taps, size) in enumerate(zip(windows, x.shape[-rank:], strict=True)):
        shape = np.ones(2 * rank, int)
        shape[[axis, rank + axis]] = taps.shape
        taps = taps.reshape(shape)
        position, inside = position * size + taps, inside & (taps >= 0) & (taps < size)
    position = np.where(inside, position, -1).reshape(*position.shape[:rank], -1)
    values = x.reshape(*x.shape[:-rank], -1)[..., position]
    return np.where(position >= 0, values, outside), position


def maxima(x, windows):
    """Return the maxima, their flat positions, and the flat numbers of their taps."""
    values, position = gather(x, windows, -np.inf)
    best = values.max(-1, keepdims=True)
    tap = (((values == best) | np.isnan(values)) & (position >= 0)).argmax(-1)
    return best[..., 0], position[(*np.indices(position.shape[:-1]), tap)], tap


def call(routine, way=run, **offered):
    return way(routine, **{a.name: offered[a.name] for a in ROUTINES[routine].arguments
                           if a.name in offered})  # fmt: skip


def spell(axes, ceil=False):
    settings = {"ceil_mode": ceil, "ceilMode": ceil}
    for letter, axis in zip("THW"[-len(axes) :], axes, strict=True):
        values = (axis.size, axis.kernel, axis.stride, axis.pad, axis.pad, axis.dilation)
        for name, value in zip(("o", "k", "d", "p", "pad", "dilation"), values, strict=True):
            settings[name + letter] = value
    return settings


def distinct(*shape):
    """Return values so far apart that a small step changes no maximum."""
    count = np.prod(shape)
    return (np.random.default_rng(1).permutation(count).reshape(shape) - count // 2) / 1024


def check_both_passes(module, definition, x, **settings):
    results = call(f"{module}_updateOutput", input=x, **settings)
    assert_close(results.output, definition(x))
    dy = signed(2, *results.output.shape)
    backward = call(
        f"{module}_updateGradInput", input=x, gradOutput=dy, **vars(results), **settings
    )
    assert_gradient(definition, x, backward.gradInput, dy)
    return results


def sliding_examples(test):
    """Add shapes that reach threads, chained rows, sparse strips and wide windows."""
    for lead, axes in [
        ((1,), [Axis(150, 3, 2, 1), Axis(301, 3, 2, 1)]),
        ((7, 99), [Axis(8, 2, 2), Axis(8, 2, 2)]),
        ((3, 400), [Axis(7, 7), Axis(7, 7)]),
        ((2,), [Axis(5, 2), Axis(150, 70, 40, 9)]),
        ((2,), [Axis(5, 1, 2), Axis(150, 2, 37)]),
        ((9,), [Axis(9, 2, 2), Axis(15, 2, 2, 1), Axis(41, 2, 2)]),
        ((2,), [Axis(5, 2), Axis(4, 4), Axis(9, 9)]),
    ]:
        test = example(lead=lead, axes=axes, ceil=True)(test)
    return test


@given(
    axes=sliding_axes(dilations=1).map(lambda axes: axes[-2:]),
    channels=st.sampled_from([1, 5, 16, 39]),
    ceil=st.booleans(),
)
@example(axes=[Axis(60, 3, 2, 1), Axis(61, 3, 2, 1)], channels=64, ceil=False)
def test_max_pooling_with_channels_last(axes, channels, ceil):
    assume(all(axis.is_valid(ceil) for axis in axes))
    x = signed(1, 2, channels, *(axis.size for axis in axes))
    x[x > 2], x[x < -1] = np.nan, -np.inf
    pixels = x.transpose(0, 2, 3, 1)
    y = call("ChannelsLastMaxPooling_updateOutput", input=pixels, **spell(axes, ceil)).output
    assert_close(y.transpose(0, 3, 1, 2), maxima(x, [axis.windows(ceil) for axis in axes])[0])


def expected_indices(x, axes, ceil):
    _, position, tap = maxima(x, [axis.windows(ceil) for axis in axes])
    if len(axes) == 2:
        return position
    t, h, w = np.unravel_index(tap, [axis.kernel for axis in axes])
    return t | h << 8 | w << 16


@given(lead=leading, axes=sliding_axes(dilations=3), ceil=st.booleans())
@sliding_examples
def test_sliding_maxima(lead, axes, ceil):
    assume(all(axis.is_valid(ceil) for axis in axes))
    dilated = any(axis.dilation > 1 for axis in axes)
    module = PREFIX[len(axes)] + "Dilated" * dilated + "MaxPooling"
    x, windows = distinct(*lead, *(a.size for a in axes)), [a.windows(ceil) for a in axes]
    results = check_both_passes(module, lambda x: maxima(x, windows)[0], x, **spell(axes, ceil))
    assert_close(results.indices, expected_indices(x, axes, ceil))


@given(lead=leading, axes=sliding_axes(dilations=2), ceil=st.just(True))
@sliding_examples
def test_first_maximum_or_nan_wins(lead, axes, ceil):
    values, odds = [-np.inf, 1, np.inf, np.nan], [0.8, 0.15, 0.03, 0.02]
    x = np.random.default_rng(1).choice(values, (*lead, *(a.size for a in axes)), p=odds)
    name = f"{PREFIX[len(axes)]}DilatedMaxPooling_updateOutput"
    results = call(name, input=x, **spell(axes, ceil))
    assert_close(results.output, maxima(x, [axis.windows(ceil) for axis in axes])[0])
    assert_close(results.indices, expected_indices(x, axes, ceil))


@pytest.mark.parametrize("padding", [False, True])
@given(lead=leading, axes=sliding_axes(dilations=1), ceil=st.booleans())
@sliding_examples
def test_sliding_averages(padding, lead, axes, ceil):
    assume(all(axis.is_valid(ceil) for axis in axes))
    windows, divisor = [axis.windows(ceil) for axis in axes], 1
    for axis, taps in zip(axes, windows, strict=True):
        margin = axis.pad * padding
        counted = (taps >= -margin) & (taps < axis.size + margin)
        divisor = np.multiply.outer(divisor, counted.sum(1))
    check_both_passes(
        f"{PREFIX[len(axes)]}AveragePooling",
        lambda x: gather(x, windows, 0)[0].sum(-1) / divisor,
        signed(1, *lead, *(axis.size for axis in axes)),
        count_include_pad=padding,
        **spell(axes, ceil),
    )


def adaptive_windows(size, count):
    first, end = np.arange(count) * size // count, -(-np.arange(1, count + 1) * size // count)
    taps = first[:, None] + np.arange((end - first).max())
    return np.where(taps < end[:, None], taps, -1)


@given(lead=leading, sizes=st.lists(st.tuples(*[st.integers(1, 9)] * 2), min_size=2, max_size=3))
@example(lead=(3, 9), sizes=[(40, 17), (70, 33)])
@example(lead=(2,), sizes=[(5, 2), (200, 3)])
@example(lead=(2,), sizes=[(2, 5), (3, 200)])
def test_adaptive(lead, sizes):
    x, prefix = distinct(*lead, *(size for size, _ in sizes)), PREFIX[len(sizes)]
    windows = [adaptive_windows(*pair) for pair in sizes]
    settings = {f"osize{a}": n for a, (_, n) in zip("WHT", sizes[::-1], strict=False)}
    module = f"{prefix}AdaptiveMaxPooling"
    results = check_both_passes(module, lambda x: maxima(x, windows)[0], x, **settings)
    assert_close(results.indices, maxima(x, windows)[1])
    module = f"{prefix}AdaptiveAveragePooling"
    check_both_passes(
        module, lambda x: np.nanmean(gather(x, windows, np.nan)[0], -1), x, **settings
    )


def fractional_windows(count, kernel, spare, sample):
    last = count - 1 + spare
    stride = last / max(count - 1, 1)
    starts = np.floor((np.arange(count - 1) + sample) * stride) - np.floor(sample * stride)
    return np.append(starts, last).astype(int)[:, None] + np.arange(kernel)


spreads = st.tuples(st.integers(1, 6), st.integers(1, 3), st.integers(0, 6))


@given(axes=st.lists(spreads, min_size=2, max_size=3))
@example(axes=[(60, 2, 31), (75, 3, 40)])
@example(axes=[(2, 2, 1), (9, 2, 300)])
def test_fractional(axes):
    rank = len(axes)
    x = distinct(1, 3, *(sum(axis) - 1 for axis in axes))
    samples = np.random.default_rng(3).random((1, 3, rank), np.float32).astype(float)
    grids = [
        [fractional_windows(*axis, u) for axis, u in zip(axes, plane[::-1], strict=True)]
        for plane in samples[0]
    ]

    def definition(x, result=0):
        return np.array([[maxima(x[0, i], grid)[result] for i, grid in enumerate(grids)]])

    settings = {"randomSamples": samples}
    for letter, (count, kernel, _) in zip("HWT", axes, strict=False):
        settings |= {f"output{letter}": count, f"k{letter}": kernel, f"poolSize{letter}": kernel}
    results = check_both_passes(f"{PREFIX[rank]}FractionalMaxPooling", definition, x, **settings)
    assert_close(results.indices, definition(x, 1))


@given(
    features=st.integers(1, 20), kW=st.integers(1, 5), dW=st.integers(1, 4), spare=st.integers(0, 9)
)
@example(features=131, kW=3, dW=2, spare=200)
@example(features=1, kW=300, dW=90, spare=400)
def test_temporal(features, kW, dW, spare):
    x = distinct(3, kW + spare, features)
    taps = Axis(kW + spare, kW, dW).windows(ceil=False)
    results = check_both_passes("TemporalMaxPooling", lambda x: x[:, taps].max(2), x, kW=kW, dW=dW)
    assert_close(results.indices, x[:, taps].argmax(2))


@pytest.mark.parametrize("power", [2, 3.5])
@given(
    inner=st.lists(st.integers(1, 6), max_size=2), width=st.integers(1, 5), stride=st.integers(1, 5)
)
@example(inner=[31, 33], width=3, stride=2)
def test_feature_norms(power, inner, width, stride):
    x, taps = abs(signed(1, 2, 11, *inner)) + 0.125, Axis(11, width, stride).windows(ceil=False)
    settings = {"power": power, "width": width, "stride": stride, "batchMode": True}
    check_both_passes(
        "FeatureLPPooling", lambda x: (x[:, taps] ** power).sum(2) ** (1 / power), x, **settings
    )


@given(lead=leading, axes=sliding_axes(dilations=1), ceil=st.just(True))
@sliding_examples
def test_unpooling(lead, axes, ceil):
    rank, x = len(axes), distinct(*lead, *(axis.size for axis in axes))
    position = maxima(x, [axis.windows(ceil) for axis in axes])[1]
    flat, values, dy = position.reshape(*lead, -1), signed(1, *position.shape), signed(2, *x.shape)
    expected = np.zeros(x.shape)
    np.put_along_axis(expected.reshape(*lead, -1), flat, values.reshape(flat.shape), -1)

    settings = spell(axes) | {"oheight": x.shape[-2], "owidth": x.shape[-1]}
    settings |= {"input": values, "indices": expected_indices(x, axes, ceil)}
    assert_close(call(f"{PREFIX[rank]}MaxUnpooling_updateOutput", **settings).output, expected)
    dx = call(f"{PREFIX[rank]}MaxUnpooling_updateGradInput", gradOutput=dy, **settings).gradInput
    assert_close(dx, np.take_along_axis(dy.reshape(*lead, -1), flat, -1).reshape(values.shape))


@pytest.mark.parametrize("rank", PREFIX)
@pytest.mark.parametrize("place", [0, 30011, -1])
def test_one_bad_index_among_many(isa, rank, place):
    axes = [Axis(18, 2, 2, 1)] * rank
    x, settings = np.zeros((10 ** (5 - rank), *[18] * rank)), spell(axes)
    pooled = call(f"{PREFIX[rank]}MaxPooling_updateOutput", evaluate, input=x, **settings)
    # The packed ones name the padding at the first window, the last, or a third tap.
    wrong = {0: 1 | 1 << 8, 30011: 2 << 8, -1: 1 << 16}[place] if rank == 3 else 18 * 18
    pooled.indices.flat[place] = wrong
    settings |= {"input": x, "gradOutput": pooled.output, "indices": pooled.indices}
    message = f"indices holds {wrong} at flat position {place % pooled.indices.size},"
    with using_threads(7), pytest.raises(IndexError, match=message):
        call(f"{PREFIX[rank]}MaxPooling_updateGradInput", evaluate, **settings)


def test_huge_kernels_visit_only_the_input():
    x, kernel = distinct(2, 3, 5), 2**31 - 1
    settings = spell([Axis(size, kernel, 1, kernel // 2) for size in (3, 5)])
    largest = call("SpatialMaxPooling_updateOutput", input=x, **settings).output
    assert_close(largest, x.max((1, 2), keepdims=True) + np.zeros(x.shape))
    check_both_passes(
        "SpatialAveragePooling",
        lambda x: x.mean((1, 2), keepdims=True) + np.zeros(x.shape),
        x,
        count_include_pad=False,
        **settings,
    )


def test_window_that_misses_the_input():
    settings = spell([Axis(3, 1), Axis(1, 2, 1, 1, 2)])
    with pytest.raises(ValueError, match="dilationW is 2, which puts every tap"):
        call("SpatialDilatedMaxPooling_updateOutput", input=np.ones((1, 3, 1)), **settings)


def test_limit_of_a_plane():
    huge = np.broadcast_to(1.0, (1, 2**16, 2**15))
    with pytest.raises(ValueError, match=r"over 2\*\*31 - 1 elements"):
        thnn.backend.SpatialAdaptiveAveragePooling_updateOutput(huge, np.empty((1, 1, 1)), 1, 1)


@pytest.mark.parametrize("sample", [-0.5, 1.5, np.nan])
def test_samples_out_of_range(sample):
    settings = {"outputW": 2, "outputH": 2, "kW": 2, "kH": 2, "input": np.ones((1, 5, 5))}
    samples = np.array([[[0.5, sample]]])
    with pytest.raises(ValueError, match="randomSamples holds"):
        call("SpatialFractionalMaxPooling_updateOutput", randomSamples=samples, **settings)
