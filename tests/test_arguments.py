"""How Python objects become the arguments of a routine."""

import array
import ctypes

import numpy as np
import pytest

from tests.support import assert_close, signed
from thnn import Tensor, backend


class Exported:
    """Offers its memory through DLPack alone, as another library's tensor does."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


def test_keywords_in_any_order():
    output = np.empty(3)
    result = backend.SoftShrink_updateOutput(
        lambda_=1, output=output, input=np.array([-3.0, 0.5, 2.0])
    )
    assert result is None
    assert output.tolist() == [-2, 0, 1]
    with pytest.raises(TypeError, match="result"):
        backend.Abs_updateOutput(input=output, result=output)


def test_numpy_scalars_serve_as_settings():
    values = np.array([-1.0, 2.0])
    backend.Threshold_updateOutput(values, values, np.float32(0), np.int64(-7), np.True_)
    assert values.tolist() == [-7, 2]


@pytest.mark.parametrize(
    "make",
    [
        lambda: array.array("f", [-1, 2, -3]),
        lambda: (ctypes.c_double * 3)(-1, 2, -3),
        lambda: memoryview(bytearray(np.array([-1.0, 2, -3]).tobytes())).cast("d"),
    ],
)
def test_buffers_are_written_where_they_are(make):
    values = make()
    backend.Abs_updateOutput(values, values)
    assert list(values) == [1, 2, 3]


def test_dlpack_objects_are_used_where_they_are(dtype):
    source, target = signed(0, 4, 6).astype(dtype), np.zeros((6, 8), dtype)
    backend.Abs_updateOutput(Exported(source.T), Exported(target[:, ::2]))
    assert np.array_equal(target[:, ::2], np.abs(source.T))
    assert not target[:, 1::2].any()
    assert np.shares_memory(Tensor(Exported(source)), source)


def test_an_object_that_cannot_export_is_named():
    class Elsewhere:
        def __dlpack__(self, **options):
            raise BufferError("not on the CPU")

    with pytest.raises(TypeError, match=r"Abs_updateOutput: input .*not on the CPU"):
        backend.Abs_updateOutput(Elsewhere(), np.empty(1))


@pytest.mark.parametrize(
    ("output", "error", "message"),
    [
        ([0.0, 0.0], TypeError, "output is list"),
        (None, TypeError, "output"),
        (bytearray(16), TypeError, "output is uint8"),
        (np.zeros(2, np.float32), TypeError, "float32"),
        (np.zeros(2, np.dtype(float).newbyteorder()), TypeError, "byte order"),
        (np.zeros(3), ValueError, "output"),
        (memoryview(bytes(16)).cast("d"), ValueError, "read-only"),
        (np.zeros(2, "f8,u1")["f0"], ValueError, "aligned"),
        (np.zeros(17, np.uint8)[1:].view(float), ValueError, "aligned"),
    ],
)
def test_unfit_outputs_are_refused(output, error, message):
    with pytest.raises(error, match=f"Abs_updateOutput: .*{message}"):
        backend.Abs_updateOutput(np.ones(2), output)


def test_a_tensor_output_takes_each_shape_and_reuses_its_memory():
    output, addresses = Tensor(), set()
    for shape in (4, 5), (3,), (2, 2, 2):
        values = signed(1, *shape)
        backend.Abs_updateOutput(Tensor(values), output)
        assert np.array_equal(output, np.abs(values))
        addresses.add(np.asarray(output).ctypes.data)
    assert len(addresses) == 1


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda out: backend.Abs_updateOutput(np.ones(5, np.float32), out), TypeError),
        (lambda out: backend.Abs_updateGradInput(np.ones(5), np.ones(6), out), ValueError),
        (lambda out: backend.Tanh_updateGradInput(np.ones(5), out, np.ones(6)), ValueError),
        (lambda out: backend.Threshold_updateOutput(np.ones(5), out, 0, "0", False), TypeError),
    ],
)
def test_a_tensor_output_is_resized_only_after_all_checks(call, error):
    output = Tensor(np.array([1.0, 2.0]))
    with pytest.raises(error):
        call(output)
    assert np.asarray(output).tolist() == [1, 2]


def test_one_tensor_cannot_be_two_outputs():
    output = Tensor()
    with pytest.raises(ValueError, match="same Tensor"):
        backend.ClassNLLCriterion_updateOutput(
            np.ones((1, 2)), np.zeros(1, np.int64), output, True, None, output, -100, True
        )
    assert output.size == 0


def test_interleaved_outputs_do_not_count_as_overlapping():
    images, both = signed(2, 1, 4, 4), np.zeros((1, 2, 2, 2))
    maxima, indices = both[..., 0], both.view(np.int64)[..., 1]
    backend.SpatialMaxPooling_updateOutput(images, maxima, indices, 2, 2, 2, 2, 0, 0, False)
    assert np.array_equal(maxima, images.reshape(1, 2, 2, 2, 2).max(axis=(2, 4)))
    assert np.array_equal(images.ravel()[indices], maxima)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.s_[:], np.s_[:]),
        (np.s_[:-1], np.s_[1:]),
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:], np.s_[::-1]),
        (np.s_[::2], np.s_[1::2]),
        (np.s_[:50_000], np.s_[::2]),
    ],
)
def test_an_output_may_overlap_the_input(source, target, dtype):
    values = signed(3, 100_000).astype(dtype)
    expected = values.copy()
    expected[target] = np.tanh(values[source])
    backend.Tanh_updateOutput(values[source], values[target])
    assert_close(values, expected)


def test_a_resized_output_may_share_the_inputs_memory():
    values = signed(4, 30, 20)
    expected, output = np.abs(values.T), Tensor(values.ravel())
    backend.Abs_updateOutput(values.T, output)
    assert np.array_equal(output, expected)


def test_an_output_whose_elements_coincide_is_refused():
    output = np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,))
    with pytest.raises(ValueError, match="output"):
        backend.Abs_updateOutput(np.ones(3), output)
    assert not output.any()


class OldProducer:
    """Has DLPack as it was before versions, and so no mark for read-only memory."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def test_an_output_through_unversioned_dlpack():
    output = np.zeros(3)
    backend.Abs_updateOutput(-np.ones(3), OldProducer(output))
    assert output.tolist() == [1, 1, 1]
