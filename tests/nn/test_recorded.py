"""Every module, criterion and model gives what Torch7 gave, however it was come by."""

import copy
import pickle
from functools import cache

import numpy as np
import pytest

import thnn
from tests.torch7 import as_stored, assert_same, cases, dumps, evaluate, loads, manifest
from thnn import nn, optim, t7
from thnn._tree import leaves

CASES = cases("modules", "models")
CALLS = {name: case for name, case in CASES.items() if "kind" not in case}
ONE_BASED = manifest("modules")["one_based_fields"]


def having(key, value=None):
    chosen = [c for c in CASES.values() if (c.get(key) == value if value else key in c)]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["name"])


load_once = cache(t7.load)


def recorded(case):
    """Return a copy of a case's inputs and results."""
    data = load_once(case["path"])[case["index"]]
    return copy.deepcopy({key: value for key, value in data.items() if key != "module"})


def statistics(module):
    own = [getattr(module, name, None) for name in ("running_mean", "running_var")]
    inner = [array for child in getattr(module, "modules", ()) for array in statistics(child)]
    return inner if own[0] is None else own + inner


def loaded(case):
    return t7.load(case["path"])[case["index"]]["module"]


def seeded(case):
    thnn.manual_seed(case["seed"])
    return evaluate(case["expr"])


def built(case):
    module, data = seeded(case), recorded(case)
    arrays = module.parameters()[0] if data["params"] else []
    arrays = arrays + statistics(module) if data["statistics"] else arrays
    for array, value in zip(arrays, data["params"] + data["statistics"], strict=True):
        array[...] = value.reshape(array.shape)
    if case.get("evaluate"):
        module.evaluate()
    return module


WAYS = [
    pytest.param(case, make, id=f"{name}-{make.__name__}")
    for name, case in CALLS.items()
    for make in ((loaded, built) if "expr" in case else (loaded,))
]


class Replay:
    """Makes a case's calls on a module, and compares with whatever was recorded."""

    def __init__(self, case, module):
        self.case, self.module, self.data = case, module, recorded(case)

    def given(self, key):
        return copy.deepcopy(self.data[key])

    def expect(self, key, got, flat=False):
        if key in self.data:
            assert_same(got, self.data[key], self.case["tol"], flat and "flat" in self.case)

    def forward(self):
        arguments = [self.given(key) for key in ("input", "target") if key in self.data]
        thnn.manual_seed(self.case["forward_seed"])
        self.expect("output", self.module.forward(*arguments))
        if not self.case.get("overwrites_input"):
            np.testing.assert_equal(arguments[0], self.data["input"])
        return arguments

    def run(self):
        if self.case.get("criterion"):
            self.criterion()
        else:
            self.layer()

    def criterion(self):
        arguments = self.forward()
        if "gradInput" in self.data:
            self.expect("gradInput", self.module.backward(*arguments))

    def layer(self):
        module = self.module
        weights, gradients = module.parameters() if self.data["params"] else ([], [])
        self.expect("params", weights, flat=True)
        module.zeroGradParameters()
        (input,) = self.forward()
        if self.data["statistics"]:
            self.expect("statisticsAfter", statistics(module))
        if "gradOutput" in self.data:
            self.expect("gradInput", module.backward(input, self.given("gradOutput")))
            self.expect("gradParams", gradients, flat=True)
            if "update" in self.case:
                module.updateParameters(self.case["update"])
                self.expect("updatedParams", module.parameters()[0])
            if self.case.get("accumulates"):
                self.add_half_again(gradients)

    def add_half_again(self, gradients):
        (input,), gradOutput = self.forward(), self.given("gradOutput")
        self.expect("gradInput", self.module.updateGradInput(input, gradOutput))
        self.module.accGradParameters(input, gradOutput, 0.5)
        expected = [1.5 * gradient for gradient in self.data["gradParams"]]
        assert_same(gradients, expected, self.case["tol"], "flat" in self.case)
        self.module.zeroGradParameters()
        assert not any(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("saved", [False, True], ids=["direct", "saved"])
@pytest.mark.parametrize(("case", "make"), WAYS)
def test_passes(case, make, saved):
    Replay(case, loads(dumps(make(case))) if saved else make(case)).run()


LAST_OF_EACH_CLASS = {case["file"]: name for name, case in CALLS.items()}.values()
REFUSING = "NaN/", "BCECriterion/"  # these raise on what is not finite


@pytest.mark.parametrize("name", LAST_OF_EACH_CLASS)
def test_passes_after_pickling_clearing_and_sharing(name):
    module = pickle.loads(pickle.dumps(loaded(CASES[name])))
    if isinstance(module, nn.Module):
        module = module.clearState().clone("weight", "bias", "gradWeight", "gradBias")
    Replay(CASES[name], module).run()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [n for n in LAST_OF_EACH_CLASS if not n.startswith(REFUSING)])
