"""Convolution in a few lines of NumPy, and a check of a module's three passes against it."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from tests.routines.harness import ROUTINES, run
from tests.support import assert_close, assert_gradient, signed


class Axis(NamedTuple):
    size: int
    kernel: int = 1
    stride: int = 1
    pad: int = 0
    dilation: int = 1


def windows(x, axes):
    """Return `(N, C, *output sizes, *kernel)`."""
    padded = np.pad(x, [(0, 0), (0, 0), *((a.pad, a.pad) for a in axes)])
    reach = [(a.kernel - 1) * a.dilation + 1 for a in axes]
    view = sliding_window_view(padded, reach, tuple(range(2, x.ndim)))
    steps = [a.stride for a in axes] + [a.dilation for a in axes]
    return view[(..., *(slice(None, None, step) for step in steps))]


def convolve(x, w, axes, groups=1):
    rank = len(axes)
    taps = ([1, *range(2 + rank, 2 + 2 * rank)], range(1, 2 + rank))
    pairs = zip(np.split(windows(x, axes), groups, 1), np.split(w, groups), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*pair, taps) for pair in pairs], -1), -1, 1)


def convolve_transposed(x, w, axes, adj):
    """Spread the input out by the stride, and correlate it fully with the flipped filter."""
    sizes = [(a.size - 1) * a.stride + 1 + adj for a in axes]
    spread = np.zeros((*x.shape[:2], *sizes))
    spread[(..., *(slice(0, n - adj, a.stride) for n, a in zip(sizes, axes, strict=True)))] = x
    full = [a._replace(stride=1, pad=(a.kernel - 1) * a.dilation) for a in axes]
    y = convolve(spread, np.flip(w, tuple(range(2, w.ndim))).swapaxes(0, 1), full)
    return y[(..., *(slice(a.pad, -a.pad or None) for a in axes))]


def per_channel(b, rank):
    return b.reshape(-1, *[1] * rank)


@st.composite
def axes_of(draw, rank, padded=True, dilated=True):
    axes = []
    for _ in range(rank):
        kernel, stride = draw(st.integers(1, 4)), draw(st.integers(1, 3))
        pad = draw(st.integers(0, 3)) if padded else 0
        dilation = draw(st.integers(1, 3)) if dilated else 1
        least = max(1, (kernel - 1) * dilation + 1 - 2 * pad)
        size = least + draw(st.integers(0, (70, 20, 5)[rank - 1]))
        axes.append(Axis(size, kernel, stride, pad, dilation))
    return axes


def check_layer(module, definition, x, w, b, **settings):
    """Check all three passes of a module against `definition(x, w, b)`."""

    def phase(name, **tensors):
        name, offered = f"{module}_{name}", settings | tensors | {"input": x}
        return run(
            name, **{a.name: offered[a.name] for a in ROUTINES[name].arguments if a.name in offered}
        )

    y = phase("updateOutput", weight=w, bias=b).output
    assert_close(y, definition(x, w, b))
    dy = signed(7, *y.shape)
    dx = phase("updateGradInput", gradOutput=dy, weight=w).gradInput
    assert_gradient(lambda x: definition(x, w, b), x, dx, dy)
    sums = phase("accGradParameters", gradOutput=dy, gradWeight=w, gradBias=b, scale=0.5)
    assert_gradient(lambda w: definition(x, w, b), w, 2 * (sums.gradWeight - w), dy)
    assert_gradient(lambda b: definition(x, w, b), b, 2 * (sums.gradBias - b), dy)


def check_engine(batch, inputs, outputs, groups, axes):
    sizes, kernel, stride, padding, dilation = zip(*axes, strict=True)
    check_layer(
        "Convolution",
        lambda x, w, b: convolve(x, w, axes, groups) + per_channel(b, len(axes)),
        signed(1, batch, groups * inputs, *sizes),
        signed(2, groups * outputs, inputs, *kernel),
        signed(3, groups * outputs),
        **{"stride": stride, "padding": padding, "dilation": dilation, "groups": groups},
    )
