"""Arithmetic, products and linear layers: what the recorded cases leave out."""

import copy
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import thnn
from tests.support import assert_close, assert_gradient, signed
from thnn import nn, t7


def partial_linear(bias):
    module = nn.PartialLinear(4, 6, bias)
    module.setPartition([5, 1, 1])
    return module


# A module, and the shape of its input or a list of two.
LAYERS = {
    "Add": (lambda: nn.Add((2, 2)), (3, 4)),
    "AddConstant": (lambda: nn.AddConstant(np.arange(4.0)), (3, 4)),
    "Mul": (nn.Mul, (3, 4)),
    "MulConstant": (lambda: nn.MulConstant(np.float64(3)), (3, 4)),
    "CAdd": (lambda: nn.CAdd(3, 1), (3, 4)),
    "CMul": (lambda: nn.CMul(1, 4, 1), (3, 4, 2)),
    "Exp": (nn.Exp, (3, 4)),
    "Power": (lambda: nn.Power(3), (3, 4)),
    "SoftSign": (nn.SoftSign, (3, 4)),
    "TanhShrink": (nn.TanhShrink, (3, 4)),
    "Mean": (lambda: nn.Mean(-1), (3, 4)),
    "Min": (lambda: nn.Min(0, 1), (3, 4)),
    "Normalize": (lambda: nn.Normalize(3), (3, 4)),
    "Normalize inf": (lambda: nn.Normalize(math.inf), (4,)),
    "MM": (lambda: nn.MM(True, True), [(2, 3, 4), (2, 1, 3)]),
    "MV": (lambda: nn.MV(True), [(2, 3, 4), (2, 3)]),
    "DotProduct": (nn.DotProduct, [(3, 1), (3, 1)]),
    "CosineDistance": (nn.CosineDistance, [(4,), (4,)]),
    "PairwiseDistance": (lambda: nn.PairwiseDistance(1.5), [(3, 4), (3, 4)]),
    "PairwiseDistance inf": (lambda: nn.PairwiseDistance(math.inf), [(3, 4), (3, 4)]),
    "Bilinear": (lambda: nn.Bilinear(4, 2, 5), [(3, 4), (3, 2)]),
    "Cosine": (lambda: nn.Cosine(4, 2), (3, 4)),
    "Euclidean": (lambda: nn.Euclidean(4, 2), (3, 4)),
    "WeightedEuclidean": (lambda: nn.WeightedEuclidean(4, 2), (4,)),
    "PartialLinear": (lambda: partial_linear(True), (3, 4)),
    "PartialLinear without bias": (lambda: partial_linear(False), (4,)),
    "LinearWeightNorm": (lambda: nn.LinearWeightNorm(4, 2), (3, 4)),
    "WeightNorm": (lambda: nn.WeightNorm(nn.SpatialConvolution(2, 3, 2, 2), 1), (2, 3, 3)),
    "CReLU": (lambda: nn.CReLU(2), (3, 2, 2)),
    "Maxout": (lambda: nn.Maxout(4, 2, 3), (3, 4)),
    "LayerNormalization": (lambda: nn.LayerNormalization(4), (4, 4)),
}


def arrays(value):
    return value if isinstance(value, list) else [value]


def each(function, value):
    return [function(item) for item in value] if isinstance(value, list) else function(value)


@pytest.fixture(params=LAYERS)
def case(request):
    make, shapes = LAYERS[request.param]
    thnn.manual_seed(1)
    normal = np.random.default_rng(1).standard_normal
    module, input = make(), each(normal, shapes)
    return module, input, normal(module.forward(input).shape)


def slopes(module, input, gradOutput, array):
    result = np.empty_like(array)
    for index, value in np.ndenumerate(array.copy()):
        losses = []
        for step in 1e-6, -1e-6, 0:
            array[index] = value + step
            losses.append((module.forward(input) * gradOutput).sum())
        result[index] = (losses[0] - losses[1]) / 2e-6
    return result


def test_scaled_gradients_add_up_to_finite_differences(case):
    module, input, gradOutput = case
    weights, gradients = module.getParameters()
    for scale in 0.5, -2:
        module.forward(input)
        gradInput = module.backward(input, gradOutput, scale)
    assert_allclose(gradients, -1.5 * slopes(*case, weights), atol=1e-7)
    for array, gradient in zip(arrays(input), arrays(gradInput), strict=True):
        assert_allclose(gradient, slopes(*case, array), atol=1e-7)


def test_backward_update_is_a_step(case):
    module, input, gradOutput = case
    twin = pickle.loads(pickle.dumps(module))
    module.backward(input, gradOutput)
    module.updateParameters(0.1)
    twin.forward(input)
    twin.backwardUpdate(input, gradOutput, 0.1)
    assert_allclose(twin.forward(input), module.forward(input), atol=1e-12)


def test_float32_after_clearing(case):
    module, input, gradOutput = case
    expected = [module.output, *arrays(module.backward(input, gradOutput))]
    module.clearState().float()
    input = each(np.float32, input)
    results = [module.forward(input), *arrays(module.backward(input, np.float32(gradOutput)))]
    for result, want in zip(results, expected, strict=True):
        assert result.dtype == np.float32
        assert_allclose(result, want, atol=1e-4)


def test_results_outlive_later_calls(case):
    module, input, gradOutput = case
    results = [module.output, *arrays(module.backward(input, gradOutput))]
    copies = copy.deepcopy(results)
    for factor in 2, -3, 4:
        other = each(lambda array, factor=factor: array * factor + 1, input)
        module.backward(other, module.forward(other))
    for result, before in zip(results, copies, strict=True):
        assert_array_equal(result, before)


