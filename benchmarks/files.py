"""Times ONNX files of your own in thnn and in ONNX Runtime, by the method of `make bench`.

Run it as `python -m benchmarks.files model.onnx:1,3,224,224 text.onnx:1,128`. The shape is that of
every input. Floats are random, and integers are all 1, which is a token and a full mask.
"""

import os
import sys

from benchmarks import tables
from benchmarks.__main__ import benchmark
from benchmarks.case import ONNX_RUNTIME, Group, Workload
from benchmarks.workloads.networks import File


def main() -> int:
    cases = [File(*argument.rsplit(":", 1)) for argument in sys.argv[1:] if ":" in argument]
    if not cases or len(cases) != len(sys.argv) - 1:
        sys.exit(__doc__)
    group = Group("files", "ONNX files", 1.0, list(cases), ONNX_RUNTIME, floor=1.0)
    workloads = [Workload(group, case, "loaded") for case in cases]
    run = benchmark(workloads, sorted({1, len(os.sched_getaffinity(0))}), rounds=9)
    print(tables.terminal_summary(run))
    return int(any(section.summary.failed for section in run.sections))


if __name__ == "__main__":
    sys.exit(main())
