"""What the recorded cases leave out, for the layers in docs/nn-layers.md."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import thnn
from thnn import nn

IMAGES, VOLUMES, SEQUENCES = (2, 4, 6, 7), (2, 4, 5, 6, 7), (2, 7, 4)


def having(module, **fields):
    vars(module).update(fields)
    return module


def grouped(module, groups=2):
    weight = module.weight[:, : module.weight.shape[1] // groups].copy()
    return having(module, groups=groups, weight=weight, gradWeight=np.zeros_like(weight))


def round_trip(pooling, unpooling):
    return nn.Sequential().add(pooling).add(unpooling(pooling))


LAYERS = [
    (nn.Abs, IMAGES),
    (nn.LogSigmoid, IMAGES),
    (nn.SoftMin, IMAGES),
    (nn.ReLU6, IMAGES),
    (lambda: nn.ELU(0.3), IMAGES),
    (lambda: nn.GatedLinearUnit(-3), IMAGES),
    (lambda: nn.PReLU(4), IMAGES),
    (lambda: nn.RReLU(0.1, 0.9), IMAGES),
    (lambda: nn.SoftShrink(0.2), IMAGES),
    (lambda: nn.TemporalConvolution(4, 3, 2, 3), SEQUENCES),
    (lambda: nn.TemporalRowConvolution(7, 2, 2, True).noBias(), SEQUENCES),
    (lambda: nn.TemporalSubSampling(4, 3, 2), SEQUENCES),
    (lambda: grouped(nn.SpatialConvolution(4, 6, 3, 2, 2, 1, 1, 0)), IMAGES),
    (lambda: grouped(nn.SpatialConvolutionMM(4, 6, 3, 2)), IMAGES[1:]),
    (lambda: grouped(nn.SpatialDilatedConvolution(4, 2, 3, 2, 1, 2, 0, 1, 2, 3)), IMAGES),
    (lambda: grouped(nn.VolumetricConvolution(4, 2, 2, 3, 1, 2, 1, 3, 1, 0)), VOLUMES[1:]),
    (lambda: nn.SpatialDepthWiseConvolution(4, 2, 3, 2, 2, 1, 1, 0), IMAGES),
    (lambda: nn.SpatialConvolutionLocal(4, 2, 7, 6, 3, 2, 2, 3, 1, 0), IMAGES),
    (lambda: nn.SpatialConvolutionMap(nn.tables.random(4, 5, 2), 3, 2, 3, 3), IMAGES),
    (lambda: nn.SpatialFullConvolutionMap(nn.tables.full(4, 2), 3, 2, 2, 1), IMAGES),
    (lambda: nn.SpatialFullConvolution(4, 2, 3, 2, 2, 3, 1, 0, 1, 2).noBias(), IMAGES),
    (lambda: nn.VolumetricFullConvolution(4, 1, 1, 3, 2, 2, 1, 1, 0, 1, 0, 1), VOLUMES),
    (lambda: having(nn.SpatialAveragePooling(3, 2, 2, 2, 1).ceil(), divide=False), IMAGES),
    (lambda: nn.VolumetricAveragePooling(2, 3, 4).ceil(), VOLUMES),
    (lambda: nn.SpatialAdaptiveAveragePooling(3, 4), IMAGES),
    (lambda: nn.SpatialFractionalMaxPooling(2, 3, 0.6, 0.5), IMAGES),
    (lambda: nn.VolumetricFractionalMaxPooling(2, 3, 2, 0.6, 0.5, 0.5), VOLUMES[1:]),
    (lambda: round_trip(nn.SpatialMaxPooling(3, 2), nn.SpatialMaxUnpooling), IMAGES),
    (lambda: round_trip(nn.VolumetricMaxPooling(2, 3, 2), nn.VolumetricMaxUnpooling), VOLUMES),
    (lambda: nn.TemporalDynamicKMaxPooling(2, 0.5), SEQUENCES),
    (lambda: nn.SpatialZeroPadding(2, -3, -1, 0), IMAGES),
    (lambda: nn.SpatialUpSamplingBilinear({"oheight": 4, "owidth": 9}), IMAGES[1:]),
    (lambda: nn.UpSampling(2, "trilinear"), VOLUMES),
    (lambda: nn.SpatialDropout(0.3), IMAGES),
    (lambda: having(nn.VolumetricDropout(0.3), train=False), VOLUMES),
    (lambda: nn.SpatialCrossMapLRN(4, 0.8), IMAGES),
    (lambda: nn.SpatialLPPooling(4, 4, 3, 2, 2), IMAGES),
    (lambda: nn.SpatialSubtractiveNormalization(4, [1, 2, 4]), IMAGES),
    (lambda: nn.SpatialDivisiveNormalization(4, np.tri(3, 5), 1.1, 2), IMAGES),
    (lambda: nn.SpatialContrastiveNormalization(4), IMAGES[1:]),
]


@pytest.fixture(params=LAYERS, ids=lambda layer: type(layer[0]()).__name__)
def layer(request):
    make, shape = request.param
    thnn.manual_seed(1)
    return make(), np.random.default_rng(0).normal(size=shape)


def forward(module, x):
    thnn.manual_seed(2)
    return module.forward(x)


def test_gradients_match_central_differences(layer):
    module, x = layer
    rng = np.random.default_rng(1)
    gradOutput = rng.normal(size=forward(module, x).shape)
    module.zeroGradParameters()
    gradInput = module.backward(x, gradOutput)
    weights, gradients = module.parameters()
    for array, gradient in zip([x, *weights], [gradInput, *gradients], strict=True):
        step = 1e-6 * rng.normal(size=array.shape)
        array += step
        above = forward(module, x)
        array -= 2 * step
        change = np.vdot(above - forward(module, x), gradOutput) / 2
        array += step
        assert gradient.shape == array.shape
        assert_allclose(np.vdot(gradient, step), change, rtol=1e-6)


def test_results_outlive_later_calls(layer):
    module, x = layer
    held = []
    for factor in 1, -2, 3, -4:
        output = module.forward(factor * x)
        held += [(a, a.copy()) for a in (output, module.backward(factor * x, output))]
    for array, copy in held:
        assert_array_equal(array, copy)


def test_pickles_and_converts_to_float32(layer):
    module, x = layer
    output = forward(module, x)
    gradInput = module.backward(x, output)
    twin, x = pickle.loads(pickle.dumps(module)).float(), x.astype(np.float32)
    for _ in range(2):
        for got, want in (forward(twin, x), output), (twin.backward(x, twin.output), gradInput):
            assert got.dtype == np.float32
            assert_allclose(got, want, rtol=1e-4, atol=1e-4)
        twin.clearState()


def test_refuses_a_gradient_of_the_wrong_size(layer):
    module, x = layer
    with pytest.raises(ValueError, match="gradOutput"):
        module.backward(x, module.forward(x)[..., 1:])


@pytest.mark.parametrize(
    "make",
    [
        lambda ip: nn.ELU(0.5, ip),
        lambda ip: nn.HardTanh(-0.5, 1, ip),
        lambda ip: nn.LeakyReLU(0.2, ip),
        lambda ip: nn.RReLU(None, None, ip),
        nn.ReLU6,
    ],
)
def test_in_place_gives_the_same(make):
    x, gradOutput = np.random.default_rng(0).normal(size=(2, 40)) * 4
    apart, in_place = make(False), make(True)
    output, gradInput = forward(apart, x), apart.backward(x, gradOutput)
    assert forward(in_place, x) is x
    assert in_place.backward(x, gradOutput) is gradOutput
    assert_array_equal([x, gradOutput], [output, gradInput])


def test_groups_are_a_block_diagonal_weight():
    dense = nn.SpatialDilatedConvolution(4, 2, 3, 2, 2, 1, 1, 0, 1, 2)
    dense.weight[0, 2:] = dense.weight[1, :2] = 0
    blocks = np.stack([dense.weight[0, :2].ravel(), dense.weight[1, 2:].ravel()])
    x = np.random.default_rng(0).normal(size=IMAGES)
    assert_allclose(having(dense.clone(), groups=2, weight=blocks)(x), dense(x), atol=1e-12)


def test_an_even_lrn_window_reaches_further_ahead():
    x = np.array([1.0, 2, 3]).reshape(3, 1, 1)
    assert_allclose(nn.SpatialCrossMapLRN(2, 2, 1, 0)(x).ravel(), [1 / 5, 2 / 13, 3 / 9])


def test_contrast_follows_a_change_of_size_and_leaves_the_kernel_alone():
    kernel = np.ones(3)
    module = nn.SpatialSubtractiveNormalization(2, kernel)
    for shape in (2, 4, 5), (3, 2, 5, 4), (2, 1, 1):
        assert_allclose(module.forward(np.full(shape, 7.0)), 0, atol=1e-12)
    assert_array_equal(kernel, 1)


def test_a_black_image_has_the_gradient_of_the_threshold():
    module, black = nn.SpatialDivisiveNormalization(1, [1], 0.5), np.zeros((1, 1, 2))
    assert_array_equal(module.forward(black), 0)
    assert_array_equal(module.backward(black, black + 1), 2)


@pytest.mark.parametrize(
    "cls", [nn.SpatialSubtractiveNormalization, nn.SpatialDivisiveNormalization]
)
def test_the_estimator_of_old_files_takes_a_batch(cls):
    new, old, x = (
        cls(2, np.tri(3)),
        cls(2, np.tri(3)),
        np.random.default_rng(0).random((2, 2, 4, 5)),
    )
    each_plane = nn.SpatialConvolutionMap(nn.tables.oneToOne(2), 3, 3)
    each_plane.weight[...], each_plane.bias[...] = old.kernel, 0
    old.meanestimator.modules[1:] = [each_plane, nn.Sum(0), nn.Replicate(2)]
    assert_allclose(old(x, x * x), new(x, x * x), atol=1e-12)


def test_k_max_pooling_prefers_nan_and_the_first_of_equals():
    module = nn.TemporalDynamicKMaxPooling(2)
    module.forward(np.array([[1.0], [5], [5], [np.nan]]))
    assert module.indices.ravel().tolist() == [1, 3]


def test_fixed_pooling_regions_stay():
    x = np.random.default_rng(0).normal(size=(8, 20, 20))
    module = nn.SpatialFractionalMaxPooling(2, 2, 13, 13)
    assert not np.array_equal(module(x), module(x))
    assert_array_equal(module.fixPoolingRegions()(x), module(x))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: nn.HardTanh(1, 1), ValueError, "max_value"),
        (lambda: nn.RReLU(0.5, 0.1), ValueError, "l <= u"),
        (lambda: nn.ELU("1"), TypeError, "alpha"),
        (lambda: nn.VolumetricConvolution(1, 1, 0, 1, 1), ValueError, "kT is 0"),
        (lambda: nn.SpatialFullConvolution(1, 1, 2, 2, adjH=1), ValueError, "adjH"),
        (lambda: nn.SpatialConvolutionLocal(1, 1, 2, 2, 3, 3), ValueError, "does not fit"),
        (lambda: nn.SpatialConvolutionMap([[0, -1]], 1, 1), ValueError, "from 0"),
        (lambda: nn.SpatialSubSampling(1, 2, 2).noBias(), TypeError, "bias"),
        (lambda: nn.tables.random(2, 4, 3), ValueError, "nto"),
        (lambda: nn.SpatialFractionalMaxPooling(2, 2, 3, 0.5), ValueError, "ratios"),
        (lambda: nn.SpatialMaxUnpooling(nn.SpatialMaxPooling(3, 3, 2)), ValueError, "strides"),
        (
            lambda: nn.SpatialMaxUnpooling(nn.SpatialMaxPooling(2, 2))(np.ones(IMAGES)),
            ValueError,
            "first",
        ),
        (lambda: nn.TemporalDynamicKMaxPooling(8)(np.ones(SEQUENCES)), ValueError, "7 frames"),
        (lambda: nn.SpatialZeroPadding(-7, 3, 0, 0)(np.ones(IMAGES)), ValueError, "nothing is"),
        (lambda: nn.UpSampling(2, "cubic"), ValueError, "mode"),
        (lambda: nn.UpSampling({"oheight": 2, "owidth": 2}), ValueError, "scale factor"),
        (lambda: nn.SpatialDropout()(np.ones((2, 2))), ValueError, "3-d or 4-d"),
    ],
)
def test_bad_arguments(action, error, message):
    with pytest.raises(error, match=message):
        action()


@pytest.mark.parametrize(
    ("module", "text"),
    [
        (nn.RReLU(), " (l:0.125000, u:0.333333)"),
        (nn.SpatialDilatedConvolution(1, 2, 3, 4).noBias(), "(1 -> 2, 3x4, 1,1) without bias"),
        (nn.SpatialFullConvolution(1, 2, 3, 4, 2, 2, 1, 0, 1), "(1 -> 2, 3x4, 2,2, 1,0, 1,0)"),
        (nn.SpatialConvolutionLocal(1, 2, 5, 6, 3, 4), "(1 -> 2, 5x6, 3x4)"),
        (nn.VolumetricConvolution(1, 2, 3, 4, 5, padT=1), "(1 -> 2, 3x4x5, 1,1,1, 1,1,1)"),
        (nn.VolumetricDilatedMaxPooling(2, 3, 4), "(2x3x4, 2,3,4, 1,1,1)"),
        (nn.SpatialZeroPadding(1, 2), "(l=1, r=2, t=1, b=1)"),
        (nn.UpSampling({"oheight": 2, "owidth": 3}, "bilinear"), "(2x3, linear)"),
    ],
)
def test_printing(module, text):
    assert str(module) == f"nn.{type(module).__name__}{text}"
