"""A call of every op, at any size."""

import numpy as np
import pytest

from tests.activations import ACTIVATIONS

KERNEL, CHANNELS = (8, 8, 3, 3), (8,)

UNARY = """
    block_grad ceil copy exp flatten floor gated_linear log log2 log_softmax logical_not logsumexp
    max mean min negative ones_like relu rrelu softmax sqrt squeeze sum transpose zeros_like
    cumsum layer_norm rms_norm
"""
BINARY = """
    add divide equal greater greater_equal less less_equal logical_and logical_or logical_xor
    loss_cross_entropy loss_softmax_cross_entropy matmul mse_loss multiply not_equal sigmoid_bce
    softmax_ce squared_difference stack subtract maximum minimum clip
"""


def indices(shape, length):
    return np.random.default_rng(0).integers(length, size=shape)


def call(name, *operands, **attributes):
    """An operand is a shape to fill with floats, or an array of integers."""
    return pytest.param(name, operands, attributes, id="-".join(map(str, [name, *attributes])))


def every_op(n, side):
    """Matrices are `n` by `n`, and images `side` by `side`."""
    IMAGES, VOLUMES = (8, 8, side, side), (4, 8, side // 4, side // 4, side // 2)
    MATRIX, ROW, ELEMENTS = (n, n), (n,), n * n
    return [
        *(call(each.op.__name__, MATRIX, **each.attributes) for each in ACTIVATIONS),
        *(call(name, MATRIX) for name in UNARY.split()),
        *(call(name, MATRIX, MATRIX) for name in BINARY.split()),
        call("activation", MATRIX, act_type="softsign"),
        call("adaptive_pooling", IMAGES, size=(50, 40)),
        call("argmax", MATRIX, axis=1),
        call("argmax", (2, ELEMENTS), axis=0),
        call("astype", MATRIX, dtype="float64"),
        call("attention", (2, 3, n // 2, 16), (3, n // 4, 16), (3, n // 4, 8), causal=True),
        call("attention", MATRIX, MATRIX, MATRIX, MATRIX, scale=0.25),
        call("attention", *[(2, 2, n, n // 2)] * 3, indices((2, 1, 1, n), 2)),
        call("cumsum", MATRIX, axis=0),
        call("group_norm", IMAGES, CHANNELS, CHANNELS, num_groups=2),
        call("layer_norm", MATRIX, ROW, ROW, eps=0.1),
        call("layer_norm", IMAGES, CHANNELS, CHANNELS, axis=1),
        call("rms_norm", IMAGES, IMAGES[2:], axis=(2, 3)),
        call("max", IMAGES, axis=(0, 2), keepdims=True),
        call("upsample_linear", IMAGES, size=(70, 50), align_corners=False),
        call("batch_norm", IMAGES, *[CHANNELS] * 4, fix_gamma=False, training=True),
        call("batch_norm", IMAGES, *[CHANNELS] * 4, output_mean_var=True),
        call("broadcast_axis", (n, 1), axis=1, size=n),
        call("concatenate", MATRIX, MATRIX, dim=1),
        call("conv2d_custom_padded", IMAGES, KERNEL, pad=(1, 2)),
        call("conv2d_padded", IMAGES, KERNEL),
        call("conv2d_same", IMAGES, KERNEL),
        call("conv2d_shrinking", IMAGES, KERNEL),
        call("convolution", IMAGES, KERNEL, CHANNELS, pad=1),
        call("dropout", MATRIX, training=True),
        call("expand_dims", MATRIX, axis=1),
        call("fully_connected", MATRIX, MATRIX, ROW),
        call("index", MATRIX, key=np.s_[::-1, 1:]),
        call("instance_norm", IMAGES, CHANNELS, CHANNELS),
        call("lrn", IMAGES, size=3),
        call("max", MATRIX, axis=0),
        call("max_pool1", (ELEMENTS,), ksize=2, stride=1),
        call("max_pool2d_unpadded", IMAGES, ksize=3, stride=2),
        call("max_pool_with_indices", IMAGES, kernel=2),
        call("max_pool_with_indices", VOLUMES, kernel=2, stride=1),
        call("max_unpool", IMAGES, indices(IMAGES, 5000), size=(80, 80)),
        call("nll_loss", MATRIX, indices(ROW, n)),
        call("pad", IMAGES, widths=[(1, 2), (3, -1)]),
        call("pad", IMAGES, widths=[(1, 1), (1, 2), (3, 1)], mode="reflect"),
        call("pick", MATRIX, indices(ROW, n)),
        call("pooling", IMAGES, kernel=3, pad=1),
        call("pooling", VOLUMES, kernel=2, pool_type="avg"),
        call("pooling", IMAGES, kernel=2, pool_type="lp", p_value=3),
        call("power", MATRIX, exponent=3),
        call("prelu", IMAGES, CHANNELS),
        call("reshape", IMAGES, shape=(-3, -2)),
        call("rrelu", MATRIX, training=True),
        call("sigmoid_bce", MATRIX, MATRIX, MATRIX, agg="sum"),
        call("slice_axis", MATRIX, axis=1, begin=1, end=None),
        call("slicez", MATRIX, shape=MATRIX, offset=(-1, 2)),
        call("softmax", MATRIX, indices(ROW, n), temperature=2),
        call("softmax_output", MATRIX, indices(ROW, n), smooth_alpha=0.1),
        call("split", MATRIX, sections=3, axis=1),
        call("take", MATRIX, indices(ROW, n)),
        call("take", MATRIX, indices(ROW, n), axis=1),
        call("transposed_convolution", IMAGES, KERNEL, CHANNELS),
        call("upsample_linear", IMAGES, size=(70, 80)),
        call("upsample_nearest", IMAGES, scale=2),
        call("where", indices(MATRIX, 2), MATRIX, MATRIX),
    ]
