"""What the passes make of a training graph, and that it still gives the eager gradients."""

import numpy as np
import pytest

from tests.graph.test_random_networks import WIDTHS, Builder
from tests.support import assert_close, signed, using_threads
from thnn import ops
from thnn.autograd import vjp
from thnn.graph._inner import Passes, Recording

IMAGES = 3, 32, 6, 5


def planned(function, x, weights):
    """Return the passes of `function(x, *weights)`, and the arrays that gradients are added to."""
    recording = Recording()
    traced = recording.input(x), *map(recording.fixed, weights)
    recording.graph.outputs = [function(*traced).value]
    totals = {w.value: np.ones_like(w.array) for w in traced[1:]}
    return Passes(recording.graph, [traced[0].value], totals, training=True), [*totals.values()]


def assert_like_eager(function, x, *weights):
    passes, totals = planned(function, x, weights)
    y, pullback = vjp(function, x, *weights)
    dy = signed(7, *y.shape).astype(x.dtype)
    assert_close(passes.forward([x])[0], y)
    got = *passes.backward([x], [dy], True, 1), *totals
    dx, *gradients = pullback(dy)
    for mine, eager in zip(got, (dx, *(1 + each for each in gradients)), strict=True):
        assert_close(mine, eager)
    return passes


def steps_of(plan):
    """Leave out views, and the small work on each channel."""
    large = (step for step, calls in plan._steps if calls and len(step.outputs[0].shape) > 1)
    return " ".join(step.op.__name__.replace("+ ", "+") for step in large)


def normed(x, w):
    return ops.batch_norm(x, w[0], w[1], *np.ones((2, x.shape[1])), fix_gamma=False, training=True)


VECTORS, MATRIX, FILTERS = (2, 32), (5, 5), (32, 32, 3, 3)
CASES = {
    "activation": (
        lambda x, w: ops.hard_tanh(normed(x, w)),
        [VECTORS],
        "standardized",
        "standardized_gradients",
    ),
    "residual": (
        lambda x, w: ops.relu(normed(x, w) + x),
        [VECTORS],
        "standardized copy",
        "relu gradient standardized_gradients arithmetic",
    ),
    "result needed": (
        lambda x, w: ops.square(normed(x, w)),
        [VECTORS],
        "standardized square",
        "square gradient standardized_gradients",
    ),
    "made again": (
        lambda x, v, w: ops.convolution(ops.leaky_relu(normed(x, v)), w),
        [VECTORS, FILTERS],
        "standardized convolved",
        "spread standardized_again +correlated standardized_gradients",
    ),
    "tied and transposed": (
        lambda x, w: x @ w.T @ w.T,
        [MATRIX],
        "product product",
        "product product arithmetic product product arithmetic",
    ),
    "a view of a weight": (lambda x, w: x @ w.T, [MATRIX], "product", "product +product"),
    "slices": (
        lambda x: x[:1] + x[1:2] + x[2:],
        [],
        "arithmetic arithmetic",
        "placed +placed +placed",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_steps_and_gradients(name, isa):
    function, shapes, forward, backward = CASES[name]
    weights = [signed(n, *shape) for n, shape in enumerate(shapes, 1)]
    passes = assert_like_eager(function, signed(0, *IMAGES), *weights)
    ((plan, _),) = passes._backward.values()
    assert (steps_of(passes.forward), steps_of(plan)) == (forward, backward)


def test_no_gradient_that_nobody_asked_for():
    x, w = signed(0, *IMAGES), signed(1, *FILTERS)
    passes, _ = planned(ops.convolution, x, [w])
    seeds = passes.forward([x])
    for data, scale in (True, None), (False, 1):
        passes.backward([x], seeds, data, scale)
    assert [steps_of(plan) for plan, _ in passes._backward.values()] == ["spread", "+correlated"]


@pytest.mark.parametrize("shape", [(40, 9), (300, 9), (3, 5, 4), (2, 3, 200), (2, 3, 2, 2)])
@pytest.mark.parametrize("activation", [ops.relu, ops.leaky_relu, ops.hard_tanh])
@pytest.mark.parametrize("size", [1, 1e200])
def test_a_fused_activation_has_its_slope_for_any_gain(shape, activation, size, isa):
    x, w = size * signed(0, *shape), signed(1, 2, shape[1])
    w[:, :3] = [0, 0, -2], [0.5, -2, 0]

    def function(x, w):
        statistics = np.ones((2, shape[1]))
        return activation(ops.batch_norm(x, *w, *statistics, fix_gamma=False, training=True))

    assert_like_eager(function, x, w)
    assert_like_eager(lambda x, w: activation(function(x, w) * 0 + normed(x, w) + x / size), x, w)


class Learner(Builder):
    def norm(self, x):
        gamma, beta, *moving = self.array(4, x.shape[1])
        if self.pick(True, False):
            return ops.instance_norm(x, gamma, beta, eps=0.1)
        return ops.batch_norm(x, gamma, beta, *moving, eps=0.1, fix_gamma=False, training=True)


@pytest.mark.parametrize("seed", range(40))
def test_random_networks(seed, isa):
    random = np.random.default_rng(seed)
    x = signed(seed, random.integers(1, 4), 4, *random.integers(1, 20, 2))
    w = signed(seed + 1, random.choice(WIDTHS), 4, 3, 3) / 6

    def network(x, w):
        last, other = Learner(seed, np.float64).network(ops.convolution(x, w, pad=1))
        return ops.concatenate(ops.flatten(last), ops.flatten(other), dim=1)

    results = []
    for count in 1, 3:
        with using_threads(count):
            passes = assert_like_eager(network, x, w)
            results.append(passes.backward([x], passes.forward([x]), True, None))
    np.testing.assert_equal(*results)
