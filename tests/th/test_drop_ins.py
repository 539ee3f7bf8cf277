"""What the drop-in libraries do beyond passing calls on."""

import ctypes
import sys

import numpy as np
import pytest

import thnn
from tests.routines.recorded import CALLS
from tests.support import assert_close, python, signed
from tests.test_c_api import output_of
from tests.th.host import HERE, HostError, compile_c, folder_of
from tests.th.test_recorded import OLDER

X = signed(0, 2, 3, 5, 7)


@pytest.mark.parametrize(("host", "names", "count"), [("torch7", OLDER, 181), ("aten", CALLS, 199)])
def test_exports(host, names, count):
    listing = output_of("nm", "-D", "--defined-only", folder_of(host) / "libTHNN.so")
    expected = {f"THNN_{dtype}{name}" for dtype in ("Float", "Double") for name in names}
    assert {line.split()[-1] for line in listing.splitlines()} == expected
    assert len(names) == count


def test_in_place_results_become_their_sources(torch7):
    x, y, dx = map(torch7.tensor, (X, np.ones(4), ()))
    torch7("Threshold_updateOutput", x, y, 0.0, 0.0, True)
    assert_close(x.array, np.maximum(X, 0))
    assert y.array.__array_interface__ == x.array.__array_interface__
    torch7("Threshold_updateGradInput", x, dy := torch7.tensor(X + 1), dx, 0.0, 0.0, True)
    assert_close(dy.array, (X + 1) * (X > 0))
    assert dx.array.__array_interface__ == dy.array.__array_interface__
    torch7(
        "ELU_updateGradInput",
        None,
        dy,
        dx := torch7.tensor(),
        torch7.tensor(0 * X - 0.5),
        1.0,
        True,
    )
    assert_close(dy.array, (X + 1) * (X > 0) / 2)
    assert dx.array.__array_interface__ == dy.array.__array_interface__


@pytest.mark.parametrize("inplace", [False, True])
def test_rrelu_draws_once_from_the_hosts_generator(torch7, inplace):
    x, y, noise, generator = *map(torch7.tensor, (X, (), ())), ctypes.c_int(0)
    torch7("RReLU_updateOutput", x, y, noise, 0.0, 0.5, True, inplace, ctypes.byref(generator))
    slopes = np.ones_like(X)
    slopes[X <= 0] = np.arange(1, np.sum(X <= 0) + 1) % 10 / 20
    assert generator.value == np.sum(X <= 0)
    assert_close(noise.array, slopes)
    assert_close(y.array, X * slopes)
    assert_close(x.array, X * slopes if inplace else X)


@pytest.mark.parametrize("x", [X, X[0]])
def test_adaptive_maxima_have_a_row_and_a_column_in_their_window(torch7, x):
    y, indices, dx = torch7.tensor(), torch7.tensor(dtype=np.int64), torch7.tensor()
    torch7("SpatialAdaptiveMaxPooling_updateOutput", torch7.tensor(x), y, indices, 3, 2)
    rows, columns = indices.array - 1
    places = (rows + np.array([[0], [2]])) * 7 + columns + [0, 2, 4]
    pooled, pullback = thnn.autograd.vjp(
        lambda x: thnn.ops.adaptive_pooling(x, size=(2, 3)), x.reshape(-1, 3, 5, 7)
    )
    assert_close(y.array, pooled.reshape(y.array.shape))
    assert_close(
        np.take_along_axis(x.reshape(-1, 35), places.reshape(-1, 6), 1), pooled.reshape(-1, 6)
    )
    torch7("SpatialAdaptiveMaxPooling_updateGradInput", torch7.tensor(x), y, dx, indices)
    assert_close(dx.array, pullback(pooled)[0].reshape(x.shape))
    indices.array[0] = 99
    with pytest.raises(HostError, match="indices holds"):
        torch7("SpatialAdaptiveMaxPooling_updateGradInput", torch7.tensor(x), y, dx, indices)


def test_what_lua_counts_on(torch7):
    y, table, row = torch7.tensor(), torch7.tensor(np.zeros((3, 4))), np.arange(4.0)
    torch7("Sqrt_updateOutput", torch7.tensor(row**2), y, 5.0)
    assert_close(y.array, row)
    token = torch7.tensor([2], np.int64)
    torch7("LookupTable_accGradParameters", token, y, table, None, None, None, False, 0, 1.0)
    assert_close(table.array, np.outer([0, 1, 0], row))
    torch7("LogSoftMax_updateGradInput", None, torch7.tensor([row]), y, torch7.tensor(row - 9))
    assert_close(y.array, row - np.exp(row - 9) * row.sum())


def test_a_failure_changes_nothing(torch7):
    y, indices = torch7.tensor([7.0]), torch7.tensor([7], np.int64)
    with pytest.raises(HostError, match="SpatialMaxPooling_updateOutput: "):
        torch7(
            "SpatialMaxPooling_updateOutput", torch7.tensor(X), y, indices, 9, 9, 1, 1, 0, 0, False
        )
    assert (y.array.tolist(), indices.array.tolist()) == ([7], [7])
    for input, message in (None, "input is missing"), (torch7.tensor(np.ones([1] * 17)), "17 axes"):
        with pytest.raises(HostError, match=message):
            torch7("Abs_updateOutput", input, y)
    torch7("Abs_updateOutput", torch7.tensor(), y := torch7.tensor())
    assert not y.array.size


@pytest.mark.skipif(sys.platform != "linux", reason="it asks glibc what is allocated")
def test_errors_jump_out_and_leak_nothing(tmp_path):
    sources, folder = [HERE / "jumps.c", HERE / "stand_in.c"], folder_of("torch7")
    linking = ["-rdynamic", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lTHNN"]
    compile_c(*sources, *linking, "-o", tmp_path / "jumps")
    own, hosts = output_of(tmp_path / "jumps").splitlines()
    assert own.startswith("0 ClassNLLCriterion_updateOutput: target holds -1")
    assert own.endswith("so add 1)")
    assert hosts == "0 this storage cannot be resized"


@pytest.mark.skipif(not thnn.build_info()["openmp"], reason="the library has one thread")
def test_the_hosts_threads_count(th, aten):
    for count in 1, min(thnn.get_num_threads(), 2), 1:
        ctypes.c_int.in_dll(th, "threads").value = count
        aten("Abs_updateOutput", aten.tensor(X), aten.tensor())
        assert thnn.get_num_threads() == count


def test_without_a_host_it_says_so():
    path = folder_of("aten") / "libTHNN.so"
    process = python(
        f"import ctypes; ctypes.CDLL({str(path)!r}).THNN_FloatAbs_updateOutput(0, 0, 0)"
    )
    assert "libTH or libATen, which is not loaded" in process.stderr
