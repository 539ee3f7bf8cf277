"""`inspect` and `run` on ONNX files."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.onnx.runtime import model_of, node, port
from tests.support import assert_close, signed

X, W = signed(0, 2, 3).astype(np.float32), signed(1, 3, 4).astype(np.float32)


@pytest.fixture(autouse=True)
def files(command, tmp_path):
    nodes = [node("MatMul", "x w", "y"), node("Gather", "y ids", "z")]
    inputs = [port("x", X, ["n", 3]), port("ids", np.int64(0), ["m"])]
    models = {
        "two": model_of(nodes, inputs, ["y", "z"], {"w": W}),
        "gray": model_of(
            [node("Identity", "x", "../y")], [port("x", X, [1, 1, "h", "w"])], ["../y"]
        ),
        "odd": model_of([node("Einsum", "x\x1b[2J", equation="ij")], {"x\x1b[2J": X}),
    }
    for name, model in models.items():
        (tmp_path / f"{name}.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "cut.onnx").write_bytes(models["two"].SerializeToString()[:50])
    np.savez("named.npz", ids=[1], x=X)
    np.savez("ordered.npz", X, [1])
    np.savez("misnamed.npz", x=X, tokens=[1])


def test_inspect(command):
    text = command("inspect two.onnx --all")
    for part in "float32[n, 3]", "int64[m]", "MatMul(x, w)", "12 parameters", "1 MatMul, 1 Gather":
        assert part in text
    report = json.loads(command("inspect two.onnx --json --input-shape 5,3 --input-shape 2"))
    assert report["outputs"][1] == {"name": "z", "dtype": "float32", "shape": [2, 4]}
    text = command("inspect odd.onnx")
    assert "unsupported: the operator Einsum" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("source", ["named.npz", "ordered.npz"])
def test_run(source, command):
    text = command(f"run two.onnx {source} -o out.npz --profile")
    with np.load("out.npz") as results:
        assert_close(results["y"], X @ W)
        assert_close(results["z"], (X @ W)[1:])
    assert "linear" in text


def test_images_and_names_that_are_paths(command):
    pixels = np.arange(12, dtype=np.uint8).reshape(3, 4) * 20
    Image.fromarray(pixels).convert("RGB").save("in.png")
    command("run gray.onnx in.png -o out.png")
    with Image.open("out.png") as image:
        np.testing.assert_array_equal(image, pixels)
    command("run gray.onnx in.png -o out.npz")
    with np.load("out.npz") as results:
        assert list(results) == ["output"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect cut.onnx", "no ONNX file, or a damaged one"),
        ("inspect two.onnx --select a", "--select is not for ONNX files"),
        ("inspect two.onnx --input-shape 5,3", "got 1 inputs"),
        ("run odd.onnx named.npz -o out.npz", "does not support the operator Einsum"),
        ("run two.onnx misnamed.npz -o out.npz", "expected ['x', 'ids']"),
        ("run two.onnx named.npz -o out.npy", "needs a .npz file"),
        ("run two.onnx named.npz -o out.npz --train-mode", "--train-mode is not for ONNX files"),
    ],
)
def test_refusals(line, message, command):
    assert message in command.error(line)
