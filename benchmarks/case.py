"""What a table of workloads is made of: cases, the calls that they prepare, and their data."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Feed = dict[str, np.ndarray]
Convert = Callable[[np.ndarray], Any]
"""Copies an array into a peer's own tensor, in the layout that the peer is to use."""

THNN, TORCH, CHANNELS_LAST, INDUCTOR = "thnn", "torch", "channels-last", "torch.compile"
NUMPY, ONNX_RUNTIME, OPENVINO = "numpy", "onnxruntime", "openvino"


class Call:
    """A function with its arguments ready, so that nothing but the call is timed."""

    def __init__(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> None:
        self.function, self.args, self.keywords = function, args, keywords
        self.outputs: tuple[Any, ...] = ()
        self.kept: list[int] = []
        self.unread: tuple[Any, ...] = ()

    def into(self, *outputs: Any) -> "Call":
        """Name the results to compare. Otherwise they are what the function returns."""
        self.outputs = outputs
        return self

    def keeping(self, positions: list[int]) -> "Call":
        """Compare only some of what the function returns."""
        self.kept = positions
        return self

    def not_reading(self, *arrays: Any) -> "Call":
        """Name the arguments that cause next to no memory traffic."""
        self.unread = arrays
        return self

    def all_results(self) -> list[Any]:
        """Make the call once."""
        returned = self.function(*self.args, **self.keywords)
        return list(self.outputs or (returned if isinstance(returned, tuple) else (returned,)))

    def run(self) -> list[Any]:
        """Make the call once, and return the results to compare."""
        results = self.all_results()
        return [results[position] for position in self.kept] or results

    def traffic(self) -> int:
        """Return the bytes moved if each array is passed over once."""
        arrays = {id(arg): arg.nbytes for arg in self.args if isinstance(arg, np.ndarray)}
        return sum(arrays.values()) - sum(array.nbytes for array in self.unread)


class Case:
    """A row of a table. Each of its steps is a workload.

    A contender's method prepares the `Call` of one step. It is handed its library, so that a
    process imports no other.
    """

    name: str
    steps: tuple[str, ...] = ("forward", "backward")
    contenders: tuple[str, ...] = (THNN, TORCH)
    dtype: str = "float32"

    def flops(self) -> int:
        """Return the operations of one step by the textbook method, or 0 if it only streams."""
        return 0

    def witnesses(self) -> list["Case"]:
        """Return untimed cases whose results must agree as well."""
        return []

    def thnn(self, step: str, thnn: Any) -> Call:
        raise NotImplementedError

    def torch(self, step: str, torch: Any, tensor: Convert) -> Call:
        raise NotImplementedError

    def numpy(self, step: str) -> Call:
        raise NotImplementedError

    def onnx(self, folder: Path) -> tuple[Path, Feed]:
        """Return a file for the peers that run those, which may be put in `folder`, and inputs."""
        raise NotImplementedError


@dataclass(frozen=True)
class OnImages(Case):
    """A case that can give thnn and PyTorch their images channels-last."""

    channels_last: bool = field(default=False, kw_only=True)

    @property
    def contenders(self) -> tuple[str, ...]:  # type: ignore[override]
        return (THNN, TORCH) if self.channels_last else (THNN, TORCH, CHANNELS_LAST)

    def laid_out(self, images: np.ndarray) -> np.ndarray:
        if not self.channels_last:
            return images
        return np.moveaxis(np.moveaxis(images, 1, -1).copy(), -1, 1)

    def spelt(self, shape: Shape) -> str:
        return spell(shape) + " last" * self.channels_last


def channels_last(cases: list[Case]) -> list[Case]:
    return [replace(case, channels_last=True) for case in cases if isinstance(case, OnImages)]


@dataclass(frozen=True)
class Group:
    """Cases that share a target: the geometric mean of the peer's time over thnn's."""

    key: str
    title: str
    target: float
    cases: list[Case]
    peer: str = TORCH  # whose results count as right
    against_fastest: bool = False  # whether the fastest peer on each workload sets its ratio
    floor: float = 0.9  # for each workload's ratio
    by_default: bool = True


@dataclass(frozen=True)
class Workload:
    group: Group
    case: Case
    step: str

    @property
    def name(self) -> str:
        return f"{self.case.name} {self.step}"


def spell(shape: Shape) -> str:
    return "x".join(map(str, shape))


@functools.lru_cache(maxsize=8)
def _draws(count: int, seed: int, dtype: str) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(count, dtype)


def normal(shape: Shape, seed: int, dtype: str = "float32") -> np.ndarray:
    """Return signed data that is the same in every process."""
    return _draws(math.prod(shape), seed, dtype).reshape(shape).copy()


def labels(shape: Shape, classes: int) -> np.ndarray:
    return np.random.default_rng(0).integers(classes, size=shape)


def blank(shape: Shape, dtype: str = "float32") -> np.ndarray:
    """Return an output that fails the comparison wherever it is left unwritten."""
    return np.full(shape, -1 if dtype == "int64" else np.nan, dtype)


def zeros(shape: Shape, dtype: str = "float32") -> np.ndarray:
    """Return an accumulator. Unlike those of `np.zeros`, its pages are already resident."""
    return np.full(shape, 0, dtype)
