"""Torch7's `rnn`: recurrent modules, and what runs them over sequences, with Lua's names.

Tokens and axes count from 0, as in `thnn.nn`.
"""

from thnn import _public
from thnn.rnn import _lowering  # noqa: F401 (the rules by which they freeze and compile)
from thnn.rnn._cells import GRU, LSTM, FastLSTM
from thnn.rnn._criterions import MaskZeroCriterion, RepeaterCriterion, SequencerCriterion
from thnn.rnn._layers import ReverseTable, SAdd, SeqReverseSequence
from thnn.rnn._masking import LookupTableMaskZero, MaskZero, TrimZero
from thnn.rnn._recurrent import Recurrence, Recurrent, Recursor
from thnn.rnn._seq import SeqBRNN, SeqGRU, SeqLSTM, SeqLSTMP
from thnn.rnn._sequencers import AbstractSequencer, BiSequencer, BiSequencerLM, Repeater, Sequencer
from thnn.rnn._steps import AbstractRecurrent

__all__ = [
    "GRU",
    "LSTM",
    "AbstractRecurrent",
    "AbstractSequencer",
    "BiSequencer",
    "BiSequencerLM",
    "FastLSTM",
    "LookupTableMaskZero",
    "MaskZero",
    "MaskZeroCriterion",
    "Recurrence",
    "Recurrent",
    "Recursor",
    "Repeater",
    "RepeaterCriterion",
    "ReverseTable",
    "SAdd",
    "SeqBRNN",
    "SeqGRU",
    "SeqLSTM",
    "SeqLSTMP",
    "SeqReverseSequence",
    "Sequencer",
    "SequencerCriterion",
    "TrimZero",
]

_public.publish(__name__)
