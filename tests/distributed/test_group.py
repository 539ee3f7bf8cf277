"""thnn.distributed, with all ranks on this machine."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.cli.test_demo import write
from tests.distributed import ranks
from tests.support import ROOT, assert_close, python
from thnn import digits
from thnn.cli import main

MPIEXEC = Path(sys.executable).with_name("mpiexec")


def launch(count, module, *arguments):
    environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
    return subprocess.run(
        [MPIEXEC, "-n", str(count), sys.executable, "-m", module, *arguments],
        env=environment | {"MPIEXEC_TIMEOUT": "60"},  # a job that hangs ends with status 255
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.fixture(scope="module", params=[2, 3])
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    job = launch(request.param, ranks.__name__, "work", folder)
    assert job.returncode == 0, job.stderr
    return [dict(np.load(folder / f"{rank}.npz")) for rank in range(request.param)]


def test_ranks_match_one_process_on_the_same_batches(results):
    for name, alone in ranks.trained().items():
        assert_close(results[0][name], alone, name)
        assert all(np.array_equal(result[name], results[0][name]) for result in results)


def test_weights_strides_and_roots(results):
    numbers = np.arange(len(results))
    mean = np.average(numbers, weights=numbers + 1)
    for rank, result in enumerate(results):
        assert_close(result["grid"], np.tile([mean, rank], (3, 2)))
        assert result["tokens"].tolist() == [1, 2, 3]
        assert result["ignored"] == 2


def test_shards_are_even_and_in_order(results):
    expected = {2: [[0, 1, 2, 3], [4, 5, 6]], 3: [[0, 1, 2], [3, 4], [5, 6]]}
    assert [result["rows"].tolist() for result in results] == expected[len(results)]


def test_ranks_divide_the_threads(results):
    for before, after in (result["threads"] for result in results):
        assert after == max(before // len(results), 1)


@pytest.mark.parametrize(
    ("how", "status", "message"),
    [
        ("raise", 1, "KeyError: 'no such batch'"),
        ("exit", 1, "but rank 1 is at the end of its program"),
        ("kill", 9, ""),
        ("shape", 1, "rank 0 is at average(float64 (3,)), but rank 1 is at average(float64 (4,))"),
    ],
)
def test_a_failing_rank_ends_the_job(how, status, message):
    job = launch(2, ranks.__name__, "fail", how)
    assert job.returncode == status
    assert message in job.stderr
    assert "went on" not in job.stdout


def test_one_process_is_a_group_and_arguments_are_checked():
    code = """
import numpy as np, pytest, thnn

group, x = thnn.distributed.start(), np.ones(2)
assert group is thnn.distributed.start()
assert (group.rank, group.size, group.average(3, 5)) == (0, 1, 3)
for call, kind, message in [
    (lambda: group.shard(3), TypeError, "batch axis"),
    (lambda: group.broadcast([x]), TypeError, "got list"),
    (lambda: group.broadcast(x, root=1), ValueError, "root is 1"),
    (lambda: group.broadcast(np.broadcast_to(x, 2)), ValueError, "read-only"),
    (lambda: group.average(np.arange(2)), TypeError, "got int64"),
    (lambda: group.average(x, -1), ValueError, "weight is -1"),
    (lambda: group.average(x, 0), ValueError, "on every rank"),
]:
    pytest.raises(kind, call).match(message)
assert x.tolist() == [1, 1]
"""
    process = python(code)
    assert process.returncode == 0, process.stderr


def test_the_demo_on_two_ranks_follows_the_demo_on_one(tmp_path, capsys):
    write(tmp_path, [digits.Digits(x[:65], y[:65]) for x, y in digits.load_sample()])
    job = launch(2, "thnn", "demo", "--distributed", "--data", tmp_path)
    assert job.returncode == 0, job.stderr
    assert job.stdout.count("ranks 2") == job.stdout.count("test accuracy") == 1
    assert main(["demo", "--data", str(tmp_path)]) == 0
    texts = job.stdout, capsys.readouterr().out
    together, alone = (np.array(re.findall(r"loss (.*)", text), float) for text in texts)
    assert len(alone) == 10
    assert together == pytest.approx(alone, abs=1.5e-3)  # the last digit printed


def test_the_demo_fails_without_a_traceback(tmp_path):
    job = launch(2, "thnn", "demo", "--distributed", "--data", tmp_path / "absent")
    assert job.returncode == 1
    assert "absent: no such folder" in job.stderr
    assert "Traceback" not in job.stderr


def test_without_mpi4py():
    process = python(
        "import sys, thnn.cli; sys.modules['mpi4py'] = None;"
        "sys.exit(thnn.cli.main(['demo', '--distributed']))"
    )
    (line,) = process.stderr.splitlines()
    assert process.returncode == 1
    assert "pip install 'thnn[mpi]'" in line
