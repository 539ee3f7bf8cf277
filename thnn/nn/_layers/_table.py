"""Modules that build, take apart and rearrange lists."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn._tree import TABLES, is_table, leaves, mapped
from thnn._typing import Array
from thnn.nn._core._component import default, typename
from thnn.nn._core._plumbing import Stateless, resized, slices

__all__ = [
    "FlattenTable",
    "JoinTable",
    "JustElement",
    "JustTable",
    "NarrowTable",
    "SelectTable",
    "SplitTable",
    "ZipTable",
    "ZipTableOneToMany",
]


class AlongAxis(Stateless):
    """Works along `dimension` of a sample, which has `nInputDims` axes if that is given."""

    nInputDims: int | None = None

    def __init__(self, dimension: int, nInputDims: int | None = None) -> None:
        super().__init__()
        self.dimension = self._integer("dimension", dimension)
        self.nInputDims = self._optional_count("nInputDims", nInputDims)

    def _axis_of(self, array: Array) -> int:
        return self._axis(self.dimension, array.ndim, array.ndim - 1 == self.nInputDims)


class JoinTable(AlongAxis):
    """Joins a list of arrays along `dimension`, of samples that have `nInputDims` axes."""

    def __init__(self, dimension: int, nInputDims: int | None = None) -> None:
        super().__init__(dimension, nInputDims)
        self.size, self.gradInput = (), []

    def _forward(self, input: Any) -> Array:
        return self._join("input", input, self._axis_of(self._arrays("input", input)[0]))

    def _backward(self, input: Any, gradOutput: Array) -> Any:
        first = self._arrays("input", input)[0]
        axis = self._axis_of(first)
        shape = resized(first.shape, axis, sum(x.shape[axis] for x in input))
        windows = self._windows(self._shaped("gradOutput", gradOutput, shape), input, axis)
        copies = self._copy("gradInput", windows)
        return [copy.reshape(x.shape) for copy, x in zip(copies, input, strict=True)]


class SplitTable(AlongAxis):
    """Lists the views along `dimension`, of samples that have `nInputDims` axes."""

    def _forward(self, input: Array) -> list[Array]:
        return slices(input, self._axis_of(self._array("input", input)))

    def _backward(self, input: Array, gradOutput: Any) -> Array:
        axis = self._axis_of(self._array("input", input))
        gradients = self._table("gradOutput", gradOutput, input.shape[axis])
        dtype = getattr(next(iter(gradients), None), "dtype", input.dtype)
        gradInput = self._empty("gradInput", input.shape, dtype)
        for i, window in enumerate(slices(gradInput, axis)):
            window[...] = self._shaped(f"gradOutput[{i}]", gradients[i], window.shape)
        return gradInput


class SelectTable(Stateless):
    """Picks the item of a list at `index`, which may count from the end, or a dict's at a key."""

    def __init__(self, index: int | str) -> None:
        super().__init__()
        self.index = index if isinstance(index, str) else self._integer("index", index)
        self.gradInput = []

    def _key(self, input: Any) -> Any:
        if not isinstance(self.index, str):
            return self._within("index", self.index, len(self._table("input", input)), "items")
        if not isinstance(input, dict) or self.index not in input:
            raise KeyError(f"{typename(self)}: input is not a dict with the key {self.index!r}")
        return self.index

    def _forward(self, input: Any) -> Any:
        return input[self._key(input)]

    def _backward(self, input: Any, gradOutput: Any) -> Any:
        chosen = self._key(input)
        gradInput = {
            key: self._copy(f"gradInput.{key}", gradOutput)
            if key == chosen
            else self._zeros(f"gradInput.{key}", item)
            for key, item in (enumerate(input) if is_table(input) else input.items())
        }
        return list(gradInput.values()) if is_table(input) else gradInput

    def __repr__(self) -> str:
        return f"{typename(self)}({self.index})"


class Rearranging(Stateless):
    """Turns a list into another that holds the same arrays."""

    def __init__(self) -> None:
        super().__init__()
        self.output, self.gradInput = [], []


class NarrowTable(Rearranging):
    """Keeps `length` items of a list, from `offset` on."""

    length = 1

    def __init__(self, offset: int, length: int | None = 1) -> None:
        super().__init__()
        self.offset = self._count("offset", offset, least=0)
        self.length = self._count("length", default(length, 1), least=0)

    def _forward(self, input: Any) -> list[Any]:
        self._within("offset", self.offset, len(self._table("input", input)), "items")
        return list(input[self.offset : self.offset + self.length])

    def _backward(self, input: Any, gradOutput: Any) -> list[Any]:
        count = len(self._forward(input))
        return [
            *self._zeros("before", input[: self.offset]),
            *self._table("gradOutput", gradOutput, count),
            *self._zeros("after", input[self.offset + count :]),
        ]


class FlattenTable(Rearranging):
    """Lists all that nested lists hold, depth first."""

    def __init__(self) -> None:
        super().__init__()
        self.input_map: list[Any] = []

    def _forward(self, input: Any) -> list[Any]:
        return list(leaves(self._table("input", input), TABLES))

    def _backward(self, input: Any, gradOutput: Any) -> Any:
        gradients = iter(self._table("gradOutput", gradOutput, len(self._forward(input))))
        return mapped(lambda _: next(gradients), input, branches=TABLES)


class ZipTable(Rearranging):
    """Turns `[[a, b], [c, d], ...]` into `[[a, c, ...], [b, d, ...]]`."""

    def _zip(self, name: str, value: Any) -> list[list[Any]]:
        rows: list[Sequence[Any]] = []
        for i, row in enumerate(self._table(name, value)):
            rows.append(self._table(f"{name}[{i}]", row, len(rows[0]) if rows else None))
        return [list(column) for column in zip(*rows, strict=True)]

    def _forward(self, input: Any) -> list[list[Any]]:
        return self._zip("input", input)

    def _backward(self, input: Any, gradOutput: Any) -> list[list[Any]]:
        return self._zip("gradOutput", gradOutput)


class ZipTableOneToMany(Rearranging):
    """Turns `[x, [a, b, ...]]` into `[[x, a], [x, b], ...]`."""

    def __init__(self) -> None:
        super().__init__()
        self.gradInputEl = np.empty(0)

    def _forward(self, input: Any) -> list[list[Any]]:
        one, many = self._table("input", input, 2)
        return [[one, item] for item in self._table("input[1]", many)]

    def _backward(self, input: Any, gradOutput: Any) -> list[Any]:
        one, many = self._table("input", input, 2)
        total, gradients = self._zeros("gradInput", one), []
        for i, pair in enumerate(self._table("gradOutput", gradOutput, len(many))):
            term, gradient = self._table(f"gradOutput[{i}]", pair, 2)
            total = self._add("gradInput", total, term)
            gradients.append(gradient)
        return [total, gradients]


class JustElement(Stateless):
    """Turns `[x]` into `x`, which is what `node.split(1)` does."""

    def _forward(self, input: Any) -> Any:
        return self._table("input", input, 1)[0]

    def _backward(self, input: Any, gradOutput: Any) -> list[Any]:
        return [gradOutput]

    def __repr__(self) -> str:
        return "nngraph.JustElement"


class JustTable(Stateless):
    """Turns `x` into `[x]`."""

    def _forward(self, input: Any) -> list[Any]:
        return [input]

    def _backward(self, input: Any, gradOutput: Any) -> Any:
        return self._table("gradOutput", gradOutput, 1)[0]

    def __repr__(self) -> str:
        return "nngraph.JustTable"
