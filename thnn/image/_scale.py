"""Resizing with Torch's numbers.

Models were trained on them, so positions and sums are float32 wherever Torch's are.
"""

import re
from collections.abc import Callable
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
    stored,
    whole,
)


def positions(count: int, span: int, steps: int) -> tuple[Array, Array]:
    """Return the pixel and the fraction at each of `count` multiples of `span / steps`."""
    step = np.float32(span) / np.float32(steps)
    fractions, pixels = np.modf(np.arange(count, dtype=np.float32) * step)
    return pixels.astype(np.intp), fractions


def corner_to_corner(old: int, new: int) -> tuple[Array, Array]:
    pixels, fractions = positions(new, old - 1, max(new - 1, 1))
    pixels[-1], fractions[-1] = old - 1, 0
    return pixels, fractions


def columns(image: Array, indices: Array) -> Array:
    return image.take(indices, -1, mode="clip")


def nearest(image: Array, width: int) -> Array:
    return columns(image, positions(width, image.shape[-1], width)[0])


def averaged(image: Array, width: int) -> Array:
    """Give each new pixel the mean of the stretch that it covers."""
    pixels, fractions = positions(width + 1, image.shape[-1], width)
    first, last = pixels[:-1], pixels[1:]
    total, area = np.zeros((*image.shape[:-1], width), np.float32), np.zeros(width, np.float32)
    for offset in range((last - first).max() + 1):
        at = first + offset
        share = np.where(at == last, fractions[1:], at < last) if offset else 1 - fractions[:-1]
        share[at >= image.shape[-1]] = 0
        total += share * reals(columns(image, np.minimum(at, last)))
        area += share
    return stored(total / area, image)


def linear(image: Array, width: int) -> Array:
    if width < image.shape[-1]:
        return averaged(image, width)
    at, t = corner_to_corner(image.shape[-1], width)
    left, right = reals(columns(image, at)), columns(image, at + 1)
    return stored((1 - t) * left + t * right, image)


def cubic(image: Array, width: int) -> Array:
    """Follow a Catmull-Rom spline, with the image continued in a straight line at each end."""
    at, t = corner_to_corner(image.shape[-1], width)
    a, b, c, d = (reals(columns(image, at + offset)) for offset in range(-1, 3))
    a = np.where(at > 0, a, 2 * b - c)
    d = np.where(at + 2 < image.shape[-1], d, 2 * c - b)
    slope = c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))
    return stored(b + t.astype(np.float64) / 2 * slope, image)


MODES: dict[str, Callable[[Array, int], Array]] = {
    "bilinear": linear,
    "bicubic": cubic,
    "simple": nearest,
}


def sides(size: float | str, width: int, height: int) -> tuple[float, float]:
    """Return the width and height that a size asks of an image."""
    number = r"(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)"
    text = str(size).strip()
    if found := re.fullmatch(r"(\d+)x(\d+)", text):
        return int(found[1]), int(found[2])
    if found := re.fullmatch(number, text):
        new, old = float(found[1]), max(width, height)
    elif found := re.fullmatch(rf"\^{number}", text):
        new, old = int(float(found[1])), min(width, height)
    elif found := re.fullmatch(rf"\*{number}(?:/([1-9]\d*))?", text):
        new, old = float(found[1]), int(found[2] or 1)
    else:
        raise ValueError(f'size is {size!r}, expected such as 64, "^64", "64x48", "*2" or "*2/3"')
    return width * new / old, height * new / old


@lua_call
def scale(
    src: Any,
    width: Any = None,
    height: Any = None,
    mode: str = "bilinear",
    *,
    size: float | str | None = None,
    dst: Destination = None,
) -> Array:
    """Resize, as `scale(src, width, height, mode)`, `(src, size, mode)` or `(dst, src, mode)`.

    A size is the longer side, or "^N" for the shorter, "WxH", or a factor "*F" or "*N/D". The mode
    "bilinear" averages areas where it shrinks, and aligns corners where it enlarges. The others are
    "bicubic" and "simple".
    """
    image = picture(src)
    if dst is not None and height is None and size is None:
        mode = width or mode
        height, width = picture(dst, "dst").shape[-2:]
    elif height is None or isinstance(height, str):
        mode = height or mode
        width, height = sides(width if size is None else size, image.shape[-1], image.shape[-2])
    require_choice("mode", mode, MODES)
    result = image
    for length in whole("width", width, 0), whole("height", height, 0):
        if length != result.shape[-1]:
            result = MODES[mode](result, max(length, 1))
        result = result.swapaxes(-1, -2)
    return deliver(result.copy(), dst)