def test_infinities_bring_no_warning(name):
    data = recorded(CASES[name])
    module, second = loaded(CASES[name]), data.get("target", data.get("gradOutput"))
    for array in leaves([data["input"], data.get("gradOutput")]):
        if isinstance(array, np.ndarray) and array.dtype.kind == "f":
            measured = array != array.round()  # the rest are indices
            array[measured] *= np.inf
    if CASES[name].get("criterion"):
        module.forward(data["input"], second)
    else:
        module.forward(data["input"])
    if "gradInput" in data:
        gradients = leaves(module.backward(data["input"], second))
        assert [*map(np.size, gradients)] == [*map(np.size, leaves(data["gradInput"]))]


@pytest.mark.parametrize("name", [name for name, case in CALLS.items() if "expr" in case])
def test_a_seed_gives_the_same_initial_parameters(name):
    module, expected = seeded(CASES[name]), recorded(CASES[name])["initialParams"]
    weights = module.parameters()[0] if isinstance(module, nn.Module) else []
    tol = 1e-6 if any(weight.dtype == np.float32 for weight in expected) else 1e-12
    assert_same(weights, expected, tol, "flat" in CASES[name])


@cache
def stored_cases(path):
    return as_stored(path.read_bytes())


def plain(value):
    if not hasattr(value, "pairs"):
        return value
    return {key: plain(item) for key, item in value.pairs}


def assert_stored_alike(got, expected):
    assert got.name == expected.name
    assert got.version >= expected.version
    for key in ONE_BASED.get(expected.name, ()):
        if expected.body.get(key) is not None:
            np.testing.assert_equal(plain(got.body.get(key)), plain(expected.body.get(key)), key)
    if children := expected.body.get("modules"):
        for position, child in children.pairs:
            # MapTable clones its module for each input that it has been given.
            if position == 1 or expected.name != "nn.MapTable":
                assert_stored_alike(got.body.get("modules").get(position), child)


@pytest.mark.parametrize(("case", "make"), WAYS)
def test_saved_with_the_names_and_indices_of_torch7(case, make):
    original = stored_cases(case["path"]).get(case["index"] + 1).get("module")
    assert_stored_alike(as_stored(dumps(make(case))), original)


@having("get_parameters")
@pytest.mark.parametrize("make", [loaded, built])
def test_flat_parameters(case, make):
    replay = Replay(case, module := make(case))
    weights, gradients = module.getParameters()
    replay.expect("flatParams", weights)
    gradients.fill(0)
    module.backward(*replay.forward(), replay.given("gradOutput"))
    replay.expect("flatGradParams", gradients)
    weights.fill(3)
    assert all((weight == 3).all() for weight in module.parameters()[0])


@having("kind", "training")
def test_training_with_optim(case):
    data, model, criterion = recorded(case), seeded(case), evaluate(case["loss"])
    weights, gradients = model.getParameters()
    config, losses = dict(case["config"]), []

    def objective(_):
        start = len(losses) * case["batch"] % len(data["input"])
        input, target = (data[key][start : start + case["batch"]] for key in ("input", "target"))
        gradients.fill(0)
        losses.append(criterion.forward(model.forward(input), target))
        model.backward(input, criterion.backward(model.output, target))
        return losses[-1], gradients

    for _ in range(case["steps"]):
        getattr(optim, case["method"])(objective, weights, config)
    assert_same(np.array(losses), np.array(data["losses"]), case["tol"])
    assert_same(weights, data["flatParams"], case["tol"])
    model.evaluate()
    assert_same(model.forward(data["input"]), data["output"], case["tol"])


@having("kind", "trainer")
def test_training_with_stochastic_gradient(case):
    data, model = recorded(case), seeded(case)
    trainer = nn.StochasticGradient(model, evaluate(case["loss"]))
    vars(trainer).update(case["config"])
    trainer.train([[x, int(y)] for x, y in zip(data["input"], data["target"], strict=True)])
    assert_same(model.parameters()[0], data["updatedParams"], case["tol"])
