"""Steps in which a layer runs as itself."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

import thnn
from thnn import ops
from thnn._memory import converted
from thnn._tree import leaves, mapped
from thnn._typing import Array
from thnn.graph._inner import Recording, Traced, View, arrays
from thnn.nn._compile._nest import positions_in, signature
from thnn.nn._core._component import typename
from thnn.nn._core._module import Module
from thnn.nn._core._storage import Place
from thnn.ops._inner import Op


class Irregular(ValueError):
    """No graph of fixed shapes, whose steps meet only through their arrays, acts as the model."""


@contextlib.contextmanager
def same_random_stream() -> Iterator[None]:
    generator: Any = thnn.default_generator
    *_, state = generator.__reduce__()
    try:
        yield
    finally:
        generator.__setstate__(state)


class Opaque:
    """A call of a layer's method. It gets copies, which come back as further results.

    So whatever it does to them in place reaches the other layers that hold them.
    """

    def __init__(self, layer: Module, method: str) -> None:
        self.layer, self._method = layer, method
        self.op = Op(self._run, None)
        self.op.__name__ = typename(layer)

    def record(self, recording: Recording, input: Any, *further: Traced) -> Any:
        """The `further` operands are not for the layer, and pass through."""
        self.title = f"{recording.path} ({typename(self.layer)})"
        with same_random_stream():
            output = getattr(copy.deepcopy(self.layer), self._method)(arrays(input))
        results = list(leaves(output))
        if not all(isinstance(y, np.ndarray) and y.dtype.kind in "biuf" for y in results):
            raise Irregular(f"{self.title} returns something other than arrays of numbers")

        self.layouts, self._expected = (
            (positions_in(input), positions_in(output)),
            signature(output),
        )
        operands = [*leaves(input), *further]
        # An array that is given twice stays one array.
        self._sources = [[x.array is y.array for y in operands].index(True) for x in operands]
        traced = recording.step(self.op, operands, {}, [*results, *arrays(operands)])
        for x, afterwards in zip(operands, traced[len(results) :], strict=True):
            if x.array.flags.writeable:
                x.overwrite(afterwards)
        self.last_result = traced[-1].value
        outputs = (linked(y, operands) for y in traced)
        return mapped(lambda _: next(outputs), output)

    def _run(self, *operands: Array) -> tuple[Array, ...]:
        own = {source: converted(operands[source]) for source in self._sources}
        copies = [own[source] for source in self._sources]
        try:
            output = self.forward(mapped(copies.__getitem__, self.layouts[0]))
        except Exception as error:
            error.add_note(f"in {self.title}")
            raise
        if signature(output) != self._expected:
            raise Irregular(f"the shape of the output of {self.title} depends on the data")
        return *map(converted, leaves(output)), *copies

    def forward(self, input: Any) -> Any:
        return getattr(self.layer, self._method)(input)


def linked(result: Traced, operands: list[Traced]) -> Traced:
    """Return a result as what it is: an operand, a view of one, or an array of its own."""
    for x in operands:
        if result.array is x.array:
            return x.overwritten_by(result)
    for x in operands:
        within = x.array.flags.c_contiguous and np.may_share_memory(result.array, x.array)
        if within and result.dtype == x.dtype:
            return found_in(x, result)
    return result


def found_in(whole: Traced, part: Traced) -> Traced:
    """Link a view of any strides to the contiguous array that it lies in."""
    array, size = part.array, whole.array.size
    offset = (array.ctypes.data - whole.array.ctypes.data) // array.itemsize
    place = Place(offset, array.shape, tuple(step // array.itemsize for step in array.strides))

    def derive(whole: Traced) -> Any:
        return ops.take(whole.reshape(size), place.view(np.arange(size)))

    def merge(whole: Traced, contents: Traced) -> Any:
        sources = np.arange(size)
        place.view(sources)[...] = size + np.arange(array.size).reshape(array.shape)
        both = ops.concatenate(whole.reshape(size), contents.reshape(array.size), dim=0)
        return ops.take(both, sources.reshape(whole.shape))

    return View(whole, array, derive, merge, part.value)
