"""Running files in ONNX Runtime and in thnn, and making small ones."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from thnn.graph._form import Graph, Step, Value
from thnn.onnx import backend

onnxruntime.set_default_logger_severity(3)


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [x for part in value for x in leaves(part)] if type(value) in (list, tuple) else [value]


class Exported:
    """A checked file, which is called with arrays in the order of its inputs."""

    def __init__(self, data):
        self.model = onnx.load_from_string(data)
        onnx.checker.check_model(self.model, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        self.inputs = {port.name: port.shape for port in self.session.get_inputs()}
        self.outputs = {port.name: port.shape for port in self.session.get_outputs()}
        self.loaded = backend.prepare(self.model)
        self.kinds = [node.op_type for node in self.model.graph.node]

    def feed(self, input):
        arrays = map(np.asarray, leaves(input))
        fed = [x.astype(np.float32 if x.dtype.kind == "f" else np.int64) for x in arrays]
        return dict(zip(self.inputs, fed, strict=True))

    def __call__(self, input):
        return self.session.run(None, self.feed(input))

    def other_batches(self, input):
        """Yield the input's arrays with other numbers of samples, if the file takes them."""
        pairs = list(zip(leaves(input), self.inputs.values(), strict=True))
        for size in (4, 11) if any("batch" in shape for _, shape in pairs) else ():
            yield [x[np.arange(size) % len(x)] if "batch" in shape else x for x, shape in pairs]

    def assert_gives(self, input, expected):
        """Both ONNX Runtime and thnn must."""
        self.assert_like(self(input), expected)
        self.assert_like(self.loaded.run(self.feed(input)), expected)

    def assert_like(self, results, expected):
        """Compare to 1e-4 of each output's largest finite value, and integers exactly."""
        arrays = map(np.asarray, leaves(expected))
        for got, array, shape in zip(results, arrays, self.outputs.values(), strict=True):
            if shape[:1] == ["batch"] and len(got) == 1:  # the file keeps the axis of a lone sample
                got, array = got.squeeze(), array.squeeze()
            floating = array.dtype.kind == "f"
            assert (got.shape, got.dtype) == (array.shape, np.float32 if floating else np.int64)
            bound = 1e-4 * float(np.abs(array[np.isfinite(array)]).max(initial=0)) * floating
            np.testing.assert_allclose(got, array, rtol=0, atol=bound)


class Recorder:
    """Builds a graph by running ops on arrays."""

    def __init__(self):
        self.graph, self.arrays = Graph(), {}

    def value(self, array):
        value = Value(f"v{len(self.arrays)}", array.shape, array.dtype)
        self.arrays[value] = array
        return value

    def input(self, array):
        self.graph.inputs.append(self.value(np.asarray(array)))
        return self.graph.inputs[-1]

    def __call__(self, op, *inputs, **attributes):
        inputs, attributes = op._bind(inputs, attributes)
        arrays = [self.arrays[x].copy() if isinstance(x, Value) else x for x in inputs]
        outputs = [*map(self.value, leaves(op(*arrays, **attributes)))]
        self.graph.steps.append(Step(op.__name__, op, list(inputs), attributes, outputs))
        self.graph.outputs = outputs
        return outputs[0] if len(outputs) == 1 else outputs


def port(name, x, shape=None):
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    return helper.make_tensor_value_info(name, kind, x.shape if shape is None else shape)


def model_of(nodes, inputs, outputs=("y",), constants=(), opset=21):
    """`inputs` are ports, or like `constants` a dict of arrays."""
    graph = helper.make_graph(
        nodes,
        "test",
        [port(*each) for each in inputs.items()] if isinstance(inputs, dict) else inputs,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in dict(constants).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def node(operator, inputs, outputs="y", **attributes):
    return helper.make_node(operator, inputs.split(" "), outputs.split(" "), **attributes)


def in_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
