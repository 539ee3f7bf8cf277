"""The fully connected layer that projects wrote before nn's could go without a bias."""

from thnn import nn
from thnn.t7._fields import Fields


class LinearNoBias(nn.Linear):
    """`input @ weight.T`, as in seq2seq-attn and the rnn package."""

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__(inputSize, outputSize, False)

    @staticmethod
    def _prepare(fields: Fields) -> None:
        fields["bias"] = fields["gradBias"] = None  # Lua ignores one that is stored
