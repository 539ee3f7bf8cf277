"""The Torch7-style examples learn, at a small size."""

import re
import runpy
import sys

import pytest

from tests.support import ROOT


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_cnn_reads_digits(run):
    printed = run("digits_cnn.py", "--epochs", 1)
    assert printed.count("[class: ") == 10
    assert float(re.search(r"global correct: ([\d.]+)%", printed)[1]) > 85
