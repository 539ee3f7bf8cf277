"""ONNX's own node tests, for every operator and type that thnn has."""

import functools
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from tests.onnx.runtime import node
from tests.support import ROOT
from thnn.onnx import backend
from thnn.onnx._import._registry import RULES


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        return [case for case in collect_testcases(None) if len(case.model.graph.node) == 1]


def arrays(values):
    return [
        onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        for x in values
    ]


def test_each_rule_gives_the_expected_results():
    """It is one test, since collecting the cases takes seconds."""
    tested = set()
    for case in cases():
        if not backend.is_compatible(case.model) or re.search("training_dropout", case.name):
            continue
        tested.add(case.model.graph.node[0].op_type)
        for inputs, outputs in case.data_sets:
            results = backend.run_model(case.model, arrays(inputs))
            for got, expected in zip(results, arrays(outputs), strict=True):
                tolerance = case.rtol, max(case.atol, 1e-5)
                np.testing.assert_allclose(
                    got, expected, *tolerance, err_msg=case.name, strict=True
                )
    assert tested == RULES.keys()


def test_the_rest_of_the_interface():
    x = np.arange(4.0)
    results = backend.run_node(node("Split", "x", "a b"), [x], opset_version=13)
    assert (results[0].tolist(), results["b"].tolist()) == ([0, 1], [2, 3])
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA:0")
    with pytest.raises(ValueError, match="expected 'CPU'"):
        backend.run_node(node("Relu", "x"), [x], "CUDA")


def test_the_manual_lists_every_operator():
    page = (ROOT / "docs/onnx.md").read_text("utf-8")
    assert re.findall(r"\w+", re.search(r"(?s)\nAbs,.*?\.", page)[0]) == sorted(RULES)
