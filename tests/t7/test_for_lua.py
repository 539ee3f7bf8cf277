"""The fields without which Torch7 cannot run a saved module."""

import numpy as np
import pytest

import thnn
from tests.support import assert_close, signed
from tests.t7.stored import header, load_stored
from tests.torch7 import as_stored, dumps, loads
from thnn import nn, t7


def saved(module):
    return as_stored(dumps(module)).body


def items(table):
    return [item for _, item in table.pairs]


def test_reshape_has_a_storage_for_the_size_of_a_batch():
    module = nn.Reshape(2, 3)
    for twin in module, loads(dumps(module)):
        assert saved(twin).get("batchsize").tolist() == [0, 2, 3]
        assert b"torch.LongTensor" not in dumps(twin)


@pytest.mark.parametrize(
    ("module", "field", "sizes"),
    [
        (nn.MV().clearState(), "gradInput", [0, 0]),
        (nn.Index(0).clearState(), "gradInput", [0, 0]),
        (nn.MarginRankingCriterion(), "gradInput", [1, 1]),
        (nn.ModuleFromCriterion(nn.MSECriterion()), "gradInput", [0, 0]),
        (nn.JustElement(), "gradInput", []),
        (nn.JustTable(), "output", []),
    ],
)
def test_results_that_are_tables(module, field, sizes):
    assert [tensor.size for tensor in items(saved(module).get(field))] == sizes


def test_a_criterion_in_a_module():
    assert saved(nn.ModuleFromCriterion(nn.MSECriterion())).get("output").shape == (1,)
    fields = saved(nn.CriterionTable(nn.MSECriterion()))
    assert fields.get("gradInput").get(1) is fields.get("criterion").body.get("gradInput")


def test_a_used_masked_select_has_a_tensor_for_its_gradient():
    module, input = nn.MaskedSelect(), [signed(0, 3), np.ones(3, np.uint8)]
    module.backward(input, module.forward(input))
    assert saved(module).get("gradInput").size == 0


def test_a_profile_has_a_timer():
    assert saved(nn.Profile(nn.Tanh())).get("timer").name == "torch.Timer"


def test_instance_normalization_has_its_inner_layer():
    module = load_stored("nn.InstanceNormalization", nOutput=2, weight=np.ones(2), bias=np.ones(2))
    assert saved(module).get("bn").name == "nn.SpatialBatchNormalization"


def test_no_node_takes_an_input_twice():
    input = nn.Identity()()
    model, x = nn.gModule([input], [nn.CMulTable()([input, input])]), signed(0, 3)
    for node in items(saved(model).get("forwardnodes")):
        sources = items(node.body.get("data").get("mapindex"))
        assert len({id(source) for source in sources}) == len(sources)
    assert_close(loads(dumps(model)).forward(x), x * x)


@pytest.mark.parametrize(
    ("module", "field", "axis"),
    [
        (nn.Convert("bchw", "hwcb"), "outputBatchDim", 4),
        (nn.Squeeze(-1, 2), "dim", 2),
        (nn.Unsqueeze(-1, 2), "pos", 3),
        (nn.Padding(-2, 1, 3), "dim", 2),
        (nn.GatedLinearUnit(-1), "dim", None),
    ],
)
def test_axes_count_forward_from_1(module, field, axis):
    assert saved(module).get(field) == axis


@pytest.mark.parametrize(
    "module",
    [nn.Squeeze(-1), nn.Transpose((0, -1)), nn.Concat(-1), nn.DepthConcat(-1), nn.Parallel(0, -1)],
)
def test_an_axis_that_lua_cannot_find_brings_a_warning(module):
    with pytest.warns(UserWarning, match=f"only thnn will run .*nn.{type(module).__name__}"):
        dumps(module)


def test_weight_norm_around_groups():
    convolution = nn.SpatialConvolution(2, 6, 3, 3)
    convolution.groups, convolution.nInputPlane = 2, 4
    model, x = nn.WeightNorm(convolution), signed(0, 2, 4, 5, 5)
    assert_close(loads(dumps(model)).forward(x), model.forward(x))


def test_a_storage_stays_one():
    data = header(1, "torch.LongStorage") + np.array([2, 7, 8], "<i8").tobytes()
    assert dumps(loads(data)) == data


@pytest.mark.parametrize("format", ["binary", "ascii"])
@pytest.mark.parametrize("draws", [0, 1, 700])
def test_a_generator_goes_on_where_it_was(format, draws):
    generator = thnn.Generator(5)
    generator.normal(0, 1, draws)
    twin = loads(dumps({"generator": generator}, format))["generator"]
    assert twin.normal(0, 1, 5).tolist() == generator.normal(0, 1, 5).tolist()


def test_a_damaged_generator_is_refused():
    with pytest.raises(t7.FormatError, match="Generator is not in a state"):
        loads(header(1, "torch.Generator") + bytes(6000))


def test_whole_numbers_are_ints_while_doubles_count_them_all():
    assert [type(x) for x in loads(dumps([2.0**53, 2.0**54, 1e300]))] == [int, float, float]
