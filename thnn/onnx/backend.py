"""ONNX's standard backend interface, as `onnx.backend.test` and other tools expect it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn.onnx._import._model import Model
from thnn.onnx._package import needing_onnx

with needing_onnx("import"):
    import onnx
    from onnx import helper
    from onnx.backend import base

    from thnn.onnx._import._proto import parsed

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self._model, self._outputs = model, base.namedtupledict("Outputs", model.output_names)

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Take a list, a dict by name or the only input. The outputs have positions and names."""
        result = self._model(*inputs) if isinstance(inputs, list | tuple) else self._model(inputs)
        return self._outputs(*(result if isinstance(result, tuple) else [result]))


def supports_device(device: str) -> bool:
    """Whether it is the CPU."""
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **_: Any) -> bool:
    """Whether thnn has all the operators, attributes and types of a model."""
    return supports_device(device) and not parsed(model).unsupported()


def prepare(model: onnx.ModelProto, device: str = "CPU", **_: Any) -> base.BackendRep:
    """Return an object whose `run(inputs)` gives a tuple of the model's outputs."""
    if not supports_device(device):
        raise ValueError(f"device is {device!r}, expected 'CPU'")
    return _Prepared(Model(parsed(model)))


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **_: Any
) -> tuple[Any, ...]:
    """Prepare a model, and run it once."""
    return prepare(model, device).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: Any = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Run one node on the inputs that it names, in the newest opset or in `opset_version`."""
    arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
    given = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = helper.make_opsetid("", options.get("opset_version", onnx.defs.onnx_opset_version()))
    graph = helper.make_graph([node], "node", given, results)
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device)
