"""The transposed convolution, which is the convolution with its two passes exchanged."""

from thnn._typing import Shape
from thnn._windows import reach
from thnn.ops._convolution import Geometry, spread
from thnn.ops._copying import cast, real
from thnn.ops._op import composite
from thnn.ops._rules import Integers, Values
from thnn.ops._settings import per_axis, require, require_counts, require_shape, spatial_rank

__all__ = ["transposed_convolution"]


def spread_shape(data: Shape, weight: Shape, geometry: Geometry, adj: Integers) -> Shape:
    extra = per_axis("adj", adj, len(data) - 2, 0)
    fits = all(a < s for a, s in zip(extra, geometry.stride, strict=True))
    require(fits, "adj", adj, f"less than the stride, {geometry.stride}")
    axes = zip(data[2:], weight[2:], *geometry[:3], extra, strict=True)
    sizes = [(n - 1) * s - 2 * p + reach(k, d) + a for n, k, s, p, d, a in axes]
    require(min(sizes) > 0, "pad", geometry.pad, "less than would crop the whole result")
    return (data[0], weight[1] * geometry.groups, *sizes)


def transposed_convolution_shape(
    data: Shape,
    weight: Shape,
    bias: Shape | None,
    *,
    adj: Integers,
    num_group: int,
    **settings: Integers,
) -> Shape:
    rank = spatial_rank("data", data)
    require_counts(num_group=num_group)
    if len(weight) != len(data) or 0 in weight or weight[0] != data[1] or data[1] % num_group:
        raise ValueError(
            f"weight has shape {weight}, expected (C, F / num_group, ...) for data of shape "
            f"{data}, where num_group is {num_group} and divides C"
        )
    require_shape("bias", bias, (weight[1] * num_group,))
    return spread_shape(data, weight, Geometry.of(rank, num_group=num_group, **settings), adj)


@composite(shape=transposed_convolution_shape)
def transposed_convolution(
    data: Values,
    weight: Values,
    bias: Values = None,
    *,
    stride: Integers = (),
    dilate: Integers = (),
    pad: Integers = (),
    adj: Integers = (),
    num_group: int = 1,
) -> Values:
    """The adjoint of `convolution` with the same weight and settings, plus `bias`.

    `data` is `(N, C, *sizes)`, `weight` is `(C, F / num_group, *kernel)` and `bias` is `(F,)`. Each
    output length is `(n - 1) * stride - 2 * pad + dilate * (k - 1) + 1 + adj`, where `adj` is less
    than the stride.
    """
    x, geometry = real(data), Geometry.of(data.ndim - 2, stride, dilate, pad, num_group)
    shape = spread_shape(x.shape, weight.shape, geometry, adj)
    return spread(x, cast(weight, x.dtype), cast(bias, x.dtype), shape=shape, geometry=geometry)
