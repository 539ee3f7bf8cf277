"""Recurrent models freeze, compile and export."""

import numpy as np
import pytest

import thnn
from tests.nn.lowering import lower, opaque_steps
from tests.onnx.runtime import Exported
from tests.rnn.cases import CASES, MODELS, REMEMBERING, STEADY, assert_passes, assert_same, built
from thnn import nn, onnx, rnn
from thnn._tree import mapped
from thnn.rnn._wiring import chain

FORGETFUL = [name for name in MODELS if name not in REMEMBERING]


def example(name):
    return CASES[name]["passes"][0]["input"]


def evaluated(name):
    (model := built(name)).evaluate()
    return model


@pytest.mark.parametrize("name", MODELS)
def test_frozen(name):
    model, frozen = evaluated(name), nn.freeze(built(name), example(name))
    for case in CASES[name]["passes"]:
        assert_same(frozen(case["input"]), model.forward(case["input"]))
    assert bool(opaque_steps(model, example(name))) == (name in REMEMBERING)


@pytest.mark.parametrize("name", ["fast_lstm", "stack", "bi", "seq_lstm", "seq_brnn"])
def test_plain_lstms_are_loops_in_c(name):
    kinds = [step.op.__name__ for step in lower(built(name), example(name)).graph.steps]
    assert kinds.count("recurrence") == (2 if name in ("bi", "seq_brnn") else 1)


@pytest.mark.parametrize("name", STEADY)
def test_compiled(name):
    model = nn.compile(built(name))
    for case in CASES[name]["passes"]:
        assert_passes(model, case)
    as_itself = [*REMEMBERING, "recurrence_nested", "fast_lstm_trimmed", "tokens_by_step"]
    assert name in as_itself or model._trainers[0].passes is not None


@pytest.mark.parametrize("name", MODELS)
def test_a_compiled_model_follows_its_weights_and_draws_the_same_masks(name):
    case, ends = CASES[name]["passes"][0], []
    for model in built(name), nn.compile(built(name)):
        weights, gradients = model.getParameters()
        thnn.manual_seed(2)
        for _ in range(3):
            gradients.fill(0)
            model(case["input"], case["gradOutput"])
            weights -= 0.1 * gradients
        ends.append([weights, model.output])
    assert_same(*ends, 1e-8)


@pytest.mark.parametrize("name", FORGETFUL)
def test_exported(name, tmp_path):
    onnx.export(built(name), example(name), path := tmp_path / "model.onnx")
    input = CASES[name]["passes"][1]["input"]
    Exported(path.read_bytes()).assert_gives(input, evaluated(name).forward(input))


@pytest.mark.parametrize("name", ["fast_lstm", "gru", "seq_gru"])
def test_frozen_for_other_lengths_and_batches(name):
    frozen = nn.freeze(built(name).float(), mapped(np.float32, example(name)))
    input = np.random.default_rng(0).standard_normal((7, 5, 3), np.float32)
    assert_same(frozen(input), evaluated(name).float().forward(input), 1e-5)


def test_a_step_that_has_no_lowering_keeps_its_meaning():
    class Own(nn.Decorator):
        def updateOutput(self, input):
            return super().updateOutput(input)

    model, input = chain(nn.Tanh(), rnn.Sequencer(Own(rnn.GRU(3, 2)))), example("fast_lstm")
    frozen, compiled = nn.freeze(model, input), nn.compile(model.clone())
    for _ in range(2):
        assert_same(frozen(input), model.forward(input))
        assert_same(compiled(input, model.output), model(input, model.output))


def test_a_frozen_cell_takes_one_step_for_each_call():
    cell, input = rnn.FastLSTM(3, 2), example("fast_lstm")
    frozen = nn.freeze(cell, input[0])
    assert_same([frozen(x) for x in input], [cell.forward(x) for x in input])


def test_a_compiled_model_notices_remember():
    model, case = nn.compile(built("fast_lstm")), CASES["fast_lstm_remembering"]
    model.forward(case["passes"][0]["input"])
    model.remember()
    for each in case["passes"]:
        assert_passes(model, each)
    model.forget()
    assert_passes(model, case["passes"][0])


def test_a_state_between_calls_is_not_exported(tmp_path):
    with pytest.raises(ValueError, match=r"nn\.Sequencer"):
        onnx.export(built("fast_lstm").remember(), example("fast_lstm"), tmp_path / "model.onnx")
