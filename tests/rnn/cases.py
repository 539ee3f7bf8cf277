"""The models that were recorded from Torch7's rnn package, as thnn builds them."""

import gzip
from unittest import mock

import numpy as np

import thnn
from tests.support import ROOT
from thnn import nn, rnn, t7
from thnn._tree import leaves, mapped
from thnn.rnn import GRU, LSTM, FastLSTM, Sequencer
from thnn.rnn._wiring import chain, fan, side_by_side


def recorded(name):
    with gzip.open(ROOT / "tests/recorded/rnn" / f"{name}.t7.gz") as file:
        return t7.load(file)


def assert_same(got, expected, tolerance=1e-10):
    assert mapped(np.shape, got) == mapped(np.shape, expected)
    for ours, theirs in zip(leaves(got), leaves(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance)


def assert_passes(model, case, tolerance=1e-10):
    assert_same(model.forward(case["input"]), case["output"], tolerance)
    model.zeroGradParameters()
    assert_same(model.backward(case["input"], case["gradOutput"]), case["gradInput"], tolerance)
    assert_same(model.parameters()[1], case["gradParams"], tolerance)


def having(module, **fields):
    vars(module).update(fields)
    return module


def elman():
    return chain(side_by_side(nn.Linear(3, 2), nn.Linear(2, 2)), nn.CAddTable(), nn.Tanh())


def normalised():
    with mock.patch.object(FastLSTM, "bn", True):
        return Sequencer(FastLSTM(3, 2))


def of_pairs():
    body = chain(nn.FlattenTable(), nn.JoinTable(1), fan(nn.Linear(6, 2), nn.Linear(6, 1)))
    return Sequencer(rnn.Recurrence(body, [[2], [1]], 1))


def merging():
    layers = nn.Identity(), nn.Linear(3, 2), nn.Linear(2, 2), nn.PReLU()
    return Sequencer(rnn.Recurrent(*layers, 5, nn.CMulTable())).remember()


def stack():
    layers = nn.Linear(3, 3), FastLSTM(3, 2), GRU(2, 2), nn.Linear(2, 3), nn.LogSoftMax()
    return Sequencer(chain(*layers))


def tokens():
    table, cell = rnn.LookupTableMaskZero(5, 3), FastLSTM(3, 2).maskZero(1)
    scores = rnn.MaskZero(chain(nn.Linear(2, 3), nn.LogSoftMax()), 1)
    return chain(table, Sequencer(cell), Sequencer(scores))


MODELS = {
    "lstm": lambda: Sequencer(LSTM(3, 2)),
    "lstm_vectors": lambda: Sequencer(LSTM(3, 2, None, False)),
    "lstm_masked": lambda: Sequencer(LSTM(3, 2).maskZero(1)),
    "lstm_dropout": lambda: Sequencer(LSTM(3, 2, p=0.25)),
    "fast_lstm": lambda: Sequencer(FastLSTM(3, 2)),
    "fast_lstm_lone": lambda: Sequencer(FastLSTM(3)),
    "fast_lstm_graph": lambda: Sequencer(FastLSTM(3, 2)),
    "fast_lstm_bn": normalised,
    "fast_lstm_masked": lambda: Sequencer(FastLSTM(3, 2).maskZero(1)),
    "fast_lstm_trimmed": lambda: Sequencer(FastLSTM(3, 2).trimZero(1)),
    "fast_lstm_remembering": lambda: Sequencer(FastLSTM(3, 2)).remember("both"),
    "fast_lstm_dropout": lambda: Sequencer(FastLSTM(3, 2, p=0.25)),
    "gru": lambda: Sequencer(GRU(3, 2)),
    "gru_vectors": lambda: Sequencer(GRU(3, 2)),
    "gru_masked": lambda: Sequencer(GRU(3, 2).maskZero(1)),
    "gru_dropout": lambda: Sequencer(GRU(3, 2, None, 0.25, True)),
    "recurrence": lambda: Sequencer(rnn.Recurrence(elman(), 2, 1)),
    "recurrence_nested": lambda: Sequencer(
        rnn.Recurrence(chain(elman(), GRU(2, 2)), 2, 1)
    ).remember("train"),
    "recurrence_of_pairs": of_pairs,
    "recurrent": lambda: Sequencer(rnn.Recurrent(2, nn.Linear(3, 2), nn.Linear(2, 2))),
    "recurrent_merging": merging,
    "plain": lambda: Sequencer(chain(nn.Linear(3, 2), nn.Tanh())),
    "stack": stack,
    "stack_remembering": lambda: chain(
        Sequencer(LSTM(3, 2)), Sequencer(chain(FastLSTM(2, 2), nn.Linear(2, 3)))
    ).remember(),
    "tokens": tokens,
    "tokens_by_step": lambda: Sequencer(
        chain(rnn.LookupTableMaskZero(5, 3), GRU(3, 2).trimZero(1))
    ),
    "repeater": lambda: rnn.Repeater(FastLSTM(3, 2), 3),
    "repeater_plain": lambda: rnn.Repeater(nn.Linear(3, 2), 2),
    "bi": lambda: rnn.BiSequencer(FastLSTM(3, 2)),
    "bi_summed": lambda: rnn.BiSequencer(GRU(3, 2), nn.Linear(3, 2), nn.CAddTable()),
    "bi_lm": lambda: rnn.BiSequencerLM(rnn.Recurrence(elman(), 2, 1)),
    "bi_lm_of_sequencers": lambda: rnn.BiSequencerLM(
        Sequencer(GRU(3, 2)), Sequencer(FastLSTM(3, 4))
    ),
    "seq_lstm": lambda: rnn.SeqLSTM(3, 2),
    "seq_lstm_batchfirst": lambda: having(rnn.SeqLSTM(3, 2), batchfirst=True),
    "seq_lstm_masked": lambda: rnn.SeqLSTM(3, 2).maskZero(),
    "seq_lstm_remembering": lambda: rnn.SeqLSTM(3, 2).remember(),
    "seq_lstm_from_h": lambda: rnn.SeqLSTM(3, 5),
    "seq_lstm_from_c_h": lambda: rnn.SeqLSTM(3, 5),
    "seq_lstmp": lambda: rnn.SeqLSTMP(3, 5, 2),
    "seq_lstmp_masked": lambda: rnn.SeqLSTMP(3, 5, 2).maskZero().remember(),
    "seq_gru": lambda: rnn.SeqGRU(3, 2),
    "seq_gru_masked": lambda: having(rnn.SeqGRU(3, 2).maskZero(), batchfirst=True),
    "seq_gru_from_h": lambda: rnn.SeqGRU(3, 5),
    "seq_gru_remembering": lambda: rnn.SeqGRU(3, 2).remember(),
    "seq_brnn": lambda: rnn.SeqBRNN(3, 2),
    "seq_brnn_joined": lambda: rnn.SeqBRNN(3, 2, True, nn.JoinTable(2)),
    "reverse": lambda: rnn.SeqReverseSequence(1),
}
CASES = recorded("cases")
REMEMBERING = [name for name in MODELS if name.endswith(("remembering", "merging", "lstmp_masked"))]
# Those whose passes in training do not depend on the random stream.
STEADY = [name for name in MODELS if "dropout" not in name]


def built(name):
    thnn.manual_seed(1)
    return MODELS[name]()
