"""Inference with fixed weights, which every contender may fold and pack beforehand."""

import math
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import (
    CHANNELS_LAST,
    ONNX_RUNTIME,
    THNN,
    TORCH,
    Call,
    Case,
    Convert,
    Shape,
    normal,
    spell,
)

RESNET18_MULTIPLICATIONS = 1_814_073_344  # for one image of 224 by 224


def random_weights(name: str, shape: Shape) -> np.ndarray:
    """Return a parameter that keeps activations near unit size."""
    draws = normal(shape, zlib.crc32(name.encode()))
    if len(shape) > 1:
        return draws / np.float32(math.sqrt(math.prod(shape[1:])))
    return draws / 10 + name.endswith(("weight", "running_var"))


def torch_resnet18(torch: Any, parameters: dict[str, Any]) -> Any:
    """Return the network as a function, on tensors under timm's names."""
    functional = torch.nn.functional

    def unit(x: Any, convolution: str, normalization: str, stride: int) -> Any:
        weight = parameters[f"{convolution}.weight"]
        y = functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2)
        fields = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(y, *(parameters[f"{normalization}.{f}"] for f in fields))

    def forward(x: Any) -> Any:
        x = functional.max_pool2d(unit(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
        for name in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
            stride = 2 if f"{name}.downsample.0.weight" in parameters else 1
            y = unit(x, f"{name}.conv1", f"{name}.bn1", stride).relu_()
            y = unit(y, f"{name}.conv2", f"{name}.bn2", 1)
            if stride > 1:
                x = unit(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = y.add_(x).relu_()
        return functional.linear(x.mean((2, 3)), parameters["fc.weight"], parameters["fc.bias"])

    return forward


@dataclass(frozen=True)
class ResNet18(Case):
    batch: int

    steps = ("frozen",)
    contenders = (THNN, ONNX_RUNTIME, TORCH, CHANNELS_LAST)

    @property
    def name(self) -> str:
        return f"ResNet-18 {spell(self.input().shape)}"

    def flops(self) -> int:
        return 2 * self.batch * RESNET18_MULTIPLICATIONS

    def input(self) -> np.ndarray:
        return normal((self.batch, 3, 224, 224), 0)

    def thnn(self, step: str, thnn: Any) -> Call:
        from examples.resnet18 import resnet18

        return Call(thnn.nn.freeze(resnet18(random_weights), self.input()), self.input())

    def onnx_runtime(self, step: str, session_of: Any) -> Call:
        import thnn
        from examples.resnet18 import resnet18

        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "resnet18.onnx")
            thnn.onnx.export(resnet18(random_weights), self.input(), path)
            session = session_of(path)
        name = session.get_inputs()[0].name
        return Call(lambda x: session.run(None, {name: x})[0], self.input())

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        from examples.resnet18 import resnet18

        arrays: dict[str, np.ndarray] = {}
        resnet18(lambda name, shape: arrays.setdefault(name, random_weights(name, shape)))
        parameters = {name: tensor(array) for name, array in arrays.items()}
        return Call(torch_resnet18(torch, parameters), tensor(self.input()))


CASES: list[Case] = [ResNet18(1), ResNet18(8)]
