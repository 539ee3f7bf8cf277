"""The residual example learns, at a small size."""

import re
import runpy
import sys

import numpy as np

from tests.support import ROOT


def test_one_epoch_reads_most_digits(monkeypatch, capsys, tmp_path):
    path = tmp_path / "net.npz"
    monkeypatch.setattr(sys, "argv", ["example", "--epochs", "1", "--save", str(path)])
    runpy.run_path(str(ROOT / "examples" / "residual_digits.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert len(re.findall(r" convolution .*stage1\.shared\.weight", printed)) == 2
    assert float(re.search(r"test accuracy: ([\d.]+)%", printed)[1]) > 85
    with np.load(path) as stored:
        assert stored["stage1.shared.weight"].shape == (32, 32, 3, 3)
