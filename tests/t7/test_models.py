"""What loading and saving do to modules, beyond the recorded cases."""

import numpy as np
import pytest

from tests.support import assert_close, signed
from tests.t7.stored import load_stored
from tests.torch7 import RECORDED, as_stored, dumps, loads
from thnn import nn


def test_sharing_survives():
    first = nn.Linear(3, 3)
    model = nn.Sequential().add(first).add(first).add(first.clone("weight", "gradWeight"))
    model.getParameters()
    a, b, c = loads(dumps(model)).modules
    assert a is b
    assert np.shares_memory(a.weight, c.weight)
    assert a.weight.base is c.bias.base
    assert not np.shares_memory(a.bias, c.bias)


def test_saving_changes_nothing_in_the_model():
    model = nn.Sequential().add(nn.Select(1, 0))
    output = model.forward(signed(0, 2, 3))
    dumps(model)
    assert model.output is output
    assert (model.get(0).dimension, model.get(0).index) == (1, 0)


def test_lua_gets_buffers_of_its_own_in_the_type_of_the_model():
    model = nn.Sequential().add(nn.View(4)).add(nn.Tanh()).float()
    model.forward(np.ones((1000, 4), np.float32)[:2])
    stored = as_stored(dumps(model))
    layers = [stored, *(layer for _, layer in stored.body.get("modules").pairs)]
    buffers = [layer.body.get(name) for layer in layers for name in ("output", "gradInput")]
    assert len({id(buffer) for buffer in buffers}) == 6
    assert {(buffer.size, buffer.dtype.name) for buffer in buffers} == {(0, "float32")}


def test_stripped_gradients_are_shared_as_the_weights_are():
    first = nn.Linear(3, 3)
    model = nn.Sequential().add(first).add(first.clone("weight", "bias"))
    for layer in model.modules:
        layer.gradWeight, layer.gradBias = None, np.empty(0)
    weights, gradients = loads(dumps(model)).getParameters()
    assert weights.shape == gradients.shape == (12,)
    assert not gradients.any()


def test_an_unknown_layer_fails_only_when_run():
    layer = load_stored("my.Layer", output=np.empty(0), size=2, modules=[nn.Linear(2, 2)])
    model = loads(dumps(nn.Sequential().add(nn.Tanh()).add(layer))).float()
    model.evaluate()
    assert (model.get(1).size, model.get(1).modules[0].train) == (2, False)
    assert [weight.dtype for weight in model.parameters()[0]] == [np.float32] * 2
    with pytest.raises(NotImplementedError, match=r"(?s)my\.Layer.*modules\[1\]"):
        model.forward(np.ones(2, np.float32))


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize(("kind", "rank"), [("Spatial", 2), ("Volumetric", 3)])
def test_groups_are_saved_as_layers_that_need_no_gpu(kind, rank, batch):
    weight, input = signed(0, 6, 2, *(2, 3, 1)[:rank]), signed(1, *batch, 4, *(5, 6, 4)[:rank])
    settings = {"nInputPlane": 4, "nOutputPlane": 6, "groups": 2, "dW": 2, "padH": 1}
    settings |= {f"k{axis}": n for axis, n in zip("THW"[-rank:], weight.shape[2:], strict=True)}
    grouped = load_stored(f"cudnn.{kind}Convolution", weight=weight, bias=signed(2, 6), **settings)
    data = dumps(grouped)
    assert b"cudnn" not in data
    split = loads(data)
    assert_close(split.forward(input), grouped.forward(input))
    gradOutput = signed(3, *grouped.output.shape)
    assert_close(split.backward(input, gradOutput), grouped.backward(input, gradOutput))
    assert_close(np.concatenate(split.parameters()[1][::2]), grouped.gradWeight)


def test_a_graph_deeper_than_pythons_stack():
    source = node = nn.Identity()()
    for _ in range(1200):
        node = nn.AddConstant(1)(node)
    assert loads(dumps(nn.gModule([source], [node]))).forward(np.zeros(1)).tolist() == [1200]


def wiring(graph):
    """Return each node's module, part and inputs, once the links both ways are seen to agree."""
    forward, backward = (
        [nodes.get(n + 1) for n in range(len(nodes.pairs))]
        for nodes in (graph.body.get("forwardnodes"), graph.body.get("backwardnodes"))
    )
    data = [node.body.get("data") for node in forward]

    def listed(table):
        items = [table.get(n + 1) for n in range(len(table.pairs) // 2)]
        assert all(dict(table.pairs)[item] == n + 1 for n, item in enumerate(items))
        return items

    def links(nodes):
        return {
            (node.body.get("data"), child.body.get("data"))
            for node in nodes
            for child in listed(node.body.get("children"))
        }

    assert links(forward) == {(source, d) for d in data for source in listed(d.get("mapindex"))}
    assert links(backward) == {(head, tail) for tail, head in links(forward)}
    order = [node.body.get("data") for node in backward]
    assert all(order.index(tail) < order.index(head) for tail, head in links(backward))
    assert (graph.body.get("innode"), graph.body.get("outnode")) == (forward[0], backward[0])
    return graph.body.get("nInputs"), [
        (
            getattr(d.get("module"), "name", None),
            d.get("selectindex"),
            [data.index(source) for source in listed(d.get("mapindex"))],
        )
        for d in data
    ]


def test_graphs_are_saved_as_nngraph_wires_them():
    data = (RECORDED / "modules" / "gModule.t7").read_bytes()
    for number, case in enumerate(loads(data), 1):
        original = as_stored(data).get(number).get("module")
        assert wiring(as_stored(dumps(case["module"]))) == wiring(original)
