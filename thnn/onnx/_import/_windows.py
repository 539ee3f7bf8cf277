"""Convolution and pooling."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from thnn import ops
from thnn._typing import Array, Shape
from thnn._windows import Windows, reach
from thnn.onnx._import._registry import Limit, Values, reads
from thnn.ops._inner import in_shape, per_axis

LIMITS: dict[str, Limit] = {
    "auto_pad": ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
    "kernel_shape": lambda lengths: 1 <= len(lengths) <= 3,
}


class Axis(NamedTuple):
    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        return reach(self.kernel, self.dilation)

    def sharing(self, padding: int, auto_pad: str) -> "Axis":
        before = padding // 2 if auto_pad == "SAME_UPPER" else padding - padding // 2
        return self._replace(before=before, after=padding - before)

    def count(self, ceil_mode: int) -> int:
        """Return the number of windows. None starts in the padding at the end by rounding up."""
        slack = self.size + self.before + self.after - self.reach
        whole = slack // self.stride + 1
        spare = slack % self.stride and whole * self.stride < self.size + self.before
        return whole + bool(ceil_mode and spare)

    def taps(self, count: int) -> Array:
        """Return where the taps of each window lie."""
        starts = np.arange(count)[:, None] * self.stride - self.before
        return starts + np.arange(self.kernel) * self.dilation


def given_axes(x: Values, kernel: Any, strides: Any, dilations: Any, pads: Any) -> list[Axis]:
    rank = x.ndim - 2
    steps = per_axis("strides", strides, rank, 1), per_axis("dilations", dilations, rank, 1)
    pads = per_axis("pads", pads, 2 * rank, 0)
    columns = x.shape[2:], per_axis("the kernel", kernel, rank, 1), *steps, pads[:rank], pads[rank:]
    return [Axis(*each) for each in zip(*columns, strict=True)]


def sliding(axes: list[Axis], auto_pad: str) -> list[Axis]:
    if not auto_pad.startswith("SAME"):
        return axes
    return [a.sharing(max(a.reach - 1 - (a.size - 1) % a.stride, 0), auto_pad) for a in axes]


def steps_of(axes: list[Axis]) -> dict[str, Shape]:
    return {"stride": tuple(a.stride for a in axes), "dilate": tuple(a.dilation for a in axes)}


@reads("Conv", **LIMITS)
def convolution(
    x: Values, weight: Values, bias: Values = None, *, auto_pad: str = "NOTSET",
    dilations: Any = (), group: int = 1, pads: Any = (), strides: Any = (),
) -> Values:  # fmt: skip
    axes = sliding(given_axes(x, weight.shape[2:], strides, dilations, pads), auto_pad)
    even = tuple(min(a.before, a.after) for a in axes)
    rest = [(a.before - n, a.after - n) for a, n in zip(axes, even, strict=True)]
    x = ops.pad(x, widths=rest) if np.any(rest) else x
    return ops.convolution(x, weight, bias, pad=even, num_group=group, **steps_of(axes))


@reads("ConvTranspose", **LIMITS)
def transposed_convolution(
    x: Values, weight: Values, bias: Values = None, *, auto_pad: str = "NOTSET",
    dilations: Any = (), group: int = 1, pads: Any = (), strides: Any = (),
    output_padding: Any = (), output_shape: Any = (),
) -> Values:  # fmt: skip
    axes = given_axes(x, weight.shape[2:], strides, dilations, pads)
    extra = per_axis("output_padding", output_padding, len(axes), 0)
    full = [(a.size - 1) * a.stride + a.reach + more for a, more in zip(axes, extra, strict=True)]
    if output_shape or auto_pad.startswith("SAME"):
        sizes = output_shape[-len(axes) :] or [a.size * a.stride for a in axes]
        spare = [n - size for n, size in zip(full, sizes, strict=True)]
        axes = [
            a.sharing(n, auto_pad) if n > 0 else a._replace(before=0, after=n)
            for a, n in zip(axes, spare, strict=True)
        ]
    convolve = functools.partial(ops.transposed_convolution, num_group=group, **steps_of(axes))
    adj = [more + a.before - a.after for a, more in zip(axes, extra, strict=True)]
    if all(0 <= n < a.stride for a, n in zip(axes, adj, strict=True)):
        return convolve(x, weight, bias, pad=tuple(a.before for a in axes), adj=tuple(adj))
    widths = [(-a.before, more - a.after) for a, more in zip(axes, extra, strict=True)]
    y = ops.pad(convolve(x, weight), widths=widths)
    return y if bias is None else ops.add(y, in_shape(bias, (bias.size, *[1] * len(axes))))


def pooled(x: Values, axes: list[Axis], ceil_mode: int, **settings: Any) -> Values | None:
    """Return the result of `ops.pooling`, if that has the same windows."""
    if any(a.before != a.after or a.dilation > 1 or a.before >= a.kernel for a in axes):
        return None
    _, kernel, stride, _, pad, _ = zip(*axes, strict=True)
    for convention, ceil in ("valid", False), ("full", True):
        counts = [Windows(a.size, a.kernel, a.stride, a.before, ceil).number for a in axes]
        if counts == [a.count(ceil_mode) for a in axes]:
            settings["pooling_convention"] = convention
            return ops.pooling(x, kernel=kernel, stride=stride, pad=pad, **settings)
    return None


def margins(axes: list[Axis], ceil_mode: int) -> list[tuple[int, int]]:
    """Return the padding that the windows cover exactly."""
    ends = [(a.count(ceil_mode) - 1) * a.stride + a.reach - a.before - a.size for a in axes]
    return [(a.before, end) for a, end in zip(axes, ends, strict=True)]


@reads("MaxPool", **LIMITS)
def max_pool(
    x: Values, *, kernel_shape: Any, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    dilations: Any = (), pads: Any = (), strides: Any = (), storage_order: int = 0, outputs: int,
) -> Values:  # fmt: skip
    axes = sliding(given_axes(x, kernel_shape, strides, dilations, pads), auto_pad)
    if outputs == 1 and (y := pooled(x, axes, ceil_mode)) is not None:
        return y
    widths, sizes = margins(axes, ceil_mode), x.shape[2:]
    padded = ops.pad(x, widths=widths, value=-math.inf)
    if outputs == 1 and all(a.dilation == 1 for a in axes):
        return ops.pooling(padded, kernel=kernel_shape, stride=strides)
    y, found = ops.max_pool_with_indices(padded, kernel=kernel_shape, **steps_of(axes))
    area = math.prod(sizes)
    places = np.arange(area).reshape(sizes, order="F" if storage_order else "C")
    places = ops.pad(places, widths=widths, mode="edge").astype(np.int64).ravel()
    planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(axes))
    return y, ops.add(ops.take(places, found), planes * area)


@reads("AveragePool", **LIMITS)
def average_pool(
    x: Values, *, kernel_shape: Any, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    dilations: Any = (), pads: Any = (), strides: Any = (), count_include_pad: int = 0,
) -> Values:  # fmt: skip
    axes, counted = given_axes(x, kernel_shape, strides, dilations, pads), bool(count_include_pad)
    axes = sliding(axes, auto_pad)
    if (y := pooled(x, axes, ceil_mode, pool_type="avg", count_include_pad=counted)) is not None:
        return y

    def cells(a: Axis) -> Any:
        taps = a.taps(a.count(ceil_mode))
        # Only with dilation do ONNX's own tests count what a window overhangs by rounding up.
        after = a.after if all(each.dilation == 1 for each in axes) else a.after + a.stride
        return ((taps >= -a.before * counted) & (taps < a.size + after * counted)).sum(1)

    padded, ones = (
        ops.pad(x, widths=margins(axes, ceil_mode)),
        np.ones((x.shape[1], 1, *kernel_shape)),
    )
    sums = ops.convolution(padded, ones, num_group=x.shape[1], **steps_of(axes))
    return ops.divide(sums, functools.reduce(np.multiply.outer, map(cells, axes)).astype(x.dtype))


reads("GlobalAveragePool")(lambda x: ops.mean(x, axis=tuple(range(2, x.ndim)), keepdims=True))
reads("GlobalMaxPool")(lambda x: ops.pooling(x, global_pool=True))
