"""Reflection and replication padding against numpy.pad."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import thnn
from tests.routines.harness import evaluate, run
from tests.support import assert_gradient, signed

NAMES = ("pad_left", "pad_right", "pad_top", "pad_bottom", "pad_front", "pad_back")
RANKS = {1: "Temporal", 2: "Spatial", 3: "Volumetric"}
KINDS = {"reflect": "Reflection", "edge": "Replication"}


def padded(x, pads, mode):
    for axis, (before, after) in enumerate(pads, x.ndim - len(pads)):
        sources = np.pad(np.arange(x.shape[axis]), (max(before, 0), max(after, 0)), mode)
        x = x.take(sources[max(-before, 0) : len(sources) + min(after, 0)], axis)
    return x


@st.composite
def paddings(draw):
    mode = draw(st.sampled_from(list(KINDS)))
    sizes, pads = [], []
    for longest in (4, 9, 70)[-draw(st.integers(1, 2 if mode == "reflect" else 3)) :]:
        size = draw(st.integers(1, longest))
        most = size - 1 if mode == "reflect" else longest // 2
        before = draw(st.integers(1 - size - most, most))
        sizes.append(size)
        pads.append((before, draw(st.integers(1 - size - before, most))))
    return mode, (*draw(st.sampled_from([(1,), (5,), (2, 3)])), *sizes), pads


@given(paddings())
@example(("reflect", (3, 211, 4, 4), [(1, 1), (1, 1)]))
@example(("reflect", (1, 1, 530, 75), [(3, 40), (74, 2)]))
@example(("reflect", (1, 9001), [(9000, 5000)]))
@example(("reflect", (2, 5, 40), [(-6, 4), (39, -45)]))
@example(("edge", (2, 19, 23, 51), [(3, 3), (3, 3)]))
@example(("edge", (2, 3, 5, 9, 33), [(2, -1), (0, 4), (-2, 20)]))
@example(("edge", (2, 9, 70, 130), [(1, 2), (3, -1), (-5, -7)]))
@example(("edge", (11, 3), [(3000, 1500)]))
@example(("edge", (2, 40), [(-50, 30)]))
def test_padding(case):
    mode, shape, pads = case
    module = f"{RANKS[len(pads)]}{KINDS[mode]}Padding"
    settings = dict(zip(NAMES, (n for pair in pads[::-1] for n in pair), strict=False))
    x = signed(1, *shape)
    y = run(f"{module}_updateOutput", input=x, **settings).output
    np.testing.assert_array_equal(y, padded(x, pads, mode))
    dy = signed(2, *y.shape)
    dx = run(f"{module}_updateGradInput", input=x, gradOutput=dy, **settings).gradInput
    assert_gradient(lambda x: padded(x, pads, mode), x, dx, dy)


def test_special_values_stay_in_place():
    x = np.resize([np.nan, -0.0, np.inf, 1.0, -np.inf], (2, 37))
    settings = {"pad_left": 3, "pad_right": 2}
    y = run("TemporalReflectionPadding_updateOutput", input=x, **settings).output
    assert y.tobytes() == padded(x, [(3, 2)], "reflect").tobytes()
    dy = np.zeros_like(y)
    dy[0, 1] = np.nan
    dx = run("TemporalReflectionPadding_updateGradInput", input=x, gradOutput=dy, **settings)
    assert np.argwhere(dx.gradInput).tolist() == [[0, 2]]


def test_huge_padding_that_is_cropped_again():
    x, settings = signed(1, 2, 5), {"pad_left": 2**31 - 1, "pad_right": 1 - 2**31}
    y = evaluate("TemporalReplicationPadding_updateOutput", input=x, **settings).output
    np.testing.assert_array_equal(y, x[:, [0] * 5])
    dx = evaluate("TemporalReplicationPadding_updateGradInput", input=x, gradOutput=x, **settings)
    np.testing.assert_allclose(dx.gradInput, np.outer(x.sum(1), [1, 0, 0, 0, 0]))


@pytest.mark.parametrize(
    ("pads", "message"),
    [((0, 0, 0, 3), "pad_bottom is 3"), ((-2, -3, 0, 0), "pad_left is -2 and pad_right is -3")],
)
def test_refusals_name_the_setting(pads, message):
    with pytest.raises(ValueError, match=message):
        thnn.backend.SpatialReflectionPadding_updateOutput(
            signed(1, 2, 3, 5), thnn.Tensor(dtype=np.float64), *pads
        )
