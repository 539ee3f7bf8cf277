"""Indices and class labels, which Torch7 scripts also keep in floats, bytes and plain numbers."""

import numpy as np
from numpy.typing import ArrayLike

from thnn._typing import Array
from thnn.nn._core._component import Component, typename


def as_indices(owner: Component, name: str, given: ArrayLike, count: int | None = None) -> Array:
    """Return whole numbers of any dtype as int64. They must lie in `range(count)`, if given."""
    indices = values = np.asarray(given)
    if values.dtype != np.int64:
        if values.dtype.kind not in "biuf":
            raise TypeError(f"{typename(owner)}: {name} is {values.dtype}, expected whole numbers")
        with np.errstate(invalid="ignore"):
            indices = values.astype(np.int64)
        if (inexact := indices != values).any():
            found = values[inexact][0]
            raise IndexError(f"{typename(owner)}: {name} holds {found}, expected whole numbers")
    # Seen as unsigned, a negative index is too large.
    if count is not None and np.count_nonzero(outside := indices.view(np.uint64) >= count):
        found = indices[outside][0]
        raise IndexError(f"{typename(owner)}: {name} holds {found}, expected 0 to {count - 1}")
    return indices
