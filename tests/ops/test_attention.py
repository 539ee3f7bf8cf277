"""Attention against the whole matrix of scores."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support import assert_close, signed, using_threads
from thnn import ops
from thnn.autograd import vjp


def spelled_out(query, key, value, mask=0.0, *, scale=None, causal=False):
    scores = query @ ops.transpose(key, axes=(*range(key.ndim - 2), -1, -2))
    scores = scores * (query.shape[-1] ** -0.5 if scale is None else scale) + mask
    if causal:
        scores = scores + np.where(np.tri(*scores.shape[-2:]), 0, -np.inf)
    return ops.softmax(scores) @ value


lengths = st.integers(1, 70)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("mask", [None, (1,), "keys", "all"])
@pytest.mark.parametrize(
    ("L", "S", "D", "E"), [(1, 1, 1, 1), (1, 450, 9, 33), (197, 197, 16, 7), (290, 5, 3, 70)]
)
def test_both_passes(L, S, D, E, mask, causal, isa, dtype):
    shapes = [(2, 3, L, D), (2, 1, S, D), (3, S, E)]
    shapes += [{"keys": (2, 1, 1, S), "all": (3, L, S)}.get(mask, mask)] if mask else []
    arrays = [signed(n, *shape) for n, shape in enumerate(shapes)]
    y, pullback = vjp(
        lambda *a: ops.attention(*a, causal=causal), *(x.astype(dtype) for x in arrays)
    )
    expected, expected_pullback = vjp(lambda *a: spelled_out(*a, causal=causal), *arrays)
    assert_close(y, expected)
    dy = signed(9, *y.shape)
    count = 3 if mask == (1,) else 4  # the gradient of a constant mask is rounding errors alone
    for pair in list(zip(pullback(dy), expected_pullback(dy), strict=True))[:count]:
        assert_close(*pair)


@given(L=lengths, S=lengths, D=lengths, E=lengths, layout=st.permutations(range(4)))
@example(L=300, S=400, D=40, E=40, layout=[0, 2, 1, 3])
def test_layouts_and_threads_change_no_bits(L, S, D, E, layout):
    arrays = [signed(n, 2, 3, *s) for n, s in enumerate([(L, D), (S, D), (S, E), (L, S)])]
    with using_threads(1):
        expected = ops.attention(*arrays, scale=-0.25)
    assert_close(expected, spelled_out(*arrays, scale=-0.25))
    moved = [
        np.flip(np.flip(x).transpose(layout).copy().transpose(np.argsort(layout))) for x in arrays
    ]
    with using_threads(3):
        np.testing.assert_array_equal(ops.attention(*moved, scale=-0.25), expected)


@pytest.mark.parametrize("kind", [bool, np.int64, float])
def test_a_query_that_sees_no_key_gives_zeros(kind):
    arrays = [signed(n, 300, 4) for n in range(3)]
    sees = signed(3, 300, 300) > 0
    sees[1], sees[2, :250] = False, False
    mask = np.where(sees, 0, -np.inf) if kind is float else sees.astype(kind)
    y, pullback = vjp(lambda *a: ops.attention(*a, mask), *arrays)
    others = np.arange(300) != 1
    expected, expected_pullback = vjp(
        lambda q, k, v: spelled_out(q[others], k, v, np.where(sees, 0, -np.inf)[others]), *arrays
    )
    assert not y[1].any()
    assert_close(y[others], expected)
    for pair in zip(
        pullback(np.ones_like(y)), expected_pullback(np.ones_like(expected)), strict=True
    ):
        assert_close(*pair)


def test_extreme_scores(isa, dtype):
    query, key, value = (signed(n, 400, 2).astype(dtype) for n in range(3))
    best = (query.astype(float) @ key.T).argmax(1)
    assert_close(ops.attention(query, key, value, scale=1e12), value[best])
    lowest = np.full(400, np.finfo(dtype).min)
    assert_close(ops.attention(query, key, value, lowest), np.tile(value.mean(0), (400, 1)))
    key[399, 0] = np.nan
    assert np.isnan(ops.attention(query, key, value)).all()
    assert np.isnan(ops.attention(query, key, value, causal=True)).any(1).nonzero()[0] == [399]


@pytest.mark.parametrize(("L", "S", "D", "E"), 3 - 3 * np.eye(4, dtype=int))
def test_empty_axes(L, S, D, E):
    arrays = np.ones((L, D)), np.ones((S, D)), np.ones((S, E))
    y, pullback = vjp(ops.attention, *arrays)
    assert_close(y, np.full((L, E), float(S > 0)))
    assert [g.shape for g in pullback(y)] == [x.shape for x in arrays]


def test_neither_pass_holds_all_scores():
    x = signed(0, 4096, 8).astype(np.float32)
    tracemalloc.start()
    y, pullback = vjp(lambda x: ops.attention(x, x, x, causal=True), x)
    pullback(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4096 * 4096 * 4 / 2


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(4,), (5, 4), (5, 2)], r"expected \(..., L, D\)"),
        ([(3, 4), (5, 3), (5, 2)], r"expected \(..., L, D\)"),
        ([(3, 4), (5, 4), (6, 2)], r"expected \(..., L, D\)"),
        ([(2, 3, 4), (3, 5, 4), (5, 2)], "do not broadcast"),
        ([(3, 4), (5, 4), (5, 2), (5, 3)], r"broadcasts to \(3, 5\)"),
        ([(3, 4), (5, 4), (5, 2), (2, 3, 5)], r"broadcasts to \(3, 5\)"),
    ],
)
def test_shapes_that_do_not_fit(shapes, message):
    with pytest.raises(ValueError, match=message):
        ops.attention(*map(np.zeros, shapes))
