"""`thnn convert`."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from safetensors.numpy import load_file

from tests.support import assert_close, signed
from thnn import nn, t7


def load_npz(path):
    with np.load(path) as arrays:
        return dict(arrays)


@pytest.fixture(params=["npz", "safetensors"])
def converted(request, command):
    def converted(line):
        command(f"convert {line} out.{request.param}")
        return (load_npz if request.param == "npz" else load_file)(f"out.{request.param}")

    return converted


def test_tensors_are_named_by_their_paths(net, converted):
    convolution, norm, linear = *net.get(0).modules[:2], net.get(3)
    expected = {"losses": np.arange(3.0)}
    for path, layer in {"0.0": convolution, "0.1": norm, "3": linear}.items():
        expected |= {f"model.{path}.weight": layer.weight, f"model.{path}.bias": layer.bias}
    expected["model.0.1.running_mean"] = norm.running_mean
    expected["model.0.1.running_var"] = norm.running_var
    arrays = converted("checkpoint.t7")
    assert arrays.keys() == expected.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, expected[name], strict=True)


def test_select_and_dtype(net, converted):
    arrays = converted("checkpoint.t7 --select model.3 --dtype float64")
    dtypes = {name: array.dtype for name, array in arrays.items()}
    assert dtypes == {"model.3.bias": np.float64, "model.3.weight": np.float64}


def test_views_and_integers(converted):
    values = np.arange(12, dtype=np.int16).reshape(3, 4)
    t7.save("data.t7", {"file": values.T, "rows": values[::2]})
    arrays = converted("data.t7 --dtype float32")
    np.testing.assert_array_equal(arrays["file"], values.T, strict=True)
    np.testing.assert_array_equal(arrays["rows"], values[::2], strict=True)
    t7.save("bare.t7", values)
    assert list(converted("bare.t7")) == ["tensor"]


def test_work_space_is_left_out_and_attached_data_is_not(converted):
    net = nn.Sequential().add(nn.Linear(2, 2))
    net.std, net.get(0).addBuffer = np.ones(3), np.ones(64)
    t7.save("used.t7", net)
    assert converted("used.t7").keys() == {"0.bias", "0.weight", "std"}


def test_a_gpu_model_becomes_a_clean_one(command):
    weight, bias, x = signed(0, 2, 3, 1, 1).astype(np.float32), signed(1, 2), signed(2, 3, 4, 4)
    fields = {"nInputPlane": 3, "nOutputPlane": 2, "kW": 1, "kH": 1, "dW": 1, "dH": 1}
    fields |= {"weight": weight, "bias": bias, "output": np.ones(50_000, np.float32)}
    t7.save("gpu.t7", {"net": t7.UnknownObject("cudnn.SpatialConvolution", 1, fields), "epoch": 3})
    command("convert gpu.t7 cpu.t7")
    data = Path("cpu.t7").read_bytes()
    assert b"cudnn" not in data
    assert len(data) < 2000
    checkpoint = t7.load("cpu.t7")
    assert checkpoint["epoch"] == 3
    expected = np.tensordot(weight[:, :, 0, 0], x, 1) + bias[:, None, None]
    assert_close(checkpoint["net"].forward(x), expected)


def test_models_keep_what_they_share_through_a_change_of_type(command):
    layer = nn.Linear(2, 2)
    t7.save("twins.t7", [layer, layer.clone("weight")])
    command("convert twins.t7 out.t7 --dtype float32")
    first, second = t7.load("out.t7")
    assert first.weight.dtype == np.float32
    assert np.shares_memory(first.weight, second.weight)


def in_onnx_runtime(path, *inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(None, {x.name: y for x, y in zip(session.get_inputs(), inputs, strict=True)})


def test_onnx_takes_any_batch(command, net):
    command("convert checkpoint.t7 net.onnx --input-shape 1,3,8,8")
    x = signed(0, 3, 3, 8, 8).astype(np.float32)
    (output,) = in_onnx_runtime("net.onnx", x)
    assert_close(output, net.forward(x))


def test_onnx_of_a_float64_model_with_tokens_and_a_table(command):
    inputs = nn.ParallelTable().add(nn.LookupTable(9, 4)).add(nn.Identity())
    t7.save("tokens.t7", nn.Sequential().add(inputs).add(nn.CSubTable()))
    command("convert tokens.t7 net.onnx --input-shape 2:int --input-shape 2,4")
    tokens, state = np.array([8, 3]), signed(0, 2, 4).astype(np.float32)
    (output,) = in_onnx_runtime("net.onnx", tokens, state)
    assert output.dtype == np.float32
    assert_close(output, inputs.get(0).weight[tokens] - state)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("net.t7 out.h5", "expected a name that ends in"),
        ("net.t7 net.t7", "would be overwritten"),
        ("net.t7 link.t7", "would be overwritten"),
        ("net.t7 absent/out.t7", "absent/out.t7: No such file"),
        ("checkpoint.t7 out.npz --select epoch", "no tensors"),
        ("checkpoint.t7 out.t7 --select losses --dtype float32", "holds no model"),
        ("net.t7 out.onnx", "needs --input-shape"),
        ("net.t7 out.npz --input-shape 3", "is for .onnx"),
        ("net.t7 out.onnx --input-shape 1,3,8,8 --dtype float64", "is float32"),
        ("net.t7 out.onnx --input-shape 1,3,9,9", "layer 3: "),
        ("strange.t7 out.onnx --input-shape 2", "layer 1: nn.Strange"),
        ("noise.t7 out.onnx --input-shape 2", "nn.Dropout"),
        ("repeats.t7 out.npz", "repeats a few values"),
        ("net.t7 out.safetensors", "pip install 'thnn[safetensors]'"),
    ],
)
def test_a_refusal_changes_no_file(command, net, strange, monkeypatch, line, message):
    monkeypatch.setitem(sys.modules, "safetensors.numpy", None)
    Path("link.t7").symlink_to("net.t7")
    t7.save("repeats.t7", np.broadcast_to(np.ones(1), (1 << 20, 1 << 20)))
    t7.save("noise.t7", nn.Dropout(stochasticInference=True))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command.error(f"convert {line}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_keys_in_a_recurrent_cell_follow_the_stored_modules(command):
    """They were released before the cell could run, and thnn's own cell is wired otherwise."""
    linear = t7.UnknownObject("nn.LinearNoBias", 1, {"weight": np.ones((2, 3))})
    stored = {"recurrentModule": linear, "modules": [linear], "cell": np.ones(2)}
    t7.save("cell.t7", t7.UnknownObject("nn.FastLSTM", 1, stored))
    command("convert cell.t7 cell.npz")
    assert sorted(np.load("cell.npz")) == ["0.weight", "cell"]
