"""Reads ONNX's protobuf format. Only this module needs the `onnx` package."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, checker, helper, numpy_helper

from thnn._typing import Array, DType
from thnn.onnx._import._network import CAST_TYPES, TYPES, Network, Node, Port
from thnn.onnx._import._registry import RULES

FIRST_OPSET = 11
STANDARD = "", "ai.onnx"  # the names of the one domain
DTYPES = {int(helper.np_dtype_to_tensor_dtype(n)): n for n in map(np.dtype, TYPES + CAST_TYPES)}
BLANK = numpy_helper.from_array(np.zeros(1))
MOST_BYTES = 2**31 - 1  # in a protobuf message


def read(path: Path) -> Network:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError("it is no ONNX file, since protobuf limits those to 2 GB")
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise ValueError(f"it is no ONNX file, or a damaged one ({error})") from None
    return parsed(model, path)


def parsed(model: onnx.ModelProto, path: Path | None = None) -> Network:
    """Without a `path`, the model can have no external data."""
    try:
        return Reader(model, path).network()
    except (checker.ValidationError, AttributeError, LookupError, TypeError, UnicodeError) as error:
        raise ValueError(f"it is damaged: {' '.join(str(error).split())}") from error


def dtype_of(code: int) -> DType | str:
    if code in DTYPES:
        return DTYPES[code]
    known = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if known else f"number {code}"


def port_of(value: onnx.ValueInfoProto) -> Port:
    if (kind := value.type.WhichOneof("value")) != "tensor_type":
        return Port(value.name, (kind or "undefined").removesuffix("_type"), None)
    tensor = value.type.tensor_type
    # Some exporters write -1 for a length that varies.
    lengths = (
        n.dim_value if n.HasField("dim_value") and n.dim_value >= 0 else str(n.dim_param or "?")
        for n in tensor.shape.dim
    )
    shape = tuple(lengths) if tensor.HasField("shape") else None
    return Port(value.name, dtype_of(tensor.elem_type), shape)


class Reader:
    def __init__(self, model: onnx.ModelProto, path: Path | None) -> None:
        self._graph, self._path = model.graph, path
        opsets = [each.version for each in model.opset_import if each.domain in STANDARD]
        if not model.opset_import or not self._graph.output:
            raise ValueError("it is no ONNX file, or a damaged one: it has no opset or no outputs")
        self._context, self._opset = checker.C.CheckerContext(), min(max([*opsets, 1]), 1 << 30)
        self._context.ir_version, self._context.opset_imports = onnx.IR_VERSION, {"": self._opset}
        self._types: dict[str, str] = {}

    def network(self) -> Network:
        graph = self._graph
        outputs = [*map(port_of, graph.output)]
        needed, kept = {port.name for port in outputs}, []
        for node in reversed(graph.node):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                kept.append(node)
        stored = {each.name: each for each in graph.initializer}
        sparse = {each.values.name: "sparse_tensor" for each in graph.sparse_initializer}
        inputs = [port_of(each) for each in graph.input if each.name not in stored]
        require_order(kept[::-1], [*stored, *sparse, *(port.name for port in inputs)], outputs)

        self._types = sparse | {port.name: str(port.dtype) for port in inputs}
        self._types |= {x.name: str(x.dtype) for x in outputs if str(x.dtype) != "undefined"}
        constants = {
            name: self._array(name, each) for name, each in stored.items() if name in needed
        }
        nodes = [*map(self._node, reversed(kept))]
        constants |= {
            node.outputs[0]: node.attributes["value"]
            for node in nodes
            if node.operator == "Constant" and isinstance(node.attributes.get("value"), np.ndarray)
        }
        network = Network(self._opset, inputs, outputs, nodes, constants, self._types)
        for node in () if network.unsupported() else kept:
            self._check(node)
        return network

    def _node(self, node: onnx.NodeProto) -> Node:
        title = str(node.name or node.output[0])
        operator = node.op_type if node.domain in STANDARD else f"{node.domain}.{node.op_type}"
        if operator in RULES and self._opset < FIRST_OPSET and self._has_changed(operator):
            operator += f" of opset {self._opset}, which is below {FIRST_OPSET}"
        attributes = {each.name: self._attribute(node, each) for each in node.attribute}
        return Node(title, str(operator), list(node.input), list(node.output), attributes)

    def _has_changed(self, operator: str) -> bool:
        """Whether it has another definition in the first opset that the rules are for."""
        known = onnx.defs.has(operator, FIRST_OPSET)
        return not known or onnx.defs.get_schema(operator, FIRST_OPSET).since_version > self._opset

    def _check(self, node: onnx.NodeProto) -> None:
        """Hold a node to its schema, without tensors, whose files the checker would look for."""
        bare = helper.make_node(node.op_type, node.input, node.output, node.name)
        for each in node.attribute:
            blank = each.HasField("t") and helper.make_attribute(each.name, BLANK)
            bare.attribute.append(blank or each)
        checker.check_node(bare, self._context)

    def _attribute(self, node: onnx.NodeProto, attribute: onnx.AttributeProto) -> Any:
        match helper.get_attribute_value(attribute):
            case TensorProto() as tensor:
                return self._array(node.output[0], tensor)
            case int(code) if (node.op_type, attribute.name) == ("Cast", "to"):
                self._types[node.output[0]] = str(dtype_of(code))
                return dtype_of(code)
            case bytes(text):
                return text.decode()
            case list(items):
                return tuple(each.decode() if isinstance(each, bytes) else each for each in items)
            case value:
                return value

    def _array(self, name: str, tensor: TensorProto) -> Array:
        """Return the elements, or none if their type is not supported."""
        dtype = dtype_of(tensor.data_type)
        self._types[name] = str(dtype)
        if isinstance(dtype, str):
            return np.empty(0)
        try:
            if min(tensor.dims, default=0) < 0:
                raise ValueError(f"its shape is {tuple(tensor.dims)}")
            if tensor.data_location == TensorProto.EXTERNAL:
                return self._external(tensor, dtype)
            return numpy_helper.to_array(tensor)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"cannot read the tensor {name}: {error}") from None

    def _external(self, tensor: TensorProto, dtype: DType) -> Array:
        entries = {each.key: each.value for each in tensor.external_data}
        location, offset = entries.get("location", ""), int(entries.get("offset", 0))
        if self._path is None:
            raise ValueError(f"it lies in {location!r}, so load the model by its path")
        # In a hub's cache, a model and its data are links into one other folder.
        folders = self._path.parent.resolve(), self._path.resolve().parent
        file = Path(os.path.realpath(self._path.parent / location))
        if not any(map(file.is_relative_to, folders)):
            raise ValueError(f"it lies in {location!r}, which is outside the model's folder")
        if not file.is_file():
            raise ValueError(f"it lies in {location!r}, and there is no such file")
        count = math.prod(tensor.dims)
        size = count * dtype.itemsize
        if int(entries.get("length", size)) != size:
            raise ValueError(f"it has {entries['length']} bytes, expected {size}")
        if not 0 <= offset <= file.stat().st_size - size:
            raise ValueError(f"{location!r} is too short for {size} bytes from {offset} on")
        return np.fromfile(file, dtype, count, offset=offset).reshape(tensor.dims)


def require_order(nodes: Iterable[onnx.NodeProto], given: list[str], outputs: list[Port]) -> None:
    made = set(given)
    if len(made) != len(given) or not all(isinstance(name, str) and name for name in made):
        raise ValueError("it is damaged: its inputs have no distinct names")
    for node in nodes:
        if missing := [name for name in node.input if name and name not in made]:
            raise ValueError(
                f"it is damaged: {node.op_type} reads {missing[0]!r} before it is made"
            )
        if again := made.intersection(node.output):
            raise ValueError(f"it is damaged: {again.pop()!r} is made twice")
        made.update(filter(None, node.output))
    if missing := [port.name for port in outputs if port.name not in made]:
        raise ValueError(f"it is damaged: nothing makes the output {missing[0]!r}")
