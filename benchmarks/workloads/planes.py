"""Routines that work plane by plane: pooling, batch normalisation, upsampling and padding."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.case import (
    CHANNELS_LAST,
    THNN,
    TORCH,
    Call,
    Case,
    Convert,
    Shape,
    blank,
    normal,
    spell,
    zeros,
)

MOMENTUM, EPS = 0.1, 1e-5


@dataclass(frozen=True)
class Planes(Case):
    source: str
    shape: Shape

    contenders = (THNN, TORCH, CHANNELS_LAST)

    @property
    def operation(self) -> str:
        return type(self).__name__

    @property
    def name(self) -> str:
        return f"{self.operation} {self.source} {spell(self.shape)}"

    def output_side(self, side: int) -> int:
        return side

    def operands(self) -> tuple[np.ndarray, ...]:
        """Return the input, output, output gradient and input gradient."""
        result = *self.shape[:2], *map(self.output_side, self.shape[2:])
        return normal(self.shape, 0), blank(result), normal(result, 1), blank(self.shape)


@dataclass(frozen=True)
class Pooling(Planes):
    kernel: int
    stride: int
    padding: int = 0

    @property
    def operation(self) -> str:
        return f"{type(self).__name__} k{self.kernel}s{self.stride}"

    @property
    def rank(self) -> int:
        return len(self.shape) - 2

    def output_side(self, side: int) -> int:
        return (side + 2 * self.padding - self.kernel) // self.stride + 1

    def window(self) -> list[list[int]]:
        return [[size] * self.rank for size in (self.kernel, self.stride, self.padding)]

    def routine(self, thnn: Any, name: str) -> tuple[Any, list[int]]:
        """Return THNN's routine for this rank, and the window as it takes it."""
        prefix = "Spatial" if self.rank == 2 else "Volumetric"
        return getattr(thnn.backend, prefix + name), np.ravel(self.window()).tolist()


class MaxPool(Pooling):
    """Both sides record indices. Those of volumes differ in form, so backward checks them."""

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        indices = blank(y.shape, "int64")
        routine, window = self.routine(thnn, "MaxPooling_updateOutput")
        forward = Call(routine, x, y, indices, *window, False).into(y)
        if step == "forward":
            return forward
        forward.run()
        routine, window = self.routine(thnn, "MaxPooling_updateGradInput")
        return Call(routine, x, dy, dx, indices, *window, False).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = map(tensor, self.operands())
        name, indices = f"max_pool{self.rank}d_with_indices", tensor(blank(y.shape, "int64"))
        settings = *self.window(), [1] * self.rank, False
        forward = Call(getattr(torch._C._nn, name), x, *settings, out=(y, indices)).into(y)
        if step == "forward":
            return forward
        forward.run()
        backward = getattr(torch.ops.aten, f"{name}_backward").grad_input
        return Call(backward, dy, x, *settings, indices, grad_input=dx)


class AveragePool(Pooling):
    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        if step == "forward":
            routine, window = self.routine(thnn, "AveragePooling_updateOutput")
            return Call(routine, x, y, *window, False, True).into(y)
        routine, window = self.routine(thnn, "AveragePooling_updateGradInput")
        return Call(routine, x, dy, dx, *window, False, True).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = map(tensor, self.operands())
        name, settings = f"avg_pool{self.rank}d", (*self.window(), False, True, None)
        if step == "forward":
            return Call(getattr(torch._C._nn, name), x, *settings, out=y)
        backward = getattr(torch.ops.aten, f"{name}_backward").grad_input
        return Call(backward, dy, x, *settings, grad_input=dx)


class BatchNorm(Planes):
    steps = ("forward", "backward", "evaluate")

    def vectors(self) -> list[np.ndarray]:
        """Return weight, bias, running mean and variance, and room for the batch's statistics."""
        planes = self.shape[1:2]
        weight, bias, mean, spread = (normal(planes, seed) for seed in range(2, 6))
        return [weight, bias, mean, 1 + spread**2, zeros(planes), zeros(planes)]

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        weight, bias, *statistics = self.vectors()
        train, routine = step != "evaluate", thnn.backend.BatchNormalization_updateOutput
        forward = Call(routine, x, y, weight, bias, *statistics, train, MOMENTUM, EPS)
        if step != "backward":
            return forward.into(y, *statistics[:2])
        forward.run()
        gradients = dx, zeros(weight.shape), zeros(bias.shape)
        routine = thnn.backend.BatchNormalization_backward
        return Call(routine, x, dy, *gradients, weight, *statistics, True, 1.0, EPS).into(
            *gradients
        )

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, _ = map(tensor, self.operands())
        weight, bias, *statistics = map(tensor, self.vectors())
        running, saved = statistics[:2], statistics[2:]
        arguments = x, weight, bias, *running, step != "evaluate", MOMENTUM, EPS
        forward = Call(torch.native_batch_norm, *arguments, out=(y, *saved))
        if step != "backward":
            return forward.into(y, *running)
        forward.run()
        backward = torch.ops.aten.native_batch_norm_backward.default
        return Call(backward, dy, x, weight, *statistics, True, EPS, [True] * 3)


