"""Routines that work plane by plane: pooling, batch normalisation, upsampling and padding."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.case import Call, Case, Convert, OnImages, Shape, blank, normal, zeros

MOMENTUM, EPS = 0.1, 1e-5
PREFIXES = {1: "Temporal", 2: "Spatial", 3: "Volumetric"}


@dataclass(frozen=True)
class Planes(OnImages):
    source: str
    shape: Shape

    is_written_in_c_order = False

    @property
    def rank(self) -> int:
        return len(self.shape) - 2

    @property
    def operation(self) -> str:
        return type(self).__name__

    @property
    def name(self) -> str:
        return f"{self.operation} {self.source} {self.spelt(self.shape)}"

    def output_side(self, side: int) -> int:
        return side

    def operands(self) -> tuple[np.ndarray, ...]:
        """Return the input, output, output gradient and input gradient."""
        result = *self.shape[:2], *map(self.output_side, self.shape[2:])
        arrays = normal(self.shape, 0), blank(result), normal(result, 1), blank(self.shape)
        return tuple(map(self.laid_out, arrays))

    def for_torch(self, tensor: Convert) -> list[Any]:
        """Beyond 2-d, PyTorch writes some results in C order whatever the layout of `out` is."""
        x, y, dy, dx = self.operands()
        plain = self.rank != 2 and self.is_written_in_c_order
        return [*map(tensor, (x, y.copy() if plain else y, dy, dx.copy() if plain else dx))]

    def routine(self, thnn: Any, name: str) -> Any:
        """Return THNN's routine for this rank."""
        return getattr(thnn.backend, PREFIXES[self.rank] + name)


@dataclass(frozen=True)
class Pooling(Planes):
    kernel: int
    stride: int
    padding: int = 0

    @property
    def operation(self) -> str:
        return f"{type(self).__name__} k{self.kernel}s{self.stride}"

    def output_side(self, side: int) -> int:
        return (side + 2 * self.padding - self.kernel) // self.stride + 1

    def window(self) -> list[list[int]]:
        return [[size] * self.rank for size in (self.kernel, self.stride, self.padding)]

    def flat_window(self) -> list[int]:
        return [size for sizes in self.window() for size in sizes]


class MaxPool(Pooling):
    """Both sides record indices. Those of volumes differ in form, so backward checks them."""

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        indices = self.laid_out(blank(y.shape, "int64"))
        routine, window = self.routine(thnn, "MaxPooling_updateOutput"), self.flat_window()
        forward = Call(routine, x, y, indices, *window, False).into(y)
        if step == "forward":
            return forward
        forward.run()
        routine, window = self.routine(thnn, "MaxPooling_updateGradInput"), self.flat_window()
        return Call(routine, x, dy, dx, indices, *window, False).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = self.for_torch(tensor)
        name, indices = (
            f"max_pool{self.rank}d_with_indices",
            tensor(self.laid_out(blank(y.shape, "int64"))),
        )
        settings = *self.window(), [1] * self.rank, False
        forward = Call(getattr(torch._C._nn, name), x, *settings, out=(y, indices)).into(y)
        if step == "forward":
            return forward
        forward.run()
        backward = getattr(torch.ops.aten, f"{name}_backward").grad_input
        return Call(backward, dy, x, *settings, indices, grad_input=dx)


class AveragePool(Pooling):
    is_written_in_c_order = True

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        if step == "forward":
            routine, window = self.routine(thnn, "AveragePooling_updateOutput"), self.flat_window()
            return Call(routine, x, y, *window, False, True).into(y)
        routine, window = self.routine(thnn, "AveragePooling_updateGradInput"), self.flat_window()
        return Call(routine, x, dy, dx, *window, False, True).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = self.for_torch(tensor)
        name, settings = f"avg_pool{self.rank}d", (*self.window(), False, True, None)
        if step == "forward":
            return Call(getattr(torch._C._nn, name), x, *settings, out=y)
        backward = getattr(torch.ops.aten, f"{name}_backward").grad_input
        return Call(backward, dy, x, *settings, grad_input=dx)


