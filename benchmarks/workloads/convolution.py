"""Convolutions: forward, data gradient, and weight gradient with that of the bias.

thnn adds to the parameters' gradients. PyTorch has no such call, and is spared the addition.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.case import Call, Case, Convert, OnImages, Shape, blank, normal, zeros


@dataclass(frozen=True)
class Convolution(OnImages):
    """A convolution with the same settings on every axis, by the routine THNN has for it."""

    source: str
    shape: Shape
    planes: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1
    dilation: int = 1
    groups: int = 1
    transposed: bool = False
    dtype: str = "float32"

    steps = ("forward", "data", "weight")

    @property
    def name(self) -> str:
        settings = {"k": self.kernel, "s": self.stride, "d": self.dilation, "g": self.groups}
        spelt = "".join(
            f"{key}{value}" for key, value in settings.items() if value > 1 or key == "k"
        )
        return f"{self.source} {self.spelt(self.shape)} to {self.planes} {spelt}"

    @property
    def rank(self) -> int:
        return len(self.shape) - 2

    @property
    def depthwise(self) -> bool:
        return self.rank == 2 and self.dilation == 1 < self.groups == self.planes == self.shape[1]

    @property
    def output_shape(self) -> Shape:
        batch, _, *sides = self.shape
        lost = self.dilation * (self.kernel - 1) - 2 * self.padding
        if self.transposed:
            return batch, self.planes, *((side - 1) * self.stride + lost + 1 for side in sides)
        return batch, self.planes, *((side - lost - 1) // self.stride + 1 for side in sides)

    @property
    def weight_shape(self) -> Shape:
        planes = self.planes, self.shape[1] // self.groups
        return *(planes[::-1] if self.transposed else planes), *[self.kernel] * self.rank

    def flops(self) -> int:
        batch, _, *positions = self.shape if self.transposed else self.output_shape
        return 2 * batch * math.prod(positions) * math.prod(self.weight_shape)

    def operands(self) -> list[np.ndarray]:
        """Return the input, weight, bias and output gradient."""
        shapes = self.shape, self.weight_shape, (self.planes,), self.output_shape
        x, w, b, dy = (normal(shape, seed, self.dtype) for seed, shape in enumerate(shapes))
        return [self.laid_out(x), w, b, self.laid_out(dy)]

    def routine(self) -> tuple[str, list[Any], list[Any]]:
        """Return THNN's module, and the scratch and settings that end its forward call."""
        window = [
            size for size in (self.kernel, self.stride, self.padding) for _ in range(self.rank)
        ]
        dilation, kind = [self.dilation] * self.rank, "Spatial" if self.rank == 2 else "Volumetric"
        if self.transposed:
            settings = [*window, *dilation, *[0] * self.rank]
            return f"{kind}FullDilatedConvolution", [None, None], settings
        if self.depthwise:
            return "SpatialDepthWiseConvolution", [None, None], window
        if self.rank == 1 or self.groups > 1:
            return "Convolution", [], [self.stride, self.padding, self.dilation, self.groups]
        if self.dilation > 1:
            return f"{kind}DilatedConvolution", [None, None], [*window, *dilation]
        return f"{kind}ConvolutionMM", [None, None], window

    def thnn(self, step: str, thnn: Any) -> Call:
        module, scratch, settings = self.routine()
        x, w, b, dy = self.operands()
        if self.depthwise:
            w, b = w.reshape(1, self.planes, *w.shape[2:]), b.reshape(1, self.planes)
        if step == "forward":
            y = self.laid_out(blank(dy.shape, self.dtype))
            routine = getattr(thnn.backend, f"{module}_updateOutput")
            return Call(routine, x, y, w, b, *scratch, *settings).into(y)
        if step == "data":
            dx = self.laid_out(blank(x.shape, self.dtype))
            if "Dilated" in module and module != "VolumetricFullDilatedConvolution":
                scratch = scratch[:1]
            routine = getattr(thnn.backend, f"{module}_updateGradInput")
            return Call(routine, x, dy, dx, w, *scratch, *settings).into(dx).not_reading(x)
        dw, db = zeros(w.shape, self.dtype), zeros(b.shape, self.dtype)
        routine = getattr(thnn.backend, f"{module}_accGradParameters")
        return Call(routine, x, dy, dw, db, *scratch, *settings, 1.0).into(dw, db)

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        # PyTorch runs 1-d as 2-d with one row, and has a channels-last layout only for that.
        x, w, b, dy = (each[:, :, None] if each.ndim == 3 else each for each in self.operands())
        x, w, b, dy = (
            *(tensor(self.laid_out(each)) for each in (x, w)),
            tensor(b),
            tensor(self.laid_out(dy)),
        )
        stride, padding, dilation = (
            [neutral] * (self.rank == 1) + [value] * self.rank
            for value, neutral in ((self.stride, 1), (self.padding, 0), (self.dilation, 1))
        )
        settings = stride, padding, dilation, self.transposed, [0] * len(stride), self.groups
        # The out= forms of these two compute into a new tensor and then copy it.
        if step == "forward":
            return Call(torch.convolution, x, w, b, *settings)
        mask = [step == "data", step == "weight", step == "weight"]
        backward = torch.ops.aten.convolution_backward.default
        call = Call(backward, dy, x, w, [self.planes], *settings, mask)
        return call.keeping([0] if step == "data" else [1, 2])


