"""Operators on random settings, with constant weights, beside ONNX Runtime."""

import numpy as np
import pytest

from tests.onnx.runtime import in_runtime, model_of, node
from tests.support import signed
from thnn.onnx import backend

seeds = pytest.mark.parametrize("seed", range(40))


def floats(seed, *shape):
    return signed(seed, *shape).astype(np.float32)


def check(operator, *operands, outputs="y", opset=21, **attributes):
    """Try it with only the first operand as an input, and with all. None is an absent one."""
    named = {f"x{i}": np.asarray(x) for i, x in enumerate(operands) if x is not None}
    names = " ".join("" if x is None else f"x{i}" for i, x in enumerate(operands))
    nodes = [node(operator, names, outputs, **attributes)]
    expected = in_runtime(model_of(nodes, named, outputs.split(), opset=opset), named)
    for count in {1, len(named)}:
        inputs, constants = dict([*named.items()][:count]), [*named.items()][count:]
        model = model_of(nodes, inputs, outputs.split(), constants, opset)
        for got, each in zip(backend.run_model(model, inputs), expected, strict=True):
            np.testing.assert_allclose(
                got, each, 1e-4, 1e-4 * (each.dtype.kind == "f"), strict=True
            )


def windows(random, dilated=True):
    """Return the sizes of an input, and settings that fit it."""
    rank = random.integers(1, 4)
    kernel, strides, dilations = random.integers(1, [[5], [4], [2 + dilated]], (3, rank)).tolist()
    settings = {"kernel_shape": kernel, "strides": strides}
    if random.random() < 0.3:
        settings["strides"] = np.minimum(strides, kernel).tolist()
        settings["auto_pad"] = random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    else:
        pads = random.integers(0, kernel * 2).tolist()
        settings |= {
            "pads": pads[:rank] * 2 if random.random() < 0.5 else pads,
            "dilations": dilations,
        }
    return random.integers(7, 12, rank).tolist(), settings


