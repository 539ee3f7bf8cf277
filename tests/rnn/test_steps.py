"""Steps by hand, state, coupling, and what is refused."""

import numpy as np
import pytest

from tests.rnn.cases import CASES, STEADY, assert_passes, assert_same, built, elman
from thnn import nn, rnn
from thnn._tree import leaves, mapped
from thnn.rnn._wiring import chain

X = np.random.default_rng(0).standard_normal((4, 2, 3))
DY = np.random.default_rng(1).standard_normal((4, 2, 2))


def assert_gradients_fit_differences(model, loss, backward):
    weights, gradients = model.getParameters()
    gradients.fill(0)
    loss()
    backward()
    direction, ends = 1e-6 * np.random.default_rng(2).standard_normal(len(weights)), []
    for step in direction, -2 * direction:
        weights += step
        ends.append(loss())
    assert (ends[0] - ends[1]) / 2 == pytest.approx(gradients @ direction, rel=1e-6)


@pytest.mark.parametrize("name", ["lstm", "fast_lstm", "gru", "recurrence", "recurrent", "stack"])
def test_steps_by_hand_are_those_of_a_sequencer(name):
    cell, case = built(name).module, CASES[name]["passes"][0]
    assert_same([cell.forward(x) for x in case["input"]], list(case["output"]))
    assert cell.step == 4
    pairs = zip(case["input"][::-1], case["gradOutput"][::-1], strict=True)
    assert_same([cell.backward(*pair) for pair in pairs][::-1], list(case["gradInput"]))
    assert_same(cell.parameters()[1], case["gradParams"])


def test_rho_bounds_the_steps_that_are_kept():
    cell = rnn.GRU(3, 2, 2)
    for x in X:
        cell.forward(x)
    assert len(cell.outputs) == 2
    for t in 3, 2:
        cell.backward(X[t], DY[t])
    with pytest.raises(RuntimeError, match=r"rho \(2\)"):
        cell.backward(X[1], DY[1])


def test_remembered_steps_do_not_pile_up():
    model = rnn.Sequencer(chain(cell := rnn.FastLSTM(3, 2))).remember()
    for _ in range(5):
        model.forward(X)
    assert (cell.step, len(cell.cells)) == (20, 4)


@pytest.mark.parametrize("mode", ["both", "train", "eval", "neither"])
@pytest.mark.parametrize("name", ["fast_lstm", "seq_gru"])
def test_remember_holds_in_the_modes_named(name, mode):
    model = chain(built(name)).remember(mode)
    fresh = model.forward(X)
    assert np.array_equal(model.forward(X), fresh) == (mode in ("eval", "neither"))
    model.evaluate()
    assert_same(model.forward(X), fresh)
    assert np.array_equal(model.forward(X), fresh) == (mode in ("train", "neither"))
    assert_same(model.forget().forward(X), fresh)


def coupled_by_fields(encoder, decoder):
    decoder.userPrevOutput, decoder.userPrevCell = encoder.outputs[-1], encoder.cells[-1]
    yield
    encoder.gradPrevOutput = decoder.userGradPrevOutput
    encoder.userNextGradCell = decoder.userGradPrevCell
    yield


def coupled_by_methods(encoder, decoder):
    decoder.forget().setHiddenState(0, encoder.getHiddenState(4))
    yield
    encoder.setGradHiddenState(4, decoder.getGradHiddenState(0))
    yield


@pytest.mark.parametrize(
    ("cell", "coupled"),
    [
        (rnn.LSTM, coupled_by_fields),
        (rnn.FastLSTM, coupled_by_methods),
        (rnn.GRU, coupled_by_methods),
    ],
)
def test_a_coupled_pair_is_one_long_sequence(cell, coupled):
    whole = rnn.Sequencer(cell(3, 2))
    encoder, decoder = whole.clone(), whole.clone().remember()
    output, gradInput = whole(np.concatenate([X, X]), np.concatenate([0 * DY, DY]))
    link = coupled(encoder.module, decoder.module)
    encoder.forward(X)
    next(link)
    assert_same(decoder(X, DY), [output[4:], gradInput[4:]])
    next(link)
    assert_same(encoder.backward(X, 0 * DY), gradInput[:4])


