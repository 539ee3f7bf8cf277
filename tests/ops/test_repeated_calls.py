"""Ops remember the calls that passed their checks, which must never let another one through."""

import numpy as np
import pytest

import thnn
from tests.support import signed
from thnn import autograd, ops
from thnn.ops._op import REMEMBERED_CALLS

IMAGE, KERNEL = signed(1, 2, 3, 8, 8), signed(2, 4, 3, 3, 3)


@pytest.mark.parametrize(("good", "bad"), [(2, 2.0), ((2, 2), (2, 2.0)), ([2, 2], [2.0, 2])])
def test_an_equal_setting_of_the_wrong_type_is_refused(good, bad):
    ops.convolution(IMAGE, KERNEL, stride=good)
    with pytest.raises(ValueError, match=r"stride has 2\.0"):
        ops.convolution(IMAGE, KERNEL, stride=bad)
    ops.pooling(IMAGE, kernel=good)
    with pytest.raises(ValueError, match=r"kernel has 2\.0"):
        ops.pooling(IMAGE, kernel=bad)


@pytest.mark.parametrize("kind", [np.asarray, memoryview, thnn.Tensor])
def test_a_setting_that_was_changed_in_place_is_read_again(kind):
    stride = kind(np.array([1, 1]))
    assert ops.convolution(IMAGE, KERNEL, stride=stride).shape == (2, 4, 6, 6)
    stride[1] = 2
    assert ops.convolution(IMAGE, KERNEL, stride=stride).shape == (2, 4, 6, 3)
    stride[1] = 0
    with pytest.raises(ValueError, match="at least 1"):
        ops.convolution(IMAGE, KERNEL, stride=stride)


def test_settings_without_a_hash_are_taken():
    for stride in [1, 2], (np.array(1), np.array(2)):
        assert ops.convolution(IMAGE, KERNEL, stride=stride).shape == (2, 4, 6, 3)


def test_a_refused_call_is_refused_again():
    ops.convolution(IMAGE, KERNEL)
    for _ in range(2):
        with pytest.raises(ValueError, match="bias has shape"):
            ops.convolution(IMAGE, KERNEL, np.zeros(5))


def test_the_memory_of_calls_is_bounded():
    for length in range(2 * REMEMBERED_CALLS):
        ops.tanh(np.zeros(length))
    assert 0 < len(ops.tanh._passed) <= REMEMBERED_CALLS


def test_a_users_shape_rule_sees_every_call():
    seen = []
    double = autograd.define_op(lambda x: 2 * x, lambda dy, *_: 2 * dy, shape=seen.append)
    for _ in range(3):
        double(IMAGE)
    assert seen == [IMAGE.shape] * 3
