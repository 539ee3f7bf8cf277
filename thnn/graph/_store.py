"""A program's arrays by name, and their `.npz` files."""

import itertools
import math
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from thnn._arrays import zeros
from thnn._typing import Array, Shape
from thnn.graph._form import Value
from thnn.ops._inner import as_operand


def fitting(name: str, given: Any, shape: Shape) -> Array:
    """Return `given` as an array of real numbers, which must have this shape."""
    if given is None:
        raise TypeError(f"{name} is None, expected an array")
    try:
        array = np.asarray(as_operand(given))
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, expected {shape}")
    return array


class Store(dict[str, Array]):
    """Views of one flat array. Assigning to a name copies into its view, so none comes loose."""

    def __init__(self, values: Sequence[Value], dtype: np.dtype[Any]) -> None:
        bounds = [0, *itertools.accumulate(math.prod(value.shape) for value in values)]
        self.flat = zeros(bounds[-1], dtype)
        super().__init__(
            (value.name, self.flat[start:end].reshape(value.shape))
            for value, (start, end) in zip(values, itertools.pairwise(bounds), strict=True)
        )

    def __setitem__(self, name: str, array: Any) -> None:
        self.update({name: array})

    def update(self, *others: Any, **named: Any) -> None:
        """Check every array, and then copy them all."""
        checked = {}
        for name, given in dict(*others, **named).items():
            array = fitting(name, given, self[name].shape)
            shared = array is not self[name] and np.may_share_memory(array, self.flat)
            checked[name] = array.copy() if shared else array
        for name, array in checked.items():
            self[name][...] = array

    def __ior__(self, other: Any) -> Self:  # type: ignore[override,misc]
        self.update(other)
        return self

    def _fixed(self, *_: Any) -> NoReturn:
        raise TypeError("a program's names are fixed; only the arrays' values can change")

    __delitem__ = clear = pop = popitem = setdefault = _fixed

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy belongs to no program, and so is a plain dict."""
        return dict, (dict(self),)


def read_npz(path: str | os.PathLike[str]) -> dict[str, Array]:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                return dict(archive)
        except (EOFError, NotImplementedError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{os.fspath(path)}: is not a sound .npz file: {error}") from None