class Temporal(Convolution):
    """THNN's own 1-d convolution, which always takes features last."""

    def thnn(self, step: str, thnn: Any) -> Call:
        def swap(array: np.ndarray) -> np.ndarray:
            return array.swapaxes(1, 2)

        x, w, b, dy = (swap(each).copy() if each.ndim == 3 else each for each in self.operands())
        rows, window = w.reshape(self.planes, -1), (self.kernel, self.stride)
        if step == "forward":
            y = blank(dy.shape)
            routine = thnn.backend.TemporalConvolution_updateOutput
            return Call(routine, x, y, rows, b, *window, self.shape[1], self.planes).into(swap(y))
        if step == "data":
            dx = blank(x.shape)
            routine = thnn.backend.TemporalConvolution_updateGradInput
            return Call(routine, x, dy, dx, rows, *window).into(swap(dx)).not_reading(x)
        dw, db = zeros(rows.shape), zeros(b.shape)
        routine = thnn.backend.TemporalConvolution_accGradParameters
        return Call(routine, x, dy, dw, db, *window, 1.0).into(swap(dw.reshape(w.shape)), db)


THREE_BY_THREE: list[Case] = [
    Convolution("U-Net", (1, 32, 224, 224), 32),
    Convolution("VGG", (1, 64, 112, 112), 128),
    Convolution("VGG", (1, 512, 14, 14), 512),
    Convolution("ResNet", (1, 64, 56, 56), 64),
    Convolution("ResNet", (8, 128, 28, 28), 128),
    Convolution("ResNet", (8, 256, 14, 14), 256),
    Convolution("ResNet", (1, 512, 7, 7), 512),
    Convolution("ResNet", (8, 512, 7, 7), 512),
    Convolution("CIFAR ResNet", (64, 32, 16, 16), 32),
    Convolution("CIFAR VGG", (32, 128, 8, 8), 256),
    Convolution("odd", (3, 37, 45, 51), 53),
    Convolution("odd unpadded", (5, 100, 19, 19), 70, padding=0),
]
OTHER: list[Case] = [
    Convolution("ResNet", (4, 256, 56, 56), 64, kernel=1, padding=0),
    Convolution("MobileNet", (1, 512, 14, 14), 512, kernel=1, padding=0),
    Convolution("ResNet", (4, 128, 28, 28), 256, stride=2),
    Convolution("ResNet stem", (2, 3, 224, 224), 64, kernel=7, stride=2, padding=3),
    Convolution("VGG stem", (1, 3, 224, 224), 64),
    Convolution("LeNet", (64, 1, 32, 32), 6, kernel=5, padding=0),
    Convolution("LeNet", (64, 6, 14, 14), 16, kernel=5, padding=0),
    Convolution("Inception", (4, 48, 35, 35), 64, kernel=5, padding=2),
    Convolution("odd", (3, 19, 41, 37), 45, kernel=5, stride=3),
    Convolution("DeepLab dilated", (1, 128, 33, 33), 128, padding=2, dilation=2),
    Convolution("DCGAN transposed", (8, 128, 16, 16), 64, kernel=4, stride=2, transposed=True),
    Convolution("MobileNet depthwise", (4, 128, 56, 56), 128, groups=128),
    Convolution("MobileNet depthwise", (8, 512, 14, 14), 512, stride=2, groups=512),
    Convolution("EfficientNet depthwise", (2, 240, 28, 28), 240, kernel=5, padding=2, groups=240),
    Convolution("pix2pix", (2, 64, 64, 64), 128, kernel=4, stride=2),
    Temporal("text 1-d", (16, 128, 100), 128, kernel=5, padding=0),
    Convolution("WaveNet 1-d", (2, 64, 4000), 64, padding=4, dilation=4),
    Convolution("C3D 3-d", (1, 64, 4, 28, 28), 128),
]
FLOAT64: list[Case] = [
    Convolution("ResNet", (1, 64, 56, 56), 64, dtype="float64"),
    Convolution("ResNet", (4, 256, 14, 14), 256, dtype="float64"),
    Convolution("CIFAR ResNet", (32, 32, 16, 16), 32, dtype="float64"),
    Convolution("odd", (3, 37, 45, 51), 53, dtype="float64"),
    Convolution("LeNet", (64, 6, 14, 14), 16, kernel=5, padding=0, dtype="float64"),
    Convolution("Inception", (2, 48, 35, 35), 64, kernel=5, padding=2, dtype="float64"),
]
