"""A write that fails or is cut short is noticed, keeps the old file, and leaves no other."""

import signal

import numpy as np
import pytest

from tests.support import python
from thnn import nn, t7

PRELUDE = """
import os, resource, signal, sys, numpy as np, thnn.cli, thnn.onnx
from thnn import graph, layers, nn, optim, t7
os.chdir({folder!r})
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
"""
RUN = "sys.exit(thnn.cli.main(['run', '../same.t7', '../x.npy', '-o', {name!r}]))"
PROGRAM = """
with layers.run_layer_builder(), layers.sequential("net"):
    net = layers.fully_connected(layers.variable("x"), num_hidden=40)
graph.compile(net, {{"net.x": (1, 40)}}).save({name!r})
"""
WRITERS = {
    **{f"y.{suffix}": RUN for suffix in ("npy", "bmp", "ppm", "tiff", "jpg")},
    "y.t7": "t7.save({name!r}, np.zeros(200))",
    "y.npz": PROGRAM,
    "y.onnx": "thnn.onnx.export(nn.Linear(20, 20), np.zeros(20), {name!r})",
}


@pytest.fixture
def folder(tmp_path):
    t7.save(tmp_path / "same.t7", nn.Identity())
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((3, 30, 30)))
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("name", WRITERS)
def test_a_short_write(folder, name):
    (folder / name).write_text("old")
    process = python((PRELUDE + WRITERS[name]).format(folder=str(folder), name=name))
    assert process.returncode == 1
    assert "File too large" in process.stderr.splitlines()[-1]
    assert contents(folder) == {name: "old"}


def test_a_log_keeps_whole_lines(folder):
    code = PRELUDE.format(folder=str(folder)) + "log = optim.Logger('log')\n"
    process = python(code + "while True: log.add({'loss': 1})")
    assert "File too large" in process.stderr.splitlines()[-1]
    _, *lines = contents(folder)["log"].splitlines(keepends=True)
    assert len(set(lines)) == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_during_a_write(folder, number):
    (folder / "y.t7").write_text("old")
    code = f"os.fsync = lambda _: signal.raise_signal({number}); t7.save('y.t7', 1)"
    usual = "signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"  # as it is not under nohup
    usual += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    assert python(PRELUDE.format(folder=str(folder)) + usual + code).returncode == -number
    assert contents(folder) == {"y.t7": "old"}
