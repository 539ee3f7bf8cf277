"""Running out of memory, not leaking it, and addressing a lot of it."""

import sys

import numpy as np
import pytest

from tests.support import printed
from thnn import backend

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the sizes in /proc")

PRELUDE = """
import resource, threading, numpy as np, thnn
from thnn import backend

def mapped():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[0]) * resource.getpagesize()

def ones(*shape):
    return np.ones(shape, np.float32)
"""

# What runs out: (arguments with a result `y`, the call, every element of the right result).
HUNGRY_CALLS = {
    "output": (
        "x, y = ones(1 << 23), thnn.Tensor(ones(3))",
        "backend.Threshold_updateOutput(x, y, 2, 7, False)",
        7,
    ),
    "input": (
        "y = -ones(1 << 23)",
        "backend.Abs_updateOutput(y[::-1], y)",
        1,
    ),
    "work space": (
        "x, dy, y = ones(4, 384, 18, 18), ones(4, 384, 16, 16), ones(384, 384, 3, 3)",
        "backend.Convolution_accGradParameters(x, dy, y, None, 1, 0, 1, 1, 1)",
        1025,
    ),
}


@pytest.mark.parametrize("lacking", HUNGRY_CALLS)
def test_a_failed_allocation_changes_nothing_and_the_next_call_works(lacking):
    arguments, call, expected = HUNGRY_CALLS[lacking]
    code = f"""{PRELUDE}
{arguments}
before, small = np.array(y), ones(1 << 18)
backend.Tanh_updateOutput(small, small)  # OpenMP starts its threads
limits = resource.getrlimit(resource.RLIMIT_AS)
for megabytes in range(1, 400, 3):
    resource.setrlimit(resource.RLIMIT_AS, (mapped() + (megabytes << 20), limits[1]))
    try:
        {call}
        break
    except MemoryError as error:
        assert "out of memory for {lacking}" in str(error), error
        backend.Threshold_updateOutput(small, small, np.inf, megabytes, True)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    assert np.array_equal(y, before) and (small == megabytes).all()
print(megabytes > 1, np.allclose(y, {expected}, rtol=1e-4))
"""
    assert printed(code) == ["True", "True"]


def test_memory_is_steady_over_100_000_calls():
    code = f"""{PRELUDE}
x, weight, generator = ones(2, 3, 6, 6), ones(4, 3, 3, 3), thnn.Generator(1)

def five_calls():
    y, z = thnn.Tensor(dtype=np.float32), thnn.Tensor(dtype=np.float32)
    backend.Convolution_updateOutput(x.swapaxes(2, 3), y, weight, None, (1, 1), 1, 1, 1)
    backend.SpatialMaxPooling_updateOutput(y, z, thnn.Tensor(dtype=int), 2, 2, 2, 2, 0, 0, False)
    backend.RReLU_updateOutput(memoryview(z), z, y, 0.1, 0.3, True, False, generator)
    backend.Abs_updateOutput(z[::-1], z)
    try:
        backend.Abs_updateOutput(x.copy(), weight)
    except ValueError:
        pass

for rounds in (2_000, 20_000):
    for _ in range(rounds):
        five_calls()
    print(mapped())
"""
    warm, end = map(int, printed(code, PYTHONMALLOC="malloc"))
    assert end - warm < 20_000 * 16  # less than the smallest block in each round


def test_work_space_ends_with_its_thread():
    code = f"""{PRELUDE}
x, y, weight = ones(1, 128, 18, 18), ones(1, 128, 16, 16), ones(128, 128, 3, 3)
for rounds in (5, 50):
    for _ in range(rounds):
        thread = threading.Thread(
            target=backend.Convolution_updateOutput, args=(x, y, weight, None, 1, 0, 1, 1)
        )
        thread.start()
        thread.join()
    print(mapped())
"""
    settings = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536", "OMP_NUM_THREADS": "1"}
    warm, end = map(int, printed(code, **settings))
    assert end - warm < 32 << 20  # room for a few stacks; 50 work spaces are over 100 MB


@pytest.mark.slow
def test_calls_on_more_than_2_to_the_31_elements():
    """Takes 11 GB. Each plane has its own value, so an offset that wraps gives a wrong one."""
    planes, side = 2**11 + 3, 2**10
    values = np.arange(1, planes + 1, dtype=np.float32)[:, None, None]
    x = np.empty((planes, side, side), np.float32)
    assert x.size > 2**31
    x[...] = -values
    x[:, -1, -1] -= 16

    backend.Abs_updateOutput(x, x)
    assert np.array_equal(x.min((1, 2), keepdims=True), values)
    assert np.array_equal(x[:, -1:, -1:], values + 16)

    expected = np.tile(values, (1, side // 4, side // 4))
    pooled, indices = np.empty_like(expected), np.empty(expected.shape, np.int64)
    backend.SpatialAveragePooling_updateOutput(x, pooled, 4, 4, 4, 4, 0, 0, False, True)
    expected[:, -1, -1] += 1
    assert np.array_equal(pooled, expected)
    backend.SpatialMaxPooling_updateOutput(x, pooled, indices, 4, 4, 4, 4, 0, 0, False)
    expected[:, -1, -1] += 15
    assert np.array_equal(pooled, expected)
    assert (indices[:, -1, -1] == side * side - 1).all()
