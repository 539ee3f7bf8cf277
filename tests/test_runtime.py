"""Importing thnn, and choosing its threads and its ISA."""

import shutil
from pathlib import Path

import pytest

import thnn
from tests.support import ISAS, ROOT, printed, python, using_threads

OPENMP = thnn.build_info()["openmp"]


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
