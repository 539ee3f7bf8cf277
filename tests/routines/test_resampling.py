"""Upsampling and the grid samplers against their definitions."""

from itertools import product

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import thnn
from tests.routines.harness import run
from tests.support import assert_close, assert_gradient, signed

RANKS = {1: "Temporal", 2: "Spatial", 3: "Volumetric"}
LINEAR = {1: "Linear", 2: "Bilinear", 3: "Trilinear"}

lengths = st.tuples(st.integers(1, 4), st.integers(1, 9), st.integers(1, 50))
batches = st.tuples(st.integers(1, 2), st.integers(1, 5))


def repeated(x, rank, factor):
    for axis in range(-rank, 0):
        x = x.repeat(factor, axis)
    return x


def stretched(x, sizes):
    for axis, size in enumerate(sizes, 2):
        n = x.shape[axis]
        at = np.linspace(0, n - 1, size)
        low = at.astype(int)
        x = np.moveaxis(x, axis, -1)
        x = x[..., low] * (1 - (at - low)) + x[..., np.minimum(low + 1, n - 1)] * (at - low)
        x = np.moveaxis(x, -1, axis)
    return x


def sampled(x, grid, border):
    sizes = np.array(x.shape[2:])
    at = (grid[..., ::-1] + 1) / 2 * (sizes - 1)
    sample = np.indices(grid.shape[:-1])[0]
    total = 0
    for corner in product((0, 1), repeat=len(sizes)):
        pixel = np.floor(at) + corner
        nearest = np.clip(pixel, 0, sizes - 1).astype(int)
        weight = (1 - abs(at - pixel)).prod(-1) * (border | (pixel == nearest).all(-1))
        values = np.moveaxis(x, 1, -1)[(sample, *np.moveaxis(nearest, -1, 0))]
        total = total + weight[..., None] * values
    return np.moveaxis(total, -1, 1)


@given(st.integers(1, 3), batches | st.just((3,)), lengths, st.integers(1, 4))
@example(2, (2, 301), (4, 4), 2)
@example(2, (1, 1), (270, 67), 2)
@example(2, (3, 7), (21, 17), 3)
@example(1, (1,), (20011,), 3)
@example(1, (9,), (3,), 1500)
@example(3, (2,), (3, 2, 5), 17)
def test_nearest(rank, lead, sizes, factor):
    module, x = f"{RANKS[rank]}UpSamplingNearest", signed(1, *lead, *sizes[-rank:])
    y = run(f"{module}_updateOutput", input=x, scale_factor=factor).output
    np.testing.assert_array_equal(y, repeated(x, rank, factor))
    dy = signed(2, *y.shape)
    dx = run(f"{module}_updateGradInput", input=x, gradOutput=dy, scale_factor=factor).gradInput
    assert_gradient(lambda x: repeated(x, rank, factor), x, dx, dy)


@given(st.integers(1, 3), batches, lengths, lengths)
@example(2, (2, 301), (4, 4), (7, 8))
@example(2, (1, 3), (33, 33), (129, 257))
@example(2, (1, 1), (600, 70), (520, 31))
@example(1, (1, 2), (9001,), (20011,))
@example(1, (2, 3), (30011,), (7,))
@example(1, (2, 5), (2,), (3001,))
@example(3, (1, 5), (5, 9, 20), (11, 17, 41))
def test_linear(rank, lead, old, new):
    module = f"{RANKS[rank]}UpSampling{LINEAR[rank]}"
    x, new, axes = signed(1, *lead, *old[-rank:]), new[-rank:], "THW"[-rank:]
    settings = {f"osize{axis}": n for axis, n in zip(axes, new, strict=True)}
    y = run(f"{module}_updateOutput", input=x, **settings).output
    assert_close(y, stretched(x, new))
    settings |= {f"isize{axis}": n for axis, n in zip("BC" + axes, x.shape, strict=True)}
    dy = signed(2, *y.shape)
    dx = run(f"{module}_updateGradInput", gradOutput=dy, **settings).gradInput
    assert_gradient(lambda x: stretched(x, new), x, dx, dy)


def test_infinity_reaches_only_the_outputs_that_weigh_it():
    x = np.zeros((1, 1, 3, 20))
    x[0, 0, 1, 5] = np.inf
    expected = np.zeros((1, 1, 5, 39))
    expected[0, 0, 1:4, 9:12] = np.inf
    y = run("SpatialUpSamplingBilinear_updateOutput", input=x, osizeH=5, osizeW=39).output
    np.testing.assert_array_equal(y, expected)


@given(st.integers(2, 3), batches, lengths, lengths, st.booleans())
@example(2, (1, 7), (30, 41), (37, 45), False)
@example(3, (3, 2), (5, 6, 7), (7, 9, 11), True)
def test_grid_sampler(rank, lead, sizes, points, border):
    module = f"{RANKS[rank]}GridSamplerBilinear"
    x, grid = signed(1, *lead, *sizes[-rank:]), signed(2, lead[0], *points[-rank:], rank)
    settings = {"input": x, "grid": grid, "padding_mode": int(border)}
    y = run(f"{module}_updateOutput", **settings).output
    assert_close(y, sampled(x, grid, border))
    dy = signed(3, *y.shape)
    got = run(f"{module}_updateGradInput", gradOutput=dy, **settings)
    assert_gradient(lambda x: sampled(x, grid, border), x, got.gradInput, dy)
    assert_gradient(lambda grid: sampled(x, grid, border), grid, got.gradGrid, dy, step=1e-8)


@pytest.mark.parametrize("border", [False, True])
@pytest.mark.parametrize("rank", [2, 3])
def test_coordinates_that_are_not_finite(rank, border):
    module, x = f"{RANKS[rank]}GridSamplerBilinear", signed(1, 1, 2, *(3, 4, 5)[-rank:])
    points = list(product([np.inf, -np.inf, 2.0**100, 0.25, np.nan], repeat=rank))
    grid = np.reshape(points, (1, *[5] * rank, rank))
    settings = {"input": x, "padding_mode": int(border)}
    tame, lost = np.nan_to_num(grid.clip(-9, 9)), np.isnan(grid).any(-1)[:, None]
    y = run(f"{module}_updateOutput", grid=grid, **settings).output
    assert_close(y, np.where(lost, np.nan, sampled(x, tame, border)))

    settings["gradOutput"] = signed(2, *y.shape)
    got = run(f"{module}_updateGradInput", grid=grid, **settings)
    expected = run(f"{module}_updateGradInput", grid=tame, **settings)
    assert_close(got.gradGrid[~lost[:, 0]], expected.gradGrid[~lost[:, 0]])
    assert np.isnan(got.gradInput).any() == border


def test_a_channel_too_large_to_sample_is_refused():
    x, output = np.broadcast_to(0.0, (1, 1, 2**15, 2**15 + 1)), np.zeros((1, 1, 1, 1))
    with pytest.raises(ValueError, match=r"at most 2\*\*30 elements"):
        thnn.backend.SpatialGridSamplerBilinear_updateOutput(x, np.zeros((1, 1, 1, 2)), output, 0)
