"""Convolutions. Images are channels-first, no kernel is flipped, and all padding is zeros."""

from typing import Any, NamedTuple

from thnn import backend
from thnn._memory import zeros
from thnn._typing import Array, Shape
from thnn._windows import Windows, reach
from thnn.ops._op import Result, op
from thnn.ops._routine import fill, fit, floating, gradient, like, together
from thnn.ops._rules import Integers
from thnn.ops._settings import per_axis, remembered, require_counts, require_shape, spatial_rank

__all__ = [
    "conv2d_custom_padded",
    "conv2d_padded",
    "conv2d_same",
    "conv2d_shrinking",
    "convolution",
]


class Geometry(NamedTuple):
    """The settings of `backend.Convolution_*`, in their order."""

    stride: Shape = (1, 1)
    pad: Shape = (0, 0)
    dilate: Shape = (1, 1)
    groups: int = 1

    @classmethod
    def of(
        cls, rank: int, stride: Integers, dilate: Integers, pad: Integers, num_group: int
    ) -> "Geometry":
        return cls(
            per_axis("stride", stride, rank, 1),
            per_axis("pad", pad, rank, 0),
            per_axis("dilate", dilate, rank, 1),
            num_group,
        )

    def output_shape(self, data: Shape, weight: Shape) -> Shape:
        axes = zip(data[2:], weight[2:], self.stride, self.pad, self.dilate, strict=True)
        sizes = [Windows(n, reach(k, d), s, p).number for n, k, s, p, d in axes]
        if min(sizes) < 1:
            raise ValueError(
                f"a kernel of {weight[2:]} dilated by {self.dilate} does not fit in an input of "
                f"{data[2:]} padded by {self.pad}"
            )
        return (data[0], weight[0], *sizes)


checked_geometry, checked_output_shape = remembered(Geometry.of), remembered(Geometry.output_shape)


def convolve(x: Array, weight: Array, bias: Array | None, geometry: Geometry) -> tuple[Array, Any]:
    """Return the result, and a backward pass that gives a thunk for each of the three arrays."""
    x = floating(x)
    weight, biased = like(x, weight), bias is not None
    shape = checked_output_shape(geometry, x.shape, weight.shape)
    y = fill(shape, x, backend.Convolution_updateOutput, weight, like(x, bias), *geometry)

    def to_data(dy: Array) -> Array:
        return gradient(backend.Convolution_updateGradInput, x, dy, weight, *geometry)

    def to_parameters(dy: Array) -> tuple[Array, Array | None]:
        dw, db = zeros(weight.shape, x.dtype), zeros(shape[1:2], x.dtype) if biased else None
        backend.Convolution_accGradParameters(x, dy, dw, db, *geometry, 1.0)
        return dw, db

    return y, lambda dy: (lambda: to_data(dy), *together(lambda: to_parameters(dy)))


def convolution_shape(
    data: Shape, weight: Shape, bias: Shape | None, *, num_group: int, **settings: Integers
) -> Shape:
    rank = spatial_rank("data", data)
    require_counts(num_group=num_group)
    if len(weight) != len(data) or 0 in weight:
        raise ValueError(f"weight has shape {weight}, expected {len(data)} axes, none empty")
    if weight[1] * num_group != data[1] or weight[0] % num_group:
        raise ValueError(
            f"weight has shape {weight}, expected (F, {data[1]} / num_group, ...) for data of "
            f"shape {data}, where num_group is {num_group} and divides F"
        )
    require_shape("bias", bias, weight[:1])
    return Geometry.of(rank, num_group=num_group, **settings).output_shape(data, weight)


@op(shape=convolution_shape)
def convolution(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: Integers = (),
    dilate: Integers = (),
    pad: Integers = (),
    num_group: int = 1,
) -> Result:
    """Convolve `data`, of shape `(N, C, *sizes)`, over 1 to 3 axes, without flipping the kernel.

    `weight` is `(F, C / num_group, *kernel)` and `bias` is `(F,)`. Each setting is a tuple with an
    entry for each axis, or one int for all. Empty tuples mean a stride and dilation of 1 and no
    padding. Each output length is `(n + 2 * pad - dilate * (k - 1) - 1) // stride + 1`.
    """
    geometry = checked_geometry(data.ndim - 2, stride, dilate, pad, num_group)
    return convolve(data, weight, bias, geometry)


def conv2d(image: Array, kernel: Array, pad: Integers) -> tuple[Array, Any]:
    y, backward = convolve(image, kernel, None, Geometry(pad=per_axis("pad", pad, 2, 0)))
    return y, lambda dy: backward(dy)[:2]


def conv2d_shape(image: Shape, kernel: Shape, *, pad: Integers = 0) -> Shape:
    if len(image) != 4 or 0 in image[1:]:
        raise ValueError(f"image has shape {image}, expected (N, C, H, W), where only N may be 0")
    if len(kernel) != 4 or kernel[1] != image[1] or 0 in kernel:
        raise ValueError(f"kernel has shape {kernel}, expected (F, {image[1]}, KH, KW), none 0")
    return Geometry(pad=per_axis("pad", pad, 2, 0)).output_shape(image, kernel)


def overhang(kernel: Shape) -> Shape:
    return tuple(k - 1 for k in kernel[2:])


def conv2d_padded_shape(image: Shape, kernel: Shape) -> Shape:
    return conv2d_shape(image, kernel, pad=overhang(kernel))


def conv2d_same_shape(image: Shape, kernel: Shape) -> Shape:
    return conv2d_padded_shape(image, kernel)[:2] + image[2:]


@op(shape=conv2d_shape)
def conv2d_shrinking(image: Array, kernel: Array) -> Result:
    """Convolve `(N, C, H, W)` with `(F, C, KH, KW)`, unpadded: `H - KH + 1` by `W - KW + 1`."""
    return conv2d(image, kernel, 0)


@op(shape=conv2d_padded_shape)
def conv2d_padded(image: Array, kernel: Array) -> Result:
    """Convolve `(N, C, H, W)` with `(F, C, KH, KW)` wherever they overlap.

    The result is `H + KH - 1` by `W + KW - 1`.
    """
    return conv2d(image, kernel, overhang(kernel.shape))


@op(shape=conv2d_shape)
def conv2d_custom_padded(image: Array, kernel: Array, *, pad: Integers) -> Result:
    """Convolve `(N, C, H, W)` with `(F, C, KH, KW)`, with `pad=(PH, PW)` zeros on both sides.

    The result is `H + 2 * PH - KH + 1` by `W + 2 * PW - KW + 1`. The padding may exceed the kernel.
    """
    return conv2d(image, kernel, pad)


@op(shape=conv2d_same_shape)
def conv2d_same(image: Array, kernel: Array) -> Result:
    """Convolve `(N, C, H, W)` with `(F, C, KH, KW)`, giving `H` by `W`.

    The window is not centred: the image gets `KH - 1` rows of zeros below, and `KW - 1` columns on
    the right.
    """
    shape = N, C, H, W = image.shape
    below, right = overhang(kernel.shape)
    y, gradients = conv2d(fit(image, (N, C, H + below, W + right)), kernel, 0)

    def backward(dy: Array) -> tuple[Any, Any]:
        to_padded, to_kernel = gradients(dy)
        return lambda: fit(to_padded(), shape), to_kernel

    return y, backward
