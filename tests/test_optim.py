"""The optimisers."""

import json
import tracemalloc
from functools import partial

import numpy as np
import pytest

import thnn
from tests.support import ROOT, assert_close, signed
from thnn import optim

RECORDED = json.loads((ROOT / "tests/recorded/optim.json").read_text())
CASES = [case for case in RECORDED["cases"] if case["kind"] == "trajectory"]
QUARTIC = {name: np.array(value) for name, value in RECORDED["problems"]["quartic"].items()}

FISTA = [case for case in RECORDED["cases"] if case["kind"] == "fista"]
STEPPERS = [
    *("sgd", "nag", "asgd"),
    *("adam", "adamw", "adamax", "adagrad", "adadelta", "rmsprop", "rprop"),
]
SEARCHES = {
    "cg": (optim.cg, {"maxEval": 500}),
    "lbfgs": (optim.lbfgs, {"maxIter": 200, "lineSearch": optim.lswolfe}),
}


def rosenbrock(x):
    valley, gradient = x[1:] - x[:-1] ** 2, np.zeros_like(x)
    gradient[:-1] = 2 * (x[:-1] - 1) - 400 * x[:-1] * valley
    gradient[1:] += 200 * valley
    return np.sum(100 * valley**2 + (x[:-1] - 1) ** 2), gradient


def bowl(x):
    return float(np.sum((x - 1) ** 2)), 2 * (x - 1)


def option(value):
    if not isinstance(value, dict):
        return value
    if "optim" in value:
        return getattr(optim, value["optim"])
    return np.array(value["array"]) if "array" in value else value["dict"]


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
    config = {name: option(value) for name, value in case["config"].items()}
    x, state = np.array(RECORDED["problems"][case["problem"]]["x0"]), {} if separate else None
    start, gradient, visited = x.copy(), np.empty_like(x), []
    close = partial(np.testing.assert_allclose, rtol=case["tol"], atol=case["tol"])

    def objective(point):
        # One gradient array for every call, as a model's `getParameters` gives.
        visited.append(point)
        value, gradient[:] = {"quartic": quartic, "rosenbrock": rosenbrock}[case["problem"]](point)
        return value, gradient

    thnn.manual_seed(case.get("seed", 0))
    for call, point in enumerate(case["x"]):
        returned, values, *rest = getattr(optim, case["method"])(objective, x, config, state)
        close(returned, point)
        assert returned is x if case.get("in_place", True) else np.array_equal(x, start)
        if "f" in case:
            close(values, case["f"][call])
    if "evaluations" in case:
        assert len(visited) == case["evaluations"]
    if "average" in case:
        close(rest[0], case["average"])
        assert rest[0] is (state if separate else config)["ax"]


@pytest.mark.parametrize("case", FISTA, ids=lambda case: case["name"])
def test_fista_follows_torch7(case):
    def shrink(x, lipschitz):
        x -= x.clip(-case["l1"] / lipschitz, case["l1"] / lipschitz)

    x, params = np.ones(5), dict(case["config"])
    solution, history = optim.FistaLS(
        lambda x, mode=None: quartic(x), lambda x: case["l1"] * np.abs(x).sum(), shrink, x, params
    )
    got = [*solution, *(record["F"] for record in history)]
    np.testing.assert_allclose(got, case["x"] + case["f"], rtol=case["tol"], atol=case["tol"])
    assert np.array_equal(x, solution)
    assert params["L"] == history[-1]["L"] > case["config"]["L"]


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("sgd", {"evalCounter", "dfdx"}),
        ("nag", {"evalCounter", "dfdx"}),
        ("asgd", {"t", "eta_t", "mu_t", "ax"}),
        ("adam", {"t", "m", "v"}),
        ("adamw", {"t", "m", "v"}),
        ("adamax", {"t", "m", "u"}),
        ("adagrad", {"evalCounter", "paramVariance", "paramStd"}),
        ("adadelta", {"evalCounter", "paramVariance", "accDelta", "paramStd", "delta"}),
        ("rmsprop", {"m", "tmp"}),
        ("rprop", {"delta", "stepsize", "sign", "psign", "nsign", "zsign", "dminmax"}),
    ],
)
def test_state_has_luas_fields(method, fields):
    config, state = {"momentum": 0.9}, {}
    getattr(optim, method)(bowl, np.zeros(3), config, state)
    assert set(state) == fields
    assert not fields & set(config)


@pytest.mark.parametrize("method", [*STEPPERS, "lbfgs", "cg"])
def test_a_gradient_may_be_flat(method):
    def flat_bowl(x):
        value, gradient = bowl(x)
        return value, gradient.ravel()

    x, expected = signed(0, 2, 3, 4), signed(0, 2, 3, 4)
    getattr(optim, method)(flat_bowl, x, {"momentum": 0.5})
    getattr(optim, method)(bowl, expected, {"momentum": 0.5})
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"learningRate": 0.1, "weightDecay": 0},
        {"learningRate": 0.1, "weightDecay": 0.3, "learningRateDecay": 0.5},
        {"learningRate": 0.1, "beta1": 0.5, "beta2": 0.8, "epsilon": 0.2},
    ],
)
def test_adamw_follows_its_definition(config, dtype):
    def objective(x):
        value, gradient = bowl(x)
        gradient.flags.writeable = False
        return value, gradient

    beta1, beta2 = config.get("beta1", 0.9), config.get("beta2", 0.999)
    x, state = signed(0, 3, 4).astype(dtype), {}
    expected, mean, square = x.astype(np.float64), 0, 0
    for t in range(1, 6):
        rate = config.get("learningRate", 1e-3) / (1 + (t - 1) * config.get("learningRateDecay", 0))
        gradient = bowl(expected)[1]
        mean = beta1 * mean + (1 - beta1) * gradient
        square = beta2 * square + (1 - beta2) * gradient**2
        scale = np.sqrt(square / (1 - beta2**t)) + config.get("epsilon", 1e-8)
        step = mean / (1 - beta1**t) / scale + config.get("weightDecay", 0.01) * expected
        expected -= rate * step
        optim.adamw(objective, x, config, state)
    assert_close(x, expected)


