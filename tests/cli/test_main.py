"""What all commands share: help, errors and exit statuses."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import thnn
from tests.support import ROOT
from thnn import t7
from thnn.cli._progress import Progress

MODULE = [sys.executable, "-m", "thnn"]
READERS = ["inspect {}", "run {} x.npy -o y.npy", "convert {} y.npz"]


def test_info_as_a_module():
    lines = subprocess.check_output([*MODULE, "info"], cwd=ROOT, text=True).splitlines()
    assert lines == [f"{name}: {value}" for name, value in thnn.build_info().items()]


@pytest.mark.parametrize("name", ["", "inspect", "run", "convert", "demo", "info"])
def test_help(command, name):
    assert command(f"{name} --help").startswith(f"usage: thnn {name}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND"),
        ("train", "invalid choice"),
        ("run a.t7 x.npy", "see `thnn run --help`"),
        ("inspect a.t7 --js", "unrecognized"),
        ("inspect a.t7 --input-shape 1,0", "positive sizes"),
        ("inspect a.t7 --input-shape 99999,99999", "more than 2,147,483,648 elements"),
        ("run a.t7 x.png -o y.png --std 0", "cannot be 0"),
        ("run a.t7 x.png -o y.png --mean 1,2", "neither one number nor three"),
        ("run a.t7 x.png -o y.png --resize 5", "a height and a width"),
        ("run a.t7 x.npy -o y.npy --seed -1", "not from 0"),
    ],
)
def test_wrong_usage(command, line, message):
    assert message in command.error(line, status=2)


@pytest.mark.parametrize("line", READERS)
def test_a_checkpoint_that_cannot_be_read(command, net, line):
    np.save("x.npy", np.ones(2))
    Path("cut.t7").write_bytes(Path("net.t7").read_bytes()[:500])
    assert command.error(line.format("absent.t7")) == "absent.t7: No such file or directory"
    assert command.error(line.format(".")) == ".: Is a directory"
    assert command.error(line.format("cut.t7")).startswith("cut.t7: ")
    assert not list(Path().glob("y.*"))


@pytest.mark.parametrize("as_script", [False, True])
def test_a_bad_isa(tmp_path, as_script):
    script = tmp_path / "thnn"
    script.write_text("from thnn.cli import main\nmain()")
    start = [sys.executable, script] if as_script else MODULE
    environment = os.environ | {"THNN_ISA": "sse9", "PYTHONPATH": str(ROOT)}
    process = subprocess.run([*start, "info"], env=environment, capture_output=True, text=True)
    (line,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert line.startswith("thnn: ")
    assert "THNN_ISA is 'sse9'" in line


def test_a_reader_that_stops_early(tmp_path):
    t7.save(tmp_path / "long.t7", list(range(20_000)))
    line = [*MODULE, "inspect", tmp_path / "long.t7", "--all"]
    with subprocess.Popen(
        line, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"path")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.parametrize(("live", "returns", "lines"), [(True, 99, 1), (False, 0, 10)])
def test_the_bar_keeps_to_one_line_on_a_terminal(live, returns, lines):
    stream = io.StringIO()
    stream.isatty = lambda: live
    progress = Progress(250, stream)
    for _ in range(250):
        if progress.advance():
            progress.draw("note")
    text = stream.getvalue()
    assert (text.count("\r"), text.count("\n")) == (returns, lines)
    assert text.endswith("#] 100%  note\n")
