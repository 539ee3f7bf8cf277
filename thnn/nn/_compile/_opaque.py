"""Steps in which a layer runs as itself."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

import thnn
from thnn import ops
from thnn._memory import converted
from thnn._tree import leaves, mapped
from thnn._typing import Array
from thnn.graph._inner import Recording, Traced, View, arrays
from thnn.nn._compile._nest import signature
from thnn.nn._core._component import typename
from thnn.nn._core._module import Module
from thnn.nn._core._storage import Place
from thnn.ops._inner import Op, Result


class Irregular(ValueError):
    """No graph of fixed shapes, whose steps meet only through their arrays, acts as the model."""


def rehearsed(layer: Module, method: str, input: Any) -> Any:
    """Return the output, and leave the layer's state and the random stream as they were."""
    generator: Any = thnn.default_generator
    *_, state = generator.__reduce__()
    try:
        return getattr(copy.deepcopy(layer), method)(input)
    finally:
        generator.__setstate__(state)


def opaque(recording: Recording, layer: Module, method: str, input: Any) -> Any:
    """Record a call of the layer's `method`. It gets copies, which come back as further results.

    So whatever it does to them in place reaches the other layers that hold them.
    """
    title = f"{recording.path} ({typename(layer)})"
    output = rehearsed(layer, method, arrays(input))
    results = list(leaves(output))
    if not all(isinstance(y, np.ndarray) and y.dtype.kind in "biuf" for y in results):
        raise Irregular(f"{title} returns something other than arrays of numbers")

    given = {id(x.array): x for x in leaves(input)}
    positions = {key: position for position, key in enumerate(given)}
    layout = mapped(lambda x: positions[id(x.array)], input)
    op = Op(definition(getattr(layer, method), title, layout, signature(output)), None)
    op.__name__ = typename(layer)
    operands = list(given.values())
    traced = recording.step(op, operands, {}, [*results, *arrays(operands)])
    for x, afterwards in zip(operands, traced[len(results) :], strict=True):
        if x.array.flags.writeable:
            x.overwrite(afterwards)
    outputs = (linked(y, operands) for y in traced)
    return mapped(lambda _: next(outputs), output)


def linked(result: Traced, operands: list[Traced]) -> Traced:
    """Return a result as what it is: an operand, a view of one, or an array of its own."""
    for x in operands:
        if result.array is x.array:
            return x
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


def definition(
    forward: Callable[[Any], Any], title: str, layout: Any, expected: object
) -> Callable[..., Result]:
    def run(*operands: Array) -> Result:
        copies = [converted(x) for x in operands]
        try:
            output = forward(mapped(copies.__getitem__, layout))
        except Exception as error:
            error.add_note(f"in {title}")
            raise
        if signature(output) != expected:
            raise Irregular(f"the shape of the output of {title} depends on the data")
        return (*map(converted, leaves(output)), *copies), None

    return run
