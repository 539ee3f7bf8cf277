"""What `inspect` and `run` do with an ONNX file."""

import json
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from thnn._files import write_npz
from thnn.cli._errors import CommandError, printable
from thnn.cli._images import Coding
from thnn.cli._options import InputShape
from thnn.cli._runner import Runner
from thnn.layers._inner import table
from thnn.onnx._inner import Network, Port, model_of, read_network

PLAIN_NAME = re.compile(r"\w[\w.-]*")


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


@contextmanager
def in_one_line() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, IndexError) as error:
        raise CommandError(str(error)) from error


def opened(arguments: Namespace) -> Network:
    for option in "select", "layer", "train_mode", "dtype":
        if getattr(arguments, option, None):
            raise CommandError(f"--{option.replace('_', '-')} is not for ONNX files")
    with in_one_line():
        return read_network(arguments.file)


def inspect(arguments: Namespace) -> None:
    network = opened(arguments)
    inputs, outputs = network.inputs, network.outputs
    if arguments.input_shape:
        inputs, outputs = tried(network, arguments.file, arguments.input_shape)
    weights = (array for array in network.constants.values() if array.dtype.kind == "f")
    parameters = sum(array.size for array in weights if array.ndim)
    operators = dict(Counter(node.operator for node in network.nodes).most_common())
    if arguments.json:
        ports = {"inputs": [*map(facts, inputs)], "outputs": [*map(facts, outputs)]}
        rest = {
            "parameters": parameters,
            "operators": operators,
            "unsupported": network.unsupported(),
        }
        print(json.dumps({"opset": network.opset} | ports | rest, indent=1))
        return
    rows = [("input", port.name, str(port)) for port in inputs]
    rows += [("output", port.name, str(port)) for port in outputs]
    if arguments.all:
        rows += [
            ("node", x.name, f"{x.operator}({', '.join(map(str, x.inputs))})")
            for x in network.nodes
        ]
    print(table(("kind", "name", "contents"), ([*map(printable, row)] for row in rows)))
    print(f"\nONNX model of opset {network.opset} with {parameters:,} parameters")
    print(printable("operators: " + ", ".join(f"{n:,} {name}" for name, n in operators.items())))
    for each in network.unsupported():
        print(f"unsupported: {printable(each)}")


def facts(port: Port) -> dict[str, Any]:
    return port._asdict() | {"dtype": str(port.dtype)}


def tried(network: Network, path: Path, shapes: list[InputShape]) -> tuple[list[Port], list[Port]]:
    """Return the inputs and outputs of a call on zeros, which take each input's own dtype."""
    with in_one_line():
        result = model_of(network, path)(*(np.zeros(shape.sizes, bool) for shape in shapes))
    results = zip(network.outputs, result if isinstance(result, tuple) else [result], strict=True)
    return (
        [port._replace(shape=x.sizes) for port, x in zip(network.inputs, shapes, strict=True)],
        [Port(port.name, y.dtype, y.shape) for port, y in results],
    )


class OnnxRunner(Runner):
    def __init__(self, arguments: Namespace, coding: Coding) -> None:
        network = opened(arguments)
        with in_one_line():
            self.model = model_of(network, arguments.file)
        self.names, self.profiles = self.model.input_names, arguments.profile
        first = next((port.shape for port in network.inputs), None) or ()
        super().__init__(arguments, coding, 1 if first[-3:-2] == (1,) else 3)

    def compute(self, input: Any) -> Any:
        with in_one_line():
            output = self.model(*(input if isinstance(input, list) else [input]))
        if self.profiles:
            self.profiles = False
            print(*map(printable, str(self.model.profile(input)).split("\n")), sep="\n")
        return list(output) if isinstance(output, tuple) else output

    def write(self, target: Path, output: Any) -> None:
        names = self.model.output_names
        named = len(set(filter(PLAIN_NAME.fullmatch, names))) == len(names)  # they become files
        if named and target.suffix.lower() == ".npz":
            write_npz(target, dict(zip(names, output if names[1:] else [output], strict=True)))
        else:
            super().write(target, output)
