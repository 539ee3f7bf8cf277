"""A transformer block that attends to a second sequence, in `thnn.static` alone."""

from typing import Literal, NamedTuple, NewType, TypeVar

from thnn import static
from thnn.static import Tensor

Batch = NewType("Batch", int)
Target = NewType("Target", int)
Source = NewType("Source", int)
Model = Literal[12]
Heads = Literal[2]
Depth = Literal[4]
AllHeads = Literal[8]
Hidden = Literal[20]

Length = TypeVar("Length")


class Attention(NamedTuple):
    query: Tensor[AllHeads, Model]
    key: Tensor[AllHeads, Model]
    value: Tensor[AllHeads, Model]
    output: Tensor[Model, AllHeads]


class Weights(NamedTuple):
    own: Attention
    cross: Attention
    gamma1: Tensor[Model]
    beta1: Tensor[Model]
    gamma2: Tensor[Model]
    gamma3: Tensor[Model]
    expand: Tensor[Hidden, Model]
    expand_bias: Tensor[Hidden]
    contract: Tensor[Model, Hidden]
    contract_bias: Tensor[Model]


@static.checked
def split_heads(
    x: Tensor[Batch, Length, Model], weight: Tensor[AllHeads, Model]
) -> Tensor[Batch, Heads, Length, Depth]:
    parts = static.reshape(static.linear(x, weight), Tensor[Batch, Length, Heads, Depth])
    return static.transpose(parts, 1, 2)


@static.checked
def merge_heads(
    x: Tensor[Batch, Heads, Target, Depth], weight: Tensor[Model, AllHeads]
) -> Tensor[Batch, Target, Model]:
    joined = static.reshape(static.transpose(x, 1, 2), Tensor[Batch, Target, AllHeads])
    return static.linear(joined, weight)


@static.checked
def attend_to_self(w: Attention, x: Tensor[Batch, Target, Model]) -> Tensor[Batch, Target, Model]:
    """Written out in products of four axes."""
    q, k, v = split_heads(x, w.query), split_heads(x, w.key), split_heads(x, w.value)
    scores = q @ static.transpose(k, -2, -1) / 2
    return merge_heads(static.softmax_n(scores, -1) @ v, w.output)


@static.checked
def attend_to_memory(
    w: Attention,
    x: Tensor[Batch, Target, Model],
    memory: Tensor[Batch, Source, Model],
    mask: Tensor[Target, Source],
) -> Tensor[Batch, Target, Model]:
    query = split_heads(x, w.query)
    key, value = split_heads(memory, w.key), split_heads(memory, w.value)
    return merge_heads(static.attention(query, key, value, mask), w.output)


@static.checked
def model(
    w: Weights,
    x: Tensor[Batch, Target, Model],
    memory: Tensor[Batch, Source, Model],
    mask: Tensor[Target, Source],
) -> Tensor[Batch, Target, Model]:
    x = x + attend_to_self(w.own, static.layer_norm(x, w.gamma1, w.beta1))
    x = x + attend_to_memory(w.cross, static.rms_norm(x, w.gamma2), memory, mask)
    normal = static.rms_norm(x, w.gamma3)
    hidden = static.gelu(static.linear(normal, w.expand, w.expand_bias))
    return x + static.linear(hidden, w.contract, w.contract_bias)


@static.checked
def loss(
    w: Weights,
    x: Tensor[Batch, Target, Model],
    memory: Tensor[Batch, Source, Model],
    mask: Tensor[Target, Source],
    target: Tensor[Batch, Target, Model],
) -> Tensor[()]:
    return static.mse_loss(model(w, x, memory, mask), target)
