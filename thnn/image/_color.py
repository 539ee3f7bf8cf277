"""Colour spaces."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn._arrays import product
from thnn._typing import Array
from thnn.image._arguments import Destination, deliver, floating, lua_call, reals, stored

TO_YUV = (0.299, 0.587, 0.114), (-0.14713, -0.28886, 0.436), (0.615, -0.51499, -0.10001)
TO_RGB = (1, 0, 1.13983), (1, -0.39465, -0.5806), (1, 2.03211, 0)


def mixed(matrix: Sequence[Sequence[float]], image: Array) -> Array:
    """Return a plane for each row of weights. A fourth plane of the image is alpha, and ignored."""
    if image.ndim != 3 or len(image) not in (3, 4):
        raise ValueError(f"src has shape {image.shape}, expected (3, H, W) or (4, H, W)")
    planes = product(np.array(matrix, image.dtype), image[:3].reshape(3, -1))
    return planes.reshape(len(matrix), *image.shape[1:])


def converted(matrix: Sequence[Sequence[float]], src: Any) -> Array:
    image = floating(np.asarray(src))
    return np.concatenate([mixed(matrix, image), image[3:]])


@lua_call
def rgb2y(src: Any, *, dst: Destination = None) -> Array:
    """Return the luminance, as one plane."""
    image = np.asarray(src)
    luminance = mixed(TO_YUV[:1], reals(image).astype(np.float64, copy=False))
    return deliver(stored(luminance, image), dst)


@lua_call
def rgb2yuv(src: Any, *, dst: Destination = None) -> Array:
    """Convert RGB to YUV. Alpha is kept."""
    return deliver(converted(TO_YUV, src), dst)


@lua_call
def yuv2rgb(src: Any, *, dst: Destination = None) -> Array:
    """Convert YUV to RGB. Alpha is kept."""
    return deliver(converted(TO_RGB, src), dst)
