"""thnn.rnn gives what Torch7's rnn package gave, also by way of files and copies."""

import io
import pickle

import numpy as np
import pytest

from tests.rnn.cases import CASES, MODELS, STEADY, assert_passes, assert_same, built, recorded
from thnn import nn, rnn, t7
from thnn.rnn._gates import Gates

USED, CRITERIONS = recorded("used"), recorded("criterions")


def through_a_file(value):
    t7.save(file := io.BytesIO(), value)
    return t7.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_gives_the_weights_in_luas_order(name):
    assert_same(built(name).parameters()[0], CASES[name]["weights"], 1e-15)


@pytest.mark.parametrize("name", STEADY)
def test_two_passes_in_training(name):
    model = built(name)
    for case in CASES[name]["passes"]:
        assert_passes(model, case)


# Lua gathers running statistics from the first step alone.
@pytest.mark.parametrize("name", [name for name in MODELS if name != "fast_lstm_bn"])
def test_evaluation_after_training(name):
    model, case = built(name), CASES[name]
    model.forward(input := case["passes"][0]["input"])
    model.evaluate()
    assert_same(model.forward(input), case["evaluated"])
    assert_same(model.forward(input), case["evaluatedAgain"])


def test_trimming_a_step_that_is_all_padding_is_masking_it():
    """Lua's TrimZero gives other gradients of the parameters here than its MaskZero."""
    assert_passes(built("fast_lstm_trimmed"), CASES["fast_lstm_masked"]["passes"][0])


@pytest.mark.parametrize("name", sorted(USED))
def test_a_model_that_lua_saved_after_a_pass_goes_on_from_there(name):
    assert_passes(USED[name].clone(), CASES[name]["passes"][1])


@pytest.mark.parametrize("name", ["fast_lstm", "gru_masked"])
def test_loaded_cells_use_the_fused_kernels(name):
    for model in USED[name], through_a_file(built(name)):
        assert sum(isinstance(module, Gates) for module in model.listModules()) == 1


def test_a_cell_with_other_activations_loads_as_it_is():
    model, input = USED["fast_lstm"].clone(), CASES["fast_lstm"]["passes"][0]["input"]
    standard = model.forward(input)
    model.replace(lambda m: m.spelled_out() if isinstance(m, Gates) else m)
    model.replace(lambda m: nn.SoftSign() if isinstance(m, nn.Tanh) else m)
    assert abs(model.forward(input) - standard).max() > 1e-3
    assert_same(through_a_file(model).forward(input), model.output)


@pytest.mark.parametrize(
    "copied", [through_a_file, nn.Module.clone, lambda model: pickle.loads(pickle.dumps(model))]
)
@pytest.mark.parametrize("name", STEADY)
def test_a_copy_goes_on_where_the_model_was(name, copied):
    model, (first, second) = built(name), CASES[name]["passes"]
    assert_passes(model, first)
    assert_passes(copied(model), second)
    assert_passes(model, second)


@pytest.mark.parametrize("name", sorted(CRITERIONS))
def test_criterions(name):
    case = CRITERIONS[name]
    for criterion in case["criterion"], through_a_file(case["criterion"]):
        assert_same(criterion(case["input"], case["target"]), [case["output"], case["gradInput"]])


def test_a_cell_that_holds_itself_is_refused():
    stored = t7.UnknownObject("nn.Sequential", 1, {})
    stored.fields["modules"] = [stored, stored]
    with pytest.raises(t7.FormatError, match="holds itself"):
        through_a_file(t7.UnknownObject("nn.GRU", 1, {"recurrentModule": stored, "outputSize": 2}))


def test_other_classes_may_have_a_field_called_forget():
    stored = t7.UnknownObject("nn.MyCell", 1, {"forget": nn.Sigmoid()})
    assert isinstance(through_a_file(stored).forget, nn.Sigmoid)


def test_lua_gets_the_same_step_for_a_recursor_and_the_cell_within_it():
    model = built("stack_remembering").get(1)
    model.forward(np.ones((3, 1, 2)))
    loaded = through_a_file(model).module
    assert loaded.step == loaded.module.get(0).step > 0


def test_the_two_lstms_of_one_name_are_told_apart():
    loaded = through_a_file([rnn.LSTM(2, 3), t7.legacy.LSTM(2, 3)])
    assert [*map(type, loaded)] == [rnn.LSTM, t7.legacy.LSTM]
    assert t7.find_class("nn.LSTM") is t7.legacy.LSTM
    assert t7.find_class("nn.Dropout") is nn.Dropout
