"""Modules with fields that are absent, stale or of an earlier layout."""

import io

import numpy as np
import pytest

from tests.support import assert_close, signed
from tests.t7.stored import load_stored, record
from tests.t7.test_legacy_layers import IMAGES, convolve, per_plane, window
from tests.torch7 import as_stored, dumps, loads
from thnn import nn, t7
from thnn.t7._builder import Builder
from thnn.t7._parser import parse

WEIGHT = signed(6, 3, 4, 2, 2)
CONVOLUTION = {"nInputPlane": 4, "nOutputPlane": 3, "kW": 2, "kH": 2}


@pytest.mark.parametrize("name", ["nn.SpatialConvolution", "nn.SpatialConvolutionMM"])
@pytest.mark.parametrize("old", [{}, {"padding": 1}])
def test_a_convolution_with_nothing_but_its_weight(name, old):
    layer = load_stored(name, **CONVOLUTION, **old, weight=WEIGHT.reshape(3, -1))
    assert_close(layer.forward(IMAGES), convolve(IMAGES, WEIGHT, pad=old.get("padding", 0)))
    layer.backward(IMAGES, layer.output)
    assert_close(np.sum(layer.gradWeight * layer.weight), np.sum(layer.output**2))
    stored = as_stored(dumps(layer)).body
    assert [stored.get(key) for key in ("dW", "padH")] == [1, old.get("padding", 0)]


def test_a_pooling_with_few_fields_and_stale_indices():
    stale = {"indices": signed(0, 2, 9, 4, 3, 3).astype(np.float32), "output": np.ones(7, "f4")}
    layer = load_stored("nn.SpatialMaxPooling", **window("HW", k=2, d=2), **stale)
    with pytest.raises(ValueError, match="indices"):
        layer.backward(IMAGES, IMAGES[..., :2, :3])
    expected = IMAGES[..., :4, :6].reshape(2, 4, 2, 2, 3, 2).max((3, 5))
    assert_close(layer.forward(IMAGES), expected)
    assert_close(layer.backward(IMAGES, expected).sum((2, 3)), expected.sum((2, 3)))


def test_a_graph_without_its_list_of_modules():
    x = nn.Identity()()
    graph = nn.gModule([x], [nn.CMulTable()([nn.Linear(2, 2)(x), x])])
    root, nodes = parse(io.BytesIO(dumps(graph)))
    root.body.pairs = [pair for pair in root.body.pairs if pair[0] != "modules"]
    old = Builder(nodes, 0).get(root)
    assert_close(old.forward(np.ones(2)), graph.forward(np.ones(2)))
    assert len(old.parameters()[0]) == 2


@pytest.mark.parametrize("version", [0, 1, 2])
@pytest.mark.parametrize("spread", [{"running_std": 0.5}, {"running_var": 3}])
def test_running_std_is_converted_when_it_is_there(version, spread):
    fields = {name: np.full(2, float(value)) for name, value in spread.items()}
    fields |= {"running_mean": np.zeros(2), "eps": 1, "train": False}
    first, second = loads(
        dumps([t7.UnknownObject("nn.BatchNormalization", version, dict(fields)) for _ in "ab"])
    )
    assert first.forward(np.array([[2.0, -4]])).tolist() == [[1, -2]]
    assert np.shares_memory(first.running_var, second.running_var)


def test_layers_of_several_types_convert_to_one():
    weights = signed(0, 3, 3), signed(1, 3, 3)
    single = record("nn.Linear", weight=weights[0].astype("f4"), gradWeight=np.ones((3, 3)))
    double = record("nn.Linear", weight=weights[1], _type="torch.CudaTensor", addBuffer=np.ones(9))
    model, x = load_stored("nn.Sequential", modules=[single, double]), signed(2, 2, 3)
    assert [gradient.dtype for gradient in model.parameters()[1]] == ["f4", "f8"]
    with pytest.raises(TypeError, match=r"call float\(\)"):
        model.forward(x.astype("f4"))
    assert_close(model.double().forward(x), x @ weights[0].T @ weights[1].T)


def test_half_precision_runs_as_float32_and_stays_shared():
    storage = signed(0, 12).astype(np.float16)
    fields = {"weight": storage[:9].reshape(3, 3), "bias": storage[9:]}
    layer = load_stored("nn.Linear", **fields, _type="torch.CudaHalfTensor")
    assert layer.weight.base is layer.bias.base
    expected = fields["weight"].astype(float).sum(1) + fields["bias"]
    assert_close(layer.forward(np.ones(3, np.float32)), expected)
    assert layer.gradWeight.dtype == np.float32


