"""Ten kinds of network at their usual sizes, with random weights."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.case import Shape
from thnn import nn
from thnn.t7 import legacy


def holding(container: Any, *modules: nn.Module) -> Any:
    for module in modules:
        container.add(module)
    return container


def chain(*modules: nn.Module) -> Any:
    return holding(nn.Sequential(), *modules)


def summed(body: nn.Module, shortcut: nn.Module) -> Any:
    return chain(holding(nn.ConcatTable(), body, shortcut), nn.CAddTable(True))


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1, pad: int | None = None) -> Any:
    pad = (kernel - 1) // 2 if pad is None else pad
    return nn.SpatialConvolution(inputs, outputs, kernel, kernel, stride, stride, pad, pad)


def normed(inputs: int, outputs: int, kernel: int, stride: int = 1) -> Any:
    return chain(conv(inputs, outputs, kernel, stride), nn.SpatialBatchNormalization(outputs))


def classifier(features: int) -> Any:
    return chain(nn.SpatialAdaptiveAveragePooling(1, 1), nn.View(-1, features)).add(
        nn.Linear(features, 1000)
    )


def resnet(depths: Shape, bottlenecks: bool) -> Any:
    model = chain(normed(3, 64, 7, 2), nn.ReLU(True), nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
    inputs = 64
    for stage, depth in enumerate(depths):
        width = 64 << stage
        outputs = 4 * width if bottlenecks else width
        for stride in 1 + (stage > 0), *[1] * (depth - 1):
            if bottlenecks:
                body = chain(
                    normed(inputs, width, 1), nn.ReLU(True), normed(width, width, 3, stride)
                )
            else:
                body = chain(normed(inputs, width, 3, stride))
            body.add(nn.ReLU(True)).add(normed(width, outputs, 1 if bottlenecks else 3))
            shortcut = nn.Identity() if inputs == outputs else normed(inputs, outputs, 1, stride)
            model.add(summed(body, shortcut)).add(nn.ReLU(True))
            inputs = outputs
    return model.add(classifier(inputs))


def mobilenet() -> Any:
    """Version 2. A stage is its expansion, outputs, blocks and first stride."""
    stages = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)
    model, inputs = chain(normed(3, 32, 3, 2), nn.ReLU6(True)), 32
    for expansion, outputs, depth, first_stride in *stages, (6, 160, 3, 2), (6, 320, 1, 1):
        for stride in first_stride, *[1] * (depth - 1):
            wide = inputs * expansion
            body = chain(normed(inputs, wide, 1), nn.ReLU6(True)) if expansion > 1 else chain()
            body.add(nn.SpatialDepthWiseConvolution(wide, 1, 3, 3, stride, stride, 1, 1))
            body.add(nn.SpatialBatchNormalization(wide)).add(nn.ReLU6(True))
            body.add(normed(wide, outputs, 1))
            model.add(summed(body, nn.Identity()) if inputs == outputs else body)
            inputs = outputs
    return model.add(normed(inputs, 1280, 1)).add(nn.ReLU6(True)).add(classifier(1280))


def googlenet() -> Any:
    def unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> Any:
        return chain(conv(inputs, outputs, kernel, stride), nn.ReLU(True))

    def halving() -> Any:
        return nn.SpatialMaxPooling(3, 3, 2, 2).ceil()

    stages = [
        [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
        [
            *((192, 96, 208, 16, 48, 64), (160, 112, 224, 24, 64, 64), (128, 128, 256, 24, 64, 64)),
            *((112, 144, 288, 32, 64, 64), (256, 160, 320, 32, 128, 128)),
        ],
        [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
    ]
    model = chain(unit(3, 64, 7, 2), halving(), nn.SpatialCrossMapLRN(5))
    model.add(unit(64, 64, 1)).add(unit(64, 192, 3)).add(nn.SpatialCrossMapLRN(5))
    inputs = 192
    for stage in stages:
        model.add(halving())
        for ones, to_threes, threes, to_fives, fives, pooled in stage:
            branches = (
                unit(inputs, ones, 1),
                chain(unit(inputs, to_threes, 1), unit(to_threes, threes, 3)),
                chain(unit(inputs, to_fives, 1), unit(to_fives, fives, 5)),
                chain(nn.SpatialMaxPooling(3, 3, 1, 1, 1, 1), unit(inputs, pooled, 1)),
            )
            model.add(holding(nn.Concat(1), *branches))
            inputs = ones + threes + fives + pooled
    return model.add(classifier(inputs))


def style_transfer() -> Any:
    """Johnson, Alahi and Fei-Fei's, with instance normalisation and reflected borders."""

    def unit(layer: nn.Module, outputs: int) -> Any:
        return chain(layer, legacy.InstanceNormalization(outputs), nn.ReLU(True))

    def reflected(inputs: int, outputs: int, kernel: int) -> Any:
        border = nn.SpatialReflectionPadding(*[kernel // 2] * 4)
        return chain(border, conv(inputs, outputs, kernel, pad=0))

    model = chain(unit(reflected(3, 32, 9), 32))
    model.add(unit(conv(32, 64, 3, 2), 64)).add(unit(conv(64, 128, 3, 2), 128))
    for _ in range(5):
        body = chain(unit(reflected(128, 128, 3), 128), reflected(128, 128, 3))
        model.add(summed(body.add(legacy.InstanceNormalization(128)), nn.Identity()))
    for width in 64, 32:
        model.add(unit(nn.SpatialFullConvolution(2 * width, width, 3, 3, 2, 2, 1, 1, 1, 1), width))
    return model.add(reflected(32, 3, 9)).add(nn.Tanh()).add(nn.MulConstant(150))


def unet() -> Any:
    """That of pix2pix."""

    def up(inputs: int, outputs: int) -> Any:
        return chain(nn.ReLU(True), nn.SpatialFullConvolution(inputs, outputs, 4, 4, 2, 2, 1, 1))

    def level(outer: int, *widths: int) -> Any:
        """Go down from `outer` planes and come back, to join them as many more."""
        body = chain(nn.LeakyReLU(0.2, True), conv(outer, widths[0], 4, 2))
        if deeper := len(widths) > 1:
            body.add(nn.SpatialBatchNormalization(widths[0])).add(level(*widths))
        body.add(up(widths[0] << deeper, outer)).add(nn.SpatialBatchNormalization(outer))
        return holding(nn.Concat(1), body, nn.Identity())

    return chain(conv(3, 64, 4, 2), level(64, 128, 256, *[512] * 5), up(128, 3), nn.Tanh())


def lstm() -> Any:
    return chain(legacy.LSTM(128, 512), legacy.LSTM(512, 512))


def perceptron() -> Any:
    hidden = nn.Linear(784, 1024), nn.ReLU(True), nn.Linear(1024, 1024), nn.ReLU(True)
    return chain(*hidden, nn.Linear(1024, 10), nn.LogSoftMax())


def feedforward(width: int) -> Any:
    return nn.Bottle(chain(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)))


def convnext() -> Any:
    """The tiny one."""

    def on_pixels(*modules: nn.Module) -> Any:
        return chain(nn.Transpose([1, 2], [2, 3]), *modules, nn.Transpose([2, 3], [1, 2]))

    model = chain(conv(3, 96, 4, 4, 0), on_pixels(nn.LayerNorm(96)))
    for width, depth in (96, 3), (192, 3), (384, 9), (768, 3):
        if width > 96:
            model.add(on_pixels(nn.LayerNorm(width // 2))).add(conv(width // 2, width, 2, 2, 0))
        for _ in range(depth):
            body = chain(nn.SpatialDepthWiseConvolution(width, 1, 7, 7, 1, 1, 3, 3))
            body.add(on_pixels(nn.LayerNorm(width), feedforward(width), nn.CMul(1, 1, 1, width)))
            model.add(summed(body, nn.Identity()))
    return model.add(classifier(768).insert(nn.LayerNorm(768), 2))


def transformer(width: int = 384, heads: int = 12) -> Any:
    """The six blocks of MiniLM, on tokens that are embedded already."""

    def projection() -> Any:
        split = chain(nn.Linear(width, width), nn.View(-1, heads, width // heads))
        return chain(nn.Bottle(split, 2, 3), nn.Transpose([1, 2]))

    model = chain()
    for _ in range(6):
        attention = chain(holding(nn.ConcatTable(), *(projection() for _ in "qkv")), nn.Attention())
        attention.add(nn.Transpose([1, 2]))
        attention.add(nn.Bottle(chain(nn.Reshape(width, True), nn.Linear(width, width)), 3, 2))
        for body in attention, feedforward(width):
            model.add(summed(body, nn.Identity())).add(nn.LayerNorm(width))
    return model


class Network(NamedTuple):
    layers: Callable[[], Any]
    sample: Shape
    result: Shape = (1000,)

    def build(self) -> Any:
        """Return the model in float32, with weights that keep activations near unit size."""
        model, random = self.layers().float(), np.random.default_rng(0)
        for module in model.listModules():
            weight = getattr(module, "weight", None)
            if weight is not None and weight.ndim > 1 and module.bias is not None:
                deviation = math.sqrt(len(module.bias.ravel()) / weight.size)
                weight[...] = deviation * random.standard_normal(weight.shape, np.float32)
            elif weight is not None:
                weight[...] = random.uniform(0.8, 1.2, weight.shape)
            if getattr(module, "bias", None) is not None:
                module.bias[...] = random.normal(0, 0.1, module.bias.shape)
        model.evaluate()
        return model


NETWORKS = {
    "ResNet-18": Network(lambda: resnet((2, 2, 2, 2), False), (3, 224, 224)),
    "ResNet-50": Network(lambda: resnet((3, 4, 6, 3), True), (3, 224, 224)),
    "MobileNetV2": Network(mobilenet, (3, 224, 224)),
    "GoogLeNet": Network(googlenet, (3, 224, 224)),
    "Style transfer": Network(style_transfer, (3, 256, 256), (3, 256, 256)),
    "U-Net": Network(unet, (3, 256, 256), (3, 256, 256)),
    "LSTM": Network(lstm, (50, 128), (50, 512)),
    "Perceptron": Network(perceptron, (784,), (10,)),
    "ConvNeXt": Network(convnext, (3, 224, 224)),
    "Transformer": Network(transformer, (128, 384), (128, 384)),
}
