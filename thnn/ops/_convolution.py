"""Convolutions. Images are channels-first, no kernel is flipped, and all padding is zeros."""

from typing import NamedTuple

from thnn import backend
from thnn._memory import empty, zeros
from thnn._typing import Array, Shape
from thnn._windows import Windows, reach
from thnn.backend._inner import private_Layer_updateOutput
from thnn.ops._copying import cast, real
from thnn.ops._op import Backward, adding, composite, gradient_of, inner
from thnn.ops._routine import fill
from thnn.ops._rules import Integers, Values
from thnn.ops._settings import per_axis, remembered, require_counts, require_shape, spatial_rank
from thnn.ops._views import channel_sums, fit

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


# The three passes are linear in each of two arrays, and have each other as their gradients.


@inner(native=True)
def convolved(
    x: Array, weight: Array, bias: Array | None = None, *, shape: Shape, geometry: Geometry
) -> Array:
    return fill(shape, x, backend.Convolution_updateOutput, weight, bias, *geometry)


@inner(native=True)
def spread(
    y: Array, weight: Array, bias: Array | None = None, *, shape: Shape, geometry: Geometry
) -> Array:
    x = empty(shape, y.dtype)
    private_Layer_updateOutput(y, x, weight, None, bias, None, None, *geometry, True)
    return x


@inner(native=True)
def correlated(x: Array, y: Array, *, shape: Shape, geometry: Geometry) -> Array:
    weight = zeros(shape, x.dtype)
    correlate(weight, x, y, shape=shape, geometry=geometry)
    return weight


@adding(correlated)
def correlate(total: Array, x: Array, y: Array, *, shape: Shape, geometry: Geometry) -> None:
    backend.Convolution_accGradParameters(x, y, total, None, *geometry, 1.0)


@gradient_of(convolved)
def _(y: Values, x: Values, w: Values, b: Values, *, shape: Shape, geometry: Geometry) -> Backward:
    return lambda dy: (
        lambda: spread(dy, w, None, shape=x.shape, geometry=geometry),
        lambda: correlated(x, dy, shape=w.shape, geometry=geometry),
        lambda: channel_sums(dy),
    )


@gradient_of(spread)
def _(x: Values, y: Values, w: Values, b: Values, *, shape: Shape, geometry: Geometry) -> Backward:
    return lambda dx: (
        lambda: convolved(dx, w, None, shape=y.shape, geometry=geometry),
        lambda: correlated(dx, y, shape=w.shape, geometry=geometry),
        lambda: channel_sums(dx),
    )


@gradient_of(correlated)
def _(w: Values, x: Values, y: Values, *, shape: Shape, geometry: Geometry) -> Backward:
    return lambda dw: (
        lambda: spread(y, dw, None, shape=x.shape, geometry=geometry),
        lambda: convolved(x, dw, None, shape=y.shape, geometry=geometry),
    )


def convolve(data: Values, weight: Values, bias: Values, geometry: Geometry) -> Values:
    x, shape = real(data), checked_output_shape(geometry, data.shape, weight.shape)
    return convolved(x, cast(weight, x.dtype), cast(bias, x.dtype), shape=shape, geometry=geometry)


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


@composite(shape=convolution_shape)
def convolution(
    data: Values,
    weight: Values,
    bias: Values = None,
    *,
    stride: Integers = (),
    dilate: Integers = (),
    pad: Integers = (),
    num_group: int = 1,
) -> Values:
    """Convolve `data`, of shape `(N, C, *sizes)`, over 1 to 3 axes, without flipping the kernel.

    `weight` is `(F, C / num_group, *kernel)` and `bias` is `(F,)`. Each setting is a tuple with an
    entry for each axis, or one int for all. Empty tuples mean a stride and dilation of 1 and no
    padding. Each output length is `(n + 2 * pad - dilate * (k - 1) - 1) // stride + 1`.
    """
    geometry = checked_geometry(data.ndim - 2, stride, dilate, pad, num_group)
    return convolve(data, weight, bias, geometry)


def conv2d(image: Values, kernel: Values, pad: Integers) -> Values:
    return convolve(image, kernel, None, Geometry(pad=per_axis("pad", pad, 2, 0)))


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


@composite(shape=conv2d_shape)
def conv2d_shrinking(image: Values, kernel: Values) -> Values:
    """Convolve `(N, C, H, W)` with `(F, C, KH, KW)`, unpadded: `H - KH + 1` by `W - KW + 1`."""
    return conv2d(image, kernel, 0)


@composite(shape=conv2d_padded_shape)
def conv2d_padded(image: Values, kernel: Values) -> Values:
    """Convolve `(N, C, H, W)` with `(F, C, KH, KW)` wherever they overlap.

    The result is `H + KH - 1` by `W + KW - 1`.
    """
    return conv2d(image, kernel, overhang(kernel.shape))


@composite(shape=conv2d_shape)
def conv2d_custom_padded(image: Values, kernel: Values, *, pad: Integers) -> Values:
    """Convolve `(N, C, H, W)` with `(F, C, KH, KW)`, with `pad=(PH, PW)` zeros on both sides.

    The result is `H + 2 * PH - KH + 1` by `W + 2 * PW - KW + 1`. The padding may exceed the kernel.
    """
    return conv2d(image, kernel, pad)


@composite(shape=conv2d_same_shape)
def conv2d_same(image: Values, kernel: Values) -> Values:
    """Convolve `(N, C, H, W)` with `(F, C, KH, KW)`, giving `H` by `W`.

    The window is not centred: the image gets `KH - 1` rows of zeros below, and `KW - 1` columns on
    the right.
    """
    (N, C, H, W), (below, right) = image.shape, overhang(kernel.shape)
    return conv2d(fit(image, (N, C, H + below, W + right)), kernel, 0)
