"""Copying, converting and gathering arrays so that those that shared memory still do.

A Torch7 tensor was a view of a storage. Here an array's storage is the outermost array it views.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from thnn._arrays import zeros
from thnn._typing import Array


class Place(NamedTuple):
    """Where an array lies in a storage, counted in elements."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def view(self, storage: Array) -> Array:
        size = storage.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, storage.dtype, storage, self.offset * size, strides)

    def span(self) -> slice:
        """Return the range from the lowest element to the highest."""
        reach = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        below, above = sum(min(r, 0) for r in reach), sum(max(r, 0) for r in reach)
        return slice(self.offset + below, self.offset + above + 1)


def locate(array: Array) -> tuple[Array, Place]:
    """Return an array's storage and its place there. One that has none gets a copy as its own."""
    storage, outer = None, array
    while isinstance(outer, np.ndarray) and outer.dtype == array.dtype and outer.flags.aligned:
        if outer.flags.forc:
            storage = outer
        outer = outer.base  # type: ignore[assignment]
    if storage is None or not array.size:
        storage = array = array.copy()
    offset = (array.ctypes.data - storage.ctypes.data) // array.itemsize
    return storage, Place(offset, array.shape, tuple(s // array.itemsize for s in array.strides))


def copied(array: Array, dtype: np.dtype[Any], memo: dict[Any, Any]) -> Array:
    """Return `array` on a copy of its storage. `memo`, as in deepcopy, has the copies so far."""
    if id(array) not in memo:
        storage, place = locate(array)
        if id(storage) not in memo:
            order: Literal["C", "F"] = "C" if storage.flags.c_contiguous else "F"
            memo[id(storage)] = zeros(storage.size, dtype).reshape(storage.shape, order=order)
            memo[id(storage)][...] = storage
        memo.setdefault(id(array), place.view(memo[id(storage)]))
        memo.setdefault(id(memo), []).extend([array, storage])  # an id is unique only while alive
    copy: Array = memo[id(array)]
    return copy


class Shared:
    """Stands for an array in a module's state, to be pickled or deep-copied with its storage."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __deepcopy__(self, memo: dict[Any, Any]) -> Array:
        return copied(self.array, self.array.dtype, memo)

    def __reduce__(self) -> tuple[Any, ...]:
        storage, place = locate(self.array)
        view = place.view(storage)
        offset = place.offset * storage.itemsize
        return np.ndarray, (view.shape, view.dtype, storage, offset, view.strides)


def pack(arrays: Sequence[Array]) -> tuple[int, list[Place]]:
    """Plan one storage for all: their storages end to end, less the parts that none of them uses.

    Returns its size and each array's place in it.
    """
    located = [locate(array) for array in arrays]
    places = [place for _, place in located]
    tenants: dict[int, list[int]] = {}
    for index, (storage, _) in enumerate(located):
        tenants.setdefault(id(storage), []).append(index)

    size = 0
    for indices in tenants.values():
        used = np.zeros(located[indices[0]][0].size, bool)
        for index in indices:
            places[index].view(used)[...] = True
        unused = reached = 0
        for index in sorted(indices, key=lambda index: places[index].span().start):
            place, span = places[index], places[index].span()
            if arrays[index].size and not used[span].all():
                raise ValueError(f"getParameters: parameter {index} has gaps; give it a copy")
            unused, reached = unused + max(span.start - reached, 0), max(reached, span.stop)
            places[index] = place._replace(offset=size + place.offset - unused)
        size += int(np.count_nonzero(used))
    return size, places


def flatten(
    weights: Sequence[Array], gradients: Sequence[Array]
) -> tuple[Array, Array, dict[int, Array]]:
    """Copy parameters and gradients into two vectors that line up.

    Returns those, and by the id of each array given, the view that is to replace it.
    """
    dtype = weights[0].dtype if weights else np.dtype(np.float64)
    for index, (weight, gradient) in enumerate(zip(weights, gradients, strict=True)):
        if not isinstance(gradient, np.ndarray) or gradient.shape != weight.shape:
            raise ValueError(f"getParameters: parameter {index} has no gradient of its shape")
        if weight.dtype != dtype or gradient.dtype != dtype:
            raise TypeError(
                f"getParameters: parameter {index} or its gradient is not {dtype} like the first; "
                "call float() or double() on the whole model"
            )
    size, places = pack(weights)
    gradient_size, gradient_places = pack(gradients)
    pairs = {(a.offset, b.offset) for a, b in zip(places, gradient_places, strict=True)}
    one_to_one = len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
    if size != gradient_size or not one_to_one:
        raise ValueError(
            "getParameters: parameters and their gradients must be shared alike, "
            'as by share(other, "weight", "bias", "gradWeight", "gradBias")'
        )

    vectors, views = (zeros(size, dtype), zeros(size, dtype)), {}
    for vector, arrays in zip(vectors, (weights, gradients), strict=True):
        for array, place in zip(arrays, places, strict=True):
            views[id(array)] = place.view(vector)
            views[id(array)][...] = array
    return *vectors, views
