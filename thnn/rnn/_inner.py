"""What `thnn.t7` may use of rnn, to go between its classes and Lua's."""

from thnn.rnn._cells import Cell
from thnn.rnn._gates import Gates, gru_step, lstm_step
from thnn.rnn._layers import MonoDropout
from thnn.rnn._seq import SeqRecurrent
from thnn.rnn._steps import Moment, for_one_step

__all__ = [
    "Cell",
    "Gates",
    "Moment",
    "MonoDropout",
    "SeqRecurrent",
    "for_one_step",
    "gru_step",
    "lstm_step",
]
