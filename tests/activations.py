"""The activations. One row tests a function at every level, from its routines to ONNX."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thnn import nn, ops


@dataclass
class Activation:
    """`settings` are the routines' own. They are also the op's attributes, in the same order."""

    name: str
    op: Any
    module: Callable[[], nn.Module]
    definition: Callable[[np.ndarray], np.ndarray]
    settings: dict[str, float] = field(default_factory=dict)
    admitted: Callable[[np.ndarray], np.ndarray] = np.asarray  # moves numbers into its domain

    @property
    def title(self):
        return self.name + "".join(f"-{k}" for k, v in self.settings.items() if v is True)

    @property
    def attributes(self):
        return dict(zip(self.op._attributes, self.settings.values(), strict=True))


erf = np.vectorize(math.erf, [float])

ACTIVATIONS = [
    Activation("Abs", ops.abs, nn.Abs, np.abs),
    Activation("Square", ops.square, nn.Square, np.square),
    Activation("Sigmoid", ops.sigmoid, nn.Sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    Activation("LogSigmoid", ops.log_sigmoid, nn.LogSigmoid, lambda x: -np.logaddexp(0, -x)),
    Activation("Tanh", ops.tanh, nn.Tanh, np.tanh),
    Activation(
        "HardTanh",
        ops.hard_tanh,
        lambda: nn.HardTanh(-0.5, 1),
        lambda x: np.clip(x, -0.5, 1),
        {"min_val": -0.5, "max_val": 1},
    ),
    Activation(
        "SoftPlus",
        ops.softplus,
        lambda: nn.SoftPlus(8),
        lambda x: np.where(8 * x > 20, x, np.logaddexp(0, 8 * x) / 8),
        {"beta": 8, "threshold": 20},
    ),
    Activation(
        "SoftShrink",
        ops.soft_shrink,
        nn.SoftShrink,
        lambda x: x - np.clip(x, -0.5, 0.5),
        {"lambda_": 0.5},
    ),
    Activation(
        "HardShrink", ops.hard_shrink, nn.HardShrink, lambda x: x * (abs(x) > 0.5), {"lambda_": 0.5}
    ),
    Activation(
        "Threshold",
        ops.threshold,
        lambda: nn.Threshold(0.25, -3),
        lambda x: np.where(x <= 0.25, -3, x),
        {"threshold": 0.25, "val": -3},
    ),
    Activation(
        "ELU",
        ops.elu,
        lambda: nn.ELU(1.5),
        lambda x: np.where(x > 0, x, 1.5 * np.expm1(x)),
        {"alpha": 1.5, "scale": 1},
    ),
    Activation(
        "LeakyReLU",
        ops.leaky_relu,
        lambda: nn.LeakyReLU(0.125),
        lambda x: np.where(x > 0, x, x / 8),
        {"negval": 0.125},
    ),
    Activation(
        "GELU", ops.gelu, nn.GELU, lambda x: x * (1 + erf(x / 2**0.5)) / 2, {"approximate": False}
    ),
    Activation(
        "GELU",
        ops.gelu,
        lambda: nn.GELU(True),
        lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
        {"approximate": True},
    ),
    Activation("SiLU", ops.silu, nn.SiLU, lambda x: x / (1 + np.exp(-x))),
    Activation(
        "HardSigmoid",
        ops.hard_sigmoid,
        lambda: nn.HardSigmoid(0.75, 0.25),
        lambda x: np.clip(0.75 * x + 0.25, 0, 1),
        {"alpha": 0.75, "beta": 0.25},
    ),
    Activation("HardSwish", ops.hard_swish, nn.HardSwish, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    Activation("Erf", ops.erf, nn.Erf, erf),
    Activation("Sin", ops.sin, nn.Sin, np.sin),
    Activation("Cos", ops.cos, nn.Cos, np.cos),
    Activation("Rsqrt", ops.rsqrt, nn.Rsqrt, lambda x: x**-0.5, admitted=lambda x: abs(x) + 0.25),
]
