"""The classes from outside torch/nn compute the same frozen as unfrozen."""

import numpy as np
import pytest

from tests.nn.lowering import opaque_steps
from tests.support import signed
from tests.t7.stored import load_stored, record
from tests.t7.test_legacy_layers import (
    CASES,
    cudnn_recurrences,
    each,
    fresh,
    recurrent_fields,
    resamplings,
    temporal_convolutions,
    wrappers,
)
from tests.torch7 import assert_same
from thnn import nn
from thnn._tree import mapped
from thnn.nn._compile._registry import RULES
from thnn.t7._registry import BY_CLASS

TOKENS = np.array([[0, 3, 1], [2, 2, 0]])


def assert_lowered(model, input, tolerance=1e-10):
    assert not opaque_steps(model, input)
    output = nn.freeze(model, mapped(np.zeros_like, input))(input)
    model.evaluate()
    assert_same(output, model.forward(mapped(np.copy, input)), tolerance)


@each(CASES)
def test_layers(case):
    layer = load_stored(case.name, **case.fields)
    assert_lowered(layer, case.input)
    assert_lowered(layer.float(), fresh(case.input, np.float32), 1e-4)


@each([*temporal_convolutions(), *cudnn_recurrences(), *resamplings(), *wrappers()])
def test_compiled_training(case):
    def results(prepare):
        model = prepare(nn.Sequential().add(load_stored(case.name, **case.fields)))
        output = model.forward(case.input)
        gradInput = model.backward(case.input, mapped(lambda y: signed(10, *y.shape), output))
        return [output, gradInput, model.parameters()[1]]

    assert_same(results(nn.compile), results(lambda model: model), 1e-10)


def test_only_noise_has_no_rule():
    legacy = {cls for cls in BY_CLASS if cls.__module__.startswith("thnn.t7")}
    assert {cls.__name__ for cls in legacy - RULES.keys()} == {"GenNoise"}


def chain(*layers):
    return record("nn.Sequential", modules=list(layers))


def language_model(remember_states):
    flatten, unflatten = nn.View(50, -1).setNumInputDims(3), nn.View(5, 10, -1).setNumInputDims(2)
    rnn = record("nn.LSTM", **recurrent_fields(4), remember_states=remember_states)
    net = chain(nn.LookupTable(4, 5), rnn, flatten, nn.Linear(3, 4), unflatten)
    return load_stored("nn.LanguageModel", net=net, rnns=[rnn], view1=flatten, view2=unflatten)


def test_a_language_model():
    assert_lowered(model := language_model(False), TOKENS)
    with pytest.raises(ValueError, match=r"\(N, T\) tokens"):
        nn.freeze(model, TOKENS[0])


def test_remembered_states_carry_over_from_one_plan_to_the_next():
    model = language_model(True)
    frozen = nn.freeze(model, TOKENS)
    pieces = [frozen(piece) for piece in np.split(TOKENS, [1], axis=1)]
    assert_same(np.hstack(pieces), model.forward(TOKENS), 1e-10)


def test_deepmask():
    nets = {"trunk": nn.Linear(4, 3), "maskBranch": nn.Linear(3, 5), "scoreBranch": nn.Linear(3, 1)}
    assert_lowered(load_stored("nn.DeepMask", **nets), signed(0, 2, 4))


def test_sharpmask_reads_inner_outputs_as_later_layers_left_them():
    def refinement():
        return chain(nn.ParallelTable().add(nn.Linear(3, 3)).add(nn.Tanh()), nn.CAddTable())

    trunk = chain(nn.Linear(4, 3), nn.ReLU(True), nn.Linear(3, 3), nn.Linear(3, 2))
    refs = {0: nn.Linear(2, 3), 1: refinement(), 2: refinement()}
    model, x = load_stored("nn.SharpMask", trunk=trunk, refs=refs, skpos=[3, 1]), signed(0, 2, 4)
    assert_lowered(model, x)
    model.trunk.updateOutput = model.trunk.updateOutput  # which makes it opaque
    assert_same(nn.freeze(model, x)(x), model.forward(x), 1e-10)


def test_a_noise_fill_without_noise_is_lowered():
    assert_lowered(load_stored("nn.NoiseFill", num_noise_channels=0), signed(0, 2, 3, 4, 4))
