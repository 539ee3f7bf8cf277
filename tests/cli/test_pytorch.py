"""`thnn convert` to a PyTorch module. Only the tests that run the module need PyTorch."""

import ast
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.activations import ACTIVATIONS
from tests.nn.test_derived import DERIVED
from tests.nn.test_lowering import CASES, OPAQUE, recorded
from tests.support import signed
from tests.t7 import test_legacy_layers as legacy
from tests.t7.stored import load_stored
from tests.t7.test_lowering import language_model
from thnn import _pytorch, nn, ops, t7
from thnn._pytorch._sizes import resized, with_free_sizes
from thnn._pytorch._text import RESERVED
from thnn._pytorch._tracing import Tracer
from thnn._tree import leaves, mapped
from thnn.nn._compile._registry import RULES, Rule


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def chain(*modules):
    model = nn.Sequential()
    for module in modules:
        model.add(module)
    return model


def loaded(path="model.py"):
    return runpy.run_path(str(path))["load"]()


def assert_agrees(module, model, input, tolerance=1e-9):
    import torch

    model.evaluate()
    expected = model.forward(mapped(np.copy, input))
    got = module(*(torch.from_numpy(x.copy()) for x in leaves(input)))
    for y, z in zip(leaves(got), leaves(expected), strict=True):
        y = y.detach().numpy()
        assert y.dtype == z.dtype
        assert y.shape in (z.shape, (1, *z.shape))  # it keeps the axis of a batch of one
        bound = tolerance * max(np.abs(z[np.isfinite(z)]).max(initial=0), 1)
        np.testing.assert_allclose(y.reshape(z.shape), z, rtol=0, atol=bound)


def assert_converts(model, input, folder):
    """The module agrees on the input, and at new lengths of the axes that are said to be free."""
    input = mapped(np.asarray, input)
    source, weights, _ = _pytorch.convert(model, zeros := mapped(np.zeros_like, input))
    (folder / "model.py").write_text(source)
    save_file(
        {k: np.asarray(x, order="C") for k, x in weights.items()}, folder / "model.safetensors"
    )
    module = loaded(folder / "model.py")
    arrays = [*leaves(input), *weights.values()]
    tolerance = 1e-5 if any(x.dtype == np.float32 for x in arrays) else 1e-9
    assert_agrees(module, model, input, tolerance)
    inputs, groups = with_free_sizes(Tracer(model), zeros)[1], {}
    for i, x in enumerate(leaves(input)):
        for axis in inputs[i].free:
            groups.setdefault(x.shape[axis], []).append((i, axis))
    for length, axes in groups.items():
        assert_agrees(module, model, resized(input, axes, 5 * length), tolerance)


# Every layer


@pytest.mark.parametrize("name", CASES)
def test_recorded_cases(name, request, tmp_path):
    data, kind = recorded(CASES[name]), name.partition("/")[0]
    if kind in OPAQUE or "stochastic" in name:
        with pytest.raises(ValueError, match=rf"cannot convert.*\((nn\.)?{kind}\)"):
            _pytorch.convert(data["module"], data["input"])
        return
    ast.parse(_pytorch.convert(data["module"], data["input"]).source)
    request.getfixturevalue("torch")
    assert_converts(data["module"], data["input"], tmp_path)


@legacy.each(legacy.CASES)
def test_classes_from_outside_nn(case, torch, tmp_path):
    layer = load_stored(case.name, **case.fields)
    if case.name == "nn.InstanceNormalization" and case.input.shape[-2:] == (1, 1):
        with pytest.raises(ValueError, match="planes of one pixel"):
            _pytorch.convert(layer, case.input)
    else:
        assert_converts(layer, case.input, tmp_path)


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=lambda each: type(each.module()).__name__)
def test_activations(activation, torch, tmp_path):
    assert_converts(activation.module(), signed(0, 3, 4), tmp_path)


@pytest.mark.parametrize("name", DERIVED)
def test_layers_that_torch7_lacks(name, torch, tmp_path):
    make, input, _ = DERIVED[name]
    layer = make()
    for seed, weight in enumerate(layer.parameters()[0]):
        weight[...] = signed(seed, *weight.shape)
    assert_converts(layer, input, tmp_path)


# The files


