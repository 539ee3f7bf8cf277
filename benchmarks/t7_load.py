"""Times thnn.t7.load on a 500 MB model beside reading its bytes, and measures its memory."""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from thnn import nn, t7

LAYERS = 100
RUNS = 5
# One array of this size gets huge pages, which neither `bytes` nor a layer's tensors do.
READERS = {"Path.read_bytes": Path.read_bytes, "numpy.fromfile": partial(np.fromfile, dtype="u1")}


def write_model(path: Path, megabytes: int) -> None:
    """Save float32 linear layers with their gradients, as a training run leaves them."""
    side = round((megabytes * 1e6 / (LAYERS * 2 * 4)) ** 0.5)
    layer, model = nn.Linear(side, side).float(), nn.Sequential().float()
    for _ in range(LAYERS):
        model.add(layer.clone()).add(nn.ReLU().float())
    t7.save(path, model)


def median_seconds(action: Callable[[Path], object], path: Path) -> float:
    """Time runs in a row: the first of a kind also pays for what another left of free memory."""
    times = []
    for _ in range(1 + RUNS):
        start = time.perf_counter()
        result = action(path)
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times[1:])


def peak_growth(path: Path) -> int:
    """Return by how many bytes loading raises the peak resident size of this process."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    t7.load(path)
    unit = 1 if sys.platform == "darwin" else 1024
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * unit


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500, help="the size of the file")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.t7")
        # A child inherits its parent's peak, so this process stays small until that is measured.
        in_new_process(write_model, path, parser.parse_args().megabytes)
        size, growth = path.stat().st_size, in_new_process(peak_growth, path)
        loading = median_seconds(t7.load, path)
        print(f"{size / 1e6:.0f} MB in the page cache load in {loading:.3f} s")
        for name, reader in READERS.items():
            print(f"{loading / median_seconds(reader, path):.2f} times as long as {name}")
        print(f"peak memory grows by {growth / size:.2f} times the size of the file")


if __name__ == "__main__":
    main()
