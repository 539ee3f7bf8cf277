"""Making any numbers fit to look at."""

import functools
from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.image._arguments import Destination, deliver, lua_call, whole


@lua_call
def minmax(
    tensor: Any,
    min: float | None = None,
    max: float | None = None,
    symm: bool = False,
    inplace: bool = False,
    saturate: bool = False,
    tensorOut: Destination = None,
) -> Array:
    """Map `min` to 0 and `max` to 1, in float64 unless the result goes to an array of yours.

    They default to the tensor's extremes, or with `symm` to its largest magnitude with either sign.
    `saturate` clips what lies beyond them.
    """
    values = np.asarray(tensor, np.float64)
    if min is None:
        min = -np.abs(values).max() if symm else values.min()
        if max is None and symm:
            max = -min
    if max is None:
        max = min if symm else values.max()  # given `symm` and only `min`, Torch just shifts
    result = (values - min) / (max - min or 1)
    if saturate:
        result = result.clip(0, 1)
    if inplace and tensorOut is None:
        return deliver(result, tensor, "tensor")
    return deliver(result, tensorOut, "tensorOut")


def grid(images: Array, padding: int, nrow: int) -> Array:
    """Lay images out in rows of `nrow`, on a ground of their largest value."""
    count, *planes, height, width = images.shape
    columns = min(nrow, count)
    rows = -(-count // columns)
    cells = np.full((*planes, rows, height + padding, columns, width + padding), images.max())
    inner = cells[..., padding // 2 :, :, padding // 2 :][..., :height, :, :width]
    for number, image in enumerate(images):
        inner[..., number // columns, :, number % columns, :] = image
    return cells.reshape(*planes, rows * (height + padding), -1)


@lua_call
def toDisplayTensor(
    input: Any,
    padding: int = 0,
    nrow: int = 6,
    scaleeach: bool = False,
    min: float | None = None,
    max: float | None = None,
    symmetric: bool = False,
    saturate: bool = True,
) -> Array:
    """Lay out a list or a batch of images as one, with `nrow` in a row, and apply `minmax`.

    (K, H, W) is K gray images, unless K is 1 or 3. `scaleeach` gives each image its own range.
    """
    images = np.asarray(input, np.float64)
    if isinstance(input, list | tuple) and images.ndim == 3:
        images = images[:, np.newaxis]
    is_coloured = images.shape[-3:-2] in ((1,), (3,))
    if not images.size or not (images.ndim in (2, 3) or (images.ndim == 4 and is_coloured)):
        raise ValueError(
            f"input has shape {images.shape}, expected (H, W), (K, H, W), (K, 1, H, W) or "
            "(K, 3, H, W), not empty"
        )
    layout = whole("padding", padding, 0), whole("nrow", nrow, 1)
    fit = functools.partial(minmax, min=min, max=max, symm=symmetric, saturate=saturate)
    if images.ndim == 2 or (images.ndim == 3 and is_coloured):
        return fit(images)
    if scaleeach:
        return grid(np.array([fit(image) for image in images]), *layout)
    return fit(grid(images, *layout))
