"""Upsampling of images and volumes."""

from collections.abc import Mapping
from typing import Any, ClassVar

from thnn._arrays import as_batch
from thnn._typing import Array
from thnn.nn._core._component import typename
from thnn.nn._core._stage import Routines, Stage, drop_batch_axis, joined

__all__ = ["SpatialUpSamplingBilinear", "SpatialUpSamplingNearest", "UpSampling"]

# By the number of spatial axes.
NEAREST = {2: Routines("SpatialUpSamplingNearest"), 3: Routines("VolumetricUpSamplingNearest")}
LINEAR = {2: Routines("SpatialUpSamplingBilinear"), 3: Routines("VolumetricUpSamplingTrilinear")}


class Enlarging(Stage):
    """An upsampling by a whole `scale_factor`, or to the size that a dict gives."""

    _least_ndim: ClassVar[int] = 3
    mode = "nearest"
    scale_factor: int | None = None
    odepth: int | None = None
    oheight: int | None = None
    owidth: int | None = None

    def __init__(self, params: int | Mapping[str, int]) -> None:
        super().__init__()
        if not isinstance(params, Mapping):
            self.scale_factor = self._count("the scale factor", params)
        elif self.mode == "nearest":
            raise ValueError(f"{typename(self)}: nearest upsampling needs a scale factor")
        elif set(params) - {"odepth"} != {"oheight", "owidth"}:
            raise ValueError(
                f"{typename(self)}: the size has the keys {list(params)}, "
                "expected oheight and owidth, and odepth for volumes"
            )
        else:
            vars(self).update({name: self._count(name, size) for name, size in params.items()})
        # Torch7 writes into these.
        self.inputSize = (0,) * (self._least_ndim + 1)
        self.outputSize = (0,) * (self._least_ndim + 1)

    def _rank(self, input: Array) -> int:
        self._check_rank(input, self._least_ndim)
        return 3 if input.ndim == 5 else 2

    def _size(self, input: Array, rank: int) -> tuple[Any, ...]:
        if self.scale_factor is not None:
            return tuple(length * self.scale_factor for length in input.shape[-rank:])
        if rank == 3 and self.odepth is None:
            raise ValueError(f"{typename(self)}: input of shape {input.shape} needs an odepth")
        return (self.odepth, self.oheight, self.owidth)[-rank:]

    def _forward(self, input: Array, output: Any) -> None:
        rank = self._rank(input)
        if self.mode == "nearest":
            NEAREST[rank].forward(input, output, self.scale_factor)
            return
        LINEAR[rank].forward(as_batch(input, 4), output, *self._size(input, rank))
        if input.ndim == 3:
            drop_batch_axis(output)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        rank = self._rank(input)
        if self.mode == "nearest":
            NEAREST[rank].backward(input, gradOutput, gradInput, self.scale_factor)
            return
        sizes = *as_batch(input, 4).shape, *self._size(input, rank)
        LINEAR[rank].backward(as_batch(gradOutput, 4), gradInput, *sizes)
        gradInput.resize_(input.shape)


class SpatialUpSamplingNearest(Enlarging):
    """Repeats each pixel of `([N,] C, H, W)` images `scale` times each way."""

    def __init__(self, scale: int) -> None:
        super().__init__(scale)


class SpatialUpSamplingBilinear(Enlarging):
    """Interpolates images by a factor or to `{"oheight": H, "owidth": W}`, corner on corner."""

    mode = "linear"

    def __repr__(self) -> str:
        return f"{typename(self)}({self.scale_factor or f'{self.oheight}, {self.owidth}'})"


class UpSampling(Enlarging):
    """Upsamples a batch of images or volumes. `mode` is "nearest" or "linear".

    `params` is a factor, or in linear mode a dict of `oheight`, `owidth` and perhaps `odepth`.
    """

    _least_ndim = 4

    def __init__(self, params: int | Mapping[str, int], mode: str | None = "nearest") -> None:
        if mode not in (None, "nearest", "linear", "bilinear", "trilinear"):
            raise ValueError(f"{typename(self)}: mode is {mode!r}, expected nearest or linear")
        self.mode = "nearest" if mode in (None, "nearest") else "linear"
        super().__init__(params)

    def __repr__(self) -> str:
        lengths = self.odepth, self.oheight, self.owidth
        size = f"{self.scale_factor}x" if self.scale_factor else joined(filter(None, lengths), "x")
        return f"{typename(self)}({size}, {self.mode})"