def test_the_source_and_the_weights(command, net, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    out = command("convert checkpoint.t7 model.py")
    assert "takes input (*, 3, 8, 8) in float32" in out
    source = Path("model.py").read_text()
    for line in (
        "self.conv1 = nn.Conv2d(3, 4, 3)  # 0.0",
        "self.bn1 = nn.BatchNorm2d(4)  # 0.1",
        "self.fc1 = nn.Linear(144, 5)  # 3",
        "x = x.flatten(1)",
        "x = F.dropout(x, 0.5, self.training)",
    ):
        assert f"        {line}\n" in source
    imports = [x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Import | ast.ImportFrom)]
    names = {getattr(x, "module", x.names[0].name).partition(".")[0] for x in imports}
    assert names == {"torch", "safetensors"}
    (conv, bn, _), fc = net.get(0).modules, net.get(3)
    expected = {"bn1.running_mean": bn.running_mean, "bn1.running_var": bn.running_var}
    for name, layer in ("conv1", conv), ("bn1", bn), ("fc1", fc):
        expected |= {f"{name}.weight": layer.weight, f"{name}.bias": layer.bias}
    np.testing.assert_equal(
        load_file("model.safetensors"), expected | {"bn1.num_batches_tracked": 0}
    )


@pytest.mark.parametrize("options", ["", "--input-shape 1,3,8,8", "--dtype float64"])
def test_it_runs_from_anywhere_on_any_batch_and_trains(command, net, torch, options, monkeypatch):
    command(f"convert net.t7 model.py {options}")
    path, dtype = Path("model.py").resolve(), "float64" if "64" in options else "float32"
    monkeypatch.chdir(path.parent.parent)
    module = loaded(path)
    for count in 1, 9:
        assert_agrees(module, net.type(dtype), x := signed(0, count, 3, 8, 8).astype(dtype), 1e-5)
    module.train()(torch.from_numpy(x)).square().sum().backward()
    assert [bool(p.grad.any()) for p in (module.conv1.weight, module.fc1.bias)] == [True, True]
    assert module.bn1.num_batches_tracked == 1


def test_images_may_have_any_size(command, torch):
    pool = nn.SpatialMaxPooling(2, 2, 2, 2).ceil()
    model = chain(nn.SpatialConvolution(3, 4, 3, 3), pool, nn.PReLU(), nn.SpatialMaxUnpooling(pool))
    model.add(nn.SpatialAveragePooling(3, 3, 2, 2, 1, 1).ceil()).add(nn.PixelShuffle(2))
    model.add(nn.Narrow(3, 1, -2)).add(nn.SpatialUpSamplingBilinear(2))
    t7.save("model.t7", model)
    assert "(*, 3, *, *)" in command("convert model.t7 model.py")
    for shape in (1, 3, 9, 12), (3, 3, 16, 11), (2, 3, 7, 7):
        assert_agrees(loaded(), model, signed(0, *shape))


def test_a_language_model_takes_any_length(command, torch):
    t7.save("model.t7", model := language_model(False))
    assert "(*, *) in int64" in command("convert model.t7 model.py")
    assert isinstance(loaded().embedding1, torch.nn.Embedding)
    for shape in (1, 1), (3, 7):
        assert_agrees(loaded(), model, np.arange(np.prod(shape)).reshape(shape) % 3, 1e-5)


class Reversing(nn.Identity):
    def updateOutput(self, input):
        return input[:, ::-1].copy()


def test_constants_that_follow_the_input_leave_it_free(torch, tmp_path, monkeypatch):
    def rule(m, x):
        return np.zeros(x.shape) + ops.take(x, np.arange(x.shape[1])[::-1], axis=1)

    monkeypatch.setitem(RULES, Reversing, Rule(rule, False, lambda _: False))
    assert "(*, *)" in _pytorch.convert(Reversing(), np.zeros((2, 3))).takes
    assert_converts(Reversing(), signed(0, 2, 3), tmp_path)


def test_a_length_that_the_source_depends_on_is_checked(command, torch):
    t7.save("model.t7", model := chain(nn.SplitTable(1), nn.CAddTable()))
    assert "(*, 3, *)" in command("convert model.t7 model.py --input-shape 2,3,4")
    assert_agrees(loaded(), model, signed(0, 5, 3, 2))
    with pytest.raises(ValueError, match=r"converted for input of shape \(\*, 3, \*\)"):
        loaded()(torch.zeros(2, 4, 4))


def test_the_inputs_of_a_recurrent_step_are_found(command):
    token, cell, hidden = (nn.Identity()() for _ in range(3))
    gates = nn.CAddTable()([nn.Linear(5, 4)(nn.OneHot(5)(token)), nn.Linear(4, 4)(hidden)])
    t7.save("step.t7", nn.gModule([token, cell, hidden], [nn.CMulTable()([gates, cell]), gates]))
    out = command("convert step.t7 model.py")
    assert "input0 (*,) in int64 from 0, input1 (*, 4) in float64, input2 (*, 4) in" in out


