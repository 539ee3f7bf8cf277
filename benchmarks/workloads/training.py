"""Whole training steps: clear the gradients, forward, loss, backward. No weights are updated."""

import math
from dataclasses import dataclass, replace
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
    labels,
    normal,
    spell,
)

Layer = tuple[Any, ...]  # a kind and its sizes
CLASSES = 10


def thnn_layer(nn: Any, layer: Layer) -> Any:
    match layer:
        case "convolution", inputs, outputs, kernel, pad:
            return nn.SpatialConvolution(inputs, outputs, kernel, kernel, 1, 1, pad, pad)
        case "normalize", planes:
            return nn.SpatialBatchNormalization(planes)
        case "linear", inputs, outputs:
            return nn.Linear(inputs, outputs)
        case "flatten", size:
            return nn.View(size)
        case ("relu",):
            return nn.ReLU(True)
        case ("pool",):
            return nn.SpatialMaxPooling(2, 2, 2, 2)
    raise ValueError(f"unknown layer {layer}")


def torch_layer(nn: Any, layer: Layer) -> Any:
    match layer:
        case "convolution", inputs, outputs, kernel, pad:
            return nn.Conv2d(inputs, outputs, kernel, padding=pad)
        case "normalize", planes:
            return nn.BatchNorm2d(planes)
        case "linear", inputs, outputs:
            return nn.Linear(inputs, outputs)
        case "flatten", _:
            return nn.Flatten()
        case ("relu",):
            return nn.ReLU(inplace=True)
        case ("pool",):
            return nn.MaxPool2d(2)
    raise ValueError(f"unknown layer {layer}")


def initial_value(shape: Shape, seed: int, dtype: str) -> np.ndarray:
    """Return a parameter that keeps activations near unit size."""
    fan_in = math.prod(shape[1:]) if len(shape) > 1 else 4
    return normal(shape, seed, dtype) * math.sqrt(2 / fan_in)


@dataclass(frozen=True)
class Training(Case):
    source: str
    shape: Shape
    layers: tuple[Layer, ...]
    dtype: str = "float32"

    steps = ("step",)
    contenders = (THNN, TORCH, CHANNELS_LAST)

    @property
    def name(self) -> str:
        return f"{self.source} {spell(self.shape)}"

    def flops(self) -> int:
        """Count three passes of each product, but for the first layer's data gradient."""
        side, products = self.shape[-1], []
        for layer in self.layers:
            match layer:
                case "convolution", inputs, outputs, kernel, pad:
                    side += 2 * pad - kernel + 1
                    products.append(inputs * outputs * (kernel * side) ** 2)
                case "linear", inputs, outputs:
                    products.append(inputs * outputs)
                case ("pool",):
                    side //= 2
        return 2 * self.shape[0] * (3 * sum(products) - products[0])

    def batch(self) -> tuple[np.ndarray, np.ndarray]:
        return normal(self.shape, 0, self.dtype), labels(self.shape[:1], CLASSES)

    def thnn(self, step: str, thnn: Any) -> Call:
        modules = [thnn_layer(thnn.nn, layer) for layer in self.layers]
        net, criterion = thnn.nn.Sequential(), thnn.nn.ClassNLLCriterion()
        for module in (*modules, thnn.nn.LogSoftMax()):
            net.add(module)
        if self.dtype == "float32":
            net.float()
            criterion.float()
        modules[0].gradInput = None  # PyTorch skips this gradient too
        parameters, gradients = net.parameters()
        for seed, parameter in enumerate(parameters, 1):
            parameter[...] = initial_value(parameter.shape, seed, self.dtype)

        def train(x: np.ndarray, target: np.ndarray) -> tuple[Any, ...]:
            net.zeroGradParameters()
            output = net.forward(x)
            loss = criterion.forward(output, target)
            net.backward(x, criterion.backward(output, target))
            return x.dtype.type(loss), output, *gradients

        return Call(train, *self.batch()).keeping(self.compared())

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        with torch.inference_mode(False):
            modules = [torch_layer(torch.nn, layer) for layer in self.layers]
            net = torch.nn.Sequential(*modules, torch.nn.LogSoftmax(1)).to(
                getattr(torch, self.dtype)
            )
            criterion, parameters = torch.nn.NLLLoss(), list(net.parameters())
            for seed, parameter in enumerate(parameters, 1):
                parameter.data = tensor(initial_value(tuple(parameter.shape), seed, self.dtype))
            batch = list(map(tensor, self.batch()))

        def train(x: Any, target: Any) -> tuple[Any, ...]:
            with torch.inference_mode(False):
                output = net(x)
                loss = criterion(output, target)
                return loss.detach(), output.detach(), *torch.autograd.grad(loss, parameters)

        return Call(train, *batch).keeping(self.compared())

    def witnesses(self) -> list[Case]:
        return [replace(self, shape=(4, *self.shape[1:]), dtype="float64")]

    def compared(self) -> list[int]:
        """Choose among the loss, the output and the gradients.

        In float32, rounding tips a few units across a kink, and gradients below it move by a
        hundredth, even between PyTorch's two layouts. So the float64 witness vouches for those.
        A bias that normalisation cancels has a gradient of rounding error alone.
        """
        if self.dtype == "float32":
            return [0, 1, -2, -1]
        kinds = [layer[0] for layer in self.layers]
        wanted = [True, True]
        for kind, following in zip(kinds, [*kinds[1:], None], strict=True):
            if kind in ("convolution", "normalize", "linear"):
                wanted += [True, following != "normalize"]
        return [index for index, keep in enumerate(wanted) if keep]


def vgg_block(inputs: int, outputs: int) -> list[Layer]:
    rest = ("normalize", outputs), ("relu",)
    first, second = (("convolution", planes, outputs, 3, 1) for planes in (inputs, outputs))
    return [first, *rest, second, *rest, ("pool",)]


LENET = (
    *(("convolution", 1, 6, 5, 0), ("relu",), ("pool",)),
    *(("convolution", 6, 16, 5, 0), ("relu",), ("pool",), ("flatten", 400)),
    *(("linear", 400, 120), ("relu",), ("linear", 120, 84), ("relu",), ("linear", 84, CLASSES)),
)
VGG = (
    *(*vgg_block(3, 64), *vgg_block(64, 128), *vgg_block(128, 256), ("flatten", 4096)),
    *(("linear", 4096, 512), ("relu",), ("linear", 512, CLASSES)),
)
CASES: list[Case] = [
    Training("LeNet", (64, 1, 32, 32), LENET),
    Training("VGG", (32, 3, 32, 32), VGG),
]
