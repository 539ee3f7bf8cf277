"""The ResNet-18 example, on random weights."""

import json
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from benchmarks.workloads.frozen import random_weights, torch_resnet18
from examples import resnet18 as example
from tests.support import signed
from thnn import nn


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
