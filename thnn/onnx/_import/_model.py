"""A network as a frozen model."""

import functools
import os
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from thnn._tree import is_table
from thnn._typing import Array
from thnn.graph._inner import Recording, Traced, recorded
from thnn.nn._inner import Frozen, Lowered, Source
from thnn.onnx._import._network import Network, Port
from thnn.onnx._package import needing_onnx


class Imported(Source):
    kept_plans = 256  # a text model meets every length

    def __init__(self, title: str, network: Network) -> None:
        if unsupported := network.unsupported():
            raise ValueError(f"thnn does not support {'; '.join(unsupported)}")
        with np.errstate(all="ignore"):
            self.title, self.model = title, network.folded()
        ports, deciding = network.inputs, self.model.deciding()
        self._deciding = [port.name in deciding for port in ports]
        fixed = all(p.shape is not None and str not in map(type, p.shape) for p in ports)
        self.example = None
        if fixed and not any(self._deciding):
            self.example = [np.zeros(port.shape, port.dtype) for port in ports]

    def admitted(self, input: Any) -> list[Array]:
        ports = self.model.inputs
        names = [port.name for port in ports]
        if isinstance(input, Mapping):
            if input.keys() != set(names):
                raise TypeError(f"got the inputs {list(input)}, expected {names}")
            input = [input[name] for name in names]
        elif not is_table(input):
            input = [] if input is None else [input]
        if len(input) != len(ports):
            raise TypeError(f"got {len(input)} inputs, expected {names}")
        return list(map(conforming, ports, input))

    def key(self, input: list[Array]) -> Hashable:
        pairs = zip(input, self._deciding, strict=True)
        return tuple([(x.shape, decides and x.tobytes()) for x, decides in pairs])

    def lowered(self, input: list[Array]) -> Lowered:
        return recorded(functools.partial(self._follow, input))

    def _follow(self, arrays: list[Array], recording: Recording) -> Lowered:
        pairs = zip(map(recording.input, arrays), self._deciding, strict=True)
        given = [x.array.copy() if decides else x for x, decides in pairs]
        outputs = self.model.follow(given, recording)
        traced = (y if isinstance(y, Traced) else recording.constant(y) for y in outputs)
        recording.graph.outputs = [y.value for y in traced]
        return Lowered(recording.graph.pruned(), tuple(range(len(outputs))) if outputs[1:] else 0)


def conforming(port: Port, given: Any) -> Array:
    array = np.asarray(given)
    if array.dtype != port.dtype:
        takes_reals = np.dtype(port.dtype).kind == "f" or not array.size
        if array.dtype.kind not in ("biuf" if takes_reals else "biu"):
            raise TypeError(f"{port.name} has dtype {array.dtype}, expected {port}")
        with np.errstate(all="ignore"):
            array = array.astype(port.dtype)
        if not takes_reals and not np.array_equal(array, given):
            raise ValueError(f"{port.name} holds numbers that {port.dtype} cannot")
    if port.shape is not None:
        lengths = zip(array.shape, port.shape, strict=False)
        if array.ndim != len(port.shape) or any(a != b for a, b in lengths if type(b) is int):
            raise ValueError(f"{port.name} has shape {array.shape}, expected {port}")
    return array


class Model(Frozen):
    """What an ONNX file computes. Several threads may call it at once."""

    def __init__(self, network: Network, path: Path | None = None) -> None:
        super().__init__(Imported(path.name if path else "ONNX model", network))
        self.input_names = [port.name for port in network.inputs]
        self.output_names = [port.name for port in network.outputs]
        self._path = path and path.absolute()

    def __call__(self, /, *arrays: Any, **named: Any) -> Any:
        """Return the output, or a tuple of several, in arrays that belong to the caller.

        The inputs come by position, by name, or as one dict.
        """
        input: Any = arrays[0] if len(arrays) == 1 and isinstance(arrays[0], Mapping) else arrays
        if named:
            first = dict(zip(self.input_names, arrays, strict=False))
            if len(first) < len(arrays) or first.keys() & named:
                raise TypeError(
                    f"got {len(arrays)} inputs and {list(named)}, expected {self.input_names}"
                )
            input = first | named
        input = self._source.admitted(input)
        return self._way(input).run(input)

    forward = __call__

    def __reduce__(self) -> tuple[Any, ...]:
        if self._path is None:
            raise TypeError("cannot pickle a model that was not loaded from a file")
        return load, (os.fspath(self._path),)


@contextmanager
def loading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError) as error:
        raise ValueError(f"cannot load {path}: {error}") from error


def read_network(path: Path) -> Network:
    with needing_onnx("import"):
        from thnn.onnx._import._proto import read
    with loading(path):
        return read(path)


def load(path: str | os.PathLike[str]) -> Model:
    """Return the model in an ONNX file, frozen, with its `input_names` and `output_names`.

    Call it with arrays by position or by name. It returns an array, or a tuple of several. An input
    of new shapes is planned for when it first comes, and the latest 256 plans are kept.

    A ValueError names all the operators, attributes and types that thnn cannot run, or else what is
    wrong with a damaged file. Weights in other files must lie in the model's folder.
    """
    return model_of(read_network(path := Path(path)), path)


def model_of(network: Network, path: Path) -> Model:
    with loading(path):
        return Model(network, path)
