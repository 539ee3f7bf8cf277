"""The activations against their definitions, and their gradients against differences."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import thnn
from tests.activations import ACTIVATIONS, Activation
from tests.routines.harness import ROUTINES, evaluate, run
from tests.support import assert_close, assert_gradient, signed

shapes = st.lists(st.integers(1, 9), min_size=0, max_size=4).map(tuple)
THREADED = (5, 7, 4099)

# With settings that no module has.
OTHERS = {
    "Sqrt": (lambda x: np.sqrt(x + 9), {"eps": 9}),
    "ELU": (lambda x: 2 * np.where(x > 0, x, 1.5 * np.expm1(x)), {"alpha": 1.5, "scale": 2}),
    "RReLU": (lambda x: np.where(x > 0, x, x / 4), {"lower": 0, "upper": 0.5, "train": False}),
}
ROWS = [*ACTIVATIONS, *(Activation(name, None, None, *rest) for name, rest in OTHERS.items())]
rows = pytest.mark.parametrize("each", ROWS, ids=lambda each: each.title)


def accepted(name, **offered):
    """Keep the arguments that a routine takes."""
    return {a.name: offered[a.name] for a in ROUTINES[name].arguments if a.name in offered}


def clear_of_kinks(x):
    """Move values off the multiples of 1/4, where the definitions above bend or jump."""
    return np.asarray(np.where(abs(4 * x - np.round(4 * x)) < 1e-3, 0.125, x))


@rows
@given(shape=shapes)
@example(shape=THREADED)
def test_both_passes(each, shape):
    definition, settings = each.definition, each.settings
    x, dy = clear_of_kinks(each.admitted(signed(1, *shape))), signed(2, *shape)
    forward, backward = f"{each.name}_updateOutput", f"{each.name}_updateGradInput"

    y = run(forward, **accepted(forward, input=x, inplace=False, **settings)).output
    assert_close(y, definition(x))
    offered = accepted(backward, input=x, output=y, gradOutput=dy, inplace=False, **settings)
    assert_gradient(definition, x, run(backward, **offered).gradInput, dy)


@rows
def test_nan_propagates(each):
    name = f"{each.name}_updateOutput"
    x = np.full(19, np.nan)
    y = run(name, **accepted(name, input=x, inplace=False, **each.settings)).output
    assert np.isnan(y).all()


@given(shape=shapes.filter(len), shared=st.booleans())
@example(shape=THREADED, shared=False)
@example(shape=THREADED, shared=True)
@example(shape=(300, 1100), shared=False)
def test_prelu(shape, shared):
    axis = int(len(shape) > 1)
    x, dy = clear_of_kinks(signed(1, *shape)), signed(2, *shape)
    w = signed(3, 1 if shared else shape[axis])

    def definition(x, w):
        return np.where(x > 0, x, x * w.reshape(-1, *[1] * (len(shape) - axis - 1)))

    assert_close(run("PReLU_updateOutput", input=x, weight=w).output, definition(x, w))
    dx = run("PReLU_updateGradInput", input=x, gradOutput=dy, weight=w).gradInput
    assert_gradient(lambda x: definition(x, w), x, dx, dy)
    dw = run("PReLU_accGradParameters", input=x, gradOutput=dy, weight=w, gradWeight=w, scale=2)
    assert_gradient(lambda w: definition(x, w), w, (dw.gradWeight - w) / 2, dy)


def test_rrelu_draws_in_c_order_for_entries_up_to_zero():
    x = np.round(signed(1, 30, 70))
    settings = {"lower": 0.1, "upper": 0.4, "train": True, "inplace": False}
    results = run("RReLU_updateOutput", input=x, generator=5, **settings)
    noise = np.ones(x.shape)
    noise[x <= 0] = thnn.Generator(5).uniform(0.1, 0.4, np.sum(x <= 0))
    np.testing.assert_array_equal(results.noise, noise)
    np.testing.assert_array_equal(results.output, x * noise)


def test_elements_pair_in_c_order_across_shapes():
    x, dy = signed(1, 6, 350), signed(2, 21, 100)
    dx = run("Square_updateGradInput", input=x, gradOutput=dy).gradInput
    assert_close(dx, 2 * x * dy.reshape(x.shape))
    common = {"input": x, "weight": np.ones(350), "gradWeight": np.zeros(350), "scale": 1}
    dw = run("PReLU_accGradParameters", gradOutput=dy, **common).gradWeight
    assert_close(dw, (np.minimum(x, 0) * dy.reshape(x.shape)).sum(0))


def test_inputs_may_have_zero_strides():
    row, y = signed(1, 70), np.empty((90, 70))
    thnn.backend.Square_updateOutput(np.broadcast_to(row, y.shape), y)
    assert (y == row**2).all()
    thnn.backend.Square_updateOutput(np.broadcast_to(row[:, None], y.T.shape), y.T)
    assert (y == row**2).all()


def test_position_never_changes_a_result(isa):
    x = signed(1, 1000)
    whole = evaluate("Tanh_updateOutput", input=x).output
    for start in range(1, 20):
        part = evaluate("Tanh_updateOutput", input=x[start : 9 * start]).output
        np.testing.assert_array_equal(part, whole[start : 9 * start])


def test_rows_of_every_length_in_place(isa, dtype):
    """The last vectors of a row overlap, and must not see each other's results."""
    for length in [*range(1, 135), *range(250, 330)]:
        whole = signed(1, 3, length + 3).astype(dtype)
        expected, rows = whole.copy(), whole[:, 1:-2]
        expected[:, 1:-2] **= 2
        thnn.backend.Square_updateOutput(rows, rows)
        np.testing.assert_array_equal(whole, expected)


