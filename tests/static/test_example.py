"""The shape-typed CNN learns, and is the network that its benchmark compares it with."""

import re
import runpy

import pytest

import thnn
from benchmarks import static_step
from examples import typed_cnn
from tests.support import ROOT
from thnn.digits import load_sample


def test_two_epochs_read_most_digits(monkeypatch):
    monkeypatch.setattr(typed_cnn, "EPOCHS", 2)
    training, test = load_sample()
    assert typed_cnn.accuracy(typed_cnn.train(training, thnn.Generator(1)), test) >= 0.9


@pytest.mark.slow
def test_reaches_96_percent(capsys):
    runpy.run_path(str(ROOT / "examples/typed_cnn.py"), run_name="__main__")
    assert float(re.search(r"test accuracy (.*)%", capsys.readouterr().out)[1]) >= 96


def test_steps_as_the_same_network_in_nn_does():
    typed, untyped = static_step.make_steps()
    assert abs(typed() - untyped()) < 1e-4
