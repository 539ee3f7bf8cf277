"""Runs mypy once on many programs."""

import re
import subprocess
import sys

from tests.support import ROOT

SHAPE_ERRORS = {"arg-type", "assignment", "call-overload", "misc", "operator", "return-value"}


def type_errors(folder, programs):
    """Return each named program's error codes by line number."""
    paths = [folder / f"program{number}.py" for number in range(len(programs))]
    for path, source in zip(paths, programs.values(), strict=True):
        path.write_text(source)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent"]
    command += [f"--cache-dir={folder}", *paths]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert f" {len(paths)} source file" in run.stdout, run.stdout + run.stderr

    def errors_in(path):
        found = re.findall(rf"{path.name}:(\d+): error: .*\[(.*)\]$", run.stdout, re.M)
        return {int(line): code for line, code in found}

    return dict(zip(programs, map(errors_in, paths), strict=True))