@pytest.mark.parametrize("rows", [1, 301])
def test_results_beyond_the_caches(rows, isa, dtype):
    """They take streaming stores, which need alignment that the rows do not have."""
    length = (17 << 20) // np.dtype(dtype).itemsize // rows
    x = np.arange(rows * length, dtype=dtype).reshape(rows, length)
    y = np.zeros((rows, length + 3), dtype)
    thnn.backend.Square_updateOutput(x, y[:, 1:-2])
    assert np.array_equal(y, np.pad(x * x, ((0, 0), (1, 2))))


def test_square_roots_are_correctly_rounded(isa):
    """AVX-512 iterates on every other vector, so each number is tried in both places."""
    both_parities = np.arange(127 << 23, 129 << 23, dtype=np.uint32)
    everywhere = np.arange(0, 1 << 32, 4099).astype(np.uint32)
    special = np.array([0, -0.0, np.inf, -np.inf, 1e-45, 3.4028235e38], np.float32).view(np.uint32)
    for bits in both_parities, everywhere, special.repeat(64):
        x = np.concatenate([bits, bits[:16]]).view(np.float32)
        y = np.empty_like(x)
        with np.errstate(invalid="ignore"):
            exact = np.sqrt(x)
        for start in 0, 16:
            thnn.backend.Sqrt_updateOutput(x[start:], y[start:], -0.0)
            assert np.array_equal(y, exact, equal_nan=True)
            assert np.array_equal(np.signbit(y[y == 0]), np.signbit(x[y == 0]))


@given(half=shapes.filter(len), turn=st.integers(0, 7))
@example(half=THREADED, turn=1)
@example(half=THREADED, turn=2)
def test_gated_linear(half, turn):
    dim = turn % (2 * len(half)) - len(half)
    x, dy = np.concatenate([signed(1, *half), signed(2, *half)], dim), signed(3, *half)

    def definition(x):
        a, b = np.split(x, 2, dim)
        return a / (1 + np.exp(-b))

    assert_close(run("GatedLinear_updateOutput", input=x, dim=dim).output, definition(x))
    dx = run("GatedLinear_updateGradInput", input=x, gradOutput=dy, dim=dim).gradInput
    assert_gradient(definition, x, dx, dy)
