"""The way from a model to a file."""

import os
from typing import Any

from thnn._files import replacing
from thnn.onnx._export._batch import with_any_batch
from thnn.onnx._export._sources import source_of
from thnn.onnx._package import needing_onnx


def export(model: Any, example: Any, path: str | os.PathLike[str]) -> None:
    """Write what `model` computes for inference to an ONNX file, in float32 and opset 13.

    Args:
        model: a module of `thnn.nn`, a compiled program, or a symbol or list of symbols. It is
            left as it was.
        example: an input, which sets the shapes. Axis 0 may have any length in the file, if the
            model allows it. For programs and symbols it is a dict by name, or the only input. The
            dict may hold parameters too; a symbol's others start as `compile` would start them.
        path: of the file, which is written whole or not at all

    A layer that cannot be exported is named in a ValueError.
    """
    with needing_onnx("export"):
        from thnn.onnx._export._proto import serialize
    build, names, arrays = source_of(model, example)
    for name, array in zip(names, arrays, strict=True):
        if not array.size:
            raise ValueError(f"the example's {name} has shape {array.shape}, expected no 0 in it")
    data = serialize(with_any_batch(build, names, arrays))
    with replacing(path) as file:
        file.write(data)
