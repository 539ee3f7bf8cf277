"""The networks of `models.py` in PyTorch, with the same weights and its own fastest layers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn


class Branches(nn.Module):
    def __init__(self, modules: list[Any], join: Callable[[list[Any]], Any]) -> None:
        super().__init__()
        self.branches, self.join = nn.ModuleList(map(translated, modules)), join

    def forward(self, x: Any) -> Any:
        return self.join([branch(x) for branch in self.branches])


class Function(nn.Module):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Any) -> Any:
        return self.function(x)


def with_weights(layer: Any, m: Any) -> Any:
    for name in "weight", "bias":
        own = getattr(layer, name)
        own.data = torch.from_numpy(getattr(m, name)).reshape(own.shape).clone()
    return layer


def recurrent(m: Any) -> Any:
    """torch-rnn's gates are i, f, o, g, and PyTorch's are i, f, g, o."""
    layer = nn.LSTM(m.input_dim, m.hidden_dim, batch_first=True)
    weight, bias = (
        torch.from_numpy(x.T).unflatten(0, (4, -1))[[0, 1, 3, 2]].flatten(0, 1)
        for x in (m.weight, m.bias)
    )
    parts = *weight.split([m.input_dim, m.hidden_dim], 1), bias, torch.zeros_like(bias)
    for parameter, part in zip(layer.parameters(), parts, strict=True):
        parameter.data = part.contiguous()
    return nn.Sequential(layer, Function(lambda results: results[0]))


def window(m: Any) -> tuple[int, ...]:
    return m.kW, m.dW, m.padW


WEIGHTED: dict[str, Callable[[Any], Any]] = {
    "Linear": lambda m: nn.Linear(*m.weight.shape[::-1]),
    "SpatialConvolution": lambda m: nn.Conv2d(m.nInputPlane, m.nOutputPlane, *window(m)),
    "SpatialDepthWiseConvolution": lambda m: nn.Conv2d(
        m.nInputPlane, m.nInputPlane, *window(m), groups=m.nInputPlane
    ),
    "SpatialFullConvolution": lambda m: nn.ConvTranspose2d(
        m.nInputPlane, m.nOutputPlane, *window(m), m.adjW
    ),
    "SpatialBatchNormalization": lambda m: nn.BatchNorm2d(m.weight.size),
    "InstanceNormalization": lambda m: nn.InstanceNorm2d(m.weight.size, affine=True),
}
OTHERS: dict[str, Callable[[Any], Any]] = {
    "Sequential": lambda m: nn.Sequential(*map(translated, m.modules)),
    "ConcatTable": lambda m: Branches(m.modules, list),
    "Concat": lambda m: Branches(m.modules, lambda parts: torch.cat(parts, 1)),
    "CAddTable": lambda m: Function(lambda pair: pair[0].add_(pair[1])),
    "Identity": lambda m: nn.Identity(),
    "View": lambda m: nn.Flatten(),
    "ReLU": lambda m: nn.ReLU(True),
    "ReLU6": lambda m: nn.ReLU6(True),
    "LeakyReLU": lambda m: nn.LeakyReLU(m.negval, True),
    "Tanh": lambda m: nn.Tanh(),
    "LogSoftMax": lambda m: nn.LogSoftmax(1),
    "MulConstant": lambda m: Function(lambda x: x * m.constant_scalar),
    "SpatialMaxPooling": lambda m: nn.MaxPool2d(*window(m), ceil_mode=bool(m.ceil_mode)),
    "SpatialAdaptiveAveragePooling": lambda m: nn.AdaptiveAvgPool2d(1),
    "SpatialCrossMapLRN": lambda m: nn.LocalResponseNorm(m.size, m.alpha, m.beta, m.k),
    "SpatialReflectionPadding": lambda m: nn.ReflectionPad2d(m.pad_l),
    "LSTM": recurrent,
}


def translated(m: Any) -> Any:
    name = type(m).__name__
    return with_weights(WEIGHTED[name](m), m) if name in WEIGHTED else OTHERS[name](m)
