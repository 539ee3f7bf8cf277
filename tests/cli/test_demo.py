"""`thnn demo` and its digits."""

import gzip
import re
import struct

import numpy as np
import pytest

import thnn
from thnn import _digits
from thnn.cli import _demo, main

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


def idx(array):
    header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


@pytest.fixture(scope="module")
def few():
    return [_digits.Digits(images[:70], labels[:70]) for images, labels in _digits.load_sample()]


def write(folder, sets, mark="-", zipped=False):
    for name, digits in zip(("train", "t10k"), sets, strict=True):
        for kind, array in digits._asdict().items():
            path = folder / f"{name}-{kind}{mark}idx{array.ndim}-ubyte{'.gz' * zipped}"
            path.write_bytes(gzip.compress(idx(array)) if zipped else idx(array))


@pytest.mark.parametrize(
    ("epochs", "least"), [(3, 95), pytest.param(_demo.MOST_EPOCHS, 97, marks=pytest.mark.slow)]
)
def test_the_demo_learns(epochs, least, monkeypatch, capsys):
    monkeypatch.setattr(_demo, "MOST_EPOCHS", epochs)
    assert main(["demo"]) == 0
    text = capsys.readouterr().out
    assert float(re.fullmatch(r"test accuracy (\d+\.\d)%", text.splitlines()[-1])[1]) >= least
    assert f"ISA {thnn.build_info()['isa']}, threads {thnn.get_num_threads()}" in text
    assert "images/s" in text
    assert text.count("loss") == 10
    assert "\r" not in text


def test_the_demo_is_seeded(few, tmp_path, capsys):
    write(tmp_path, few)
    runs = []
    for _ in range(2):
        assert main(["demo", "--data", str(tmp_path)]) == 0
        runs.append(re.sub("trained in.*", "", capsys.readouterr().out))
    assert runs[0] == runs[1]
    assert "70 held out" in runs[0]


def test_the_sample_is_split_evenly_and_without_overlap():
    training, test = _digits.load_sample()
    assert np.bincount(training.labels).tolist() == [400] * 10
    assert np.bincount(test.labels).tolist() == [100] * 10
    assert len(set(training.labels[:100])) == 10
    assert not {*map(bytes, training.images)} & {*map(bytes, test.images)}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("mark", ["-", "."])
def test_reads_idx_files(few, tmp_path, mark, zipped):
    write(tmp_path, few, mark, zipped)
    for got, expected in zip(_digits.load_idx(tmp_path), few, strict=True):
        assert np.array_equal(got.images, expected.images)
        assert np.array_equal(got.labels, expected.labels)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        (IMAGES, None, "no such file"),
        (IMAGES, lambda data: b"", "cut off"),
        (IMAGES, lambda data: data[:-1], "cut off"),
        (IMAGES, lambda data: data + b"\0", "too long"),
        (IMAGES, lambda data: b"<html>" + data, "not an IDX file"),
        (IMAGES, lambda data: idx(np.zeros((70, 32, 32))), "shape (32, 32)"),
        (IMAGES, lambda data: idx(np.zeros((0, 28, 28))), "has 0 items"),
        (IMAGES, lambda data: data[:4] + b"\xff" * 4 + data[8:], "4,294,967,295 items"),
        (LABELS, lambda data: idx(np.zeros(69)), "69 labels for 70 images"),
        (LABELS, lambda data: data[:-1] + b"\x0a", "the label 10"),
        (IMAGES + ".gz", lambda data: data[:-3], "cut off"),
        (IMAGES + ".gz", lambda data: data[:-8] + bytes(8), "cannot be read"),
        (IMAGES + ".gz", lambda data: data[:10] + b"\xff" * 50, "cannot be read"),
        (IMAGES + ".gz", gzip.decompress, "cannot be read"),
    ],
)
def test_a_bad_file_gets_one_line(few, tmp_path, capsys, name, spoil, message):
    write(tmp_path, few, zipped=name.endswith(".gz"))
    path = tmp_path / name
    if spoil:
        path.write_bytes(spoil(path.read_bytes()))
    else:
        path.unlink()
    assert main(["demo", "--data", str(tmp_path)]) == 1
    captured = capsys.readouterr()
    (line,) = captured.err.splitlines()
    assert line.startswith(f"thnn: {path}: ")
    assert message in line
    assert not captured.out


def test_a_missing_folder(tmp_path, capsys):
    assert main(["demo", "--data", str(tmp_path / "absent")]) == 1
    assert capsys.readouterr().err == f"thnn: {tmp_path / 'absent'}: no such folder\n"
