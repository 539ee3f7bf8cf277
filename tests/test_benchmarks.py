"""The benchmark's bookkeeping. Nothing here needs PyTorch or a clock."""

import numpy as np
import pytest

from benchmarks import tables
from benchmarks.case import Call
from benchmarks.limits import Limits
from benchmarks.results import Result, Run, Section, disagreement, summarize
from benchmarks.workloads import GROUPS, WORKLOADS, select

LIMITS = Limits(threads=1, flops=100e9, footprints=[1 << 10, 1 << 30], bandwidths=[200e9, 20e9])


def timed(thnn, torch, channels_last=None):
    seconds = {"thnn": thnn, "torch": torch}
    if channels_last:
        seconds["channels-last"] = channels_last
    memory = dict.fromkeys(seconds, 1 << 20)
    costs = {"flops": 50 * 10**9, "bound": "fma", "limit_seconds": 0.5}
    return Result("group", "work", 1, "torch", seconds=seconds, extra_bytes=memory, **costs)


def failed():
    return Result("group", "broken", 1, "torch", failure="thnn: ValueError: no")


def compare(got, expected):
    return disagreement([np.array(got)], [np.array(expected)])


def test_results_agree_within_a_share_of_the_largest_value():
    assert compare(np.float32([100, 0.005]), np.float32([100, 0])) is None
    assert compare([100.0, 5e-9], [100.0, 0.0]) is None
    assert compare([[2.0]], 2.0) is None


@pytest.mark.parametrize(
    ("got", "expected", "reason"),
    [
        (np.float32([100, 0.02]), np.float32([100, 0]), "off by 0.02"),
        ([100.0, 2e-8], [100.0, 0.0], "off by 2e-08"),
        ([1.0, np.nan], [1.0, 2.0], "off by nan"),
        ([np.nan], [np.nan], "off by nan"),
        ([1.0], [np.inf], "off by inf"),
        ([100001], [100000], "off by 1"),
        ([1.0, 1.0], [1.0], r"float64 (2,)"),
        (np.float32([1]), [1.0], "is float32"),
    ],
)
def test_results_disagree(got, expected, reason):
    assert reason in compare(got, expected)


def test_a_missing_result_disagrees():
    assert disagreement([], [np.ones(1)]) == "0 results, expected 1"


def test_summary_takes_the_geometric_mean_and_the_minimum():
    summary = summarize("title", 3.9, [timed(1, 2), timed(1, 8, channels_last=0.5)])
    assert (summary.mean, summary.minimum, summary.mean_against_best) == pytest.approx((4, 2, 1))


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        ([timed(1, 3)], "met"),
        ([timed(1, 1.9)], "below target"),
        ([timed(1, 0.8), timed(1, 20)], "minimum below 0.9"),
        ([timed(1, 3), failed()], "1 failed"),
        ([failed()], "1 failed"),
    ],
)
def test_verdict(results, verdict):
    assert summarize("title", 2.0, results).verdict == verdict


def test_the_tighter_limit_bounds_a_workload():
    assert LIMITS.bound(10**9, 1 << 10, "float32") == ("fma", pytest.approx(0.01))
    assert LIMITS.bound(10**9, 1 << 10, "float64") == ("fma", pytest.approx(0.02))
    assert LIMITS.bound(10, 1 << 20, "float32") == ("copy", pytest.approx(2**20 / 110e9, rel=1e-3))


def test_traffic_counts_each_array_that_is_used_once():
    used, unread = np.zeros(10, np.float32), np.zeros(7)
    assert Call(print, used, used, unread, None, 3).not_reading(unread).traffic() == 40


def test_filters_combine():
    chosen = select(r"^tanh .* backward$", ["tiny"])
    assert [workload.name for workload in chosen] == ["Tanh dense 4x8 backward"]
    assert {workload.group.key for workload in select("Tanh", None)} == {"pointwise", "tiny"}


@pytest.mark.parametrize(("pattern", "reason"), [("(", "not a regular"), ("zebra", "no workload")])
def test_a_useless_filter_is_refused(pattern, reason):
    with pytest.raises(ValueError, match=reason):
        select(pattern, None)


def test_no_workload_hides_another_of_the_same_name():
    assert len(WORKLOADS) == sum(len(case.steps) for group in GROUPS for case in group.cases)


def test_a_saved_run_prints_as_markdown(tmp_path):
    run = Run("a CPU", ["thnn"], [LIMITS], [Section("Linear", 1.0, [timed(1, 2), failed()])])
    run.save(tmp_path / "run.json")
    assert Run.load(tmp_path / "run.json") == run
    lines = tables.markdown(run).splitlines()
    assert "| Linear | 1 | 2 | 2.00 | 1.00 | 2.00 | 2.00 | 1 failed |" in lines
    assert "| work | 1 s | 2 s | 2.00 |  |  | 50 GFLOP/s | 50% | 25% | 1.0 | 1.0 |" in lines
    assert "| broken | FAILED thnn: ValueError: no |" in lines
