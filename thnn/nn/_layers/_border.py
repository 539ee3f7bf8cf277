"""Padding of images and volumes. Negative padding crops."""

from typing import Any, ClassVar

import numpy as np

from thnn._typing import Array
from thnn.nn._core._component import default, typename
from thnn.nn._core._stage import Routines, Stage, fields, joined

__all__ = [
    "SpatialReflectionPadding",
    "SpatialReplicationPadding",
    "SpatialZeroPadding",
    "VolumetricReplicationPadding",
]


class Border(Stage):
    """A padding whose sides all default to the first."""

    # The fields, and what they are called in print.
    _sides: ClassVar[dict[str, str]]

    def __init__(self, *widths: int | None) -> None:
        super().__init__()
        for name, width in zip(self._sides, widths, strict=True):
            setattr(self, name, self._integer(name, default(width, widths[0])))

    def __repr__(self) -> str:
        sides = (f"{label}={getattr(self, name)}" for name, label in self._sides.items())
        return f"{typename(self)}({joined(sides, ', ')})"


class SpatialBorder(Border):
    """A padding of the left, right, top and bottom of `([N,] C, H, W)` images."""

    _sides: ClassVar = {"pad_l": "l", "pad_r": "r", "pad_t": "t", "pad_b": "b"}
    _settings = fields(" ".join(_sides))

    def __init__(
        self,
        pad_l: int,
        pad_r: int | None = None,
        pad_t: int | None = None,
        pad_b: int | None = None,
    ) -> None:
        super().__init__(pad_l, pad_r, pad_t, pad_b)


class SpatialReflectionPadding(SpatialBorder):
    """Pads images with their mirror image, without repeating the edge."""

    _routines = Routines("SpatialReflectionPadding")


class SpatialReplicationPadding(SpatialBorder):
    """Pads images by repeating the edge."""

    _routines = Routines("SpatialReplicationPadding")


class SpatialZeroPadding(SpatialBorder):
    """Pads images with zeros."""

    def _padded_shape(self, input: Array) -> tuple[int, ...]:
        self._check_rank(input, 3)
        left, right, top, bottom = self._settings
        if 0 in _inside(input, *(-side for side in self._settings)).shape[-2:]:
            raise ValueError(f"{self}: input has shape {input.shape}, of which nothing is left")
        *planes, height, width = input.shape
        return *planes, top + height + bottom, left + width + right

    def _forward(self, input: Array, output: Any) -> None:
        _embed(input, np.asarray(output.resize_(self._padded_shape(input))), *self._settings)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._check_gradient(gradOutput, self._padded_shape(input))
        crops = (-side for side in self._settings)
        _embed(gradOutput, np.asarray(gradInput.resize_(input.shape)), *crops)


def _inside(images: Array, *margins: int) -> Array:
    """View what is within the left, right, top and bottom margins. Negative ones count as 0."""
    left, right, top, bottom = (max(margin, 0) for margin in margins)
    return images[..., top : -bottom or None, left : -right or None]


def _embed(source: Array, target: Array, *margins: int) -> None:
    if max(margins) > 0:
        target.fill(0)
    _inside(target, *margins)[...] = _inside(source, *(-margin for margin in margins))


class VolumetricReplicationPadding(Border):
    """Pads `([N,] C, T, H, W)` volumes by repeating the edge."""

    _routines = Routines("VolumetricReplicationPadding")
    _sides: ClassVar = {f"p{s}": s for s in ("left", "right", "top", "bottom", "front", "back")}
    _settings = fields(" ".join(_sides))

    def __init__(
        self,
        pleft: int,
        pright: int | None = None,
        ptop: int | None = None,
        pbottom: int | None = None,
        pfront: int | None = None,
        pback: int | None = None,
    ) -> None:
        super().__init__(pleft, pright, ptop, pbottom, pfront, pback)
