"""Whole models, symbols and programs give the same outputs in ONNX Runtime."""

import numpy as np
import pytest

import thnn
from tests.nn.test_lowering import CASES, OPAQUE, recorded
from tests.onnx.runtime import Exported
from tests.support import python, signed
from tests.t7 import test_legacy_layers as legacy
from tests.t7.stored import load_stored
from tests.t7.test_lowering import TOKENS, language_model
from tests.torch7 import dumps
from thnn import layers, nn, ops
from thnn._tree import mapped
from thnn.onnx._export import _proto


@pytest.fixture
def export(tmp_path):
    def run(model, example):
        thnn.onnx.export(model, example, tmp_path / "model.onnx")
        return Exported((tmp_path / "model.onnx").read_bytes())

    return run


def chain(*modules):
    model = nn.Sequential()
    for module in modules:
        model.add(module)
    return model


def assert_exported(exported, model, input):
    model.evaluate()
    for arrays in [None, *map(iter, exported.other_batches(input))]:
        batch = mapped(lambda x, arrays=arrays: next(arrays) if arrays else x, input)
        exported.assert_gives(batch, model.forward(mapped(np.copy, batch)))


@pytest.mark.parametrize("name", CASES)
def test_recorded_cases(name, export):
    data, kind = recorded(CASES[name]), name.partition("/")[0]
    model, input = data["module"], data["input"]
    if kind in OPAQUE or "stochastic" in name:
        with pytest.raises(ValueError, match=rf"cannot export .*model \(nn\.{kind}\)"):
            export(model, input)
        return
    # Exporting with other numbers shows that nothing of the example stays in the file.
    exported = export(model, mapped(np.zeros_like, input))
    assert_exported(exported, model, input)
    if CASES[name]["path"].parent.name == "models":
        assert {shape[0] for shape in (exported.inputs | exported.outputs).values()} == {"batch"}


@legacy.each(legacy.CASES)
def test_classes_from_outside_nn(case, export):
    layer = load_stored(case.name, **case.fields)
    assert_exported(export(layer, mapped(np.zeros_like, case.input)), layer, case.input)


def test_a_language_model_must_not_remember_its_state(export):
    with pytest.raises(ValueError, match=r"modules\[1\] \(nn\.LSTM\).*remember_states to False"):
        export(language_model(True), TOKENS)
    exported = export(model := language_model(False), TOKENS)
    assert exported.inputs == {"input": ["batch", 3]}
    assert_exported(exported, model, TOKENS)


def test_the_model_and_the_example_stay_as_they_were(export):
    model = chain(nn.ReLU(True), nn.Linear(3, 4), nn.BatchNormalization(4), nn.Dropout())
    x, before = signed(0, 5, 3), dumps(model)
    exported = export(model, x)
    assert dumps(model) == before
    np.testing.assert_array_equal(x, signed(0, 5, 3))
    assert_exported(exported, model, x)


@pytest.mark.parametrize("own", [np.float32, np.float64])
def test_the_file_is_float32_whatever_the_model_and_example(export, own, dtype):
    model = nn.SpatialConvolution(2, 3, 3, 3).type(own)
    exported = export(model, np.zeros((2, 2, 5, 5), dtype))
    assert {weight.data_type for weight in exported.model.graph.initializer} == {1}
    assert_exported(exported, model, signed(0, 2, 2, 5, 5).astype(own))


def test_tables_are_numbered_depth_first(export):
    model = nn.ParallelTable().add(nn.CSubTable()).add(nn.Identity())
    input = [[signed(0, 2, 3), signed(1, 2, 3)], signed(2, 2, 4)]
    exported = export(model, input)
    assert list(exported.inputs) == ["input0", "input1", "input2"]
    assert exported.outputs == {"output0": ["batch", 3], "output1": ["batch", 4]}
    assert_exported(exported, model, input)


def test_an_array_may_be_several_outputs(export):
    twice = nn.ConcatTable().add(nn.Identity()).add(nn.Identity())
    for model in twice, chain(nn.Tanh(), twice):
        assert_exported(export(model, signed(0, 2, 3)), model, signed(1, 2, 3))


def test_shared_weights_are_written_once(export):
    layer = nn.Linear(3, 3)
    exported = export(chain(layer, layer.clone("weight", "bias"), layer), signed(0, 2, 3))
    assert len(exported.model.graph.initializer) == 2


@pytest.mark.parametrize("flatten", [nn.View(12), nn.Reshape(12), nn.View(-1, 12)], ids=repr)
def test_a_batch_of_one_stays_a_batch(export, flatten):
    model = chain(nn.SpatialConvolution(2, 3, 3, 3), flatten, nn.Linear(12, 5), nn.SoftMax())
    exported = export(model, np.zeros((1, 2, 4, 4)))
    assert exported.outputs == {"output": ["batch", 5]}
    assert_exported(exported, model, signed(0, 1, 2, 4, 4))


def test_a_batch_of_one_may_give_infinities(export):
    exported = export(chain(nn.View(3), nn.Log()), np.array([[[0.0, -1, 1]]]))
    assert exported.outputs == {"output": ["batch", 3]}


def test_a_lone_sample_that_means_something_else_stays_fixed(export):
    model, x = chain(nn.View(6), nn.Narrow(0, 1, -1), nn.Sum(-1)), signed(0, 1, 2, 3)
    exported = export(model, x)
    assert exported.inputs == {"input": [1, 2, 3]}
    assert_exported(exported, model, x)


@pytest.mark.parametrize(
    "model", [nn.SplitTable(0), nn.View(2, 6), nn.CMul(4, 3), nn.Transpose((0, 1))], ids=repr
)
def test_only_models_that_allow_it_take_other_batches(export, model):
    exported = export(model, signed(0, 4, 3))
    assert exported.inputs["input"][0] == ("batch" if type(model) is nn.Transpose else 4)
    assert_exported(exported, model, signed(1, 4, 3))