@dataclass(frozen=True)
class Nearest(Planes):
    factor: int

    def output_side(self, side: int) -> int:
        return side * self.factor

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        if step == "forward":
            routine = thnn.backend.SpatialUpSamplingNearest_updateOutput
            return Call(routine, x, y, self.factor).into(y)
        routine = thnn.backend.SpatialUpSamplingNearest_updateGradInput
        return Call(routine, x, dy, dx, self.factor).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = map(tensor, self.operands())
        if step == "forward":
            return Call(torch._C._nn.upsample_nearest2d, x, y.shape[2:], out=y)
        backward = torch.ops.aten.upsample_nearest2d_backward.grad_input
        return Call(backward, dy, y.shape[2:], x.shape, grad_input=dx)


@dataclass(frozen=True)
class Bilinear(Planes):
    side: int

    def output_side(self, side: int) -> int:
        return self.side

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        if step == "forward":
            routine = thnn.backend.SpatialUpSamplingBilinear_updateOutput
            return Call(routine, x, y, *y.shape[2:]).into(y)
        routine = thnn.backend.SpatialUpSamplingBilinear_updateGradInput
        return Call(routine, dy, dx, *x.shape, *y.shape[2:]).into(dx)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = map(tensor, self.operands())
        if step == "forward":
            return Call(torch._C._nn.upsample_bilinear2d, x, y.shape[2:], True, out=y)
        backward = torch.ops.aten.upsample_bilinear2d_backward.grad_input
        return Call(backward, dy, y.shape[2:], x.shape, True, grad_input=dx)


@dataclass(frozen=True)
class Padding(Planes):
    mode: str
    width: int

    @property
    def operation(self) -> str:
        return f"{self.mode}Pad"

    def output_side(self, side: int) -> int:
        return side + 2 * self.width

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        module, widths = f"Spatial{self.mode}Padding", [self.width] * 4
        if step == "forward":
            return Call(getattr(thnn.backend, f"{module}_updateOutput"), x, y, *widths).into(y)
        routine = getattr(thnn.backend, f"{module}_updateGradInput")
        return Call(routine, x, dy, dx, *widths).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = map(tensor, self.operands())
        name, widths = f"{self.mode.lower()}_pad2d", [self.width] * 4
        if step == "forward":
            return Call(getattr(torch._C._nn, name), x, widths, out=y)
        backward = getattr(torch.ops.aten, f"{name}_backward").grad_input
        return Call(backward, dy, x, widths, grad_input=dx)


CASES: list[Case] = [
    MaxPool("LeNet", (64, 16, 10, 10), kernel=2, stride=2),
    MaxPool("VGG", (1, 128, 112, 112), kernel=2, stride=2),
    MaxPool("ResNet", (2, 64, 112, 112), kernel=3, stride=2, padding=1),
    MaxPool("odd", (3, 37, 27, 31), kernel=3, stride=1, padding=1),
    MaxPool("C3D", (1, 64, 8, 28, 28), kernel=2, stride=2),
    AveragePool("LeNet", (64, 6, 28, 28), kernel=2, stride=2),
    AveragePool("Inception", (2, 192, 35, 35), kernel=3, stride=1, padding=1),
    AveragePool("ResNet", (8, 2048, 7, 7), kernel=7, stride=1),
    BatchNorm("ResNet", (8, 64, 56, 56)),
    BatchNorm("ResNet", (32, 512, 7, 7)),
    BatchNorm("odd", (5, 37, 19, 23)),
    Nearest("FPN", (2, 256, 25, 38), factor=2),
    Nearest("odd", (3, 19, 21, 17), factor=3),
    Bilinear("U-Net", (2, 128, 32, 32), side=64),
    Bilinear("DeepLab", (1, 21, 33, 33), side=257),
    Padding("style net", (2, 128, 64, 64), "Reflection", width=1),
    Padding("odd", (3, 19, 45, 51), "Replication", width=3),
]
