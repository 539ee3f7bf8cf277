"""A wrong, damaged or hostile file gives a FormatError that says why, and nothing worse."""

import contextlib
import gzip
import pickle
import struct
import sys

import numpy as np
import pytest

from tests.t7.stored import header, ints, stored, tensor
from tests.torch7 import RECORDED, dumps, loads
from thnn import nn, t7
from thnn.t7._format import MAX_DEPTH


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"PK\x03\x04" + bytes(30), "zip archive"),
        (pickle.dumps({}, 2), "pickle"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (gzip.compress(b"x"), "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>\n", "it is text"),
        (b"\xff\xd8\xff", "starts with"),
        (ints(3, 1, 1, 9), "9 is not the tag"),
        (ints(3, 1, 1, 0, 0), "nil as a key"),
        (ints(3, 1, -1), "count is -1"),
        (ints(3, 1, 2**31 - 1), "cut off at byte 12"),
        (ints(2, 2**31 - 1), "cut off at byte 8"),
        (b"1\nseven\n", "expected a number"),
        (b"4\n1\n3\nV 1\n16\ntorch.IntStorage\n3\n1 2\n", "stated 3 elements"),
        (b"4\n1\n3\nV 1\n16\ntorch.IntStorage\n2\n1 x\n", "holds something else"),
        (tensor([6], [1], count=2**60), "cut off"),
        (tensor([7], [1]), "outside its storage"),
        (tensor([2, 3], [4, 1]), "outside its storage"),
        (tensor([6], [1], offset=2), "outside its storage"),
        (tensor([1], [1], offset=0), "outside its storage"),
        (tensor([5], [2**62]), "there cannot be"),
        (tensor([2], [-1], offset=3), "there cannot be"),
        (tensor([-2], [1]), "there cannot be"),
        (tensor([2**40, 2**40], [0, 0]), "there cannot be"),
        (tensor([1] * 33, [1] * 33), "33 dimensions"),
        (tensor([6], [1], kind="Short").replace(b"ShortStorage", b"FloatStorage"), "no storage"),
        (header(1, "nn.Linear") + ints(0), "nn.Linear is malformed"),
        (stored("nn.Sequential", modules=[1]), "not a list of modules"),
        (stored("nn.Sequential"), "lacks 'modules'"),
        (stored("nn.DataParallelTable", modules=[]), "DataParallelTable is malformed"),
        (stored("nn.ClassNLLCriterion", ignoreIndex={"a": 1}), "Criterion is malformed"),
        (
            stored("nn.BatchNormalization", running_std=np.broadcast_to(np.ones(1), 2**40)),
            "takes over 50000000 elements",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused(data, message):
    with pytest.raises(t7.FormatError, match=message):
        loads(data)


@pytest.mark.parametrize("format", ["binary", "ascii"])
def test_cut_off_anywhere(format):
    data = dumps({"model": nn.Linear(2, 1), "name": "x", "seen": np.arange(3)}, format)
    for length in range(2, len(data)):
        with pytest.raises(t7.FormatError, match=f"cut off at byte {length}\\b"):
            loads(data[:length])


def test_nesting_has_a_limit():
    level = ints(1, 1) + struct.pack("<d", 1)
    data = b"".join(ints(3, index) + level for index in range(MAX_DEPTH + 1))
    with pytest.raises(t7.FormatError, match=f"more than {MAX_DEPTH} deep"):
        loads(data)


@pytest.mark.parametrize(("kind", "dtype"), [("Double", "<f8"), ("Long", "<i4")])
def test_four_byte_longs(kind, dtype):
    array = loads(tensor([3, 2], [1, 3], kind=kind, dtype=dtype, long="<i4"))
    assert array.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert array.itemsize == 8


@pytest.mark.parametrize("name", ["nn.Tanh", "nn.Mystery"])
def test_no_field_hides_a_method(name):
    hostile = ["forward", "updateOutput", "__class__", "__deepcopy__", "_kept", "_work"]
    hostile += ["_origin", "_withheld", "typename"] if name == "nn.Mystery" else ["_forward"]
    module = loads(stored(name, note="kept", **dict.fromkeys(hostile, "hidden")))
    assert module.note == "kept"
    assert "hidden" not in [getattr(module, key, None) for key in hostile]
    assert module.clone().clearState().note == "kept"


@pytest.mark.parametrize("name", ["this.s", "nn.Jacobian", "nn._module", "nn.StochasticGradient"])
def test_no_class_name_reaches_anything_but_a_module(name):
    assert loads(stored(name, a=1)).typename == name
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    "name",
    [
        "format/views.t7",
        "format/views_ascii.t7",
        "format/cycles.t7",
        "format/old_tags.t7",
        "format/old_convolution.t7",
        "format/data_parallel_table.t7",
        "modules/WeightNorm.t7",
    ],
)
def test_mutations_load_or_are_refused(name):
    original, random = (RECORDED / name).read_bytes(), np.random.default_rng(7)
    survivors = 0
    for _ in range(60):
        data = bytearray(original)
        for position in random.integers(len(data), size=3):
            data[position] = random.choice([0, 1, 3, 4, 45, 127, 255])
        with contextlib.suppress(t7.FormatError):
            loads(data)
            survivors += 1
    assert survivors < 60
