"""The shape-typed CNN learns, and is the network that its benchmark compares it with."""

import re
import runpy

from benchmarks import static_step
from tests.support import ROOT


def test_reaches_96_percent(capsys):
    runpy.run_path(str(ROOT / "examples/typed_cnn.py"), run_name="__main__")
    assert float(re.search(r"test accuracy (.*)%", capsys.readouterr().out)[1]) >= 96


def test_steps_as_the_same_network_in_nn_does():
    typed, untyped = static_step.make_steps()
    assert abs(typed() - untyped()) < 1e-4
