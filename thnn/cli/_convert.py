"""Write a checkpoint's tensors or model for another framework, or a clean copy for a CPU."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from thnn import _files, _pytorch, onnx, t7
from thnn._typing import Array
from thnn.cli import _arrays, _options
from thnn.cli._contents import DEEPEST, ROOT, Contents, Entry, class_name
from thnn.cli._errors import CommandError, optional, printable
from thnn.cli._model import blaming, prepare, replaying, retype
from thnn.t7._inner import load_for_tensors

# A tensor with a stride of 0 takes no room in a .t7 file, and its full size in any other.
MOST_REPEATED = 1 << 28


def add_arguments(parser: ArgumentParser) -> None:
    _options.add_checkpoint(parser, "the part to write")
    parser.add_argument(
        "output", type=Path, metavar="OUT", help=f"a name that ends in one of {' '.join(WRITERS)}"
    )
    _options.add_dtype(parser, "the type to write real numbers in")
    _options.add_input_shape(parser, "the input of a .onnx or .py file")


def execute(arguments: Namespace) -> None:
    output = arguments.output
    if not (write := WRITERS.get(output.suffix.lower())):
        raise CommandError(f"{output}: expected a name that ends in one of {' '.join(WRITERS)}")
    if write is not write_onnx:
        if arguments.input_shape and write is not write_pytorch:
            raise CommandError("--input-shape is for .onnx and .py files")
    elif not arguments.input_shape:
        raise CommandError("a .onnx file needs --input-shape, such as 1,3,224,224")
    elif arguments.dtype == "float64":
        raise CommandError("a .onnx file is float32, since ONNX Runtime has no float64 convolution")
    _options.protect([arguments.file], [output])
    only_tensors = write in (write_npz, write_safetensors)
    contents = Contents(arguments.file, load_for_tensors if only_tensors else t7.load)
    write(contents, contents.find(arguments.select), arguments)


def tensors(top: Entry, dtype: str | None) -> dict[str, Array]:
    named = {}
    for entry in top.reach():
        if entry.cut:
            raise CommandError(f"values are nested more than {DEEPEST} deep; --select a part")
        if isinstance(array := entry.value, np.ndarray):
            if array.size > max(getattr(array.base, "size", array.size), MOST_REPEATED):
                raise CommandError(f"{entry.path} repeats a few values {array.size:,} times")
            if dtype and array.dtype.kind == "f":
                array = array.astype(dtype, copy=False)
            named["tensor" if entry.path == ROOT else entry.path] = array
    if not named:
        raise CommandError("there are no tensors to write; `thnn inspect` shows what there is")
    return named


def write_npz(contents: Contents, top: Entry, arguments: Namespace) -> None:
    _files.write_npz(arguments.output, tensors(top, arguments.dtype))


def write_safetensors(contents: Contents, top: Entry, arguments: Namespace) -> None:
    _arrays.write_safetensors(arguments.output, tensors(top, arguments.dtype))


def write_t7(contents: Contents, top: Entry, arguments: Namespace) -> None:
    cache: dict[Any, Any] = {}  # keeps what models share
    for model in top.models() or ([contents.model(top)] if arguments.dtype else []):
        retype(model, arguments.dtype, cache)
    with blaming(top):
        t7.save(arguments.output, top.value)


def write_onnx(contents: Contents, top: Entry, arguments: Namespace) -> None:
    model = contents.model(top)
    example = _options.example(arguments.input_shape, prepare(model, "float32"))
    with blaming(model), replaying(model, example):
        onnx.export(model.value, example, arguments.output)


def write_pytorch(contents: Contents, top: Entry, arguments: Namespace) -> None:
    output, beside = arguments.output, arguments.output.with_suffix(".safetensors")
    _options.protect([arguments.file], [beside])
    safetensors = optional("safetensors.numpy", "safetensors")
    model = contents.model(top)
    unknown = (x for x in model.reach() if isinstance(x.value, t7.UnknownModule) and not x.same_as)
    if places := ", ".join(f"layer {x.path} ({class_name(x.value)})" for x in unknown):
        raise CommandError(f"cannot convert to PyTorch: thnn lacks the class of {places}")
    dtype = prepare(model, arguments.dtype)
    with blaming(model):
        if arguments.input_shape:
            example = _options.example(arguments.input_shape, dtype)
        elif (example := _pytorch.likely_input(model.value, dtype)) is None:
            raise CommandError(
                "the model's layers do not tell what it takes; give --input-shape, such as "
                "1,3,224,224, once for each input"
            )
        with replaying(model, example):
            source, weights, takes = _pytorch.convert(model.value, example)
    data = safetensors.save({key: np.asarray(x, order="C") for key, x in weights.items()})
    # Neither takes the place of an older file before both are written.
    with _files.replacing(beside) as weights_file:
        weights_file.write(data)
        weights_file.flush()
        with _files.replacing(output) as source_file:
            source_file.write(source.encode())
    print(printable(f"{output} takes {takes}; its weights are in {beside}"))


WRITERS: dict[str, Callable[[Contents, Entry, Namespace], None]] = {
    ".npz": write_npz,
    ".onnx": write_onnx,
    ".py": write_pytorch,
    ".safetensors": write_safetensors,
    ".t7": write_t7,
}
