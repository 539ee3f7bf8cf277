"""The Torch7-style examples learn, at a small size."""

import re
import runpy
import sys

import numpy as np
import pytest
from PIL import Image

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


def test_the_lstm_learns_a_text_that_takes_memory(run, tmp_path):
    (text := tmp_path / "text.txt").write_text("xaaaéaaa" * 40, "utf-8")
    small = "--width", 16, "--batch", 4, "--length", 8, "--steps", 120, "--rate", 0.03
    printed = run("char_rnn.py", text, *small, "--sample", 24, "--temperature", 0.1)
    assert printed.splitlines()[-1] == "xaaaéaaa" * 3


@pytest.mark.parametrize(
    ("content", "message"), [(b"short", "one batch needs"), (b"\xff", "cannot read")]
)
def test_the_lstm_refuses_an_unfit_text(run, tmp_path, capsys, content, message):
    (text := tmp_path / "text.txt").write_bytes(content)
    with pytest.raises(SystemExit):
        run("char_rnn.py", text)
    assert message in capsys.readouterr().err


def test_the_language_model_learns_words_that_take_memory(run, tmp_path):
    (text := tmp_path / "text.txt").write_text("a cat sat , a dog sat .\n" * 60, "utf-8")
    small = "--width", 16, "--batch", 4, "--length", 6, "--epochs", 8, "--rate", 0.03
    printed = run("language_model.py", text, *small, "--sample", 16, "--temperature", 0.1)
    # The word before is not enough to get below 1.41.
    assert float(re.findall(r"perplexity ([\d.]+)", printed)[-1]) < 1.1
    assert printed.splitlines()[-1] == "a cat sat , a dog sat . a cat sat , a dog sat ."


@pytest.mark.parametrize(
    ("content", "message"), [(b"short", "one batch needs"), (b"\xff", "cannot read")]
)
def test_the_language_model_refuses_an_unfit_text(run, tmp_path, capsys, content, message):
    (text := tmp_path / "text.txt").write_bytes(content)
    with pytest.raises(SystemExit):
        run("language_model.py", text)
    assert message in capsys.readouterr().err


def test_the_encoder_and_decoder_learn_to_reverse_digits(run):
    printed = run("encoder_decoder.py", "--longest", 3, "--steps", 300)
    assert float(re.search(r"([\d.]+)% right", printed)[1]) > 90


def test_the_gan_learns_to_draw_in_the_middle_of_black_tiles(run, tmp_path):
    # After fewer epochs the picture still depends on how sums are rounded.
    run("dcgan.py", "--epochs", 4, "--width", 8, "--output", tmp_path / "samples.png")
    with Image.open(tmp_path / "samples.png") as picture:
        tile = np.asarray(picture).reshape(8, 28, 8, 28).mean(axis=(0, 2))
    # An untrained generator draws 128 everywhere.
    assert tile[:, :3].mean() < 30
    assert tile[10:18, 10:18].mean() > 60
