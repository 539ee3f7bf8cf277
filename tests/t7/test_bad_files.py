"""A wrong, damaged or hostile file gives a FormatError that says why, and nothing worse."""

import bz2
import gzip
import lzma
import pickle
import struct
import sys
import tracemalloc

import numpy as np
import pytest

from tests.t7.stored import header, ints, record, stored, tensor
from tests.torch7 import dumps, loads
from thnn import nn, t7
from thnn.t7._format import MAX_CONTAINER_DEPTH, MAX_DEPTH

BODY = {"train": True}
FILTERS = {"nInputPlane": 3, "nOutputPlane": 4, "weight": np.ones((4, 1, 1, 1))}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"PK\x03\x04" + bytes(30), "zip archive"),
        (pickle.dumps({}, 2), "pickle"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (gzip.compress(b"x"), "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (bz2.compress(b"x"), "bzip2"),
        (lzma.compress(b"x"), "xz"),
        (b'\x02\x01\0\0\0\0\0\0{"weight":', "safetensors"),
        (b"<!DOCTYPE html>\n", "it is text, a web page"),
        ("café, naïve\n".encode(), "it is text$"),
        (b"3\n\nchapter three\n", "it is text$"),
        (b"2\r\n2\r\nabc\r\n", "longer than its stated 2 bytes"),
        (b"\xef\xbb\xbf1\n2.5\n", "byte order mark"),
        (b"\0\0\0\x01" + bytes(8), "big-endian; pass byteorder='big'"),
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
        (stored("nn.Tanh", modules=3), "not a list of modules"),
        (stored("cudnn.SpatialConvolution", **FILTERS, groups=2**40), "one for each weight"),
        (stored("cudnn.SpatialConvolution", **FILTERS, groups=2), "do not divide into 2 groups"),
        (stored("nn.Inception", module=3), "not a list of modules"),
        (stored("cudnn.SpatialMaxPooling", ceil_mode=True, kW="2"), "MaxPooling is malformed"),
        (stored("nn.SpatialConvolutionMap", connTable=np.broadcast_to(1.0, 2**40)), "expand to"),
        (dumps([t7.UnknownObject("nn.Tanh", 1, BODY) for _ in "ab"]), "fields of another object"),
        (stored("nn.ClassNLLCriterion", ignoreIndex={"a": 1}), "Criterion is malformed"),
        (
            stored("nn.BatchNormalization", running_std=np.broadcast_to(np.ones(1), 2**40)),
            "expand to over 50000000 elements",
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


def test_a_count_is_refused_before_memory_is_set_aside():
    storage = header(1, "torch.DoubleStorage") + struct.pack("<q", 10**8)
    tracemalloc.start()
    try:
        for data in storage, ints(2, 10**9), ints(3, 1, 10**8), ints(8, 1, 10**9):
            with pytest.raises(t7.FormatError, match="cut off"):
                loads(data + bytes(100))
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def nested(levels, width=1):
    layer = record("nn.Tanh")
    for _ in range(levels):
        layer = record("nn.Sequential", modules=[layer] * width)
    return dumps(layer)


def test_containers_run_at_their_limit_and_are_refused_beyond_it():
    assert loads(nested(MAX_CONTAINER_DEPTH)).forward(np.zeros(1)).tolist() == [0]
    with pytest.raises(t7.FormatError, match=f"more than {MAX_CONTAINER_DEPTH} deep"):
        loads(nested(MAX_CONTAINER_DEPTH + 1))


def test_a_few_shared_containers_cannot_stand_for_billions_of_layers():
    with pytest.raises(t7.FormatError, match="more than 1000000 layers"):
        loads(nested(40, width=2))


def test_a_cycle_in_a_stale_result_does_no_harm():
    output = []
    output.append(output)
    layer = loads(dumps(loads(stored("nn.Tanh", output=output)).float()))
    assert layer.forward(np.zeros(1)).tolist() == [0]


@pytest.mark.parametrize("name", ["nn.Sequential", "my.Container"])
def test_a_container_cannot_hold_itself(name):
    container = record(name, modules=[])
    container.modules.append(container)
    with pytest.raises(t7.FormatError, match="holds itself"):
        loads(dumps(container))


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
