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

DY = signed(1, 3, 2, 7)

pytestmark = pytest.mark.parametrize("each", ACTIVATIONS, ids=lambda each: each.title)


@pytest.fixture
def x(each):
    return each.admitted(signed(0, 3, 2, 7))


def test_op(each, x, dtype):
    op = partial(each.op, **each.attributes)
    assert op(x.astype(dtype)).dtype == dtype
    assert_close(op(x.astype(dtype).T), each.definition(x.T))
    assert isinstance(op(static.Tensor[3, 2, 7](x)), static.Tensor[3, 2, 7])
    assert gradcheck(op, x)


def test_module(each, x):
    for module in each.module(), loads(dumps(each.module())):
        assert_close(module.forward(x), each.definition(x))
        assert_gradient(each.definition, x, module.backward(x, DY), DY)


def test_frozen(each, x):
    assert [step.op for step in lower(each.module(), x).graph.steps] == [each.op]
    assert_close(nn.freeze(each.module(), np.zeros_like(x))(x), each.definition(x))


def test_exported(each, x, tmp_path):
    thnn.onnx.export(each.module(), x, tmp_path / "model.onnx")
    Exported((tmp_path / "model.onnx").read_bytes()).assert_gives([x], [each.definition(x)])
