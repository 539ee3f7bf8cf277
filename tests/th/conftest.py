import ctypes

import pytest
import threadpoolctl

import thnn
from tests.th.host import HERE, Fields, Host, compile_c


@pytest.fixture(scope="session")
def th(tmp_path_factory):
    """As in Lua, its symbols are not global."""
    path = tmp_path_factory.mktemp("th") / "libTH.so.0"
    compile_c("-shared", "-fPIC", "-Wl,-soname,libTH.so.0", HERE / "stand_in.c", "-o", path)
    library = ctypes.CDLL(path)
    library.new_tensor.restype = ctypes.POINTER(Fields)
    return library


@pytest.fixture
def torch7(th):
    return Host("torch7", th)


@pytest.fixture
def aten(th):
    return Host("aten", th)


@pytest.fixture(autouse=True)
def same_threads(th):
    """A call sets OpenMP's count for this thread, and other tests should keep theirs."""
    ctypes.c_int.in_dll(th, "threads").value = count = thnn.get_num_threads()
    with threadpoolctl.threadpool_limits(count, "openmp"):
        yield
