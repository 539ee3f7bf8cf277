"""Files from other machines, and classes that lay themselves out in their own way."""

import io
import struct

import numpy as np
import pytest

from tests.t7.stored import header, ints, record, tensor
from tests.torch7 import dumps, loads
from thnn import nn, t7


def number(value):
    return ints(1) + struct.pack("<d", value)


def text(value):
    return ints(2, len(value)) + value.encode()


def unversioned(index, name):
    return ints(4, index, len(name)) + name.encode()


@pytest.mark.parametrize(("kind", "dtype"), [("Double", "<f8"), ("Long", "<i4")])
def test_four_byte_longs(kind, dtype):
    file = io.BytesIO(tensor([3, 2], [1, 3], kind=kind, dtype=dtype, long="<i4") * 2)
    for array in t7.load(file), t7.load(file):
        assert array.tolist() == [[0, 3], [1, 4], [2, 5]]
        assert array.itemsize == 8


@pytest.mark.parametrize("long", ["<i4", "<i8"])
@pytest.mark.parametrize("shape", [(6,), (2, 3)])
def test_a_cut_tensor_never_passes_for_an_empty_one(shape, long):
    data = tensor(shape, [3, 1][-len(shape) :], long=long)
    for length in range(1, len(data)):
        with pytest.raises(t7.FormatError):
            loads(data[:length])


def test_ascii_with_the_line_ends_of_windows():
    value = ["two\nlines\n", "\r", "", np.array([10, 13, 10], np.uint8), np.array([[0.5, 2]]), True]
    np.testing.assert_equal(loads(dumps(value, "ascii").replace(b"\n", b"\r\n")), value)


@pytest.mark.parametrize("long", "iq")
def test_big_endian_on_request(long):
    def big(index, name):
        return struct.pack(f">3i3si{len(name)}s", 4, index, 3, b"V 1", len(name), name)

    data = struct.pack(">4id", 3, 1, 1, 1, 0.5) + big(2, b"torch.FloatTensor")
    data += struct.pack(f">i3{long}", 1, 2, 1, 2) + big(3, b"torch.FloatStorage")
    data += struct.pack(f">{long}3f", 3, 7, 8, -9.5)
    value = t7.load(io.BytesIO(data), byteorder="big")
    np.testing.assert_array_equal(value[0.5], np.array([8, -9.5], np.float32), strict=True)
    with pytest.raises(t7.FormatError, match="little-endian"):
        t7.load(io.BytesIO(dumps(1)), byteorder="big")
    with pytest.raises(ValueError, match="expected 'little' or 'big'"):
        t7.load(io.BytesIO(data), byteorder=">")


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("", "f4"), ("Double", "f8"), ("Half", "f2"), ("Long", "i8"), ("Int", "i4"), ("Byte", "u1")],
)
def test_cuda_tensors(kind, dtype):
    array = loads(tensor([6], [1], kind=f"Cuda{kind}", dtype=dtype))
    np.testing.assert_array_equal(array, np.arange(6, dtype=dtype), strict=True)


@pytest.mark.parametrize("tag", [6, 7, 8])
def test_references_keep_their_numbers_across_a_function(tag):
    function = ints(tag, *[2] * (tag > 6), 4) + b"code" + ints(3, 3, 1) + number(1) + text("up")
    loaded, upvalues = loads(ints(3, 1, 2) + number(1) + function + number(2) + ints(3, 3))
    assert loaded.upvalues is upvalues
    assert (loaded.bytecode, upvalues) == (b"code", ["up"])


def test_a_module_as_a_key_is_that_very_module():
    layer = nn.Tanh()
    layer, names = loads(dumps([layer, {layer: "squash"}]))
    assert names[layer] == "squash"


@pytest.mark.parametrize("long", "iq")
def test_tds(long):
    def count(n):
        return struct.pack(f"<{long}", n)

    counter = unversioned(3, "tds.AtomicCounter") + count(9)
    vector = unversioned(2, "tds.Vec") + count(3) + text("a") + ints(0) + counter
    data = unversioned(1, "tds.Hash") + count(2) + number(1) + vector + number(2) + ints(4, 2)
    assert (value := loads(data)) == {1: ["a", None, 9], 2: ["a", None, 9]}
    assert value[1] is value[2]


@pytest.mark.parametrize(
    ("name", "version", "devices"),
    [("nn.GPU", 1, True), ("nn.DataParallelTable", 1, False), ("nn.DataParallelTable", 3, True)],
)
def test_wrappers_for_gpus_load_as_their_first_module(name, version, devices):
    fields = dumps({"modules": [record("nn.Select", dimension=1, index=2), nn.Tanh()]})
    start = header(100, name).replace(b"V 1", b"V %d" % version)
    model = loads(start + (ints(3, 101, 1) + number(1) + number(2)) * devices + fields)
    assert model.forward(np.eye(2)).tolist() == [0, 1]


def test_opencl_tensors_are_float32():
    loaded = loads(tensor([2, 2], [1, 3], offset=2, kind="Cl", dtype="<f4"))
    np.testing.assert_array_equal(loaded, np.float32([[1, 4], [2, 5]]), strict=True)
