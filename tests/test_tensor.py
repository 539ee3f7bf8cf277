"""The resizable tensor."""

import copy
import pickle

import numpy as np
import pytest

from thnn import Generator, Tensor, backend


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


@pytest.mark.parametrize("view", [np.asarray, memoryview, np.from_dlpack, Tensor.__array__])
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


def counting(*shape):
    return Tensor().resize_(shape).copy_(np.arange(np.prod(shape)))


VIEWS = {
    "narrow": (lambda t: t.narrow(1, 1, 2), lambda a: a[:, 1:3]),
    "select": (lambda t: t.select(-1, 2), lambda a: a[:, 2]),
    "element": (lambda t: t.select(0, -1).select(0, 1), lambda a: a[-1, 1]),
    "transpose": (lambda t: t.transpose(0, 1), lambda a: a.T),
    "view": (lambda t: t[1].view(2, -1), lambda a: a[1].reshape(2, 2)),
    "unfold": (lambda t: t.unfold(0, 2, 1), lambda a: np.stack([a[:2].T, a[1:].T])),
    "stepped": (lambda t: t[1].unfold(0, 1, 3), lambda a: a[1, [[0], [3]]]),
    "expand": (lambda t: t[:, 1:2].expand(2, 3, 5), lambda a: np.tile(a[:, 1:2], (2, 1, 5))),
    "index": (lambda t: t[::-1, None, 1::2], lambda a: a[::-1, None, 1::2]),
    "set": (lambda t: Tensor().set_(t[1:]), lambda a: a[1:]),
    "constructor": (Tensor, lambda a: a),
}


@pytest.fixture(params=VIEWS)
def view(request):
    return VIEWS[request.param]


@pytest.mark.parametrize("gaps", [False, True])
def test_a_view_reads_and_writes_its_source(view, gaps):
    take, reference = view
    tensor = Tensor(np.zeros((6, 4))[::2]).copy_(range(12)) if gaps else counting(3, 4)
    expected = reference(np.arange(12.0).reshape(3, 4))
    np.testing.assert_array_equal(take(tensor), expected, strict=True)
    take(tensor).fill_(-1)
    assert set(np.flatnonzero(np.asarray(tensor) == -1)) == set(np.ravel(expected))


def test_a_view_follows_its_storage_as_it_grows(view):
    take, reference = view
    tensor = counting(3, 4)
    part = take(tensor)
    np.asarray(tensor.resize_(1000, 4))[...] += 100
    np.testing.assert_array_equal(part, reference(np.arange(100, 112).reshape(3, 4)))


def test_a_view_counts_as_a_viewer_for_as_long_as_it_lives(view):
    tensor = counting(3, 4)
    part = view[0](tensor)
    assert tensor.resize_(1000)._is_viewed()
    array = np.asarray(part)
    del part
    assert tensor._is_viewed()
    del array
    assert not tensor._is_viewed()


def test_a_view_grows_the_storage_from_its_own_start():
    tensor = counting(4)
    tail = tensor.narrow(0, 2, 2).resize_(0).resize_as_(np.empty(3))
    assert list(tail) == [2, 3, 0]
    tail.fill_(9)
    assert list(tensor.resize_(5)) == [0, 1, 9, 9, 9]


def test_growth_never_writes_outside_a_wrapped_array():
    array = np.arange(6.0)
    tensor = Tensor(array[1:4])
    tensor[1:].resize_(3).zero_()
    assert array.tolist() == [0, 1, 2, 3, 4, 5]
    assert list(tensor) == [1, 0, 0]


def test_views_of_a_read_only_array_are_read_only(view):
    array = np.zeros((3, 4))
    array.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        view[0](Tensor(array)).zero_()


def test_set_shares_even_an_empty_storage_and_can_let_go():
    first = Tensor()
    second = Tensor().set_(first)
    first.resize_(2).fill_(7)
    assert list(second.resize_(2)) == [7, 7]
    assert list(second.set_().resize_(2)) == [0, 0]


def test_only_a_tensor_that_is_not_contiguous_is_cloned():
    tensor = counting(2, 3)
    assert tensor.contiguous() is tensor
    for source, twin in (tensor, tensor.clone()), (tensor[:, 1:], tensor[:, 1:].contiguous()):
        assert twin.is_contiguous()
        assert np.array_equal(twin, source)
        assert not np.shares_memory(twin, source)


def test_copy_pairs_elements_in_c_order():
    tensor = Tensor(dtype=np.float32).resize_(2, 2)
    tensor.transpose(0, 1).copy_(np.arange(4))
    assert np.asarray(tensor).tolist() == [[0, 2], [1, 3]]


def test_the_source_of_a_write_may_overlap_it():
    copied, assigned = counting(8), counting(8)
    copied[::2].copy_(copied[:4])
    assigned[::2] = assigned[:4]
    assert list(copied) == list(assigned) == [0, 1, 1, 3, 2, 5, 3, 7]


def test_indexing_gives_numbers_and_copies_as_numpy_does():
    tensor = counting(2, 3)
    tensor[0, 1] = 7
    assert (tensor[0, 1], type(tensor[0, 1])) == (7, float)
    picked = tensor[Tensor(np.array([1, 0])), 1]
    assert list(picked) == [4, 7]
    assert not np.shares_memory(picked, tensor)
    assert tensor[2:].shape == tensor.narrow(0, 2, 0).shape == (0, 3)


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda t: t.narrow(2, 0, 1), ValueError, "the axis is 2"),
        (lambda t: t.narrow(1, 2, 2), IndexError, "2 positions from 2"),
        (lambda t: t.narrow(1, -1, 1), IndexError, "from -1"),
        (lambda t: t.select(0, 2), IndexError, "index 2"),
        (lambda t: t.transpose(0, -3), ValueError, "the axis is -3"),
        (lambda t: t.view(4), ValueError, "size 6"),
        (lambda t: t.transpose(0, 1).view(6), ValueError, "not contiguous"),
        (lambda t: t.unfold(1, 4, 1), ValueError, "from 1 to 3"),
        (lambda t: t.unfold(1, 2, -1), ValueError, "positive step"),
        (lambda t: t.expand(4, 3), ValueError, "cannot expand"),
        (lambda t: t.copy_(np.ones(3)), ValueError, "3 elements, expected 6"),
        (lambda t: t.copy_([None] * 6), TypeError, "real numbers"),
        (lambda t: t.fill_(None), TypeError, "NoneType"),
        (lambda t: t.set_(np.ones(2, np.float32)), TypeError, "float32"),
        (lambda t: iter(t[0].select(0, 0)), TypeError, "unsized"),
    ],
)
def test_misuse_changes_nothing(misuse, error, message):
    tensor = counting(2, 3)
    with pytest.raises(error, match=message):
        misuse(tensor)
    assert np.array_equal(tensor, counting(2, 3))


def test_a_routine_may_grow_the_storage_of_its_input():
    tensor = counting(3)
    output = tensor[2:]
    backend.Square_updateOutput(tensor, output)
    assert list(output) == [0, 1, 4]
    assert list(tensor) == [0, 1, 0]


def test_outputs_on_one_storage_are_written_but_not_resized():
    x, both = np.array([-1.0, 1.0]), counting(4)
    backend.RReLU_updateOutput(x, both[:2], both[2:], 0.5, 0.5, True, False, Generator(0))
    assert list(both) == [-0.5, 1, 0.5, 1]
    with pytest.raises(ValueError, match="noise"):
        backend.RReLU_updateOutput(x, both[:2], both[3:], 0.25, 0.25, True, False, Generator(0))
    assert list(both) == [-0.5, 1, 0.5, 1]
