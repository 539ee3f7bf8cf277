"""What eight input sizes cost a frozen model in memory, and what planning each costs in time.

Run it as `python -m benchmarks.serving`. Each network gets a new process, and one thread.
"""

import ctypes
import resource
import statistics
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import thnn
from benchmarks.case import Shape, normal
from benchmarks.models import NETWORKS

COLUMNS = ("MB, first", "MB, eight", "activations", "call, ms", "planning, ms", "in calls")


def resident_megabytes() -> float:
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def shapes_of(kind: str) -> list[Shape]:
    """Eight widths of an image, lengths of a sequence or batches of vectors, which ever grow."""
    sample = NETWORKS[kind].sample
    if len(sample) == 1:
        return [(1 + turn, *sample) for turn in range(8)]
    if len(sample) == 2:
        return [(1, sample[0] + turn, sample[1]) for turn in range(8)]
    step = 256 if kind == "U-Net" else 16  # which halves its input eight times
    return [(1, *sample[:2], sample[2] + step * turn) for turn in range(8)]


def measure(kind: str) -> list[float]:
    thnn.set_num_threads(1)
    example, *others = (normal(shape, 0) for shape in shapes_of(kind))
    frozen = thnn.nn.freeze(NETWORKS[kind].build(), example)
    frozen(example)
    before, calls, planning = resident_megabytes(), [], []
    for x in others:
        first, *later = timeit.repeat(lambda x=x: frozen(x), repeat=4, number=1)
        calls.append(statistics.median(later))
        planning.append(first - calls[-1])
    (block,) = frozen._planner._blocks.idle
    medians = [1e3 * statistics.median(seconds) for seconds in (calls, planning)]
    return [before, resident_megabytes(), block.size / 2**20, *medians, medians[1] / medians[0]]


def main() -> None:
    print(f"{'':16}", *(f"{column:>13}" for column in COLUMNS))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for kind, row in zip(NETWORKS, fresh.map(measure, NETWORKS), strict=True):
            print(f"{kind:16}", *(f"{figure:13.1f}" for figure in row))


if __name__ == "__main__":
    main()