def test_a_batch_may_lie_on_another_axis_in_each_input():
    takes = _pytorch.convert(nn.MM(), [np.zeros((2, 3)), np.zeros((3, 4))]).takes
    assert takes == "input0 (*, *) in float64, input1 (*, *) in float64"


def test_a_generator_starts_from_one_pixel():
    model = nn.SpatialFullConvolution(100, 8, 4, 4)
    assert _pytorch.likely_input(model, model.weight.dtype).shape == (2, 100, 1, 1)


def test_a_saved_gradient_tells_the_input(command):
    model = chain(nn.View(12), nn.Linear(12, 2))
    model.backward(x := signed(0, 5, 3, 4), model.forward(x))
    assert _pytorch.likely_input(model, x.dtype).shape == (2, 3, 4)


def test_shared_weights_stay_shared_and_equal_ones_apart(command, torch):
    first = nn.Linear(3, 3)
    model = chain(first, first, first.clone("weight", "bias"), first.clone("weight"), first.clone())
    t7.save("model.t7", model)
    command("convert model.t7 model.py")
    names = [name for name, _ in loaded().named_parameters()]
    assert names == ["fc1.weight", "fc1.bias", "fc2.bias", "fc3.weight", "fc3.bias"]
    assert_agrees(loaded(), model, signed(0, 4, 3))


# Text from the file

NAMES = [
    ("decoder", "decoder"),
    ("decoder", "decoder_1"),
    (None, "fc2"),
    ("fc1", "fc1"),
    ("i2h 1/é", "i2h_1"),
    ("class", "class_node"),
    ("forward", "forward_node"),
    ("__init__", "init"),
    (7, "node_7"),
    ('"""\nprint($0$){}#', "print_0"),
]


@pytest.fixture
def named(command):
    node = start = nn.Identity()()
    for name, _ in NAMES:
        node = nn.Linear(2, 2)(node).annotate({} if name is None else {"name": name})
    end = chain(nn.Linear(2, 2), nn.Linear(2, 2))(node).annotate(name="head")
    t7.save("graph.t7", graph := nn.gModule([start], [end]))
    command("convert graph.t7 model.py")
    return graph


def test_names_of_nodes_become_keys(named):
    keys = [*(key for _, key in NAMES), "head_fc1", "head_fc2"]
    weights, layers = load_file("model.safetensors"), named.findModules("nn.Linear")[0]
    assert len(weights) == 2 * len(keys)
    for key, layer in zip(keys, layers, strict=True):
        np.testing.assert_array_equal(weights[f"{key}.weight"], layer.weight)
    assert "print(" not in Path("model.py").read_text()


def test_no_name_hides_what_a_module_has(named, torch):
    assert_agrees(loaded(), named, signed(0, 3, 2))
    own = {name for name in dir(torch.nn.Module()) if not name.startswith(("_", "register_"))}
    assert own <= set(RESERVED.split())


def test_text_in_the_place_of_a_number_is_refused():
    layer = nn.BatchNormalization(2)
    layer.momentum = "print()"
    with pytest.raises((TypeError, ValueError), match="str"):
        _pytorch.convert(layer, np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("noise.t7 model.py", ["layer 1 (Dropout)", "layer 3 (PrintSize)"]),
        ("strangers.t7 model.py", ["layer 0 (nn.Odd)", "layer 1 (nn.Strange)"]),
        ("tanh.t7 model.py", ["give --input-shape"]),
        ("net.t7 model.py --input-shape 1,3,9,9", ["layer 3: "]),
        ("net.t7 folder.py", ["folder.py: Is a directory"]),
        ("net.t7 other.py", ["other.safetensors: Is a directory"]),
        ("net.t7 link.py", ["link.safetensors is an input"]),
    ],
)
def test_a_refusal_changes_no_file(command, net, line, parts):
    noise = nn.Dropout(stochasticInference=True)
    t7.save("noise.t7", chain(nn.Linear(2, 2), noise, nn.Tanh(), nn.PrintSize()))
    strangers = nn.Sequential()
    strangers.modules = [t7.UnknownObject(x, 1, {"output": []}) for x in ("nn.Odd", "nn.Strange")]
    t7.save("strangers.t7", strangers)
    t7.save("tanh.t7", nn.Tanh())
    for name in "model.py", "model.safetensors", "folder.safetensors", "other.py":
        Path(name).write_text("older")
    for name in "folder.py", "other.safetensors":
        Path(name).mkdir()
    Path("link.safetensors").symlink_to("net.t7")

    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    before, message = files(), command.error(f"convert {line}")
    assert [part for part in parts if part not in message] == []
    assert files() == before
