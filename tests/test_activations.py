"""Each row of `tests/activations.py` as an op, a module, a frozen model and an ONNX file."""

from functools import partial

import numpy as np
import pytest

import thnn
from tests.activations import ACTIVATIONS
from tests.nn.lowering import lower
from tests.onnx.runtime import Exported
from tests.support import assert_close, assert_gradient, signed
from tests.torch7 import dumps, loads
from thnn import nn, static
from thnn.autograd import gradcheck

X, DY = signed(0, 3, 2, 7), signed(1, 3, 2, 7)

pytestmark = pytest.mark.parametrize("each", ACTIVATIONS, ids=lambda each: each.name)


def test_op(each, dtype):
    op = partial(each.op, **each.attributes)
    assert op(X.astype(dtype)).dtype == dtype
    assert_close(op(X.astype(dtype).T), each.definition(X.T))
    assert isinstance(op(static.Tensor[3, 2, 7](X)), static.Tensor[3, 2, 7])
    assert gradcheck(op, X)


def test_module(each):
    for module in each.module(), loads(dumps(each.module())):
        assert_close(module.forward(X), each.definition(X))
        assert_gradient(each.definition, X, module.backward(X, DY), DY)


def test_frozen(each):
    assert [step.op for step in lower(each.module(), X).graph.steps] == [each.op]
    assert_close(nn.freeze(each.module(), np.zeros_like(X))(X), each.definition(X))


def test_exported(each, tmp_path):
    thnn.onnx.export(each.module(), X, tmp_path / "model.onnx")
    Exported((tmp_path / "model.onnx").read_bytes()).assert_gives([X], [each.definition(X)])
