"""Times Lua training scripts in a real Torch7, on its own libTHNN and on thnn's.

Run it as `TH=th python -m benchmarks.torch7`. The two take turns, each time in a new process.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

import thnn
from tools.compiler import words

SCRIPT = Path(__file__).with_suffix(".lua")
SWITCH = {"LUA_INIT": f"@{thnn.get_library_dir()}/thnn/torch7/switch.lua"}
ROUNDS = 2


def train(network: str, threads: int, switch: dict[str, str]) -> list[float]:
    """Return the seconds of a step, and the last loss."""
    command = [*words("TH"), str(SCRIPT), network, str(threads)]
    # Threads of OpenBLAS's own may fight OpenMP's, so THNN is tried with them and without.
    settings = [{"OPENBLAS_NUM_THREADS": str(n)} for n in {1, 1 if switch else threads}]
    outputs = (subprocess.check_output(command, env=os.environ | switch | s) for s in settings)
    return min([*map(float, output.split())] for output in outputs)


def main() -> None:
    if not words("TH"):
        sys.exit(__doc__)
    print(f"{'':8} threads  THNN, s  thnn, s  ratio  their losses")
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        for network in "resnet", "dcgan", "vgg":
            rounds = [
                [*train(network, threads, {}), *train(network, threads, SWITCH)]
                for _ in range(ROUNDS)
            ]
            theirs, expected, ours, loss = map(statistics.median, zip(*rounds, strict=True))
            times = f"{theirs:8.3f} {ours:8.3f} {theirs / ours:6.2f}"
            print(f"{network:8} {threads:7} {times}  {expected:.4f} {loss:.4f}", flush=True)


if __name__ == "__main__":
    main()
