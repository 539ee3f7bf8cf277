"""Arguments that several commands take."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from thnn.cli._errors import CommandError

MOST_ELEMENTS = 1 << 31


class InputShape(NamedTuple):
    sizes: tuple[int, ...]
    tokens: bool


def sizes(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9][0-9]*([,x] ?[1-9][0-9]*){0,15}", text):
        raise ArgumentTypeError(f"{text!r} is not a list of positive sizes, such as 224,224")
    shape = tuple(map(int, re.split("[,x]", text)))
    if math.prod(shape) > MOST_ELEMENTS:
        raise ArgumentTypeError(f"{text} has more than {MOST_ELEMENTS:,} elements")
    return shape


def input_shape(text: str) -> InputShape:
    return InputShape(sizes(text.removesuffix(":int")), text.endswith(":int"))


def example(shapes: list[InputShape], dtype: DTypeLike) -> Any:
    """Return an input of the shapes given. Zero is a valid token as well as a valid value."""
    arrays = [np.zeros(shape.sizes, np.int64 if shape.tokens else dtype) for shape in shapes]
    return arrays if len(arrays) > 1 else arrays[0]


def add_checkpoint(parser: ArgumentParser, selection: str, onnx: bool = False) -> None:
    kinds = "a file that Torch7 saved" + ", or a .onnx file" * onnx
    parser.add_argument("file", type=Path, metavar="FILE", help=kinds)
    parser.add_argument(
        "--select", metavar="PATH", help=f"{selection}, by the path that `thnn inspect` prints"
    )


def add_input_shape(parser: ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--input-shape",
        type=input_shape,
        action="append",
        metavar="SHAPE",
        help=f"{purpose}, as 1,3,224,224, or 1,50:int for tokens; repeat it for a table of inputs",
    )


def add_dtype(parser: ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--dtype", choices=["float32", "float64"], help=f"{purpose} (default: the weights' own)"
    )


def protect(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Refuse to write over an input, under whatever name or link."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    read = set(map(identity, inputs))
    for path in outputs:
        if path.exists() and identity(path) in read:
            raise CommandError(f"{path} is an input, and would be overwritten")
