"""Whole models of other projects, which keep their networks in named fields."""

import numpy as np
import pytest

from tests.support import assert_close, assert_gradient, signed
from tests.t7.stored import load_stored, record
from tests.t7.test_legacy_layers import recur, recurrent_fields
from tests.torch7 import as_stored, dumps, loads
from thnn import nn

TOKENS = np.array([[0, 3, 1], [2, 2, 0]])


def chain(*layers):
    return record("nn.Sequential", modules=list(layers))


def affine(linear, x):
    return x @ linear.weight.T + linear.bias


@pytest.fixture
def language_model():
    """As torch-rnn builds it with batch normalisation, and with views left at other sizes."""
    flatten, flatten_again = (nn.View(50, -1).setNumInputDims(3) for _ in range(2))
    unflatten, unflatten_again = (nn.View(5, 10, -1).setNumInputDims(2) for _ in range(2))
    rnn = record("nn.LSTM", **recurrent_fields(4), remember_states=True)
    normalised = flatten, nn.BatchNormalization(3), unflatten
    net = chain(
        nn.LookupTable(4, 5), rnn, *normalised, flatten_again, nn.Linear(3, 4), unflatten_again
    )
    views = {"view1": flatten_again, "view2": unflatten_again}
    views |= {"bn_view_in": [flatten], "bn_view_out": [unflatten]}
    model = load_stored("nn.LanguageModel", net=net, rnns=[rnn], idx_to_token=[*"ab é"], **views)
    model.evaluate()
    return model


def test_a_language_model_scores_each_token(language_model):
    table, rnn, _, normalization, *_, linear, _ = language_model.net.modules
    hidden = recur(table.weight[TOKENS], rnn.weight, rnn.bias)
    expected = affine(linear, hidden / np.sqrt(1 + 1e-5) * normalization.weight)
    for model in language_model, loads(dumps(language_model)), language_model.clone():
        assert_close(model.forward(TOKENS), expected)
        model.resetStates()
        assert_close(np.hstack([model.forward(TOKENS[:1, [t]]) for t in range(3)]), expected[:1])


def test_a_language_model_trains(language_model):
    weights, gradients = language_model.getParameters()

    def scores(point):
        weights[...] = point
        language_model.resetStates()
        return language_model.forward(TOKENS)

    gradOutput = signed(0, *scores(weights).shape)
    language_model.backward(TOKENS, gradOutput)
    assert_gradient(scores, weights.copy(), gradients, gradOutput)


def test_a_language_model_knows_its_vocabulary(language_model):
    assert language_model.encode_string("é ba").tolist() == [3, 2, 1, 0]
    assert language_model.decode_string([3, 2, 1, 0]) == "é ba"
    with pytest.raises(ValueError, match="'c' is not in the vocabulary"):
        language_model.encode_string("abc")


def test_deepmask_runs_both_branches():
    nets = {"trunk": nn.Linear(4, 3), "maskBranch": nn.Linear(3, 5), "scoreBranch": nn.Linear(3, 1)}
    model, x = loads(dumps(load_stored("nn.DeepMask", **nets))).float(), signed(0, 2, 4)
    mask, score = model.forward(x.astype(np.float32))
    assert_close(mask, affine(nets["maskBranch"], affine(nets["trunk"], x)))
    assert_close(score, affine(nets["scoreBranch"], affine(nets["trunk"], x)))
    assert model.maskBranch.output is mask


def test_named_fields_follow_a_replacement():
    nets = {"trunk": nn.Tanh(), "maskBranch": nn.Abs(), "scoreBranch": nn.Sigmoid()}
    model = load_stored("nn.DeepMask", **nets)
    model.replace(lambda module: nn.Square() if isinstance(module, nn.Abs) else module)
    assert as_stored(dumps(model)).body.get("maskBranch").name == "nn.Square"


def test_sharpmask_refines_with_inner_outputs_of_its_trunk():
    trunk = nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 3), nn.Linear(3, 2)
    top, *sides = nn.Linear(2, 3), nn.Linear(3, 3), nn.Linear(3, 3)
    refs = {0: top}
    for step, side in enumerate(sides, 1):
        refs[step] = chain(nn.ParallelTable().add(side).add(nn.Tanh()), nn.CAddTable())
    stored = load_stored(
        "nn.SharpMask", trunk=chain(*trunk), refs=refs, skpos=[3, 1], scoreBranch=nn.Linear(2, 1)
    )
    model, x = loads(dumps(stored)), signed(0, 2, 4)
    first = affine(trunk[0], x)
    third = affine(trunk[2], np.tanh(first))
    coarse = affine(sides[0], third) + np.tanh(affine(top, affine(trunk[3], third)))
    assert_close(model.forward(x), affine(sides[1], first) + np.tanh(coarse))

    def mask(point):
        model.refs[0].weight[...] = point
        return model.forward(x)

    model.backward(x, gradOutput := signed(1, 2, 3))
    assert_gradient(mask, top.weight, model.refs[0].gradWeight, gradOutput)
    assert not any(gradient.any() for gradient in model.trunk.parameters()[1])
