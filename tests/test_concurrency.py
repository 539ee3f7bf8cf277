"""Calls from several threads at once, and beside other users of OpenMP."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest

import thnn
from tests.support import printed, signed, using_threads
from thnn import backend

CALLERS = 4
with_openmp = pytest.mark.skipif(not thnn.build_info()["openmp"], reason="a serial build")


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def at_once(work):
    """Return work(0), work(1) and so on, each computed on its own thread."""
    start = threading.Barrier(CALLERS)

    def begin(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(CALLERS) as pool:
        return list(pool.map(begin, range(CALLERS)))


def network(seed):
    """Return the bits of a pass through several engines. Their work space depends on the seed."""
    x, weight = signed(seed, 2, 16, 20 + seed, 20), signed(seed, 24, 16, 3, 3)
    y, pooled, chances = thnn.Tensor(), thnn.Tensor(), thnn.Tensor()
    backend.Convolution_updateOutput(x, y, weight, None, 1, 1, 1, 1)
    backend.Tanh_updateOutput(y, y)
    backend.SpatialMaxPooling_updateOutput(y, pooled, thnn.Tensor(dtype=int), 3, 3, 2, 2, 1, 1, 0)
    backend.SoftMax_updateOutput(pooled, chances, 1)
    backend.Convolution_accGradParameters(x, y, weight, None, 1, 1, 1, 1, 0.5)
    return np.asarray(chances).tobytes(), weight.tobytes()


@pytest.mark.parametrize("threads", [1, 3])
def test_callers_do_not_disturb_each_other(threads):
    alone = [{network(seed)} for seed in range(CALLERS)]
    with using_threads(threads):
        assert at_once(lambda seed: {network(seed) for _ in range(20)}) == alone


def test_each_caller_gets_its_own_error():
    def fail(number):
        x, y = np.zeros(5000 + number), np.zeros(1)
        for _ in range(500):
            with pytest.raises(ValueError, match=rf"expected \({x.size},\)"):
                backend.Tanh_updateOutput(x, y)

    at_once(fail)


def test_callers_of_one_generator_share_out_its_stream():
    def slopes(generator):
        x, noise = np.full(20_000, -1.0), np.empty(20_000)
        backend.RReLU_updateOutput(x, thnn.Tensor(), noise, 0.1, 0.9, True, False, generator)
        return noise.tobytes()

    shared, alone = thnn.Generator(1), thnn.Generator(1)
    drawn = at_once(lambda _: {slopes(shared) for _ in range(10)})
    assert set().union(*drawn) == {slopes(alone) for _ in range(10 * CALLERS)}


def test_a_tensor_may_be_resized_while_a_routine_uses_it():
    # Blocks this large go back to the system when freed, so a stale pointer would be a crash.
    code = """
import sys, threading, numpy as np, thnn
sys.setswitchinterval(1e-5)
x, tensor, done = np.full(1 << 19, -2.0), thnn.Tensor(), threading.Event()
changes = 0

def resize():
    global changes
    while not done.is_set():
        tensor.set_().resize_(x.size * (1 + changes % 2))
        changes += 1

thread = threading.Thread(target=resize, daemon=True)
thread.start()
overlapped = 0
while overlapped < 100:
    before = changes
    thnn.backend.Abs_updateOutput(x, tensor)
    thnn.backend.Abs_updateOutput(tensor, thnn.Tensor())
    overlapped += changes > before + 1
done.set()
thread.join()
thnn.backend.Abs_updateOutput(x, tensor)
print(np.array_equal(tensor, -x))
"""
    assert printed(code, MALLOC_MMAP_THRESHOLD_="65536") == ["True"]


@with_openmp
@pytest.mark.skipif(sys.platform != "linux", reason="counts the threads in /proc")
def test_threadpoolctl_limits_the_threads_that_start():
    code = """
import os, time, numpy as np, thnn, threadpoolctl
x, before = np.zeros(1 << 20), len(os.listdir("/proc/self/task"))
for limit in (1, 2, None):
    time.sleep(0.6)  # on a crowded machine the library works alone for up to 0.5 s
    with threadpoolctl.threadpool_limits(limit, "openmp"):
        thnn.backend.Tanh_updateOutput(x, x)
        print(thnn.get_num_threads(), len(os.listdir("/proc/self/task")) - before + 1)