def test_a_coupled_pair_of_whole_sequence_layers():
    whole = rnn.SeqLSTMP(3, 5, 2)
    encoder, decoder = whole.clone(), whole.clone()
    output, gradInput = whole(np.concatenate([X, X]), np.concatenate([0 * DY, DY]))
    decoder.userPrevOutput, decoder.userPrevCell = encoder.forward(X)[-1], encoder.cell[-1]
    assert_same(decoder(X, DY), [output[4:], gradInput[4:]])
    encoder.gradPrevOutput = decoder.userGradPrevOutput
    encoder.userNextGradCell = decoder.userGradPrevCell
    assert_same(encoder.backward(X, 0 * DY), gradInput[:4])
    assert_same(decoder.forward(X), output[:4])  # the state given served one call


def graph_step():
    x = nn.Identity()()
    return nn.gModule([x], [nn.CAddTable()([rnn.GRU(3, 2)(x), nn.Linear(3, 2)(x)])])


def pooled_step():
    pooling = nn.SpatialMaxPooling(3, 1, 3, 1)
    layers = nn.Linear(3, 3), nn.View(2, 1, 3), pooling, nn.SpatialMaxUnpooling(pooling)
    return chain(*layers, nn.View(2, 3), nn.Linear(3, 2))


STEPS = {
    "graph": graph_step,
    "unpooling": pooled_step,
    "masked": lambda: rnn.MaskZero(chain(nn.Linear(3, 2), nn.Tanh()), 1),
    "trimmed linear": lambda: rnn.TrimZero(nn.Linear(3, 2), 1),
    "normalised": lambda: chain(nn.Linear(3, 2), nn.BatchNormalization(2, 0.1), rnn.GRU(2, 2)),
    "weight norm": lambda: chain(nn.WeightNorm(nn.Linear(3, 2)), rnn.GRU(2, 2)),
    "in place": lambda: chain(nn.Linear(3, 4), nn.ReLU(True), rnn.FastLSTM(4, 2)),
    "sequencer": lambda: rnn.Sequencer(rnn.LSTM(3, 2)),
    "repeater": lambda: chain(rnn.Repeater(rnn.GRU(3, 2), 3), nn.CAddTable()),
    "whole sequence": lambda: chain(nn.View(2, 1, 3), rnn.SeqGRU(3, 2), nn.View(2, 2)),
    "compiled": lambda: nn.compile(chain(nn.Linear(3, 2), nn.Tanh())),
}


@pytest.mark.parametrize("wrapped", [lambda model: model, nn.compile], ids=["plain", "compiled"])
@pytest.mark.parametrize("name", STEPS)
def test_any_module_can_be_a_step(name, wrapped):
    model, x = wrapped(rnn.Sequencer(STEPS[name]())), X.copy()
    x[1, 0] = 0
    assert_gradients_fit_differences(
        model, lambda: (model.forward(x) * DY).sum(), lambda: model.backward(x, DY)
    )
    model.evaluate()
    assert_same(nn.freeze(model, x)(x), model.forward(x))


@pytest.mark.parametrize("wrapped", [lambda model: model, nn.compile], ids=["plain", "compiled"])
def test_padding_reaches_the_last_layers_bias_as_in_lua(wrapped):
    model = wrapped(rnn.Sequencer(rnn.MaskZero(linear := nn.Linear(2, 1), 1)))
    model.zeroGradParameters()
    model(np.array([[[0.0, 0], [1, 2]]]), np.array([[[10.0], [1]]]))
    assert_same(linear.gradBias, np.array([11.0]))
    assert_same(model.gradInput[0], np.array([[0, 0], linear.weight[0]]))


def test_a_layer_that_overwrites_the_state_freezes_as_it_runs():
    model = rnn.Sequencer(chain(rnn.FastLSTM(3, 2), nn.MulConstant(3, True)))
    assert_same(nn.freeze(model, X)(X), model.forward(X))


def test_nn_says_where_these_classes_are():
    with pytest.raises(AttributeError, match=r"is thnn\.rnn\.Sequencer"):
        nn.Sequencer(nn.Tanh())


def test_all_steps_move_the_running_statistics():
    model = rnn.Sequencer(norm := nn.BatchNormalization(3))
    plain = norm.clone()
    assert_same(list(model.forward(X)), [plain.forward(x) for x in X])
    assert_same(norm.running_mean, plain.running_mean)


@pytest.mark.parametrize("mono", [False, True])
def test_dropout_in_a_cell(mono):
    model = rnn.Sequencer(rnn.GRU(3, 8, p=0.5, mono=mono))
    first, second = model.forward(np.ones((4, 2, 3))).swapaxes(0, 1)
    assert np.allclose(first, second) == mono


