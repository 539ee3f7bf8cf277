"""mypy accepts programs whose shapes fit, and rejects each line where they do not."""

import pytest

from tests.static.checker import SHAPE_ERRORS, type_errors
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
queries: Tensor[Batch, L[2], Time, L[3]]
keys: Tensor[Batch, L[2], L[3], L[7]]
others: Tensor[Batch, L[4], L[3], L[7]]
stack: Tensor[L[2], L[3], L[7]]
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
    "assert_type(queries @ keys, Tensor[Batch, L[2], Time, L[7]])",
    "queries[0] @ stack",
    "assert_type(static.transpose(stack, 1, 2) @ stack, Tensor[L[2], L[7], L[7]])",
    "assert_type(queries @ static.transpose(weight, 0, 1), Tensor[Batch, L[2], Time, L[5]])",
    "assert_type(matrix @ vector, Tensor[L[2]])",
    "assert_type(vector @ vector, Tensor[()])",
    "assert_type(static.transpose(queries, 0, 2), Tensor[Time, L[2], Batch, L[3]])",
    "assert_type(static.transpose(queries, 0, 3), Tensor[L[3], L[2], Time, Batch])",
    "assert_type(static.transpose(queries, 1, 3), Tensor[Batch, L[3], Time, L[2]])",
    "assert_type(static.transpose(queries, -2, -1), Tensor[Batch, L[2], L[3], Time])",
    "assert_type(static.reshape(matrix, Tensor[L[6]]), Tensor[L[6]])",
    "assert_type(static.concatenate(matrix, weight, batch, axis=0), Tensor[Any, L[3]])",
    "assert_type(static.concatenate(keys, others, axis=1), Tensor[Batch, Any, L[3], L[7]])",
    "assert_type(static.layer_norm(queries, vector), Tensor[Batch, L[2], Time, L[3]])",
    "assert_type(static.upsample_bilinear2d(images, 9), Tensor[Batch, L[3], Any, Any])",
    "assert_type(static.attention(batch, series, series), Tensor[Batch, L[3]])",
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
    "queries @ queries",
    "queries @ others",
    "queries @ stack",
    "matrix @ bias",
    "static.transpose(matrix, 1, 2)",
    "static.concatenate(matrix, weight, axis=1)",
    "static.concatenate(keys, others, axis=2)",
    "static.concatenate(matrix, stack, axis=0)",
    "static.maximum(matrix, vector)",
    "static.layer_norm(images, vector)",
    "static.instance_norm(images, bias)",
    "static.batch_norm(images, vector, vector, vector, bias)",
    "static.upsample_nearest2d(stack, 2)",
    "static.attention(keys, others, others)",
    "static.checked(static.softmax_batch)(vector)",
]


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """The error codes of each rejected line, from one run on all snippets and the example."""
    lines, example = PRELUDE + RIGHT + WRONG, (ROOT / "examples/typed_cnn.py").read_text()
    programs = {"snippets": "\n".join(lines), "example": example}
    found = type_errors(tmp_path_factory.mktemp("types"), programs)
    return {lines[n - 1]: code for n, code in found["snippets"].items()} | found["example"]


def test_right_programs_pass(errors):
    assert errors.keys() - WRONG == set()


@pytest.mark.parametrize("line", WRONG)
def test_wrong_shapes_are_rejected(errors, line):
    assert errors.get(line) in SHAPE_ERRORS
