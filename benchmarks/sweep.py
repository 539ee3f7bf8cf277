"""Looks for cliffs: `python -m benchmarks.sweep` times random shapes, settings and layouts.

It lists the workloads on which thnn fares worst against PyTorch, and fails if any is below half.
"""

import argparse
import contextlib
import statistics
import sys
from collections import defaultdict

from benchmarks.__main__ import positive
from benchmarks.case import THNN, TORCH, Workload
from benchmarks.runner import ContenderError, Process, alternate, check
from benchmarks.tables import duration
from benchmarks.workloads.random_cases import random_workloads

CLIFF = 0.5
SHOWN = 25


def seconds(workload: Workload, threads: int, processes: list[Process]) -> tuple[float, float]:
    """Return thnn's time and PyTorch's. What looks like a cliff gets a closer look."""
    check(workload, threads, processes)
    times = alternate(processes, 1)
    if times[TORCH][0] < 1.5 * CLIFF * times[THNN][0]:
        times = alternate(processes, 5)
    return statistics.median(times[THNN]), statistics.median(times[TORCH])


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("families", nargs="*", help="only these, such as convolution")
    parser.add_argument("--count", type=positive, default=1000, help="of workloads (1000)")
    parser.add_argument("--seed", type=int, default=0, help="(0)")
    parser.add_argument("-t", "--threads", type=positive, default=1, help="(1)")
    options = parser.parse_args()
    try:
        workloads = random_workloads(options.seed, options.count, options.families)
    except ValueError as error:
        parser.error(str(error))

    rows, by_family, failed = [], defaultdict(list), 0
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(contextlib.closing(Process(x))) for x in (THNN, TORCH)]
        for workload in workloads:
            try:
                own, theirs = seconds(workload, options.threads, processes)
            except ContenderError as error:
                print(f"FAILED {workload.name}: {error}")
                failed += not str(error).startswith(f"{TORCH}: died")
                continue
            rows.append((theirs / own, own, workload.name))
            by_family[workload.group.key].append(theirs / own)

    for ratio, own, name in sorted(rows)[:SHOWN]:
        print(f"{ratio:5.2f} {duration(own):>8}  {name}")
    print(f"\n{'family':16} count   mean  least")
    for family, ratios in sorted(by_family.items()):
        mean = statistics.geometric_mean(ratios)
        print(f"{family:16} {len(ratios):5} {mean:6.2f} {min(ratios):6.2f}")
    cliffs = sum(ratio < CLIFF for ratio, *_ in rows)
    print(f"{cliffs} of {len(rows)} are below {CLIFF} of PyTorch's speed")
    return int(bool(cliffs or failed))


if __name__ == "__main__":
    sys.exit(main())