def test_wrong_gradOutput_is_refused(case):
    module, input, gradOutput = case
    with pytest.raises(ValueError, match="gradOutput"):
        module.backward(input, np.ones(gradOutput.size + 1))


@pytest.mark.parametrize(
    ("module", "input", "error", "message"),
    [
        (nn.Exp(), np.arange(3), TypeError, "int64"),
        (nn.CMul(3), np.ones(3, np.float32), TypeError, "float()"),
        (nn.CMul(3), np.ones((2, 4)), ValueError, r"shape \(2, 4\)"),
        (nn.Sum(2), np.ones((2, 4)), ValueError, "axis 2"),
        (nn.MM(), np.ones((2, 2, 2)), TypeError, "list of two"),
        (nn.MM(), [np.ones((2, 3)), np.ones((2, 3))], ValueError, "inner sizes"),
        (nn.DotProduct(), [np.ones((2, 3)), np.ones((1, 3))], ValueError, "one shape"),
        (nn.Euclidean(3, 2), np.ones(1), ValueError, r"\(3,\) or"),
        (nn.LookupTable(3, 2), np.array([3]), IndexError, "holds 3, expected 0 to 2"),
        (nn.LookupTable(3, 2), np.array([-1]), IndexError, "holds -1"),
        (nn.LookupTable(3, 2), np.array([0.5]), IndexError, "whole numbers"),
        (nn.SparseLinear(3, 2), np.ones((2, 3)), ValueError, r"\(n, 2\)"),
        (nn.IndexLinear(3, 2), [np.arange(2), np.ones(3)], ValueError, "match the values"),
    ],
)
def test_bad_input(module, input, error, message):
    with pytest.raises(error, match=message):
        module.forward(input)


@pytest.mark.parametrize("module", [nn.AddConstant(2, True), nn.MulConstant(4, True)])
def test_backward_in_place_restores_the_input(module):
    input = np.arange(3.0)
    assert module.forward(input) is input
    module.backward(input, np.ones(3))
    assert_array_equal(input, [0, 1, 2])


def test_distances_over_several_blocks_and_at_a_prototype():
    module = nn.Euclidean(200, 150)
    input = module.weight.T[:5].copy()
    expected = np.linalg.norm(input[:, :, None] - module.weight, axis=1)
    assert_allclose(module.forward(input), expected)
    assert not module.backward(input, np.eye(5, 150)).any()


def test_kmeans_finds_separate_clusters():
    thnn.manual_seed(1)
    points, module = np.array([[0.0], [1], [10], [11], [30], [31]]), nn.Kmeans(3, 1)
    module.initKmeansPlus(points, 1)
    module.forward(points)
    module.backwardUpdate(points, None, 1)
    assert_allclose(np.sort(module.weight.ravel()), [0.5, 10.5, 30.5])


def test_lookup_table_steps_without_a_gradient_array():
    module = nn.LookupTable(3, 2, 0).accUpdateOnly()
    expected = module.weight - [[0], [0], [1]]
    module.backwardUpdate(np.array([2, 0, 2], np.uint8), np.ones((3, 2)), 0.5)
    assert_allclose(module.weight, expected)


def test_weight_norm_converts_to_and_from_linear():
    linear, input = nn.Linear(4, 2).float(), np.ones(4, np.float32)
    twin = nn.LinearWeightNorm.fromLinear(linear).toLinear()
    assert_allclose(twin.forward(input), linear.forward(input), atol=1e-6)


@pytest.mark.parametrize("passes", [0, 1, 2])
@pytest.mark.parametrize("kind", ["list", "stacked", "keys"])
def test_sparse_layers_train_as_linear_does(kind, passes):
    rng, linear = np.random.default_rng(1), nn.Linear(9, 2)
    sparse = nn.IndexLinear(9, 2) if kind == "keys" else nn.SparseLinear(9, 2)
    weight = sparse.weight.T if kind == "keys" else sparse.weight
    weight[...], sparse.bias[...] = linear.weight, linear.bias
    for _ in range(3):
        sparse.zeroGradParameters()
        linear.zeroGradParameters()
        for _ in range(max(passes, 1)):
            keys, values = rng.permutation(9)[:4].reshape(2, 2), rng.random((2, 2))
            dense, pairs = np.zeros((2, 9)), np.stack([keys, values], axis=-1)
            np.put_along_axis(dense, keys, values, 1)
            input = {"list": list(pairs), "stacked": pairs, "keys": [[*keys], [*values]]}[kind]
            for module, x in (sparse, input), (linear, dense):
                (module.backward if passes else module.backwardUpdate)(x, module.forward(x), 0.5)
        sparse.updateParameters(0.1)
        linear.updateParameters(0.1)
    assert_allclose(weight, linear.weight)
    assert_allclose(sparse.bias, linear.bias)


def test_index_linear_saves_pending_keys_counted_from_one(tmp_path):
    module, input = nn.IndexLinear(3, 1), [np.array([1]), np.ones(1)]
    module.backward(input, module.forward(input) + 1)
    t7.save(tmp_path / "layer.t7", module)
    loaded = t7.load(tmp_path / "layer.t7")
    loaded.updateParameters(1)
    assert_array_equal(loaded.weight.ravel(), [0, -1, 0])
    renamed = (tmp_path / "layer.t7").read_bytes().replace(b"IndexLinear", b"UnknownName")
    (tmp_path / "layer.t7").write_bytes(renamed)
    assert_array_equal(t7.load(tmp_path / "layer.t7").running["keys"], [[2]])


def test_layer_normalization_takes_the_last_of_any_axes():
    module, x, dy = nn.LayerNormalization(4, eps=0), signed(0, 2, 3, 4), signed(1, 2, 3, 4)
    expected = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
    assert_close(module.forward(x), expected)
    assert_gradient(module.forward, x, module.backward(x, dy), dy)
