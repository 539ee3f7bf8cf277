"""Fuzz thnn.t7.load, which must return a value or raise FormatError, and never warn.

    pip install atheris
    python -m fuzz.t7_reader bytes -max_total_time=60    # mutates the bytes of sample files
    python -m fuzz.t7_reader values -max_total_time=60   # puts wrong values in their fields

The other arguments are libFuzzer's. Name a saved `crash-*` file among them to run it again.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["thnn"]):
    from tests.t7.mutation import builds_or_is_refused, loads_or_is_refused, samples

FILES = samples()
LIMITS = ["-timeout=20", "-rss_limit_mb=2000", "-max_len=20000", "-len_control=0"]


def try_bytes(data: bytes) -> None:
    loads_or_is_refused(data, "big" if data.startswith(b"\0\0\0") else "little")


def try_values(data: bytes) -> None:
    choices = atheris.FuzzedDataProvider(data)
    file = choices.PickValueInList(FILES)
    builds_or_is_refused(file, lambda count: choices.ConsumeIntInRange(0, count - 1))


def main() -> None:
    targets = {"bytes": try_bytes, "values": try_values}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(__doc__)
    program, mode, *options = sys.argv
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory(prefix="t7-corpus-") as corpus:
        for number, data in enumerate(FILES if mode == "bytes" else []):
            Path(corpus, f"{number}.t7").write_bytes(data)
        has_inputs = any(not option.startswith("-") for option in options)
        atheris.Setup(
            [program, *LIMITS, *options, *([] if has_inputs else [corpus])], targets[mode]
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