def test_an_old_lp_pooling_runs_its_stored_children():
    weight = np.arange(1.0, 17).reshape(4, 2, 2)
    settings = window("HW", k=2, d=2) | {"nInputPlane": 4}
    sums = record("nn.SpatialSubSampling", **settings, weight=weight, bias=np.zeros(4))
    layer = load_stored("nn.SpatialLPPooling", **settings, modules=[nn.Square(), sums, nn.Sqrt()])
    squares = (IMAGES[..., :4, :6] ** 2).reshape(2, 4, 2, 2, 3, 2).sum((3, 5))
    assert_close(layer.forward(IMAGES), np.sqrt(squares * per_plane(np.arange(1, 5))))


@pytest.mark.filterwarnings("ignore:save. only thnn will run")
def test_indices_are_shifted_once_however_they_are_shared():
    pairs, table = [[1, -1]], np.array([[1.0, 2], [2, 1]]).T
    swap = record("nn.Transpose", permutations=pairs)
    crossed = {"connTable": table, "weight": np.ones((2, 1, 1)), "bias": np.zeros(2)}
    crossed |= {"nInputPlane": 2, "nOutputPlane": 2, "kW": 1, "kH": 1}
    layers = [swap, swap, record("nn.Transpose", permutations=pairs)]
    layers += [record("nn.SpatialConvolutionMap", **crossed) for _ in range(3)]
    model, x = load_stored("nn.Sequential", modules=layers), signed(0, 3, 4, 2)
    for twin in model, loads(dumps(model)):
        assert_close(twin.forward(x), x.T[::-1])


@pytest.mark.parametrize(
    ("fields", "axis"), [({"dimension": -1}, 2), ({"dimension": 1, "nInputDims": 2}, 1)]
)
def test_negative_dimensions_and_counts_of_them_stay(fields, axis):
    parts = [signed(0, 2, 3, 4), signed(1, 2, 3, 4)]
    assert_close(load_stored("nn.JoinTable", **fields).forward(parts), np.concatenate(parts, axis))


def test_unpooling_follows_the_latest_call_and_never_the_stored_one():
    stale = {"indices": np.ones((1, 1, 1), np.int64), "iwidth": 2, "iheight": 2}
    pooling = record("nn.SpatialMaxPooling", **window("HW", k=2, d=2), **stale)
    unpooling = record("nn.SpatialMaxUnpooling", pooling=pooling, owidth=2, oheight=2)
    model = load_stored("nn.Sequential", modules=[pooling, unpooling])
    with pytest.raises(ValueError, match="must run first"):
        model.get(1).forward(np.ones((1, 1, 1)))
    assert model.forward(np.array([[[1.0, 2, 9], [4, 3, 9]]])).tolist() == [[[0, 0, 0], [4, 0, 0]]]
    assert model.forward(np.array([[[1.0, 5], [4, 3]]])).tolist() == [[[0, 5], [0, 0]]]


def test_quirks_are_kept():
    assert_close(
        load_stored("nn.SpatialDropout", p=0.25, train=False).forward(IMAGES), 0.75 * IMAGES
    )
    sample = np.ones((1, 2, 3))
    view, reshape = loads(dumps([nn.View(6), nn.Reshape(6)]))
    assert (view.forward(sample).shape, reshape.forward(sample).shape) == ((6,), (1, 6))


@pytest.mark.parametrize("train", [False, True])
def test_loading_keeps_the_mode(train):
    layer = load_stored("nn.Dropout", p=0.5, v2=True, train=train)
    assert np.array_equal(layer.forward(IMAGES), IMAGES) is not train


def test_the_function_that_sharing_leaves_marks_a_layer_as_shared():
    left = {"accUpdateGradParameters": t7.LuaFunction(b"code")}
    layer = load_stored("nn.SpatialConvolution", **CONVOLUTION, **left, weight=WEIGHT)
    layer.backwardUpdate(IMAGES, layer.forward(IMAGES), 0.1)
    assert layer.gradWeight.any()
    assert_close(layer.weight, WEIGHT - 0.1 * layer.gradWeight)
