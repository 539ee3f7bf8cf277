"""Writes a net in ONNX's protobuf format. No other module needs the `onnx` package."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import thnn
from thnn.onnx._export._net import TYPE_CODES, Constant, Lengths, Net, Node, Port

# Those of ONNX 1.8, the first whose Softmax works along one axis.
OPSET, IR_VERSION = 13, 7

MOST_BYTES = 2**31 - 1  # in a protobuf message


def serialize(net: Net) -> bytes:
    names: dict[Constant, str] = {}

    def name(term: str | Constant | Lengths) -> str:
        if isinstance(term, str):
            return term
        if isinstance(term, Lengths):
            term = Constant(np.array(term.values, np.int64), "lengths")
        return names.get(term) or names.setdefault(term, net.unique(term.label))

    nodes = [
        helper.make_node(kind, [*map(name, inputs)], outputs, outputs[0], **attributes)
        for kind, inputs, outputs, attributes in tidied(net)
    ]
    graph = helper.make_graph(
        nodes, "thnn", [*map(declared, net.inputs)], [*map(declared, net.outputs)]
    )
    model = helper.make_model(
        graph,
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="thnn",
        producer_version=thnn.__version__,
    )
    require_room(model, names)
    with np.errstate(over="ignore"):
        for constant, label in names.items():
            array = constant.array.astype(constant.dtype, copy=False)
            model.graph.initializer.append(numpy_helper.from_array(array, label))
    data: bytes = model.SerializeToString()
    return data


def declared(port: Port) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(port.name, TYPE_CODES[port.dtype.name], port.shape)


def tidied(net: Net) -> list[Node]:
    """Return the nodes that are needed, with results named after the outputs that copy them."""
    needed, kept = {port.name for port in net.outputs}, []
    taken, aliases = {port.name for port in net.inputs}, dict[str, str]()
    for node in reversed(net.nodes):
        if needed.isdisjoint(node.outputs):
            continue
        needed.update(term for term in node.inputs if isinstance(term, str))
        source = node.inputs[0]
        if node.kind == "Identity" and isinstance(source, str) and source not in taken:
            taken.add(source)
            aliases[source] = node.outputs[0]
        else:
            kept.append(node)
    return [
        node._replace(
            inputs=[aliases.get(x, x) if isinstance(x, str) else x for x in node.inputs],
            outputs=[aliases.get(name, name) for name in node.outputs],
        )
        for node in reversed(kept)
    ]


def require_room(model: onnx.ModelProto, names: dict[Constant, str]) -> None:
    """Refuse a model that is too large, before any weight is copied."""
    size = model.ByteSize()
    for constant, name in names.items():
        header = len(name.encode()) + 11 * constant.array.ndim + 32  # at most
        size += constant.array.size * constant.dtype.itemsize + header
    if size > MOST_BYTES:
        raise ValueError(
            f"cannot export a model of {size:,} bytes: protobuf limits an ONNX file to 2 GB "
            f"({MOST_BYTES:,} bytes)"
        )