@dataclass(frozen=True)
class AdaptivePool(Planes):
    kind: str
    side: int

    is_written_in_c_order = True

    @property
    def operation(self) -> str:
        return f"Adaptive{self.kind}Pool to {self.side}"

    def output_side(self, side: int) -> int:
        return self.side

    def indices(self, y: Any) -> list[np.ndarray]:
        return [self.laid_out(blank(y.shape, "int64"))] if self.kind == "Max" else []

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        module, indices = f"Adaptive{self.kind}Pooling", self.indices(y)
        forward = Call(self.routine(thnn, f"{module}_updateOutput"), x, y, *indices, *y.shape[2:])
        if step == "forward":
            return forward.into(y)
        forward.run()
        routine = self.routine(thnn, f"{module}_updateGradInput")
        return Call(routine, x, dy, dx, *indices).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = self.for_torch(tensor)
        if self.kind == "Average":  # only the form without out= knows global pooling
            name = f"adaptive_avg_pool{self.rank}d"
            if step == "forward":
                return Call(getattr(torch._C._nn, name), x, y.shape[2:])
            return Call(getattr(torch.ops.aten, f"_{name}_backward").default, dy, x)
        name, (indices,) = f"adaptive_max_pool{self.rank}d", map(tensor, self.indices(y))
        forward = Call(getattr(torch._C._nn, name), x, y.shape[2:], out=(y, indices)).into(y)
        if step == "forward":
            return forward
        forward.run()
        backward = getattr(torch.ops.aten, f"{name}_backward").grad_input
        return Call(backward, dy, x, indices, grad_input=dx)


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
        x, y, dy, _ = self.for_torch(tensor)
        weight, bias, *statistics = map(tensor, self.vectors())
        running, saved = statistics[:2], statistics[2:]
        arguments = x, weight, bias, *running, step != "evaluate", MOMENTUM, EPS
        if self.rank == 1 and self.channels_last:  # PyTorch has that layout only for images
            x, y, dy = (each.unsqueeze(2) for each in (x, y, dy))
            arguments = x, *arguments[1:]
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
            routine = self.routine(thnn, "UpSamplingNearest_updateOutput")
            return Call(routine, x, y, self.factor).into(y)
        routine = self.routine(thnn, "UpSamplingNearest_updateGradInput")
        return Call(routine, x, dy, dx, self.factor).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = self.for_torch(tensor)
        if step == "forward":
            return Call(
                getattr(torch._C._nn, f"upsample_nearest{self.rank}d"), x, y.shape[2:], out=y
            )
        backward = getattr(torch.ops.aten, f"upsample_nearest{self.rank}d_backward").grad_input
        return Call(backward, dy, y.shape[2:], x.shape, grad_input=dx)


@dataclass(frozen=True)
class Interpolation(Planes):
    side: int

    @property
    def operation(self) -> str:
        return {1: "Linear", 2: "Bilinear", 3: "Trilinear"}[self.rank]

    def output_side(self, side: int) -> int:
        return self.side

    def thnn(self, step: str, thnn: Any) -> Call:
        x, y, dy, dx = self.operands()
        if step == "forward":
            routine = self.routine(thnn, f"UpSampling{self.operation}_updateOutput")
            return Call(routine, x, y, *y.shape[2:]).into(y)
        routine = self.routine(thnn, f"UpSampling{self.operation}_updateGradInput")
        return Call(routine, dy, dx, *x.shape, *y.shape[2:]).into(dx)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = self.for_torch(tensor)
        name = f"upsample_{self.operation.lower()}{self.rank}d"
        if step == "forward":
            return Call(getattr(torch._C._nn, name), x, y.shape[2:], True, out=y)
        backward = getattr(torch.ops.aten, f"{name}_backward").grad_input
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
        module, widths = f"{self.mode}Padding", [self.width] * 2 * self.rank
        if step == "forward":
            return Call(self.routine(thnn, f"{module}_updateOutput"), x, y, *widths).into(y)
        routine = self.routine(thnn, f"{module}_updateGradInput")
        return Call(routine, x, dy, dx, *widths).into(dx).not_reading(x)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        x, y, dy, dx = self.for_torch(tensor)
        name, widths = f"{self.mode.lower()}_pad{self.rank}d", [self.width] * 2 * self.rank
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
    Interpolation("U-Net", (2, 128, 32, 32), side=64),
    Interpolation("DeepLab", (1, 21, 33, 33), side=257),
    Padding("style net", (2, 128, 64, 64), "Reflection", width=1),
    Padding("odd", (3, 19, 45, 51), "Replication", width=3),
]
