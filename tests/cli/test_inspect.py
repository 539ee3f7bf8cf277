"""`thnn inspect`."""

import json
import re

import numpy as np
import pytest

from thnn import nn, t7


def cells(text):
    return {row[0]: row[1:] for row in (re.split(r"  +", line) for line in text.splitlines())}


def entries(command, line):
    return {entry["path"]: entry for entry in json.loads(command(f"{line} --json"))["entries"]}


def test_the_tree_of_a_checkpoint(command, net):
    text = command("inspect checkpoint.t7")
    rows = cells(text)
    assert rows["epoch"] == ["7"]
    assert rows["losses"] == ["float64 tensor 3"]
    assert rows["model.3"] == ["nn.Linear(144 -> 5)", "725", "bias 5, weight 5x144"]
    assert rows["model.0.1"][1:] == ["8", "bias 4, running_mean 4, running_var 4, weight 4"]
    assert text.endswith(f"model at model with {net.getParameters()[0].size} parameters\n")


def test_output_shapes(command, net):
    rows = cells(command("inspect checkpoint.t7 --input-shape 2,3,8,8"))
    shapes = [rows[path][1] for path in ("model", "model.0.0", "model.1")]
    assert shapes == ["2x5", "2x4x6x6", "2x144"]


def test_a_wrong_shape_shows_how_far_the_input_came(command, net):
    status, out, err = command.attempt("inspect net.t7 --input-shape 2x3x9x9")
    assert status == 1
    assert cells(out)["1"][1] == "2x196"
    assert re.fullmatch(r"thnn: layer 3: .*196.*\n", err)


def test_a_graph_with_tokens_and_tables(command):
    tokens, state = nn.Identity()(), nn.Identity()()
    total = nn.CAddTable()([nn.LookupTable(9, 4)(tokens), state])
    t7.save("graph.t7", nn.gModule([tokens, state], [total, nn.Linear(4, 2)(total)]))
    found = entries(command, "inspect graph.t7 --input-shape 3:int --input-shape 3,4")
    assert found["."]["outputs"] == [[[3, 4], [3, 2]]]
    assert found["."]["parameters"] == 46


def test_what_is_shared_counts_once(command):
    layer = nn.Linear(3, 3)
    net = nn.Sequential().add(layer).add(layer.clone("weight")).add(layer)
    t7.save("shared.t7", net)
    found = entries(command, "inspect shared.t7 --input-shape 3")
    assert [found[path]["parameters"] for path in ".012"] == [15, 12, 12, 12]
    assert found["2"]["same_as"] == "0"
    assert found["0"]["outputs"] == [[3], [3]]


@pytest.mark.parametrize(
    "layer",
    [
        nn.WeightNorm(nn.Linear(3, 2)),
        nn.LinearWeightNorm(3, 2),
        nn.WeightedEuclidean(3, 2),
        nn.PartialLinear(3, 2),
        nn.MapTable(nn.Linear(3, 2)),
        nn.BatchNormalization(3, affine=False),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_parameters_are_those_that_train(command, layer):
    t7.save("layer.t7", layer)
    counted = json.loads(command("inspect layer.t7 --json"))["parameters"]
    assert counted == t7.load("layer.t7").getParameters()[0].size


def test_an_unsupported_layer(command, strange):
    text = command("inspect strange.t7")
    assert cells(text)["1"] == ["nn.Strange (unsupported)", "7", "weight 7"]
    assert cells(text)["1.radius"] == ["2"]
    assert text.endswith("unsupported: nn.Strange at 1\n")
    report = json.loads(command("inspect strange.t7 --json"))
    assert (report["models"], report["unsupported"]) == (["."], {"nn.Strange": ["1"]})
    assert command.error("inspect strange.t7 --input-shape 2").startswith("layer 1: nn.Strange")


def test_odd_values_and_keys(command):
    table = {1: "one", "1": b"\xff", "\x1b[2J": float("inf"), "f": t7.LuaFunction(b"code")}
    table["self"] = table
    t7.save("odd.t7", table)
    assert "\x1b" not in command("inspect odd.t7")
    found = entries(command, "inspect odd.t7")
    assert [found[path]["value"] for path in ("1", "1~2", r"\x1b[2J")] == ["one", r"\xff", "inf"]
    assert (found["f"]["kind"], found["self"]["same_as"]) == ("function", ".")


def test_long_tables_are_shortened_but_keep_their_models(command):
    t7.save("long.t7", [*range(40), nn.Tanh()])
    text = command("inspect long.t7")
    assert "and 35 more" in text
    assert {"4", "40"} <= cells(text).keys()
    assert "5" not in cells(text)
    assert cells(command("inspect long.t7 --all"))["5"] == ["5"]


def test_deep_tables_are_cut(command):
    value = np.ones(1)
    for _ in range(300):
        value = [value]
    t7.save("deep.t7", value)
    assert "nested more than 200 deep" in command("inspect deep.t7")
    assert "nested more than 200 deep" in command.error("convert deep.t7 deep.npz")


def test_select(command, net):
    assert [*entries(command, "inspect checkpoint.t7 --select model.3")] == [
        "model.3",
        "model.3.bias",
        "model.3.weight",
    ]
    assert command.error("inspect checkpoint.t7 --select modle").endswith("did you mean model?")
