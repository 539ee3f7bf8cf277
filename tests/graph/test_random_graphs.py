"""Random graphs, rich in views, branches and reused values, match their eager selves."""

import numpy as np
import pytest

from tests.graph.eager import assert_like_eager, assert_same
from tests.support import signed
from thnn import layers, manual_seed, ops
from thnn.autograd import vjp
from thnn.graph import compile


def halves_swapped(a, b):
    return ops.concatenate(*ops.split(a, sections=2, axis=1)[::-1], dim=1)


def convolved(a, b):
    image = ops.expand_dims(a, axis=(0, 1))
    return ops.conv2d_same(image, ops.expand_dims(b[:2, :2], axis=(0, 1)))[0, 0]


def pooled(a, b):
    return ops.squeeze(ops.pooling(a[None, None], kernel=3, pad=1))


def normalized(a, b):
    moving = ops.zeros_like(b[0]), ops.ones_like(b[0])
    return ops.batch_norm(a, b[0], b[1], *moving, fix_gamma=False, training=True)


# Each takes two square matrices and gives another.
MOVES = [
    lambda a, b: a + b,
    lambda a, b: 1 - a,
    lambda a, b: ops.tanh(a * b),
    lambda a, b: a / (abs(b) + 1),
    lambda a, b: ops.sigmoid(a @ b),
    lambda a, b: a.T,
    lambda a, b: a[::-1],
    lambda a, b: ops.flatten(a),
    lambda a, b: ops.block_grad(a) - b,
    lambda a, b: ops.relu(a),
    lambda a, b: ops.softmax(a, axis=0),
    lambda a, b: a - ops.mean(b, axis=1, keepdims=True),
    lambda a, b: a - ops.max(b),
    lambda a, b: ops.where(a > b, a, b),
    lambda a, b: ops.dropout(a, p=0.25, training=True),
    lambda a, b: ops.dropout(a),
    lambda a, b: ops.take(a, ops.argmax(b, axis=0)),
    lambda a, b: ops.split(ops.stack(a, b), sections=2, squeeze_axis=True)[1],
    lambda a, b: ops.tanh(ops.fully_connected(a, b, b[0])),
    halves_swapped,
    convolved,
    pooled,
    normalized,
]


def random_function(seed):
    """Every value reaches an output, so the graph draws as many numbers as the eager calls."""

    def function(*inputs):
        random = np.random.default_rng(seed)
        values, unused = list(inputs), set()
        total = inputs[0] + inputs[1] * inputs[2]
        for _ in range(random.integers(1, 40)):
            a, b = len(values) - 1 - np.minimum(random.geometric(0.3, 2) - 1, len(values) - 1)
            unused = unused - {a} | {len(values)}
            values.append(MOVES[random.integers(len(MOVES))](values[a], values[b]))
        return [total, values[random.integers(len(values))], *(values[i] for i in sorted(unused))]

    return function


@pytest.mark.parametrize("seed", range(40))
def test_like_eager(seed, dtype):
    side = 2 + seed % 9
    arrays = [signed(seed + n, side, side).astype(dtype) for n in range(3)]
    assert_like_eager(random_function(seed), arrays, dtype)


@pytest.mark.parametrize("seed", range(40, 70))
def test_parameters_get_the_eager_gradients_from_any_outputs(seed):
    function, random = random_function(seed), np.random.default_rng(seed)
    arrays = {name: signed(seed + n, 4, 4) for n, name in enumerate("abc")}
    program = compile(function(*map(layers.parameter, arrays, arrays.values())), dtype=np.float64)
    manual_seed(seed)
    outputs, pullback = vjp(function, *arrays.values())
    manual_seed(seed)
    assert_same(program.forward(), outputs)
    for _ in range(4):
        chosen = random.random(len(outputs)) < 0.6
        for _ in range(2):
            seeds = [random.standard_normal((4, 4)) if each else None for each in chosen]
            program.backward(seeds)
            assert_same([program.gradients[name] for name in arrays], pullback(seeds))
