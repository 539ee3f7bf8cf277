"""What is spelled out in small ops is fused, and what only looks alike is not."""

import math

import numpy as np
import pytest

from tests.support import assert_close, signed
from thnn import nn, ops


def floats(seed, *shape):
    return signed(seed, *shape).astype(np.float32)


def steps_of(function, *arrays):
    """Check the frozen function against the eager one, and return the ops of its plan."""
    frozen = nn.freeze(
        function, [np.zeros_like(x) for x in arrays] if arrays[1:] else 0 * arrays[0]
    )
    assert_close(frozen(*arrays), function(*arrays))
    return [step.op for step in frozen.profile(runs=1)]


X, W, G, B = 3 * floats(0, 2, 5, 16), floats(1, 16, 16) / 4, floats(2, 16), floats(3, 16)
ACTIVATIONS = {
    "gelu": lambda x: x * (ops.erf(x / math.sqrt(2)) + 1) * 0.5,
    "gelu, halved first": lambda x: 0.5 * x * (1 + ops.erf(x * np.float32(0.5**0.5))),
    "gelu, with tanh": lambda x: 0.5 * x * (1 + ops.tanh(0.7978845608 * (x + 0.044715 * x**3))),
    "gelu, factored": lambda x: x * 0.5 * (1 + ops.tanh(x * 0.7978845608 * (1 + 0.044715 * x * x))),
    "silu": lambda x: ops.sigmoid(x) * x,
    "silu, as a quotient": lambda x: x / (1 + ops.exp(-x)),
    "hard_swish": lambda x: x * ops.hard_sigmoid(x),
    "hard_swish, by clipping": lambda x: x * ops.clip(x + 3, 0, 6) / 6,
    "hard_sigmoid": lambda x: ops.clip(x + 3, 0, 6) / 6,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    function = ACTIVATIONS[name]
    assert steps_of(function, X) == [name.partition(",")[0]]
    assert steps_of(lambda x: function(ops.matmul(x, W) + B), X) == ["linear"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * ops.sigmoid(1.702 * x),
        lambda x: x * (ops.erf(x / 1.41) + 1) * 0.5,
        lambda x: x * ops.hard_sigmoid(x, alpha=0.2),
        lambda x: ops.clip(x, None, 1e4) * ops.sigmoid(x),
        lambda x: x * ops.sigmoid(x * np.ones((1, 1, 1, 1), np.float32)),
        lambda x: (
            (x - x.mean(-1, keepdims=True)) / (ops.sqrt((x * x).mean(-1, keepdims=True)) + 1e-5)
        ),
        lambda x: (
            (d := x - x.mean(2, keepdims=True)) / ops.sqrt(d.mean(1, keepdims=True) ** 2 + 1e-5)
        ),
        lambda x: (
            (d := x - x.mean(2, keepdims=True)) / (ops.sqrt((d * d).mean(2, keepdims=True)) + 1e-5)
        ),
    ],
)
def test_lookalikes_stay(function):
    assert not {"gelu", "silu", "hard_swish", "normalized"}.intersection(steps_of(function, X))


def test_constants_of_float32_do_not_do_for_float64():
    assert "gelu" not in steps_of(ACTIVATIONS["gelu, halved first"], X.astype(float))
    assert steps_of(ACTIVATIONS["gelu"], X.astype(float)) == ["gelu"]


def centred(x, axis=-1):
    return x - x.mean(axis, keepdims=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (d := centred(x)) / ops.sqrt((d**2).mean(-1, keepdims=True) + 1e-12) * G + B,
        lambda x: B + centred(x) * ops.rsqrt(0.1 + ops.square(centred(x)).mean(2, keepdims=True)),
        lambda x: (
            G[:5, None] * ((d := centred(x, 1)) / ops.sqrt((d * d).mean(1, keepdims=True) + 1e-6))
        ),
        lambda x: (
            (d := centred(x, (1, 2))) / ops.sqrt((d * d).mean((2, 1), keepdims=True) + 1e-6) * G
        ),
        lambda x: G * (x * (1 / ops.sqrt((x**2).mean(-1, keepdims=True) + 1e-6))),
    ],
)
def test_normalizations(function):
    assert steps_of(function, X) == ["normalized"]


def test_only_what_varies_along_its_axes_enters_a_normalization():
    assert steps_of(lambda x: ops.layer_norm(x) * G[:5, None], X) == ["normalized", "arithmetic"]
    assert steps_of(lambda x: ops.layer_norm(x, None, B) * G, X) == ["normalized", "arithmetic"]
    assert steps_of(lambda x: ops.rms_norm(x) + B, X) == ["normalized", "arithmetic"]


