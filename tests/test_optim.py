"""The optimisers."""

import json
import tracemalloc

import numpy as np
import pytest

from tests.support import ROOT, assert_close, signed
from thnn import optim

RECORDED = json.loads((ROOT / "tests/recorded/optim.json").read_text())
CASES = [case for case in RECORDED["cases"] if case["kind"] == "trajectory"]
QUARTIC = {name: np.array(value) for name, value in RECORDED["problems"]["quartic"].items()}


def quartic(x):
    ax, b, cube = QUARTIC["A"] @ x, QUARTIC["b"], QUARTIC["q"] * x**3
    return x @ ax / 2 - b @ x + cube @ x / 4, ax - b + cube


def every_option(x):
    return {
        "learningRate": 0.1,
        "learningRateDecay": 0.5,
        "momentum": 0.9,
        "dampening": 0,
        "nesterov": True,
        "learningRates": np.abs(signed(1, *x.shape)).astype(x.dtype),
        "weightDecays": np.abs(signed(2, *x.shape)).astype(x.dtype),
    }


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_follows_torch7s_trajectory(case, separate):
    config = {
        name: np.array(value["array"]) if isinstance(value, dict) else value
        for name, value in case["config"].items()
    }
    x, state = QUARTIC["x0"].copy(), {} if separate else None
    for point, values in zip(case["x"], case["f"], strict=True):
        returned, got = optim.sgd(quartic, x, config, state)
        assert returned is x
        np.testing.assert_allclose([*x, *got], point + values, rtol=case["tol"], atol=case["tol"])
    assert (state if separate else config)["evalCounter"] == len(case["x"])
    assert ("evalCounter" in config) != separate


def test_large_strided_parameters(dtype):
    x = signed(3, 301, 400).astype(dtype)[::-1, ::2].T
    config, expected, velocity = every_option(x), x.astype(np.float64), 0
    for step in range(3):
        gradient = np.sin(expected) + config["weightDecays"] * expected
        velocity = 0.9 * velocity + gradient
        expected -= 0.1 / (1 + step / 2) * config["learningRates"] * (gradient + 0.9 * velocity)
        optim.sgd(lambda x: (0, np.sin(x)), x, config)
    assert_close(x, expected)


def test_makes_no_temporary_of_the_parameters_size():
    x, gradient = np.ones((2, 1 << 20))
    config = every_option(x)
    optim.sgd(lambda x: (0, gradient), x, config)
    tracemalloc.start()
    optim.sgd(lambda x: (0, gradient), x, config)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


@pytest.mark.parametrize(
    ("config", "gradient", "error", "message"),
    [
        ({"nesterov": True, "momentum": 0.9}, np.ones(3), ValueError, "dampening of 0"),
        ({"learningRate": "fast"}, np.ones(3), TypeError, "learningRate is str"),
        ({"momentum": 0.9}, np.ones(1), ValueError, r"gradient has shape \(1,\)"),
        ({}, np.ones(3, np.float32), TypeError, "gradient is an array of float32"),
        ({}, None, TypeError, "gradient is NoneType"),
        ({"weightDecay": 1}, np.broadcast_to(1.0, 3), ValueError, "gradient is read-only"),
        ({"learningRates": np.ones(2)}, np.ones(3), ValueError, "learningRates has shape"),
        ({"momentum": 0.9, "dfdx": np.ones(2)}, np.ones(3), ValueError, "dfdx has shape"),
    ],
)
def test_a_refused_step_changes_nothing(config, gradient, error, message):
    x, keys = np.ones(3), set(config)
    with pytest.raises(error, match=message):
        optim.sgd(lambda x: (0, gradient), x, config)
    assert x.tolist() == [1, 1, 1]
    assert set(config) == keys