@seeds
def test_convolutions(seed):
    random = np.random.default_rng(seed)
    (sizes, settings), group = windows(random), int(random.choice([1, 2, 8]))
    x, weight = floats(0, 2, 8, *sizes), floats(1, 8, 8 // group, *settings["kernel_shape"]) / 4
    check("Conv", x, weight, floats(2, 8), group=group, **settings)
    extra = random.integers(0, settings["strides"]).tolist()
    settings |= {} if "auto_pad" in settings else {"output_padding": extra}
    check("ConvTranspose", x, weight, floats(2, 8), group=group, **settings)


@seeds
def test_pooling(seed):
    random = np.random.default_rng(seed)
    sizes, settings = windows(random)
    x, ceil_mode = floats(0, 2, 3, *sizes), int(seed % 2 and "pads" in settings)
    check("MaxPool", x, ceil_mode=ceil_mode, **settings)
    check("MaxPool", x, outputs="y i", ceil_mode=ceil_mode, storage_order=seed // 2 % 2, **settings)
    check("AveragePool", x, ceil_mode=ceil_mode, **settings)
    sizes, settings = windows(random, dilated=not ceil_mode)
    ceil_mode &= "pads" in settings
    check(
        "AveragePool", floats(0, 2, 3, *sizes), ceil_mode=ceil_mode, count_include_pad=1, **settings
    )


@pytest.mark.parametrize(
    "rule",
    ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners", "half_pixel_symmetric"],
)
@pytest.mark.parametrize(
    "mode", ["linear", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
)
def test_resize(rule, mode):
    settings = {"mode": "linear"} if mode == "linear" else {"nearest_mode": mode}
    settings["coordinate_transformation_mode"] = rule
    x = floats(0, 2, 3, 8, 10)
    for scales in (2, 2), (3, 1), (0.5, 0.25), (1.75, 0.7):
        check("Resize", x, None, np.float32([1, 1, *scales]), **settings)
    for size in (16, 20), (1, 5), (32, 40), (2, 10):
        check("Resize", x, None, None, np.array([2, 3, *size]), **settings)


@seeds
@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent(operator, gates, seed):
    random, (T, N, D, H) = np.random.default_rng(seed), (5, 3, 4, 6)
    direction = random.choice(["forward", "reverse", "bidirectional"])
    ways = 1 + (direction == "bidirectional")

    def perhaps(array, chance=0.5):
        return array if random.random() < chance else None

    weights = floats(1, ways, gates * H, D), floats(2, ways, gates * H, H) / 3
    rest = [perhaps(floats(3, ways, 2 * gates * H)), perhaps(np.int32([5, 2, 1]), 0.3)]
    rest += [perhaps(floats(4 + i, ways, N, H)) for i in range(1 + (gates == 4))]
    rest += [perhaps(floats(6, ways, 3 * H), 0.2)] * (gates == 4)
    settings = {"direction": direction, "hidden_size": H, "clip": perhaps(0.7, 0.2)}
    settings |= {"linear_before_reset": seed % 2} if gates == 3 else {}
    settings |= {"activations": ["Relu"] * ways} if gates == 1 and seed % 4 == 0 else {}
    outputs = " ".join(["y", "h", "c"][: 1 + seed % (2 + (gates == 4))])
    check(operator, floats(0, T, N, D), *weights, *rest, outputs=outputs, **settings)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers(dtype):
    a, b = (9 * signed(0, 4, 4)).astype(dtype), np.array([3, -2, 5, -7], dtype)
    for operator in "Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "MatMul", "Equal", "Less":
        check(operator, a, b)
    for operator in (
        "Abs",
        "Neg",
        "Sign",
        "ReduceSum",
        "ReduceMax",
        "ReduceMin",
        "ReduceMean",
        "Trilu",
    ):
        check(operator, a)
    check("Pow", a, abs(b) // 2)
    check("Clip", a, dtype(-3), dtype(4))
    check("CumSum", a, np.int64(1), exclusive=1, reverse=1)
    check("Pad", a, np.array([1, 2, 3, 0]), mode="reflect")


def test_large_integers_stay_exact():
    x = np.array([[2**60 + 1, -(2**60) - 3]])
    check("Div", x, np.array(3))
    check("Pad", x, np.array([0, 1, 0, 1]), mode="edge")
    check("Pad", x, np.array([0, 1, 0, 1]), np.array(2**60 + 7))
    check("Max", x, x + 1)
    check("Where", np.array([True, False]), x, x + 1)


def test_settings_that_the_node_tests_lack():
    x = floats(0, 2, 3, 4, 4)
    check("Where", np.array([True, False, False, True]), x, -x)
    check("Softmax", x, opset=11)
    check("LogSoftmax", x, axis=2, opset=12)
    check("Split", x, outputs="a b", axis=1, split=[1, 2], opset=11)
    check("Squeeze", x[:1], axes=[0], opset=11)
    check("ReduceL2", x, axes=[-1, 1], keepdims=0, opset=13)
    check("PRelu", x, floats(1, 3, 1, 1))
    check("PRelu", x, floats(1, 4))
    check("Gather", x, np.array([[-1, 0]]), axis=1)
    check("Gather", x, np.array(-2), axis=3)
    check("Slice", x, *np.array([[-1, 1], [-(2**63), 2**63 - 1], [2, -1], [-2, 1]]))
    check("LayerNormalization", x, floats(1, 4, 4), floats(2, 4, 4), axis=2)
    check("GroupNormalization", floats(0, 2, 6, 5), floats(1, 6), floats(2, 6), num_groups=2)
    check("Gemm", x[0, 0], x[1, 1], floats(1, 4, 1), alpha=0.5, beta=2.0, transA=1)
    check("Tile", x, np.array([2, 1, 0, 3]))
    check("Pad", x, np.array([0, 0, -1, 2, 0, 0, 1, -2]), mode="edge")
