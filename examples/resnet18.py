"""Classifies an image with ResNet-18, built in thnn.nn and frozen.

    pip install Pillow safetensors huggingface_hub
    python examples/resnet18.py photo.jpg

The weights are timm's `resnet18.a1_in1k` (Wightman, Touvron and Jégou, "ResNet strikes back").
"""

import argparse
import importlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thnn import nn

Array = NDArray[Any]
Weights = Callable[[str, tuple[int, ...]], Array]
"""Gives a parameter, from its name in timm and its shape."""

WEIGHTS = "timm/resnet18.a1_in1k", "model.safetensors"
LABELS = "microsoft/resnet-50", "config.json"  # timm's own has no names for the classes
SIDE, CROP_SHARE = 224, 0.95
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resnet18(weights: Weights) -> nn.Sequential:
    def filled(name: str, module: nn.Module) -> nn.Module:
        for field in "weight", "bias", "running_mean", "running_var":
            if (array := getattr(module, field, None)) is not None:
                array[...] = weights(f"{name}.{field}", array.shape)
        return module

    def unit(names: tuple[str, str], inputs: int, outputs: int, k: int, stride: int) -> Any:
        convolution = nn.SpatialConvolution(inputs, outputs, k, k, stride, stride, k // 2, k // 2)
        layers = nn.Sequential().add(filled(names[0], convolution.noBias()))
        return layers.add(filled(names[1], nn.SpatialBatchNormalization(outputs)))

    def block(name: str, inputs: int, outputs: int) -> nn.Module:
        stride, shortcut = outputs // inputs, nn.Identity()
        branch = unit((f"{name}.conv1", f"{name}.bn1"), inputs, outputs, 3, stride)
        branch.add(nn.ReLU(True))
        branch.add(unit((f"{name}.conv2", f"{name}.bn2"), outputs, outputs, 3, 1))
        if stride > 1:
            names = f"{name}.downsample.0", f"{name}.downsample.1"
            shortcut = unit(names, inputs, outputs, 1, stride)
        both = nn.ConcatTable().add(branch).add(shortcut)
        return nn.Sequential().add(both).add(nn.CAddTable(True)).add(nn.ReLU(True))

    model: nn.Sequential = unit(("conv1", "bn1"), 3, 64, 7, 2)
    model.add(nn.ReLU(True)).add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
    for stage, planes in enumerate((64, 128, 256, 512), 1):
        model.add(block(f"layer{stage}.0", max(planes // 2, 64), planes))
        model.add(block(f"layer{stage}.1", planes, planes))
    model.add(nn.SpatialAdaptiveAveragePooling(1, 1)).add(nn.View(512).setNumInputDims(3))
    return model.add(filled("fc", nn.Linear(512, 1000))).float()


def download(repository: str, name: str) -> Path:
    return Path(importlib.import_module("huggingface_hub").hf_hub_download(repository, name))


def read_image(path: Path) -> Array:
    """Return a batch of one: the middle of the picture, scaled as in training."""
    from PIL import Image

    with Image.open(path) as image:
        half, (x, y) = CROP_SHARE * min(image.size) / 2, (side / 2 for side in image.size)
        middle = x - half, y - half, x + half, y + half
        square = image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC, middle)
    pixels = (np.asarray(square) / 255 - MEAN) / DEVIATION
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def main() -> None:
    from safetensors.numpy import load_file

    parser = argparse.ArgumentParser(description="Classify an image with ResNet-18.")
    parser.add_argument("image", type=Path)
    parser.add_argument("--weights", type=Path, help=f"a local {'/'.join(WEIGHTS)}")
    parser.add_argument("--labels", type=Path, help=f"a local {'/'.join(LABELS)}")
    options = parser.parse_args()

    x, arrays = read_image(options.image), load_file(options.weights or download(*WEIGHTS))
    labels = json.loads((options.labels or download(*LABELS)).read_bytes())["id2label"]
    model = resnet18(lambda name, _: arrays[name]).add(nn.SoftMax().float())
    chances = nn.freeze(model, x)(x)[0]
    for best in np.argsort(-chances)[:5]:
        print(f"{chances[best]:6.1%}  {labels[str(best)]}")


if __name__ == "__main__":
    main()
