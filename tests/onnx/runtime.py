"""Running exported files in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

from thnn.graph._form import Graph, Step, Value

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
        self.kinds = [node.op_type for node in self.model.graph.node]

    def __call__(self, input):
        arrays = map(np.asarray, leaves(input))
        fed = [x.astype(np.float32 if x.dtype.kind == "f" else np.int64) for x in arrays]
        return self.session.run(None, dict(zip(self.inputs, fed, strict=True)))

    def other_batches(self, input):
        """Yield the input's arrays with other numbers of samples, if the file takes them."""
        pairs = list(zip(leaves(input), self.inputs.values(), strict=True))
        for size in (4, 11) if any("batch" in shape for _, shape in pairs) else ():
            yield [x[np.arange(size) % len(x)] if "batch" in shape else x for x, shape in pairs]

    def assert_gives(self, input, expected):
        """Compare to 1e-4 of each output's largest finite value, and integers exactly."""
        arrays = map(np.asarray, leaves(expected))
        for got, array, shape in zip(self(input), arrays, self.outputs.values(), strict=True):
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