Q, K, V, BIAS = (
    floats(0, 2, 3, 7, 8),
    floats(1, 2, 3, 8, 9),
    floats(2, 2, 3, 9, 4),
    floats(3, 2, 1, 1, 9),
)
SEES, LOWEST = np.tri(7, 9, dtype=bool), np.finfo(np.float32).min


def without_nan(weights):
    return ops.where(ops.astype(ops.not_equal(weights, weights), dtype=bool), 0, weights)


@pytest.mark.parametrize(
    ("weights", "fused"),
    [
        (lambda q, k, b: ops.softmax(q @ k), True),
        (lambda q, k, b: ops.softmax(q @ k, temperature=3), True),
        (lambda q, k, b: ops.softmax((q * 0.5) @ (0.25 * k) + b), True),
        (lambda q, k, b: ops.softmax(b + q @ k / 3 + BIAS), True),
        (lambda q, k, b: ops.softmax(ops.where(SEES, q @ k / 3, LOWEST) + b), True),
        (lambda q, k, b: ops.softmax(ops.where(~SEES, -np.inf, q @ k + b)), True),
        (
            lambda q, k, b: without_nan(ops.softmax(ops.where(np.tri(7, 9, -1), q @ k, -np.inf))),
            True,
        ),
        (lambda q, k, b: ops.softmax(q @ k, axis=2), False),
        (lambda q, k, b: ops.softmax((q @ k + b) / 3), False),
        (lambda q, k, b: ops.softmax(q @ k + b, temperature=3), False),
        (lambda q, k, b: ops.softmax(ops.where(SEES, q @ k, -1.0)), False),
        (lambda q, k, b: ops.softmax(q[:1] @ k[:1] + b), False),
    ],
)
def test_attention(weights, fused):
    steps = steps_of(lambda q, k, v, b: weights(q, k, b) @ v, Q, K, V, BIAS)
    assert ("attention" in steps, "soft_max" in steps) == (fused, not fused)


def test_heads_are_split_and_joined_without_copies():
    def block(x):
        q, k, v = (
            ops.matmul(x, W * n).reshape(2, 5, 4, 4).transpose(0, 2, 1, 3) for n in (1, 2, 3)
        )
        return ops.attention(q, k, v).transpose(0, 2, 1, 3).reshape(2, 5, 16) @ W + x

    assert steps_of(block, X) == ["linear", "linear", "linear", "attention", "linear"]


def test_work_behind_views_reaches_the_layer():
    def flattened(x):
        return ops.gelu((x.reshape(10, 16) @ W).reshape(2, 5, 16) + B + x)

    def on_pixels(images):
        x = ops.convolution(images, floats(4, 16, 16, 1, 1))
        y = (ops.layer_norm(x.transpose(0, 2, 3, 1)) @ W).transpose(0, 3, 1, 2)
        y = ops.layer_norm(G[:, None, None] * y + x, axis=1)
        return ops.convolution(y, floats(5, 16, 16, 1, 1))

    assert steps_of(flattened, X) == ["linear"]
    expected = ["convolution 1x1", "normalized", "linear", "normalized", "convolution 1x1"]
    assert steps_of(on_pixels, floats(0, 2, 16, 3, 5)) == expected


@pytest.mark.parametrize("seed", range(150))
def test_random_views_and_arithmetic(seed):
    def function(x):
        random, values = np.random.default_rng(seed), [x]
        for _ in range(12):
            y = values[-1]
            alike = [each for each in values if each.shape == y.shape]
            constant = floats(
                seed, *(random.choice([1, n]) for n in y.shape[random.integers(y.ndim) :])
            )
            moves = [
                lambda y: y @ (floats(seed, y.shape[-1], y.shape[-1]) / 4),
                lambda y: (
                    ops.convolution(
                        y, floats(seed, y.shape[1], y.shape[1], *[1] * (y.ndim - 2)) / 4
                    )
                    if y.ndim > 2
                    else y
                ),
                lambda y: y.transpose(random.permutation(y.ndim).tolist()),
                lambda y: y.reshape(values[random.integers(len(values))].shape),
                lambda y: y.reshape(-1, y.shape[-1]),
                lambda y, others=alike: y + others[random.integers(len(others))],
                lambda y, constant=constant: random.choice([ops.add, ops.multiply])(constant, y),
                lambda y: ops.layer_norm(y, axis=random.integers(y.ndim), eps=0.1),
                ops.silu,
            ]
            values.append(moves[random.integers(len(moves))](y))
        return [values[-1], values[random.integers(len(values))]]

    x = floats(0, 2, 8, 3, 8)
    for pair in zip(nn.freeze(function, 0 * x)(x), function(x), strict=True):
        assert_close(*pair)
