"""Declaring, inspecting and storing a gModule. Its gradients are in test_containers.py."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.torch7 import as_stored, dumps, loads
from thnn import nn


def named():
    x, y = -nn.Identity(), -nn.Identity()
    hidden = (x - nn.Linear(3, 2)).annotate(name="hidden")
    return nn.gModule([x, y], [[hidden - nn.Dropout(), y] - nn.CAddTable()])


def test_modules_run_depth_first_from_the_outputs():
    kinds = [type(module).__name__ for module in named().modules]
    assert kinds == ["Identity", "Linear", "Dropout", "Identity", "CAddTable"]


@pytest.mark.parametrize(
    "duplicate",
    [nn.Module.clone, lambda net: pickle.loads(pickle.dumps(net)), lambda net: loads(dumps(net))],
)
def test_a_copy_keeps_annotations_fields_and_mode(duplicate):
    net = named()
    net.title = "adder"
    net.evaluate()
    twin = duplicate(net)
    found = [n.data.module for n in twin.forwardnodes if n.data.annotations.get("name") == "hidden"]
    assert found == [twin.modules[1]]
    assert (twin.title, twin.train, twin.modules[2].train) == ("adder", False, False)


def test_a_file_has_what_nngraph_runs_from():
    fields = as_stored(dumps(named())).body
    nodes = [node.body.get("data") for _, node in fields.get("forwardnodes").pairs]
    assert fields.get("nInputs") == 2
    assert [index for data in nodes if (index := data.get("selectindex"))] == [1, 2]
    assert fields.get("innode").body.get("data") is nodes[0]
    assert fields.get("outnode").body.get("data") is nodes[-1]
    assert nodes[-1].get("mapindex").get(1) is nodes[-2]
    assert [key for key, _ in fields.pairs if key.startswith("_")] == ["_type"]


def test_a_long_chain_needs_no_recursion():
    x = y = -nn.Identity()
    for _ in range(1500):
        y = y - nn.AddConstant(1)
    net = loads(dumps(pickle.loads(pickle.dumps(nn.gModule([x], [y])))))
    assert_array_equal(net(np.zeros(1), np.ones(1)), [[1500], [1]])


def test_replace_rewires():
    net = named().replace(lambda m: nn.MulConstant(0) if isinstance(m, nn.Dropout) else m)
    assert_array_equal(net.forward([np.ones(3), np.arange(2.0)]), [0, 1])


def test_an_error_names_the_node():
    with pytest.raises(ValueError, match=r"gModule.modules\[1\]") as caught:
        named().forward([np.ones(4), np.ones(2)])
    assert caught.value.__notes__ == ["in the graph node 'hidden'"]


@pytest.mark.parametrize(
    ("input", "error", "message"),
    [
        (np.ones((2, 3)), TypeError, "input is float64 .*, expected a list"),
        ([np.ones(3)] * 3, ValueError, "input has 3 items, expected 2"),
    ],
)
def test_the_number_of_inputs_is_checked(input, error, message):
    with pytest.raises(error, match=message):
        named().forward(input)


def test_a_split_of_the_wrong_length_names_its_source():
    x = -nn.SplitTable(0)
    with pytest.raises(ValueError, match=r"modules\[0\], nn.SplitTable, has 3 items, expected 2"):
        nn.gModule([x], list(x.split(2))).forward(np.ones((3, 1)))


def test_backward_needs_a_forward_pass():
    net, input = named(), [np.ones(3), np.ones(2)]
    net.forward(input)
    with pytest.raises(RuntimeError, match="call forward before backward"):
        net.clearState().backward(input, np.ones(2))


@pytest.mark.parametrize(
    ("declare", "error", "message"),
    [
        (lambda x, y: nn.gModule([x, y], [x]), ValueError, r"no output depends on inputs\[1\]"),
        (lambda x, y: nn.gModule([x], [x, y]), ValueError, "is not among inputs"),
        (lambda x, y: nn.gModule([x, x], [x]), ValueError, "listed twice"),
        (lambda x, y: nn.gModule([z := x - nn.Abs()], [z]), ValueError, "inputs of its own"),
        (lambda x, y: nn.gModule([x], x.split(3)[:2]), ValueError, "only 2 of the 3 parts"),
        (lambda x, y: nn.gModule([nn.Abs()], [x]), TypeError, "expected a list of graph nodes"),
        (lambda x, y: nn.CAddTable()(x, y), TypeError, "several inputs as one list"),
        (lambda x, y: nn.CAddTable()([x, nn.Abs()]), TypeError, "only graph nodes"),
        (lambda x, y: 1 - nn.Abs(), TypeError, "unsupported operand"),
        (lambda x, y: x.split(0), ValueError, "expected 1 or more"),
        (lambda x, y: nn.gModule([x], [x]).add(nn.Abs()), TypeError, "fixed once made"),
    ],
)
def test_a_faulty_graph_is_refused(declare, error, message):
    with pytest.raises(error, match=message):
        declare(-nn.Identity(), -nn.Identity())
