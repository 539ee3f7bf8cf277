"""The machine's FMA peak and copy bandwidth, as the native benchmark measures them."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.contenders import COMMON_ENVIRONMENT

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = "build/bench-native"


@dataclass(frozen=True)
class Limits:
    threads: int
    flops: float  # per second, in float32
    footprints: list[int]  # bytes of source and destination together, rising
    bandwidths: list[float]  # bytes read and written per second, for each footprint

    def bound(self, flops: int, traffic: int, dtype: str) -> tuple[str, float]:
        """Return the tighter limit, "fma" or "copy", and the seconds that it allows."""
        computing = flops * (np.dtype(dtype).itemsize / 4) / self.flops
        bandwidth = np.interp(np.log1p(traffic), np.log1p(self.footprints), self.bandwidths)
        copying = traffic / float(bandwidth)
        return ("fma", computing) if computing > copying else ("copy", copying)


def measure_limits(threads: int) -> Limits:
    subprocess.run(["make", "--silent", PROGRAM], cwd=ROOT, check=True)
    command = [ROOT / PROGRAM, "--limits", "--threads", str(threads)]
    return Limits(
        **json.loads(subprocess.check_output(command, env=os.environ | COMMON_ENVIRONMENT))
    )
