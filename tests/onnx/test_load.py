"""Loading files: how a model is called and planned, and what is refused."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import thnn
from tests.onnx.runtime import model_of, node, port
from tests.support import assert_close, printed, python, signed

X, W = signed(0, 2, 3).astype(np.float32), signed(1, 3, 400).astype(np.float32)


@pytest.fixture
def load(tmp_path):
    def saved_and_loaded(model):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return thnn.onnx.load(tmp_path / "model.onnx")

    return saved_and_loaded


def product():
    return model_of([node("MatMul", "x w")], [port("x", X, ["batch", 3])], constants={"w": W})


@pytest.fixture
def pair(load):
    nodes = [node("Gather", "self ids.1", "rows"), node("Shape", "rows", "shape")]
    inputs = [port("self", X, ["n", 3]), port("ids.1", np.int32(0), [-1])]
    return load(model_of(nodes, inputs, ["rows", "shape"]))


def test_inputs_come_by_position_or_name(pair):
    assert (pair.input_names, pair.output_names) == (["self", "ids.1"], ["rows", "shape"])
    named = {"ids.1": [1, -2, 1], "self": X}
    for rows, shape in (
        pair(X, [1, -2, 1]),
        pair(named),
        pair(**named),
        pair(X.astype(float), **{"ids.1": [1, 0, 1]}),
    ):
        np.testing.assert_array_equal(rows, X[[1, 0, 1]], strict=True)
        assert shape.tolist() == [3, 3]
    assert pair(X, [])[0].shape == (0, 3)


@pytest.mark.parametrize(
    ("arrays", "named", "error", "message"),
    [
        ([X], {}, TypeError, r"got 1 inputs, expected \['self', 'ids.1'\]"),
        ([X], {"ids": [0]}, TypeError, "expected"),
        ([X, [0]], {"self": X}, TypeError, "expected"),
        ([X.T, [0]], {}, ValueError, r"self has shape \(3, 2\), expected float32\[n, 3\]"),
        ([X, [0.5]], {}, TypeError, "ids.1 has dtype float64, expected int32"),
        ([X, ["a"]], {}, TypeError, "ids.1 has dtype"),
        ([X, [1 << 40]], {}, ValueError, "holds numbers that int32 cannot"),
        ([X, [2]], {}, IndexError, "index 2 is out of range for length 2"),
    ],
)
def test_inputs_that_do_not_fit(pair, arrays, named, error, message):
    for _ in "before a plan", "with one":
        with pytest.raises(error, match=message):
            pair(*arrays, **named)
        assert_close(pair(X, [0])[0], X[:1])


def test_results_belong_to_the_caller(load):
    nodes = [node("Identity", "x", "a"), node("Identity", "w", "b")]
    model = load(model_of(nodes, {"x": X}, ["a", "b", "a"], {"w": W}))
    x = X.copy()
    for result in model(x):
        result[...] = 0
    np.testing.assert_equal(model(x), (X, W, X))


def test_shapes_fold_and_values_that_decide_one_are_planned_for(load):
    nodes = [
        node("Shape", "x", "s", end=1),
        node("Concat", "s lengths", "shape", axis=0),
        node("Relu", "x", "r"),
        node("Reshape", "r shape"),
    ]
    model = load(model_of(nodes, [port("x", X, ["n", 12]), port("lengths", np.int64(0), [2])]))
    lengths = np.zeros(2, np.int64)
    for n, lengths[:] in (2, (3, 4)), (2, (6, 2)), (5, (6, 2)), (2, (3, 4)):
        x = signed(n + lengths[1], n, 12)
        assert_close(model(x, lengths), np.maximum(x, 0).reshape(n, *lengths))
    assert len(model._ways) == 3
    assert [step.op for step in model.profile([x, lengths])] == ["relu"]


def test_threads_pickles_and_any_batch(load):
    model = pickle.loads(pickle.dumps(load(product())))
    batches = [signed(n, n % 5, 3) for n in range(20)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(batches, pool.map(model, batches), strict=True):
            assert_close(y, x @ W)


def test_weights_that_are_listed_as_inputs(load):
    assert load(
        model_of([node("MatMul", "x w")], {"x": X, "w": W}, constants={"w": W})
    ).input_names == ["x"]


def test_narrow_types_may_be_cast(load):
    nodes = [node("Cast", name, name.upper(), to=TensorProto.FLOAT) for name in "xw"]
    x, w = np.uint8([[1, 2, 200]]), W.astype(np.float16)
    model = load(model_of([*nodes, node("MatMul", "X W")], {"x": x}, constants={"w": w}))
    assert_close(model(x), x @ w.astype(float))


def test_all_that_is_unsupported_is_named_at_once(load):
    nodes = [
        node("Einsum", "x", "a", equation="ij->ji"),
        helper.make_node("FastGelu", ["a"], ["b"], domain="com.microsoft"),
        node("Resize", "b  s", "c", mode="cubic", antialias=1),
        node("Relu", "c", "d", colour=3),
        node("Dropout", "d  on", "e"),
        node("Cast", "e", "f", to=TensorProto.BFLOAT16),
        node("Add", "f half"),
        node("NonZero", "x", "unused"),
    ]
    constants = {"s": np.float32([1, 2]), "on": True, "half": np.float16(1)}
    with pytest.raises(
        ValueError, match=r"cannot load .*model.onnx: thnn does not support"
    ) as caught:
        load(model_of(nodes, {"x": X}, constants=constants))
    assert set(str(caught.value).partition("support ")[2].split("; ")) == {
        *("the operator Einsum", "the operator com.microsoft.FastGelu", "Relu with colour"),
        *("Resize with mode='cubic'", "Resize with antialias=1", "Dropout with training_mode=True"),
        *("the type bfloat16", "the type float16"),
    }


def test_an_old_opset_serves_only_for_operators_that_stayed(load):
    assert_close(load(model_of([node("Relu", "x")], {"x": X}, opset=9))(X), np.maximum(X, 0))
    with pytest.raises(ValueError, match="Resize of opset 10, which is below 11"):
        load(model_of([node("Resize", "x x")], {"x": X}, opset=10))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Relu", "z")], "reads 'z' before it is made"),
        ([node("Relu", "a"), node("Relu", "y", "a")], "reads 'a' before it is made"),
        ([node("Relu", "x"), node("Abs", "x")], "'y' is made twice"),
        ([node("Relu", "x", "z")], "nothing makes the output 'y'"),
        ([node("Add", "x")], "damaged.*input size 1"),
        ([node("Softmax", "x", axis="last")], "damaged.*axis"),
        ([node("Softmax", "x", axis=5)], r"in the node y \(Softmax\).*axis 5"),
        ([node("MatMul", "x x")], r"in the node y \(MatMul\).*inner lengths"),
    ],
)
def test_damaged_graphs(load, nodes, message):
    with pytest.raises(ValueError, match=message):
        load(model_of(nodes, {"x": X}))


def test_damaged_bytes_give_a_model_or_a_clear_error(tmp_path):
    layers = thnn.nn.Sequential().add(thnn.nn.SpatialConvolution(1, 2, 2, 2)).add(thnn.nn.GELU())
    layers.add(thnn.nn.SpatialMaxPooling(2, 2)).add(thnn.nn.View(-1, 2)).add(thnn.nn.LayerNorm(2))
    x, path = np.zeros((2, 1, 3, 3)), tmp_path / "model.onnx"
    thnn.onnx.export(layers, x, path)
    data, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for turn in range(1500):
        damaged = bytearray(data[: turn * len(data) // 100] if turn < 100 else data)
        if turn >= 100:
            damaged[random.integers(len(data))] = random.integers(256 if turn % 2 else 24)
        path.write_bytes(damaged)
        try:
            thnn.onnx.load(path)(x)
        except ValueError:
            refused += 1
        except TypeError as error:
            assert "expected" in str(error)  # the inputs have changed
    assert refused > 750


def test_files_of_other_kinds(tmp_path):
    for contents in b"", b"version https://git-lfs.github.com/spec/v1\n", b"PK\x03\x04" + bytes(50):
        (tmp_path / "x.onnx").write_bytes(contents)
        with pytest.raises(ValueError, match="it is no ONNX file"):
            thnn.onnx.load(tmp_path / "x.onnx")
    with pytest.raises(FileNotFoundError):
        thnn.onnx.load(tmp_path / "missing.onnx")


@pytest.fixture
def external(tmp_path):
    """Returns a function that saves a model whose weight lies elsewhere."""
    folder = tmp_path / "model"
    (folder / "data").mkdir(parents=True)
    for file in folder / "data/w.bin", tmp_path / "secret.bin":
        file.write_bytes(bytes(7) + W.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "secret.bin")
    (folder / "up").symlink_to(tmp_path)

    def save(in_node=False, **entries):
        model = product()
        (tensor,) = model.graph.initializer
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in ({"location": "data/w.bin", "offset": 7} | entries).items():
            tensor.external_data.add(key=key, value=str(value).format(top=tmp_path))
        if in_node:
            model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=tensor))
            model.graph.ClearField("initializer")
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"

    return save


@pytest.mark.parametrize("in_node", [False, True])
def test_external_data(external, in_node):
    assert_close(thnn.onnx.load(external(in_node, length=W.nbytes))(X), X @ W)
    with pytest.raises(ValueError, match="load the model by its path"):
        thnn.onnx.backend.prepare(onnx.load(external(in_node), load_external_data=False))


def test_a_cache_of_links(external, tmp_path):
    model, snapshot = external(location="weights"), tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(model)
    (snapshot / "weights").symlink_to(model.parent / "data/w.bin")
    assert_close(thnn.onnx.load(snapshot / "model.onnx")(X), X @ W)


@pytest.mark.parametrize("in_node", [False, True])
@pytest.mark.parametrize(
    ("entries", "message"),
    [
        *(
            ({"location": place}, "outside the model's folder")
            for place in (
                "../secret.bin",
                "{top}/secret.bin",
                "data/../../secret.bin",
                "link.bin",
                "up/secret.bin",
            )
        ),
        ({"location": "missing.bin"}, "no such file"),
        ({"location": "data"}, "no such file"),
        ({"offset": 8}, "too short"),
        ({"offset": -1}, "too short"),
        ({"offset": "x"}, "cannot read the tensor w"),
        ({"length": 12}, "it has 12 bytes, expected 4800"),
    ],
)
def test_external_data_that_is_refused(external, entries, message, in_node):
    with pytest.raises(ValueError, match=message):
        thnn.onnx.load(external(in_node, **entries))


def test_the_onnx_package_is_optional():
    assert printed("import sys; from thnn.onnx import *; print('onnx' in sys.modules)") == ["False"]
    process = python("import sys, thnn; sys.modules['onnx'] = None; thnn.onnx.load('x.onnx')")
    assert "pip install 'thnn[onnx]'" in process.stderr
