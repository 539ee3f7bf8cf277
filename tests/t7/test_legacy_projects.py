"""Small models of other projects give what they gave in Torch7, with those projects' own code."""

import pickle

import numpy as np
import pytest

import thnn
from tests.onnx.runtime import Exported
from tests.support import assert_gradient, signed
from tests.t7.stored import load_stored
from tests.t7.test_legacy_layers import flat
from tests.t7.test_lowering import assert_lowered
from tests.torch7 import RECORDED, as_stored, assert_same, dumps, loads
from thnn import nn, t7
from thnn._tree import mapped
from thnn.cli import main
from thnn.t7 import legacy

FILE = RECORDED.parent / "projects.t7"
# nnx places its pixels in float32.
TOLERANCES = {"neuraltalk2": 1e-10, "crnn": 1e-10, "densenet": 1e-10, "stnbhwd": 1e-10, "nnx": 1e-6}
projects = pytest.mark.parametrize("name", TOLERANCES)


def recorded(name):
    case = t7.load(FILE)[name]
    if name == "neuraltalk2":
        case["input"][1] -= 1
    case["module"].training()
    case["module"].zeroGradParameters()
    return case["module"], case["input"], case


def single(value):
    return mapped(lambda x: x.astype(np.float32) if x.dtype.kind == "f" else x, value)


@projects
@pytest.mark.parametrize("way", ["backward", "split", "compiled"])
def test_both_passes(name, way):
    model, input, case = recorded(name)
    runner = nn.compile(model) if way == "compiled" else model
    assert_same(runner.forward(input), case["output"], TOLERANCES[name])
    if way == "split":
        model.updateGradInput(input, case["gradOutput"])
        model.accGradParameters(input, case["gradOutput"])
    else:
        runner.backward(input, case["gradOutput"])
    assert_same(runner.gradInput, case["gradInput"], TOLERANCES[name])
    assert_same(model.parameters()[1], case["gradParams"], TOLERANCES[name])


@projects
def test_copies_of_a_used_model(name):
    model, input, case = recorded(name)
    model.forward(input)
    for twin in loads(dumps(model)), pickle.loads(pickle.dumps(model)), model.clone().clearState():
        assert_same(twin.forward(input), case["output"], TOLERANCES[name])
    assert_same(model.float().forward(single(input)), single(case["output"]), 1e-4)


@projects
def test_freezing(name):
    model, input, _ = recorded(name)
    assert_lowered(model, input)


@projects
def test_export(name, tmp_path):
    model, input, _ = recorded(name)
    thnn.onnx.export(model, mapped(np.zeros_like, input), tmp_path / "model.onnx")
    model.evaluate()
    Exported((tmp_path / "model.onnx").read_bytes()).assert_gives(input, model.forward(input))


@pytest.mark.parametrize("name", ["neuraltalk2", "crnn", "densenet"])
def test_updating_at_once(name):
    model, input, case = recorded(name)
    expected = flat(model.parameters()[0]) - 0.1 * flat(case["gradParams"])
    model.forward(input)
    model.backwardUpdate(input, case["gradOutput"], 0.1)
    assert_same(flat(model.parameters()[0]), expected, 1e-10)


@pytest.mark.parametrize("name", ["neuraltalk2", "crnn"])
@pytest.mark.parametrize("copied", [False, True])
def test_every_step_follows_flattened_parameters(name, copied):
    model, input, case = recorded(name)
    model.forward(input)
    if copied:  # of a flattened model, whose arrays a pickle makes views of one storage
        model.getParameters()
        model = pickle.loads(pickle.dumps(model))
    model.forward(input)
    weights, gradients = model.getParameters()
    model.backward(input, case["gradOutput"])
    assert_same(gradients, flat(case["gradParams"]), 1e-10)

    def output(point):
        weights[...] = point
        return flat(model.forward(input))

    assert_gradient(output, weights.copy(), gradients, flat(case["gradOutput"]))


@pytest.mark.parametrize("index", range(4), ids=["greedy", "two beams", "four beams", "drawn"])
def test_captions(index):
    model, _, case = recorded("neuraltalk2")
    expected = case["samples"][index]
    thnn.manual_seed(7)
    words, logprobs = model.sample(case["codes"], expected["opt"])
    np.testing.assert_array_equal(words, expected["words"] - 1, strict=True)
    np.testing.assert_allclose(logprobs, expected["logprobs"], atol=1e-6)  # Lua's are float32


def test_what_a_caption_model_refuses():
    model, (codes, words), _ = recorded("neuraltalk2")
    with pytest.raises(ValueError, match=r"expected \(N, 3\)"):
        model.sample(codes[0])
    with pytest.raises(ValueError, match="temperature is 0"):
        model.sample(codes, {"sample_max": 0, "temperature": 0})
    with pytest.raises(ValueError, match=r"expected \(T, 3\)"):
        model.forward([codes, words.T])
    with pytest.raises(IndexError, match="holds -2"):
        model.forward([codes, words - 1])


def test_converted_weights_are_named_after_their_fields(tmp_path):
    main(["convert", str(FILE), str(tmp_path / "out.npz"), "--select", "neuraltalk2.module"])
    with np.load(tmp_path / "out.npz") as arrays:
        assert {key.split(".")[2] for key in arrays} == {"core", "init_state", "lookup_table"}


def test_a_built_crnn_takes_the_parameters_of_a_snapshot():
    stored, input, case = recorded("crnn")
    directions = nn.ConcatTable()
    for reverse in False, True:
        directions.add(legacy.LstmLayer(3, 2, 6, 0, reverse))
    model = nn.Sequential().add(directions).add(legacy.BiRnnJoin(2, 4, 6))
    model.add(legacy.SharedParallelTable(nn.LogSoftMax(), 6))
    for own, given in zip(model.parameters()[0], stored.parameters()[0], strict=True):
        own[...] = given
    assert_same(loads(dumps(model)).forward(input), case["output"], 1e-10)


def test_each_step_keeps_its_own_dropout():
    layer, steps = legacy.LstmLayer(5, 2, 3, 0.5), signed(0, 3, 4, 5)

    def output(point):
        thnn.manual_seed(1)
        return np.array(layer.forward([*point]))

    gradOutput = signed(1, *output(steps).shape)
    assert_gradient(output, steps, np.array(layer.backward([*steps], [*gradOutput])), gradOutput)
    layer.evaluate()
    assert_same(layer.forward([*steps]), layer.forward([*steps]), 0)


def test_the_clones_for_the_steps_are_not_saved():
    layer = legacy.SharedParallelTable(nn.Tanh(), 2)
    layer.forward([*signed(0, 2, 3)])
    assert as_stored(dumps(layer)).body.get("clones").pairs == []


def test_a_unit_must_be_a_module():
    with pytest.raises(t7.FormatError, match="lstmUnit is int, expected a module"):
        load_stored("nn.LstmLayer", lstmUnit=3)