"""
    assert printed(code, OMP_NUM_THREADS="5") == ["1", "1", "2", "2", "5", "5"]


@with_openmp
def test_a_forked_child_runs_serially_instead_of_hanging():
    code = """
import os, signal, numpy as np, thnn
thnn.set_num_threads(4)
x = np.linspace(-3, 3, 1 << 21)
parent, child = np.empty_like(x), np.empty_like(x)
thnn.backend.Tanh_updateOutput(x, parent)
if os.fork() == 0:
    signal.alarm(60)
    thnn.backend.Tanh_updateOutput(x, child)
    print(thnn.get_num_threads(), np.array_equal(parent, child), flush=True)
    os._exit(0)
print(os.wait()[1], thnn.get_num_threads())
"""
    assert printed(code) == ["1", "True", "0", "4"]


@with_openmp
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_child_that_first_imports_thnn_after_a_team_has_run():
    code = """
import ctypes, os, signal, numpy as np
nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)
if os.fork() == 0:
    signal.alarm(60)
    import thnn
    x = np.zeros(1 << 21)
    thnn.backend.Tanh_updateOutput(x, x)
    os._exit(thnn.get_num_threads())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert printed(code, OMP_NUM_THREADS="2") == ["1"]


def test_planning_stalls_neither_a_ready_plan_nor_a_child():
    code = """
import os, signal, threading, numpy as np
from thnn import nn, ops
from thnn.nn._compile import _sources
signal.alarm(60)
frozen, trace = nn.freeze(nn.Abs(), np.ones(1)), _sources.trace
planning, finish = threading.Event(), threading.Event()
_sources.trace = lambda *arguments: (planning.set(), finish.wait(), trace(*arguments))[2]
threading.Thread(target=frozen, args=[np.ones(2)]).start()
planning.wait()
_sources.trace = trace
print(frozen(-np.ones(1)).sum(), flush=True)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int(frozen(-np.ones(3)).sum()))
print(os.waitstatus_to_exitcode(os.wait()[1]))
finish.set()
"""
    assert printed(code) == ["1.0", "3"]


def test_workers_round_as_their_caller_does():
    code = """
import ctypes, ctypes.util, platform, numpy as np, thnn
x = np.random.default_rng(0).random(1 << 21)
def squares(threads):
    thnn.set_num_threads(threads)
    thnn.backend.Square_updateOutput(x, y := np.empty_like(x))
    return y
nearest = squares(2)
toward_zero = 0xC00000 if platform.machine() in ("aarch64", "arm64") else 0xC00
ctypes.CDLL(ctypes.util.find_library("m")).fesetround(toward_zero)
print(np.array_equal(squares(1), nearest), np.array_equal(squares(1), squares(2)))
"""
    assert printed(code) == ["False", "True"]


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_call_that_would_take_hours(threads):
    code = f"""
import os, signal, threading, numpy as np, thnn
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(60)
thnn.set_num_threads({threads})
a, c = np.broadcast_to(1.0, (1000, 1 << 27)), np.zeros((1000, 1000))
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    thnn.backend.Linear_updateOutput(a, c, a, None, None)
except KeyboardInterrupt:
    thnn.backend.Linear_updateOutput(a[:, :3], c, a[:, :3], None, None)
    print((c == 3).all())
"""
    assert printed(code) == ["True"]


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("order", ["torch, thnn", "thnn, torch"])
def test_pytorch_shares_the_process(order):
    code = f"""
import {order}
torch.manual_seed(0), torch.set_num_threads(2), thnn.set_num_threads(3)
x, weight, y = torch.randn(4, 16, 32, 32), torch.randn(8, 16, 3, 3), torch.empty(4, 8, 30, 30)
for _ in range(3):
    thnn.backend.Convolution_updateOutput(x, y.zero_(), weight, None, 1, 0, 1, 1)
    print(torch.allclose(y, torch.nn.functional.conv2d(x, weight), atol=1e-3))
print(torch.get_num_threads())
"""
    assert printed(code) == ["True", "True", "True", "2"]
