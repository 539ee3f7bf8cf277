"""Show the tables, tensors and layers in a checkpoint, or what an ONNX file holds."""

import json
import math
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from thnn import nn, t7
from thnn._tree import mapped_arrays
from thnn.cli import _onnx, _options
from thnn.cli._contents import DEEPEST, Contents, Entry, class_name
from thnn.cli._errors import CommandError, printable
from thnn.cli._model import blaming, prepare, shape_text, title, watch
from thnn.nn._inner import Component

LONG_TABLE, FIRST_ITEMS = 40, 5
LONGEST_TEXT = 60
WIDEST_COLUMN = 72

Outputs = dict[int, list[Any]]  # by a module's id, a stand-in for what each of its calls returned


def add_arguments(parser: ArgumentParser) -> None:
    _options.add_checkpoint(parser, "the part to show", onnx=True)
    _options.add_input_shape(parser, "add each layer's output shape for this input")
    parser.add_argument("--all", action="store_true", help="list every item of long tables")
    parser.add_argument("--json", action="store_true", help="print everything as JSON")


def execute(arguments: Namespace) -> None:
    if _onnx.is_onnx(arguments.file):
        _onnx.inspect(arguments)
        return
    contents = Contents(arguments.file)
    top = contents.find(arguments.select)
    outputs: Outputs = defaultdict(list)
    failure = None
    if arguments.input_shape:
        model = contents.model(top)
        try:
            trace(model, arguments.input_shape, outputs)
        except (CommandError, NotImplementedError) as error:
            failure = error  # the shapes so far show what went wrong
    if arguments.json:
        print(json.dumps(report(top, outputs), indent=1))
    else:
        print_table(top, outputs, arguments.all)
    if failure:
        raise failure


def trace(model: Entry, shapes: list[_options.InputShape], outputs: Outputs) -> None:
    def note(key: int, output: Any) -> None:
        outputs[key].append(mapped_arrays(lambda array: np.broadcast_to(0, array.shape), output))

    example = _options.example(shapes, prepare(model))
    for module in model.modules():
        watch(module, partial(note, id(module)))
    with blaming(model):
        model.value.forward(example)


def count_parameters(top: Entry) -> int:
    """Count the trained values, and those that layers share only once."""
    arrays = [entry.value for entry in top.reach() if is_parameter(entry)]
    return sum({(array.ctypes.data, array.size): array.size for array in arrays}.values())


def is_parameter(entry: Entry) -> bool:
    """Go by the fields' names, which serve for a layer of an unknown class as well."""
    owner = entry.parent
    if not (isinstance(entry.value, np.ndarray) and owner and isinstance(owner.value, nn.Module)):
        return False
    name = entry.path.rpartition(".")[2]
    if name == "weight":  # under weight normalisation it is computed from `v` and `g`
        holders = (x.value for x in (owner, owner.parent) if x)
        return not any(isinstance(x, nn.WeightNorm | nn.LinearWeightNorm) for x in holders)
    return name == "bias" or f"grad{name[:1].upper()}{name[1:]}" in vars(owner.value)


def unsupported(top: Entry) -> dict[str, list[str]]:
    """Return the places of the layers that cannot run, by class."""
    places = defaultdict(list)
    for entry in top.reach():
        if isinstance(entry.value, t7.UnknownModule) and not entry.same_as:
            places[entry.value.typename].append(entry.path)
    return places


# For scripts.


def facts(entry: Entry, outputs: Outputs) -> dict[str, Any]:
    match value := entry.value:
        case np.ndarray():
            return {"kind": "tensor", "dtype": value.dtype.name, "shape": value.shape}
        case list() | dict():
            return {"kind": "table", "length": len(value)}
        case Component():
            found = {
                "kind": "module" if isinstance(value, nn.Module) else "criterion",
                "class": class_name(value),
                "description": title(value),
                "supported": not isinstance(value, t7.UnknownModule),
                "parameters": count_parameters(entry),
            }
            if id(value) in outputs:
                found["outputs"] = mapped_arrays(np.shape, outputs[id(value)])
            return found
        case t7.UnknownObject():
            return {"kind": "object", "class": value.typename}
        case t7.LuaFunction():
            return {"kind": "function"}
        case bytes():
            value = value.decode(errors="backslashreplace")
        case float() if not math.isfinite(value):
            value = str(value)  # JSON has no such numbers
    return {"kind": "value", "value": value}


def report(top: Entry, outputs: Outputs) -> dict[str, Any]:
    entries = []
    for entry in top.walk():
        parent = entry.parent and entry.parent.path
        entries.append({"path": entry.path, "parent": parent, **facts(entry, outputs)})
        if entry.same_as:
            entries[-1]["same_as"] = entry.same_as.path
        if entry.cut:
            entries[-1]["cut"] = True
    return {
        "models": [model.path for model in top.models()],
        "parameters": count_parameters(top),
        "unsupported": unsupported(top),
        "entries": entries,
    }


# For people.


def describe(entry: Entry) -> str:
    match value := entry.value:
        case np.ndarray():
            text = f"{value.dtype} tensor {shape_text(value)}"
        case list() | dict():
            text = f"table of {len(value):,}"
        case t7.UnknownModule():
            text = f"{value.typename[:LONGEST_TEXT]} (unsupported)"
        case Component():
            text = title(value)
        case t7.UnknownObject():
            text = value.typename[:LONGEST_TEXT]
        case t7.LuaFunction():
            text = "Lua function"
        case str() | bytes():
            text = repr(value[:LONGEST_TEXT]) + ("..." if len(value) > LONGEST_TEXT else "")
        case _:
            text = str(value)
    if entry.same_as:
        text += f", the same as {entry.same_as.path}"
    if entry.cut:
        text += f", nested more than {DEEPEST} deep"
    return printable(text)


def rows(entry: Entry, outputs: Outputs, everything: bool, indent: str = "") -> Iterator[list[str]]:
    children, details, hidden = entry.children, ["", "", ""], 0
    if isinstance(entry.value, Component):
        arrays = [child for child in children if isinstance(child.value, np.ndarray)]
        children = [child for child in children if not isinstance(child.value, np.ndarray)]
        count = count_parameters(entry)
        details = [
            " and ".join(dict.fromkeys(map(shape_text, outputs.get(id(entry.value), ())))),
            f"{count:,}" if count else "",
            ", ".join(f"{x.path.rpartition('.')[2]} {shape_text(x.value)}" for x in arrays),
        ]
    elif not everything and len(children) > LONG_TABLE:
        rest = children[FIRST_ITEMS:]
        children = children[:FIRST_ITEMS] + [child for child in rest if child.models()]
        hidden = len(entry.children) - len(children)
    yield [entry.path, indent + describe(entry), *details]
    for child in children:
        yield from rows(child, outputs, everything, indent + "  ")
    if hidden:
        yield ["", f"{indent}  and {hidden:,} more, which --all lists", "", "", ""]


def print_table(top: Entry, outputs: Outputs, everything: bool) -> None:
    headings = ["path", "contents", "output", "parameters", "tensors"]
    columns = []
    for heading, *cells in zip(headings, *rows(top, outputs, everything), strict=True):
        if any(cells):
            width = min(max(map(len, [heading, *cells])), WIDEST_COLUMN)
            pad = str.rjust if heading == "parameters" else str.ljust
            columns.append([pad(cell, width) for cell in (heading, *cells)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())

    if models := top.models():
        print()
    for model in models:
        print(f"model at {model.path} with {count_parameters(model):,} parameters")
    for name, paths in unsupported(top).items():
        print(f"unsupported: {printable(name)} at {', '.join(paths)}")
