"""Results reuse memory, but never any that can still be reached."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thnn
from thnn import _memory, ops
from thnn.autograd import vjp

LARGE = np.ones(_memory.SMALL_BYTES)


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    monkeypatch.setattr(_memory, "pool", _memory.Pool())
    return _memory.pool


def test_a_dropped_result_is_reused(pool):
    addresses = {ops.add(LARGE, step).ctypes.data for step in range(5)}
    assert len(addresses) == 1
    assert pool.bytes == LARGE.nbytes


@pytest.mark.parametrize(
    "hold", [np.asarray, lambda y: y[::-2][1:], memoryview, np.from_dlpack, thnn.Tensor]
)
def test_a_held_result_is_not(hold):
    count = 2 * _memory.KEPT_OF_A_SIZE
    held = [hold(ops.multiply(LARGE, step)) for step in range(count)]
    assert [set(np.unique(y)) for y in held] == [{step} for step in range(count)]


def test_nor_what_only_a_pullback_holds():
    pullback = vjp(lambda x: ops.sum(ops.exp(x)), LARGE)[1]
    ops.add(LARGE, 5)
    np.testing.assert_allclose(pullback(1)[0], np.e)


def test_a_result_outlives_its_thread():
    with ThreadPoolExecutor(1) as executor:
        y = executor.submit(ops.add, LARGE, 1).result()
    ops.add(LARGE, 5)
    assert (y == 2).all()


def test_reused_memory_is_cleared_where_zeros_are_due():
    ops.add(LARGE, 1)
    assert not ops.zeros_like(LARGE).any()


def test_the_pool_is_bounded(pool, monkeypatch):
    monkeypatch.setattr(_memory, "KEPT_BYTES", 3 * LARGE.nbytes)
    for shortening in range(1, 10):
        ops.copy(LARGE[:-shortening])
        kept = sum(np.asarray(block).nbytes for blocks in pool.spares.values() for block in blocks)
        assert 0 < kept <= 3 * LARGE.nbytes
