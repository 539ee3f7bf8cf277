"""The layers that Torch7 does not have, plain, saved, frozen, compiled and exported."""

import numpy as np
import pytest

import thnn
from tests.nn.lowering import opaque_steps
from tests.onnx.runtime import Exported
from tests.support import assert_close, signed
from tests.torch7 import dumps, loads
from thnn import autograd, nn, ops
from thnn._tree import leaves, mapped

IMAGES, HEADS = signed(0, 2, 6, 5, 4), [signed(n, 2, 3, 5, 4) for n in range(3)]

# A module, an input, and what it computes of that and its parameters.
DERIVED = {
    "layer": (lambda: nn.LayerNorm(4, 0.1), IMAGES, lambda *a: ops.layer_norm(*a, eps=0.1)),
    "layer, two axes": (
        lambda: nn.LayerNorm([5, 4]),
        IMAGES,
        lambda *a: ops.layer_norm(*a, axis=(2, 3)),
    ),
    "layer, plain": (lambda: nn.LayerNorm(4, affine=False), IMAGES, ops.layer_norm),
    "rms": (lambda: nn.RMSNorm(4), IMAGES, ops.rms_norm),
    "group": (lambda: nn.GroupNorm(2, 6), IMAGES, lambda *a: ops.group_norm(*a, num_groups=2)),
    "resize": (
        lambda: nn.SpatialResizeBilinear(7, 3),
        IMAGES,
        lambda x: ops.upsample_linear(x, size=(3, 7), align_corners=False),
    ),
    "attention": (
        lambda: nn.Attention(0.3, True),
        HEADS,
        lambda x: ops.attention(*x, scale=0.3, causal=True),
    ),
    "attention, masked": (
        nn.Attention,
        [*HEADS, signed(3, 2, 1, 1, 5)],
        lambda x: ops.attention(*x[:3], ops.block_grad(x[3])),
    ),
}


@pytest.fixture(params=DERIVED)
def case(request):
    make, input, function = DERIVED[request.param]
    module = make()
    for seed, weight in enumerate(module.parameters()[0]):
        weight[...] = signed(seed, *weight.shape)
    return module, input, *autograd.vjp(function, input, *module.parameters()[0])


@pytest.mark.parametrize(
    "form", [lambda m: m, lambda m: loads(dumps(m)), nn.compile], ids=["plain", "saved", "compiled"]
)
def test_both_passes(case, form):
    module, input, output, pullback = case
    module, dy = form(nn.Sequential().add(module)), signed(7, *output.shape)
    assert_close(module.forward(input), output)
    got = [module.backward(input, dy, 0.5), *(2 * total for total in module.parameters()[1])]
    for pair in zip(leaves(got), leaves(pullback(dy)), strict=True):
        assert_close(*pair)


def test_frozen_and_exported(case, tmp_path):
    module, input, output, _ = case
    assert not opaque_steps(module, input)
    assert_close(nn.freeze(module, mapped(np.zeros_like, input))(input), output)
    thnn.onnx.export(module, input, tmp_path / "model.onnx")
    Exported((tmp_path / "model.onnx").read_bytes()).assert_gives(input, [output])


def test_files_do_not_claim_them_for_torch7s_nn():
    assert b"thnn.LayerNorm" in dumps(nn.LayerNorm(3))
    with pytest.raises(KeyError):
        thnn.t7.find_class("nn.Attention")


@pytest.mark.parametrize(
    ("module", "input", "error", "message"),
    [
        (nn.LayerNorm(5), IMAGES, ValueError, r"ends in \(5,\)"),
        (nn.RMSNorm(4), IMAGES.astype(np.float32), TypeError, "float32"),
        (nn.GroupNorm(2, 4), IMAGES, ValueError, r"\(N, 4, ...\)"),
        (nn.SpatialResizeBilinear(2, 2), IMAGES[0, 0], ValueError, "3-d or 4-d"),
        (nn.Attention(), IMAGES, TypeError, "a list of arrays"),
        (nn.Attention(), HEADS[:2], ValueError, "expected 3 or 4"),
        (nn.Attention(), [*HEADS[:2], IMAGES], ValueError, "do not broadcast"),
    ],
)
def test_inputs_that_do_not_fit(module, input, error, message):
    with pytest.raises(error, match=message):
        module.forward(input)