@pytest.mark.parametrize("name", STEADY)
def test_the_ways_to_step_the_parameters_agree(name):
    model, case = built(name), CASES[name]["passes"][0]
    pairs = zip(CASES[name]["weights"], case["gradParams"], strict=True)
    model.forward(case["input"])
    model.backwardUpdate(case["input"], case["gradOutput"], 0.5)
    expected = [weight - 0.5 * gradient for weight, gradient in pairs]
    if "tokens" in name:  # forward has zeroed the row of the padding
        expected[0][0] = -0.5 * case["gradParams"][0][0]
    assert_same(model.parameters()[0], expected)


@pytest.mark.parametrize("name", STEADY)
def test_float32(name):
    model, case = built(name).float(), mapped(np.float32, CASES[name]["passes"][0])
    assert_passes(model, case, 1e-4)
    assert {x.dtype for x in leaves(model.output)} == {np.dtype(np.float32)}


@pytest.mark.parametrize("name", STEADY)
def test_results_outlast_later_passes(name):
    model, (first, second) = built(name), CASES[name]["passes"]
    results = model(first["input"], first["gradOutput"])
    model(second["input"], second["gradOutput"])
    assert_same(results, [first["output"], first["gradInput"]])


@pytest.mark.parametrize("change", [lambda cell: cell.maskZero(1), lambda cell: cell.i2g.noBias()])
def test_a_compiled_model_notices_a_change_to_its_cell(change):
    compiled, x = nn.compile(model := built("fast_lstm")), X * (np.arange(4) != 1)[:, None, None]
    before = compiled.forward(x)
    change(model.module)
    assert_same(compiled.forward(x), model.forward(x))
    assert not np.allclose(model.output, before)


def used(model):
    model.forward(X)
    return model


def after_getParameters(model):
    used(model).getParameters()
    return model


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rnn.Sequencer(None), TypeError, "not a module"),
        (lambda: rnn.FastLSTM(0, 2), ValueError, "inputSize is 0"),
        (lambda: rnn.Recurrence(elman(), [2, "a"], 1), TypeError, "outputSize"),
        (lambda: rnn.SeqLSTM(3, 4, 5), ValueError, "SeqLSTMP"),
        (lambda: built("gru").remember("always"), ValueError, "'always'"),
        (lambda: built("recurrent").module.maskZero(1), TypeError, "use Recurrence"),
        (lambda: built("gru").forward([]), ValueError, "0 steps"),
        (lambda: built("gru").forward(3), TypeError, "list of steps"),
        (lambda: built("gru").forward(X[..., :2]), ValueError, r"expected \(3,\) or \(N, 3\)"),
        (lambda: built("gru").forward(np.float32(X)), TypeError, "float32, expected float64"),
        (lambda: built("gru").backward(X, DY), RuntimeError, "call forward"),
        (lambda: built("seq_gru").backward(X, DY), RuntimeError, "call forward"),
        (lambda: after_getParameters(built("seq_gru")).backward(X, DY), RuntimeError, "forward"),
        (lambda: used(built("gru")).backward(X, DY[:3]), ValueError, "3 steps, expected 4"),
        (lambda: used(built("gru")).backward(X, X), ValueError, "gradOutput has shape"),
        (lambda: used(built("gru")).accGradParameters(X, DY), RuntimeError, "updateGradInput"),
        (lambda: used(built("gru")).module.getHiddenState(5), IndexError, "0 to 4"),
        (lambda: used(built("gru").remember()).forward(X[:, :1]), ValueError, r"forget\(\)"),
        (lambda: used(built("seq_gru").remember()).forward(X[:, :1]), ValueError, r"forget\(\)"),
        (lambda: built("seq_lstm").forward(X[0]), ValueError, r"\(T, N, 3\)"),
        (lambda: built("seq_gru").forward([X[0], X[0], X]), ValueError, r"\[h0, x\]"),
        (lambda: built("bi_lm").forward([X[0]]), ValueError, "2 or more"),
        (lambda: built("tokens").forward(np.array([[5]])), IndexError, "0 to 4, or -1"),
        (lambda: built("tokens").forward(np.array([[-2]])), IndexError, "holds -2"),
        (lambda: rnn.MaskZero(nn.Tanh(), 1).forward(X), ValueError, "1 axes"),
        (lambda: rnn.MaskZeroCriterion(nn.L1Cost(), 1).forward(X[0, 0]), ValueError, "a batch"),
        (lambda: rnn.SequencerCriterion(nn.Tanh()), TypeError, "expected a criterion"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
