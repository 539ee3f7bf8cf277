"""The layers of nnx that change the size of images."""

import math
from typing import Any

import numpy as np

from thnn import ops
from thnn.nn._inner import default, misfit, typename
from thnn.t7.legacy._bases import InOps

MODES = "simple", "average", "bilinear"


class Resampling(InOps):
    """Its images have their rows along the axis `yDim`, and their columns along the next."""

    yDim, xDim = 1, 2

    def __init__(self, yDim: int | None, xDim: int | None) -> None:
        super().__init__()
        self.yDim = self._count("yDim", default(yDim, 1), least=0)
        self.xDim = self._count("xDim", default(xDim, 2))
        if self.xDim != self.yDim + 1:
            raise ValueError(f"{typename(self)}: xDim is {self.xDim}, expected yDim + 1")
        self.inputSize = self.outputSize = (0, 0, 0, 0)  # Lua writes into these

    def _sizes(self, input: Any) -> tuple[int, int]:
        if input.ndim <= self.xDim or 0 in input.shape[self.yDim : self.xDim + 1]:
            raise misfit(self, "input", input.shape, f"pixels on axes {self.yDim} and {self.xDim}")
        return input.shape[self.yDim], input.shape[self.xDim]

    def _picked(self, input: Any, rows: Any, columns: Any) -> Any:
        return ops.take(ops.take(input, columns, axis=self.xDim), rows, axis=self.yDim)


class SpatialUpSampling(Resampling):
    """Repeats each pixel `dW` times across and `dH` times down."""

    def __init__(self, dW: int, dH: int, yDim: int | None = 1, xDim: int | None = 2) -> None:
        super().__init__(yDim, xDim)
        self.dW, self.dH = self._count("dW", dW), self._count("dH", dH)

    def _compute(self, input: Any, *parameters: Any) -> Any:
        rows, columns = map(np.arange, self._sizes(input))
        return self._picked(input, rows.repeat(self.dH), columns.repeat(self.dW))


class SpatialReSamplingEx(Resampling):
    """Resizes to `owidth` and `oheight`, or else by the ratios `rwidth` and `rheight`.

    "bilinear" aligns the corners. The other modes go by a whole factor: they enlarge by repeating
    pixels, and shrink to the first of each block ("simple") or to its mean ("average").
    """

    rwidth: Any = None
    rheight: Any = None
    owidth: int | None = None
    oheight: int | None = None

    def __init__(
        self,
        rwidth: float | None = None,
        rheight: float | None = None,
        owidth: int | None = None,
        oheight: int | None = None,
        mode: str | None = "simple",
        yDim: int | None = 1,
        xDim: int | None = 2,
    ) -> None:
        super().__init__(yDim, xDim)
        for axis, ratio, size in ("width", rwidth, owidth), ("height", rheight, oheight):
            if size is not None:
                setattr(self, f"o{axis}", self._count(f"o{axis}", size))
            elif ratio is not None:
                setattr(self, f"r{axis}", self._real(f"r{axis}", ratio))
            else:
                raise TypeError(f"{typename(self)}: give o{axis} or r{axis}")
        self.mode = default(mode, "simple")
        if self.mode not in MODES:
            raise ValueError(f"{typename(self)}: mode is {mode!r}, expected one of {MODES}")

    def _for_lua(self) -> dict[str, Any]:
        return {"mode_c": MODES.index(self.mode)}

    def _compute(self, input: Any, *parameters: Any) -> Any:
        height, width = self._sizes(input)
        rows = self.oheight or math.floor(self.rheight * height + 0.5)
        columns = self.owidth or math.floor(self.rwidth * width + 0.5)
        grows = rows >= height
        if grows != (columns >= width) or min(rows, columns) < 1:
            raise ValueError(
                f"{typename(self)}: cannot resize {height}x{width} to {rows}x{columns}; "
                "both sides must shrink or neither, and keep a pixel"
            )
        down, across = np.arange(rows), np.arange(columns)
        if self.mode != "bilinear" and grows:
            return self._picked(input, down // -(-rows // height), across // -(-columns // width))
        block = height // rows, width // columns
        if self.mode == "simple":
            return self._picked(input, down * block[0], across * block[1])

        others = [axis for axis in range(input.ndim) if axis not in (self.yDim, self.xDim)]
        order = [*others, self.yDim, self.xDim]
        planes = input.transpose(*order).reshape(-1, 1, height, width)
        if self.mode == "bilinear":
            planes = ops.upsample_linear(planes, size=(rows, columns))
        else:
            covered = planes[..., : rows * block[0], : columns * block[1]]
            planes = ops.pooling(covered, kernel=block, stride=block, pool_type="avg")
        images = planes.reshape(*(input.shape[axis] for axis in others), rows, columns)
        return images.transpose(*np.argsort(order).tolist())
