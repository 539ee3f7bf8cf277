"""Batch normalisation against its definition, and its gradients against differences."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import thnn
from tests.routines.harness import evaluate, run
from tests.support import assert_close, assert_gradient, signed

FORWARD, BACKWARD = "BatchNormalization_updateOutput", "BatchNormalization_backward"
EPS = 0.01
shapes = st.builds(
    lambda rows, rest: (rows, *rest),
    st.integers(2, 12),
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
)


def by_channel(x):
    return np.moveaxis(x, 1, -1).reshape(-1, x.shape[1])


def normalized(x, weight, bias, statistics=None):
    mean, variance = statistics or (by_channel(x).mean(0), by_channel(x).var(0))
    y = (np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + EPS) * weight + bias
    return np.moveaxis(y, -1, 1)


@pytest.mark.parametrize("train", [True, False])
@given(shape=shapes)
@example(shape=(41, 1103))
@example(shape=(301, 23, 3, 3))
@example(shape=(3, 5, 67, 71))
@example(shape=(1, 301, 11, 13))
def test_both_passes(train, shape):
    x, dy = signed(1, *shape) + 2, signed(2, *shape)
    weight, bias, mean, root, before = signed(3, 5, shape[1])
    statistics = None if train else (mean, root**2)
    shared = {"input": x, "weight": weight, "train": train, "eps": EPS}
    shared |= {"running_mean": mean, "running_var": root**2}

    forward = run(FORWARD, bias=bias, momentum=0.25, **shared)
    assert_close(forward.output, normalized(x, weight, bias, statistics))
    if train:
        values = by_channel(x)
        assert_close(forward.save_mean, values.mean(0))
        assert_close(forward.save_std, 1 / np.sqrt(values.var(0) + EPS))
        assert_close(forward.running_mean, 0.75 * mean + 0.25 * values.mean(0))
        assert_close(forward.running_var, 0.75 * root**2 + 0.25 * values.var(0, ddof=1))
        shared |= {"save_mean": forward.save_mean, "save_std": forward.save_std}

    back = run(BACKWARD, gradOutput=dy, gradWeight=before, gradBias=before, scale=0.5, **shared)
    assert_gradient(lambda x: normalized(x, weight, bias, statistics), x, back.gradInput, dy)
    d_weight, d_bias = 2 * (back.gradWeight - before), 2 * (back.gradBias - before)
    assert_gradient(lambda w: normalized(x, w, bias, statistics), weight, d_weight, dy)
    assert_gradient(lambda b: normalized(x, weight, b, statistics), bias, d_bias, dy)


@pytest.mark.parametrize("shape", [(50_000, 2), (2, 2, 50_000)])
@pytest.mark.parametrize("first", [1e5, 0])
def test_variance_survives_a_large_mean_and_an_outlier(shape, first, isa):
    x = (1e5 + signed(1, *shape)).astype(np.float32)
    x.flat[0] = first
    y, (mean, inverse) = np.empty_like(x), np.empty((2, 2), np.float32)
    thnn.backend.BatchNormalization_updateOutput(
        x, y, None, None, None, None, mean, inverse, True, 0, EPS
    )
    x = x.astype(np.float64)
    np.testing.assert_allclose(inverse, 1 / np.sqrt(by_channel(x).var(0) + EPS), rtol=1e-5)
    assert_close(y, normalized(x, 1, 0))


@pytest.mark.parametrize("shape", [(9, 3), (9, 3, 5), (2, 3, 37)])
def test_nan_stays_in_its_channel(shape):
    x = signed(1, *shape)
    x[-1, 1] = np.nan
    assert_close(run(FORWARD, input=x, train=True, momentum=0, eps=EPS).output, normalized(x, 1, 0))


@pytest.mark.parametrize("eps", [-1e-5, np.nan])
def test_bad_eps_is_refused(eps):
    with pytest.raises(ValueError, match="eps is"):
        evaluate(FORWARD, input=signed(1, 4, 3), train=True, momentum=0.1, eps=eps)
