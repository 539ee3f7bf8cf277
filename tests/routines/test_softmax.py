"""Softmax against its definition, and its gradients against differences."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import thnn
from tests.routines.harness import run
from tests.support import assert_close, assert_gradient, signed


def log_softmax(x, axis):
    with np.errstate(invalid="ignore"):
        shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


DEFINITIONS = {"SoftMax": lambda x, axis: np.exp(log_softmax(x, axis)), "LogSoftMax": log_softmax}
# Long rows, transposed short rows, and columns.
ARRANGEMENTS = [(5, 75), (37, 3), (4, 6, 21)]


@pytest.mark.parametrize("module", DEFINITIONS)
@given(shape=st.lists(st.integers(1, 20), min_size=1, max_size=3), turn=st.integers(0, 5))
@example(shape=(3, 9001), turn=1)
@example(shape=(601, 43), turn=1)
@example(shape=(2503, 7), turn=1)
@example(shape=(1001, 29), turn=1)
@example(shape=(3, 7, 1100), turn=1)
@example(shape=(1101, 19), turn=0)
def test_both_passes(module, shape, turn):
    dim = turn % (2 * len(shape))
    dim -= 2 * len(shape) * (dim >= len(shape))
    x, dy = 3 * signed(1, *shape), signed(2, *shape)

    y = run(f"{module}_updateOutput", input=x, dim=dim).output
    np.testing.assert_allclose(y, DEFINITIONS[module](x, dim), rtol=1e-11, atol=1e-14)
    dx = run(f"{module}_updateGradInput", gradOutput=dy, output=y, dim=dim).gradInput
    assert_gradient(lambda x: DEFINITIONS[module](x, dim), x, dx, dy)


@pytest.mark.parametrize("module", DEFINITIONS)
@pytest.mark.parametrize("shape", ARRANGEMENTS)
def test_extreme_values_stay_in_their_own_distribution(module, shape):
    x = np.round(signed(1, *shape) * 8) / 8 - 10_000
    x[0, 1], x[1, -1], x[2], x[3, 0] = -np.inf, np.nan, -np.inf, 1e30
    assert_close(run(f"{module}_updateOutput", input=x, dim=1).output, DEFINITIONS[module](x, 1))


@pytest.mark.parametrize("shape", [(2_000_000,), (500_000, 2)])
def test_long_sums_do_not_drift(shape, isa):
    x = np.full(shape, -0.3, np.float32)
    x[0] = 0
    thnn.backend.SoftMax_updateOutput(x, x, 0)
    np.testing.assert_allclose(x.sum(0, np.float64), 1, rtol=2e-5)
