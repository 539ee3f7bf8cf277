"""MNIST's handwritten digits: a built-in sample, or the standard files."""

import gzip
import math
import struct
import zlib
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np

import thnn
from thnn._typing import Array

SIDE = 28
CLASSES = 10
MEAN, DEVIATION = 33.3, 78.6  # of the pixels in MNIST's training set
HELD_OUT_PER_CLASS = 100
MOST_DIGITS = 1_000_000  # a header may not make the reader ask for more memory than this takes


class Digits(NamedTuple):
    images: Array  # (N, 28, 28) uint8, white on black
    labels: Array  # (N,) int64


class DataError(ValueError):
    """A data file is missing or unfit. The message is one line and names it."""


def standardize(images: Array) -> Array:
    """Return `(N, 1, 28, 28)` float32 input with a mean near 0 and a deviation near 1."""
    batch = images[:, np.newaxis].astype(np.float32)
    batch -= MEAN
    batch /= DEVIATION
    return batch


def load_sample(seed: int = 0) -> tuple[Digits, Digits]:
    """Return 4,000 digits to train on and 1,000 to test, shuffled, and with all classes even."""
    with (resources.files(__name__) / "sample.npz").open("rb") as file, np.load(file) as sample:
        images, labels = sample["images"], sample["labels"].astype(np.int64)
    generator = thnn.Generator(seed)
    candidates, held_out = generator.randperm(len(labels)), np.zeros(len(labels), bool)
    for digit in range(CLASSES):
        held_out[candidates[labels[candidates] == digit][:HELD_OUT_PER_CLASS]] = True
    order = generator.randperm(len(labels))
    training, test = order[~held_out[order]], order[held_out[order]]
    return Digits(images[training], labels[training]), Digits(images[test], labels[test])


def load_idx(folder: Path) -> tuple[Digits, Digits]:
    """Return the training and test sets from MNIST's four IDX files."""
    if not folder.is_dir():
        raise DataError(f"{folder}: no such folder")
    return read_set(folder, "train"), read_set(folder, "t10k")


def read_set(folder: Path, name: str) -> Digits:
    image_path, label_path = find(folder, f"{name}-images", 3), find(folder, f"{name}-labels", 1)
    images, labels = read_idx(image_path, (SIDE, SIDE)), read_idx(label_path, ())
    if len(labels) != len(images):
        raise DataError(f"{label_path}: has {len(labels)} labels for {len(images)} images")
    if labels.max() >= CLASSES:
        raise DataError(f"{label_path}: has the label {labels.max()}, expected 0 to {CLASSES - 1}")
    return Digits(images, labels.astype(np.int64))


def find(folder: Path, stem: str, rank: int) -> Path:
    names = [f"{stem}{mark}idx{rank}-ubyte{ending}" for mark in "-." for ending in ("", ".gz")]
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise DataError(f"{folder / names[0]}: no such file, gzipped or not")


def read_idx(path: Path, item_shape: tuple[int, ...]) -> Array:
    """Read an IDX file of unsigned bytes, whose items must have the given shape."""
    rank = 1 + len(item_shape)
    header = struct.Struct(f">{1 + rank}I")
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            magic, count, *shape = header.unpack(file.read(header.size))
            if magic != 0x800 + rank:
                raise DataError(f"{path}: is not an IDX file of {rank}-d bytes")
            if tuple(shape) != item_shape:
                raise DataError(f"{path}: has items of shape {tuple(shape)}, expected {item_shape}")
            if not 1 <= count <= MOST_DIGITS:
                raise DataError(f"{path}: has {count:,} items, expected 1 to {MOST_DIGITS:,}")
            size = count * math.prod(item_shape)
            data = file.read(size + 1)  # reading past the end makes gzip verify its checksum
    except (EOFError, struct.error):
        raise DataError(f"{path}: is cut off") from None
    except (OSError, zlib.error) as error:
        raise DataError(f"{path}: cannot be read: {error}") from None
    if len(data) != size:
        problem = "is cut off" if len(data) < size else "is too long"
        raise DataError(f"{path}: {problem}: its header announces {size:,} bytes of data")
    return np.frombuffer(data, np.uint8).reshape(count, *item_shape)
