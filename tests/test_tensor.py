"""The resizable tensor."""

import copy
import pickle

import numpy as np
import pytest

from thnn import Tensor


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int64])
def test_starts_empty_and_grows_to_aligned_zeros(kind):
    tensor = Tensor(dtype=kind)
    assert (tensor.shape, tensor.size, tensor.dtype) == ((0,), 0, kind)
    for rows in 1, 7, 1000:
        array = np.asarray(tensor.resize_(rows, 3))
        assert (array.shape, len(tensor), tensor.ndim) == ((rows, 3), rows, 2)
        assert array.ctypes.data % 64 == 0
        assert not array.any()


def test_default_dtype_is_float64():
    assert Tensor().dtype == np.float64


def test_shares_an_array_until_it_outgrows_it():
    array = np.arange(6.0)
    tensor = Tensor(array)
    assert np.shares_memory(tensor.resize_(2, 2), array)
    assert np.shares_memory(tensor.resize_((3, 2)), array)
    assert not np.shares_memory(tensor.resize_(7), array)
    assert np.asarray(tensor).tolist() == [0, 1, 2, 3, 4, 5, 0]


def test_resizing_a_strided_tensor_spares_the_gaps():
    array = np.arange(6.0)
    tensor = Tensor(array[::2])
    assert np.shares_memory(tensor.resize_(3), array)
    assert np.asarray(tensor.resize_(2)).tolist() == [0, 2]
    np.asarray(tensor)[...] = -1
    assert array.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("view", [np.asarray, memoryview, Tensor.__array__])
def test_views_outlive_resizing_and_the_tensor(view):
    tensor = Tensor().resize_(3)
    np.asarray(tensor)[...] = 1, 2, 3
    held = view(tensor)
    np.asarray(tensor.resize_(100_000))[...] = 9
    del tensor
    assert held.tolist() == [1, 2, 3]


def test_ignores_reshaping_of_the_array_it_wraps():
    array = np.zeros(6)
    tensor = Tensor(array)
    array.resize(2, 3)
    assert tensor.shape == (6,)


def test_conversion_copies_only_when_it_must():
    tensor = Tensor(np.ones(2))
    assert not np.shares_memory(np.array(tensor), tensor)
    assert tensor.__array__(np.float32).dtype == np.float32
    with pytest.raises(ValueError, match="without a copy"):
        tensor.__array__(np.float32, copy=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_copies(duplicate):
    tensor = Tensor(np.arange(6, dtype=np.float32).reshape(2, 3).T)
    twin = duplicate(tensor)
    assert twin.dtype == np.float32
    assert np.array_equal(twin, tensor)
    assert not np.shares_memory(twin, tensor)


def test_repr():
    assert repr(Tensor(np.array([1, 2]))) == "Tensor([1, 2], dtype=int64)"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tensor([1.0]), "data is list"),
        (lambda: Tensor(np.float32(1)), "data is float32"),
        (lambda: Tensor(dtype=np.int32), "int32"),
        (lambda: Tensor(np.zeros(1, np.dtype(float).newbyteorder())), "expected float32"),
        (lambda: Tensor(np.zeros(1), dtype=np.float32), "data is float64"),
    ],
)
def test_refuses_other_data(make, message):
    with pytest.raises(TypeError, match=message):
        make()


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        ((2, -1), ValueError),
        ((1.5,), TypeError),
        ((2**58,), MemoryError),
        ((2**40, 2**40), MemoryError),
        ((1,) * 100, ValueError),
    ],
)
def test_a_refused_size_changes_nothing(shape, error):
    tensor = Tensor(np.arange(3.0))
    with pytest.raises(error):
        tensor.resize_(shape)
    assert np.asarray(tensor).tolist() == [0, 1, 2]
