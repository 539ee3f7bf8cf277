"""mypy accepts programs whose shapes fit, and rejects each line where they do not."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT

PRELUDE = """\
from typing import Any, Literal as L, NewType, assert_type
import numpy as np
from thnn import backend, static
from thnn.static import Tensor
Batch = NewType("Batch", int)
Time = NewType("Time", int)
vector: Tensor[L[3]]
matrix: Tensor[L[2], L[3]]
weight: Tensor[L[5], L[3]]
bias: Tensor[L[5]]
batch: Tensor[Batch, L[3]]
series: Tensor[Time, L[3]]
labels: Tensor[Batch]
images: Tensor[Batch, L[3], L[8], L[8]]
kernel: Tensor[L[5], L[3], L[2], L[2]]
""".splitlines()

RIGHT = [
    "assert_type(Tensor[L[2], L[3]](np.ones((2, 3))), Tensor[L[2], L[3]])",
    "assert_type(Tensor[Batch, L[3]].zeros(Batch=4), Tensor[Batch, L[3]])",
    "assert_type(-matrix + 2 * matrix / matrix - 1, Tensor[L[2], L[3]])",
    "assert_type(batch @ Tensor[L[3], L[7]].ones(), Tensor[Batch, L[7]])",
    "assert_type(static.linear(batch, weight, bias), Tensor[Batch, L[5]])",
    "assert_type(static.linear(vector, weight), Tensor[L[5]])",
    "assert_type(static.softmax_batch(static.relu(batch)), Tensor[Batch, L[3]])",
    "assert_type(static.unsqueeze1d(matrix, 1), Tensor[L[2], L[1], L[3]])",
    "assert_type(static.squeeze1d(static.unsqueeze1d(matrix, -1), 2), Tensor[L[2], L[3]])",
    "assert_type(static.conv2d(images, kernel, bias), Tensor[Batch, L[5], Any, Any])",
    "assert_type(static.flatten_batch(images), Tensor[Batch, Any])",
    "assert_type(static.nll_loss(batch, labels), Tensor[()])",
    "Tensor[Batch, L[5], L[7], L[7]](static.conv2d(images, kernel))",
    "backend.Tanh_updateOutput(matrix, matrix)",
]

WRONG = [
    "matrix + weight",
    "matrix * vector",
    "batch - series",
    "matrix @ weight",
    "static.linear(static.linear(batch, weight), weight)",
    "static.linear(batch, weight, vector)",
    "static.softmax_batch(vector)",
    "static.log_softmax_batch(images)",
    "static.softmax(matrix)",
    "static.squeeze1d(matrix, 0)",
    "static.unsqueeze1d(vector, 2)",
    "static.conv2d(static.conv2d(images, kernel), kernel)",
    "static.max_pool2d(matrix, 2)",
    "static.nll_loss(series, labels)",
    "static.mse_loss(matrix, weight)",
    "Tensor[Batch, L[4], L[7], L[7]](static.conv2d(images, kernel))",
    "declared: Tensor[Batch, L[3]] = static.linear(batch, weight)",
    "static.checked(static.softmax_batch)(vector)",
]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """The error codes of each rejected line, from one run on all snippets and the example."""
    folder, lines = tmp_path_factory.mktemp("types"), PRELUDE + RIGHT + WRONG
    (folder / "snippets.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent"]
    command += [f"--cache-dir={folder}", folder / "snippets.py", "examples/typed_cnn.py"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "checked 2 source files" in run.stdout, run.stdout + run.stderr
    found = re.findall(r"(\w+)\.py:(\d+): error: .*\[(.*)\]$", run.stdout, re.M)
    return {lines[int(n) - 1] if file == "snippets" else file: code for file, n, code in found}


def test_right_programs_pass(errors):
    assert errors.keys() - WRONG == set()


@pytest.mark.parametrize("line", WRONG)
def test_wrong_shapes_are_rejected(errors, line):
    assert errors.get(line) in {"arg-type", "assignment", "call-overload", "misc", "operator"}
