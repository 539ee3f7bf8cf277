"""Cutting, mirroring, shifting and turning. Coordinates count from 0 at the top left."""

import math
from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.image._arguments import (
    Destination,
    deliver,
    lua_call,
    picture,
    reals,
    require_choice,
    require_finite,
    stored,
    whole,
)
from thnn.image._scale import scale

# How much of the spare width and height lies before the cut
PLACES = {"c": (0.5, 0.5), "tl": (0, 0), "tr": (1, 0), "bl": (0, 1), "br": (1, 1)}


@lua_call
def crop(
    src: Any,
    x1: Any = None,
    y1: Any = None,
    x2: Any = None,
    y2: Any = None,
    *,
    format: str | None = None,
    width: Any = None,
    height: Any = None,
    dst: Destination = None,
) -> Array:
    """Cut out a part, as `crop(src, x1, y1, x2, y2)` or `crop(src, format, width, height)`.

    `x2` and `y2` lie just outside it. A format is "c" for the centre, or a corner: "tl", "tr", "bl"
    or "br". The part is scaled to fit a `dst`, except that `crop(dst, src, x1, y1)` cuts its size.
    """
    image = picture(src)
    rows, columns = image.shape[-2:]
    if isinstance(x1, str):
        format, width, height = x1, y1 or width, x2 or height
    if format is not None:
        require_choice("format", format, PLACES)
        require_finite(width=width, height=height)
        x1, y1 = PLACES[format][0] * (columns - width), PLACES[format][1] * (rows - height)
    elif dst is not None and x2 is None and y2 is None:
        height, width = picture(dst, "dst").shape[-2:]
    else:
        require_finite(x1=x1, y1=y1, x2=x2, y2=y2)
        width, height = x2 - x1, y2 - y1
    x, y = whole("x1", x1), whole("y1", y1)
    width, height = whole("the width", width, 1), whole("the height", height, 1)
    if not (0 <= x <= columns - width and 0 <= y <= rows - height):
        raise ValueError(f"{width}x{height} at ({x}, {y}) is outside an image of {columns}x{rows}")
    part = image[..., y : y + height, x : x + width]
    return part.copy() if dst is None else scale(part, dst=dst)


@lua_call
def hflip(src: Any, *, dst: Destination = None) -> Array:
    """Swap left and right."""
    return deliver(picture(src)[..., ::-1].copy(), dst)


@lua_call
def vflip(src: Any, *, dst: Destination = None) -> Array:
    """Swap top and bottom."""
    return deliver(picture(src)[..., ::-1, :].copy(), dst)


def remaining(length: int, shift: int) -> slice:
    """Return where the pixels lie that a shift leaves in view."""
    return slice(max(shift, 0), max(length + shift, 0))


@lua_call
def translate(src: Any, x: float, y: float, *, dst: Destination = None) -> Array:
    """Move `x` pixels to the right and `y` down, and fill with 0."""
    image, x, y = picture(src), whole("x", x), whole("y", y)
    height, width = image.shape[-2:]
    result = np.zeros(image.shape, image.dtype)
    visible = image[..., remaining(height, -y), remaining(width, -x)]
    result[..., remaining(height, y), remaining(width, x)] = visible
    return deliver(result, dst)


def origins(image: Array, theta: float, turning: Any, shifting: Any) -> list[Array]:
    """Return the row and the column that each pixel of a turned image comes from.

    Torch's precision in each step decides which way a tie falls, as at an oblong's quarter turn.
    """
    angle = float(np.float32(theta))
    cos, sin = turning(math.cos(angle)), turning(math.sin(angle))
    middle, centre = ((n - 1) / 2 for n in image.shape[-2:])
    y = np.arange(image.shape[-2], dtype=turning)[:, np.newaxis] - middle
    x = np.arange(image.shape[-1], dtype=turning) - centre
    turned = (cos * y + sin * x, middle), (cos * x - sin * y, centre)
    return [(offset.astype(shifting) + axis).astype(np.float64) for offset, axis in turned]


def pixels_at(image: Array, rows: Array, columns: Array) -> Array:
    """Look up pixels. One beyond the edge is the nearest within."""
    height, width = image.shape[-2:]
    rows, columns = rows.clip(0, height - 1), columns.clip(0, width - 1)
    found: Array = image[..., rows.astype(np.intp), columns.astype(np.intp)]
    return found


def within(position: Array, length: int) -> Array:
    return (position > -0.5) & (position < length - 0.5)


@lua_call
def rotate(src: Any, theta: float, mode: str = "simple", *, dst: Destination = None) -> Array:
    """Turn anticlockwise by `theta` radians, and fill with 0. The mode may also be "bilinear"."""
    image = picture(src)
    require_choice("mode", mode, ("simple", "bilinear"))
    require_finite(theta=theta)
    if mode == "simple":
        y, x = origins(image, theta, np.float32, np.float32)
        result = pixels_at(image, y + 0.5, x + 0.5)
    else:
        values = reals(image)
        y, x = origins(image, theta, np.float64, values.dtype)
        (top, down), (left, right) = np.divmod(y, 1), np.divmod(x, 1)
        terms = (
            across * along * pixels_at(values, row, column)
            for row, along in ((top, 1 - down), (top + 1, down))
            for column, across in ((left, 1 - right), (left + 1, right))
        )
        result = stored(sum(terms, np.zeros(image.shape)), image)
    result[..., ~(within(y, image.shape[-2]) & within(x, image.shape[-1]))] = 0
    return deliver(np.ascontiguousarray(result), dst)
