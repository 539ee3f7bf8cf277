"""Resize, which finds each output's place on each axis of the input."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thnn import ops
from thnn._typing import Array
from thnn.onnx._import._elementwise import cast
from thnn.onnx._import._registry import Values, anything, is_float, listed, reads
from thnn.ops._inner import distinct_axes

# Of outputs `o`, given the input's length `n`, and the output's before rounding, `m`, and after.
PLACES: dict[str, Callable[[Array, int, float, int], Any]] = {
    "asymmetric": lambda o, n, m, _: o * n / m,
    "half_pixel": lambda o, n, m, _: (o + 0.5) * n / m - 0.5,
    "half_pixel_symmetric": lambda o, n, m, size: (o + 0.5 + (m - size) / 2) * n / m - 0.5,
    "pytorch_half_pixel": lambda o, n, m, size: ((o + 0.5) * n / m - 0.5) * (size > 1),
    "tf_half_pixel_for_nn": lambda o, n, m, _: (o + 0.5) * n / m,
    "align_corners": lambda o, n, m, size: o * (n - 1) / max(size - 1, 1),
}
NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
FITS = {"stretch": None, "not_larger": min, "not_smaller": max}


def places_on_axis(rule: str, n: int, m: float, size: int) -> Array:
    places: Array = PLACES[rule](np.arange(size), n, m, size).clip(0, n - 1)
    return places


@reads(
    "Resize",
    "scales sizes",
    mode=("nearest", "linear"),
    coordinate_transformation_mode=PLACES.keys(),
    nearest_mode=NEAREST.keys(),
    keep_aspect_ratio_policy=FITS.keys(),
    antialias=(0,),
    **dict.fromkeys(("cubic_coeff_a", "exclude_outside", "extrapolation_value"), anything),
)
def resize(
    x: Values, roi: Any = None, scales: Any = None, sizes: Any = None, *, axes: Any = None,
    mode: str = "nearest", coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor", keep_aspect_ratio_policy: str = "stretch",
) -> Values:  # fmt: skip
    axes = distinct_axes(axes, x.ndim)
    lengths, exact = [x.shape[axis] for axis in axes], listed(sizes)
    if not exact:  # exporters mean the product as float32 has it
        exact = [float(np.float32(n * s)) for n, s in zip(lengths, listed(scales), strict=True)]
        sizes = map(math.floor, exact)
    elif fit := FITS[keep_aspect_ratio_policy]:
        scale = fit(m / n for m, n in zip(exact, lengths, strict=True))
        exact = [n * scale for n in lengths]
        sizes = (math.floor(m + 0.5) for m in exact)
    places = [np.arange(n, dtype=float) for n in x.shape]
    for axis, n, m, size in zip(axes, lengths, exact, sizes, strict=True):
        places[axis] = places_on_axis(coordinate_transformation_mode, n, m, size)
    if mode == "nearest":
        places = [NEAREST[nearest_mode](each) for each in places]
    return interpolated(x, places)


def interpolated(x: Values, places: list[Array]) -> Values:
    shape = tuple(map(len, places))

    def lie_at(rule: Callable[[int, int], Array]) -> bool:
        return all(
            np.allclose(p, rule(n, len(p)), 0, 1e-9) for p, n in zip(places, x.shape, strict=True)
        )

    if is_float(x) and 3 <= x.ndim <= 5 and shape[:2] == x.shape[:2] and x.size and all(shape):
        scale = shape[-1] // x.shape[-1]
        whole = shape[2:] == tuple(n * scale for n in x.shape[2:])
        if whole and lie_at(lambda n, m: np.arange(m) * n // m):
            return ops.upsample_nearest(x, scale=scale)
        for name in "half_pixel", "align_corners":
            if lie_at(lambda n, m, name=name: places_on_axis(name, n, m, m)):  # type: ignore[misc]
                return ops.upsample_linear(x, size=shape[2:], align_corners=name == "align_corners")

    y = x
    for axis, each in enumerate(places):
        if np.array_equal(each, np.arange(x.shape[axis])):
            continue
        low, high = (rounded(each).astype(np.int64) for rounded in (np.floor, np.ceil))
        share = (each - low).reshape(-1, *[1] * (x.ndim - 1 - axis))
        share = share.astype(x.dtype if is_float(x) else float)
        below = ops.take(y, low, axis=axis)
        y = below * (1 - share) + ops.take(y, high, axis=axis) * share if share.any() else below
    return cast(y, to=x.dtype)
