"""Importing thnn, and choosing its threads and its ISA."""

import shutil
from pathlib import Path

import pytest

import thnn
from tests.support import ISAS, ROOT, python, using_threads

OPENMP = thnn.build_info()["openmp"]


def printed(code, **environment):
    process = python(code, **environment)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def granted(count):
    return count if OPENMP else 1


def test_build_info():
    info = thnn.build_info()
    assert set(info) == {"isa", "openmp", "threads", "compiler", "version"}
    assert info["isa"] in ISAS
    assert info["threads"] == thnn.get_num_threads()
    assert info["version"] == thnn.__version__
    assert (Path(thnn.get_include()) / "thnn.h").is_file()


def test_thread_count_is_set_and_restored():
    before = thnn.get_num_threads()
    with using_threads(before + 3):
        assert thnn.get_num_threads() == thnn.build_info()["threads"] == granted(before + 3)
    assert thnn.get_num_threads() == before


@pytest.mark.parametrize(
    ("count", "error"),
    [(0, ValueError), (-1, ValueError), (1025, ValueError), (2**70, ValueError), (2.0, TypeError)],
)
def test_a_bad_thread_count_changes_nothing(count, error):
    with using_threads(3):
        with pytest.raises(error):
            thnn.set_num_threads(count)
        assert thnn.get_num_threads() == granted(3)


@pytest.mark.parametrize("count", [1, 5])
def test_omp_num_threads_is_the_default(count):
    code = "import thnn; print(thnn.get_num_threads())"
    assert printed(code, OMP_NUM_THREADS=str(count)) == [str(granted(count))]


def test_threadpoolctl_limits_the_default():
    code = """
import thnn, threadpoolctl
with threadpoolctl.threadpool_limits(2, "openmp"):
    print(thnn.get_num_threads())
print(thnn.get_num_threads())
"""
    assert printed(code, OMP_NUM_THREADS="5") == [str(granted(2)), str(granted(5))]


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
    assert printed(code) == ["1", "True", "0", str(granted(4))]


@pytest.mark.parametrize("name", ISAS)
def test_thnn_isa_forces_an_isa(name):
    assert printed("import thnn; print(thnn.build_info()['isa'])", THNN_ISA=name) == [name]


@pytest.mark.parametrize("name", sorted({"sse9", "avx2", "avx512", "neon"} - set(ISAS)))
def test_an_isa_that_the_machine_lacks_fails_the_import(name):
    process = python("import thnn", THNN_ISA=name)
    assert process.returncode == 1
    last_line = process.stderr.splitlines()[-1]
    assert last_line.startswith("ImportError")
    assert "THNN_ISA" in last_line
    assert name in last_line


def test_upper_layers_load_on_first_use():
    code = """
import sys, thnn
print("thnn.nn" in sys.modules, "thnn.optim" in sys.modules, hasattr(thnn, "missing"))
print("nn" in dir(thnn), thnn.nn.Linear.__name__, thnn.optim.sgd.__name__)
"""
    assert printed(code) == ["False", "False", "False", "True", "Linear", "sgd"]


def test_an_unbuilt_clone_says_what_to_run(tmp_path):
    shutil.copytree(ROOT / "thnn", tmp_path / "thnn", ignore=shutil.ignore_patterns("*.so", "lib"))
    process = python(f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import thnn")
    last_line = process.stderr.splitlines()[-1]
    assert last_line.startswith("ImportError: thnn's C extension is not built")
    assert "make build" in last_line
