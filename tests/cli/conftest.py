import numpy as np
import pytest

import thnn
from thnn import nn, t7
from thnn.cli import main


class Command:
    """Runs a command line in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def attempt(self, line):
        return main(line.split()), *self.capsys.readouterr()

    def __call__(self, line):
        status, out, err = self.attempt(line)
        assert (status, err) == (0, "")
        return out

    def error(self, line, status=1):
        got, _, err = self.attempt(line)
        (message,) = err.splitlines()
        assert got == status
        assert message.startswith("thnn: ")
        return message.removeprefix("thnn: ")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture
def net(command):
    """A float32 classifier of 3x8x8 images, in net.t7 and inside checkpoint.t7."""
    thnn.manual_seed(1)
    features = nn.Sequential().add(nn.SpatialConvolution(3, 4, 3, 3))
    features.add(nn.SpatialBatchNormalization(4)).add(nn.ReLU(True))
    net = nn.Sequential().add(features).add(nn.View(-1).setNumInputDims(3))
    net.add(nn.Dropout()).add(nn.Linear(144, 5)).float()
    features.get(1).running_mean[:] = [0.1, -0.2, 0.3, 0]
    t7.save("net.t7", net)
    history = np.arange(3.0)
    checkpoint = {"model": net, "criterion": nn.MSECriterion(), "epoch": 7, "losses": history}
    t7.save("checkpoint.t7", checkpoint)
    net.evaluate()
    return net


@pytest.fixture
def strange(command):
    """strange.t7 has a layer of an unknown class between two others."""
    layer = t7.UnknownObject("nn.Strange", 1, {"weight": np.ones(7), "radius": 2})
    net = nn.Sequential().add(nn.Linear(2, 3)).add(nn.Identity()).add(nn.Tanh())
    net.modules[1] = layer
    t7.save("strange.t7", net)
    return net