def test_an_input_without_a_batch_keeps_its_shape(export):
    input = [signed(0, 4, 4), signed(1, 4, 3)]
    exported = export(nn.MM(), input)
    assert exported.inputs == {"input0": ["batch", 4], "input1": [4, 3]}
    assert_exported(exported, nn.MM(), input)


class Cube(nn.Module):
    def updateOutput(self, input):
        self.output = input**3
        return self.output


def test_every_layer_that_cannot_be_exported_is_named(export, tmp_path):
    model = chain(nn.Tanh(), chain(nn.Tanh(), Cube()), Cube())
    places = r"model\.modules\[1\]\.modules\[1\] \(\S*Cube\), model\.modules\[2\] \(\S*Cube\)"
    with pytest.raises(ValueError, match=f"cannot export {places}"):
        export(model, signed(0, 2, 3))
    assert not list(tmp_path.iterdir())


def test_a_failure_leaves_an_older_file(export, tmp_path, monkeypatch):
    (path := tmp_path / "model.onnx").write_bytes(b"older")
    with pytest.raises(ValueError, match="expected rows of 3"):
        export(nn.Linear(3, 4), signed(0, 2, 5))
    monkeypatch.setattr(_proto, "MOST_BYTES", 4000)
    with pytest.raises(ValueError, match="limits an ONNX file to 2 GB"):
        export(nn.Linear(40, 25), signed(0, 2, 40))
    assert [*tmp_path.iterdir()] == [path]
    assert path.read_bytes() == b"older"


def test_only_export_needs_the_onnx_package():
    done = python(
        "import sys; sys.modules['onnx'] = None\n"
        "import numpy, thnn; from thnn import *\n"
        "thnn.onnx.export(nn.Tanh(), numpy.zeros(2), 'never.onnx')"
    )
    assert done.stderr.splitlines()[-1].endswith("pip install 'thnn[onnx]'")


@layers.run_layer_builder()
def network():
    with layers.sequential("net"):
        x = layers.variable("x")
        shared = layers.convolution_shared(kernel=3, num_filter=2, pad=1)
        y = ops.relu(layers.batchnorm(shared(x), fix_gamma=False))
        y = ops.dropout(shared(y) + x)
        return layers.fully_connected(y, num_hidden=3)


def test_a_program_has_its_trained_parameters_and_statistics(export, dtype):
    symbol, x = network(), signed(0, 5, 2, 4, 4).astype(dtype)
    trained = thnn.graph.compile(symbol, {"net.x": x.shape}, dtype, training=True)
    trained.forward(**{"net.x": 3 * x + 1})
    trained.backward()
    trained.flat_parameters -= 0.1 * trained.flat_gradients

    exported = export(trained, x[:1])
    assert exported.inputs == {"net.x": ["batch", 2, 4, 4]}
    program = thnn.graph.compile(symbol, {"net.x": x.shape}, dtype)
    program.flat_parameters = trained.flat_parameters
    program.state.update(trained.state)
    exported.assert_gives(x, program.forward(**{"net.x": x}))


def test_a_symbol_starts_as_a_program_would_unless_given_parameters(export):
    symbol, example = network(), {"net.x": signed(0, 5, 2, 4, 4)}
    thnn.manual_seed(1)
    program = thnn.graph.compile(symbol, {"net.x": (5, 2, 4, 4)})
    thnn.manual_seed(1)
    export(symbol, example).assert_gives(example, program.forward(**example))
    export(symbol, example | program.parameters).assert_gives(example, program.forward(**example))


@layers.run_layer_builder()
def lookup():
    tokens, scale = layers.variable("tokens"), layers.variable("scale")
    table = layers.parameter("table", signed(0, 7, 3))
    return [ops.take(table, tokens) * scale, tokens + 1, table]


def test_several_symbols_with_inputs_of_several_types(export):
    example = {"tokens": np.array([6, 0], np.int32), "scale": signed(1, 3)}
    exported, table = export(lookup(), example), signed(0, 7, 3)
    assert exported.inputs == {"tokens": ["batch"], "scale": [3]}
    tokens = np.array([1, 5, 5, 2])
    expected = [table[tokens] * example["scale"], tokens + 1, table]
    exported.assert_gives([tokens, example["scale"]], expected)


@pytest.mark.parametrize(
    ("example", "error", "message"),
    [
        (np.zeros(2), TypeError, r"must be a dict of arrays, for the inputs \['tokens', 'scale'\]"),
        ({"tokens": np.zeros(2)}, ValueError, r"lacks the inputs \['scale'\]"),
        ({"tokens": 0, "scale": 0, "size": 0}, ValueError, r"the example has \['size'\]"),
        ({"tokens": 0, "scale": 0, "table": np.zeros(2)}, ValueError, r"table .*\(7, 3\)"),
        ({"tokens": 0, "scale": "large"}, TypeError, "expected NumPy arrays"),
    ],
)
def test_bad_examples(export, example, error, message):
    with pytest.raises(error, match=message):
        export(lookup(), example)


@pytest.mark.parametrize("model", [None, [], np.tanh, [nn.Tanh()]])
def test_bad_models(export, model):
    with pytest.raises(TypeError, match=r"expected a module of thnn\.nn"):
        export(model, np.zeros(2))


def test_nothing_to_compute_is_refused(export):
    with pytest.raises(ValueError, match=r"input has shape \(0, 3\)"):
        export(nn.Linear(3, 2), np.zeros((0, 3)))
    with pytest.raises(ValueError, match="returns no array"):
        export(nn.Identity(), [])
