"""The ResNet-18 example, on random weights."""

import json
import math
import sys
import zlib

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from examples import resnet18 as example
from tests.support import signed
from thnn import nn


def random_weights(name, shape):
    """Return a parameter that keeps activations near unit size."""
    draws = signed(zlib.crc32(name.encode()), *shape).astype(np.float32)
    if len(shape) > 1:
        return draws / np.float32(math.sqrt(math.prod(shape[1:])))
    return draws / 10 + name.endswith(("weight", "running_var"))


def torch_resnet18(torch, parameters):
    """Return the network as a function, on tensors under timm's names."""
    functional = torch.nn.functional

    def unit(x, convolution, normalization, stride):
        weight = parameters[f"{convolution}.weight"]
        y = functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2)
        fields = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(y, *(parameters[f"{normalization}.{f}"] for f in fields))

    def forward(x):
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


@pytest.fixture(scope="module")
def network():
    arrays = {}
    model = example.resnet18(lambda *given: arrays.setdefault(given[0], random_weights(*given)))
    model.evaluate()
    return model, arrays


def test_it_names_the_likeliest_classes(network, tmp_path, monkeypatch, capsys):
    model, arrays = network
    monkeypatch.chdir(tmp_path)
    save_file(arrays, "weights")
    (tmp_path / "labels").write_text(json.dumps({"id2label": {i: f"n{i}" for i in range(1000)}}))
    Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 50).save("image.png")
    monkeypatch.setattr(sys, "argv", ["", "image.png", "--weights=weights", "--labels=labels"])
    example.main()
    logits = model.forward(example.read_image(tmp_path / "image.png"))[0]
    assert capsys.readouterr().out.split()[1::2] == [f"n{i}" for i in np.argsort(-logits)[:5]]


def test_its_logits_are_pytorchs(network):
    torch = pytest.importorskip("torch")
    (model, arrays), x = network, signed(1, 2, 3, 96, 130).astype(np.float32)
    parameters = {name: torch.from_numpy(array) for name, array in arrays.items()}
    expected = torch_resnet18(torch, parameters)(torch.from_numpy(x)).numpy()
    assert abs(nn.freeze(model, x)(x) - expected).max() <= 1e-4 * abs(expected).max()
