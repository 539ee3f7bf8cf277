"""Convolution, and kernels for it."""

from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.image._arguments import (
    Destination,
    deliver,
    floating,
    lua_call,
    picture,
    require_choice,
    whole,
)


@lua_call
def convolve(src: Any, kernel: Any, mode: str = "valid", *, dst: Destination = None) -> Array:
    """Convolve with a kernel, which is flipped. The mode may also be "full" or "same".

    A kernel of (h, w) serves all planes, one of (C, h, w) has a part for each, and one of
    (F, C, h, w) sums over them to make F planes.
    """
    image = floating(picture(src))
    kernel = np.asarray(kernel, image.dtype)
    require_choice("mode", mode, ("valid", "full", "same"))
    planes = image.reshape(-1, *image.shape[-2:])
    count = len(planes)
    if kernel.ndim not in (2, 3, 4) or kernel.shape[-3:-2] not in ((), (count,)) or not kernel.size:
        raise ValueError(
            f"kernel has shape {kernel.shape}, expected (h, w), ({count}, h, w) or "
            f"(F, {count}, h, w), not empty"
        )
    height, width = kernel.shape[-2:]
    if mode == "valid" and (height > image.shape[-2] or width > image.shape[-1]):
        raise ValueError(f"a kernel of {kernel.shape} does not fit in an image of {image.shape}")
    groups = 1 if kernel.ndim == 4 else count
    if kernel.ndim < 4:
        kernel = np.broadcast_to(kernel, (count, height, width))[:, np.newaxis]
    pad = {"valid": (0, 0), "full": (height - 1, width - 1), "same": (height // 2, width // 2)}
    weight = kernel[..., ::-1, ::-1]
    result = ops.convolution(planes[np.newaxis], weight, pad=pad[mode], num_group=groups)[0]
    if mode == "same":  # an even kernel leaves one too many
        result = np.ascontiguousarray(result[:, : image.shape[-2], : image.shape[-1]])
    return deliver(result[0] if image.ndim == 2 and len(result) == 1 else result, dst)


def bell(size: int, sigma: float, mean: float) -> Array:
    """Return a Gaussian whose peak is 1. `sigma` and `mean` are fractions of its size."""
    if not sigma:
        raise ValueError("sigma is 0, expected a fraction of the size")
    return np.exp(-0.5 * (((np.arange(size) + 0.5) / size - mean) / sigma) ** 2)


def shape_of(tensor: Array, ndim: int) -> tuple[int, ...]:
    if len(shape := np.shape(tensor)) != ndim:
        raise ValueError(f"tensor has shape {shape}, expected {ndim} axes")
    return shape


@lua_call
def gaussian(
    size: int = 3,
    sigma: float = 0.25,
    amplitude: float = 1,
    normalize: bool = False,
    width: int | None = None,
    height: int | None = None,
    sigma_horz: float | None = None,
    sigma_vert: float | None = None,
    mean_horz: float = 0.5,
    mean_vert: float = 0.5,
    tensor: Array | None = None,
) -> Array:
    """Return a Gaussian kernel, or fill `tensor` with one.

    Sigmas and means are fractions of its sides. Its peak is `amplitude`, unless `normalize` makes
    its sum 1.
    """
    if tensor is not None:
        height, width = shape_of(tensor, 2)
    height = whole("height", size if height is None else height, 1)
    width = whole("width", size if width is None else width, 1)
    kernel = amplitude * np.outer(
        bell(height, sigma if sigma_vert is None else sigma_vert, mean_vert),
        bell(width, sigma if sigma_horz is None else sigma_horz, mean_horz),
    )
    return deliver(kernel / kernel.sum() if normalize else kernel, tensor, "tensor")


@lua_call
def gaussian1D(
    size: int = 3,
    sigma: float = 0.25,
    amplitude: float = 1,
    normalize: bool = False,
    mean: float = 0.5,
    tensor: Array | None = None,
) -> Array:
    """Return a Gaussian kernel of one axis, or fill `tensor` with one. See `gaussian`."""
    if tensor is not None:
        (size,) = shape_of(tensor, 1)
    kernel = amplitude * bell(whole("size", size, 1), sigma, mean)
    return deliver(kernel / kernel.sum() if normalize else kernel, tensor, "tensor")
