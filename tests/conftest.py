import gc
import os

# Tests ask for more threads than there are cores, where idle threads must not spin.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support", "tests.graph.eager", "tests.routines.harness")

import thnn  # noqa: E402
from tests.support import ISAS, using_isa  # noqa: E402

quick = settings(
    max_examples=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("quick", quick)
settings.register_profile("thorough", quick, max_examples=300, derandomize=False)
settings.load_profile("quick")


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk over all the tests


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"tested {', '.join(ISAS)} from {thnn.build_info()['compiler']}")


@pytest.fixture(params=ISAS)
def isa(request):
    with using_isa(request.param):
        yield request.param


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param