def test_adamax_resumes_from_luas_state():
    x, state = signed(0, 5), {}
    optim.adamax(bowl, x, state)
    resumed, stored = x.copy(), {"t": 1, "m": state["m"].copy(), "u": state["u"][None].copy()}
    optim.adamax(bowl, x, state)
    optim.adamax(bowl, resumed, stored)
    np.testing.assert_array_equal(resumed, x)


@pytest.mark.parametrize("method", STEPPERS)
def test_a_large_strided_array_moves_as_its_rows_do(method, dtype):
    x = signed(3, 301, 400).astype(dtype)[::-1, ::2].T
    row, whole, part = x[-1].copy(), {"weightDecay": 0.1}, {"weightDecay": 0.1}
    for _ in range(3):
        getattr(optim, method)(bowl, x, whole)
        getattr(optim, method)(bowl, row, part)
    np.testing.assert_array_equal(x[-1], row)


@pytest.mark.parametrize("method", [*STEPPERS, "cg", "lbfgs"])
def test_a_wrong_gradient_changes_nothing(method):
    x, config = np.ones(3), {}
    with pytest.raises(ValueError, match=rf"{method}: the gradient has shape \(2,\)"):
        getattr(optim, method)(lambda x: (0, np.ones(2)), x, config)
    assert (x.tolist(), config) == ([1, 1, 1], {})


@pytest.mark.parametrize(("method", "config"), SEARCHES.values(), ids=SEARCHES)
def test_line_searches_back_out_of_nan(method, config, dtype):
    def fenced(x):
        return bowl(x) if x.max() < 1.01 else (np.nan, x * np.nan)

    x = np.array([0.9, 0.8], dtype)
    method(fenced, x, dict(config))
    np.testing.assert_allclose(x, 1, atol=1e-4)


@pytest.mark.parametrize(("method", "config"), SEARCHES.values(), ids=SEARCHES)
def test_line_searches_reach_the_end_of_the_valley(method, config):
    x = np.array([-1.2, 1, 0.5])
    method(rosenbrock, x, dict(config))
    np.testing.assert_allclose(x, 1, atol=1e-4)


@pytest.mark.parametrize("method", ["cg", "lbfgs"])
def test_a_minimum_is_left_alone(method):
    x, values, _ = getattr(optim, method)(bowl, np.ones(2), {"maxIter": 10})
    assert (x.tolist(), values) == ([1, 1], [0])


@pytest.mark.parametrize(
    ("method", "config", "message"),
    [
        ("de", {}, "needs maxFEs"),
        ("de", {"popsize": 2}, "popsize is 2, expected a whole number from 3 up"),
        ("cmaes", {}, "needs sigma"),
        ("adam", {"beta1": 1}, "beta1 is 1"),
        ("adamw", {"beta2": 1}, "adamw: beta2 is 1"),
        ("nag", {"momentum": 0}, "momentum is 0"),
        ("adam", {"v": np.ones(2)}, "v has shape"),
    ],
)
def test_bad_options_are_named(method, config, message):
    with pytest.raises(ValueError, match=message):
        getattr(optim, method)(bowl, np.zeros(3), config)


def test_checkgrad_tells_right_from_wrong():
    x = np.array([0.5, 2, -1])
    assert optim.checkgrad(rosenbrock, x)[0] < 1e-7
    error, _, estimate = optim.checkgrad(lambda x: (bowl(x)[0], 3 * bowl(x)[1]), x)
    assert [error, *estimate] == pytest.approx([0.5, -1, 2, -4])
    assert x.tolist() == [0.5, 2, -1]


def test_large_strided_parameters(dtype):
    x = signed(3, 301, 400).astype(dtype)[::-1, ::2].T
    config, expected, velocity = every_option(x), x.astype(np.float64), 0
    for step in range(3):
        gradient = np.sin(expected) + config["weightDecays"] * expected
        velocity = 0.9 * velocity + gradient
        expected -= 0.1 / (1 + step / 2) * config["learningRates"] * (gradient + 0.9 * velocity)
        optim.sgd(lambda x: (0, np.sin(x)), x, config)
    assert_close(x, expected)


@pytest.mark.parametrize("method", STEPPERS)
def test_makes_no_temporary_of_the_parameters_size(method):
    x, gradient = np.ones((2, 1 << 20))
    config = every_option(x) | {"weightDecay": 0 if method == "sgd" else 0.1}
    getattr(optim, method)(lambda x: (0, gradient), x, config)
    tracemalloc.start()
    getattr(optim, method)(lambda x: (0, gradient), x, config)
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
