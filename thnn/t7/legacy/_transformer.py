"""The spatial transformer of stnbhwd. A point is `(y, x)`, from -1 to 1 between corner pixels."""

from typing import Any

import numpy as np

from thnn import backend, ops
from thnn._arrays import as_batch
from thnn._typing import Array, DType, Shape
from thnn.nn._inner import DTYPES, PairFormula, misfit
from thnn.t7.legacy._bases import InOps

ZERO_OUTSIDE = 0  # the routines' padding_mode


class AffineTransformMatrixGenerator(InOps):
    """Makes `([N,] 2, 3)` matrices of an angle, a scale and two shifts, or those of them in use.

    With none in use, the input is the six elements.
    """

    _work = ("rotationOutput", "scaleOutput")
    useRotation = useScale = useTranslation = False

    def __init__(
        self,
        useRotation: bool | None = False,
        useScale: bool | None = False,
        useTranslation: bool | None = False,
    ) -> None:
        super().__init__()
        self.useRotation = self._flag("useRotation", useRotation)
        self.useScale = self._flag("useScale", useScale)
        self.useTranslation = self._flag("useTranslation", useTranslation)
        self.fullMode = not (useRotation or useScale or useTranslation)

    def _compute(self, input: Any, *parameters: Any) -> Any:
        count = self.useRotation + self.useScale + 2 * self.useTranslation or 6
        if input.ndim not in (1, 2) or input.shape[-1] != count:
            raise misfit(self, "input", input.shape, f"([N,] {count})")
        if count == 6:
            return input.reshape(*input.shape[:-1], 2, 3)
        given, zero = (input[..., i : i + 1] for i in range(count)), ops.zeros_like(input[..., :1])
        angle = next(given) if self.useRotation else zero
        scale = next(given) if self.useScale else 1
        first, second = given if self.useTranslation else (zero, zero)
        cos, sin = scale * ops.cos(angle), scale * ops.sin(angle)
        elements = cos, -sin, cos * first - sin * second, sin, cos, sin * first + cos * second
        return ops.concatenate(*elements, dim=input.ndim - 1).reshape(*input.shape[:-1], 2, 3)


class AffineGridGeneratorBHWD(InOps):
    """Applies `([N,] 2, 3)` matrices to a regular grid, giving `([N,] height, width, 2)` points."""

    _work = ("baseGrid", "batchGrid")

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.height = self._count("height", height, least=2)
        self.width = self._count("width", width, least=2)

    def _grid(self, dtype: DType) -> Array:
        grid = np.ones((self.height, self.width, 3), dtype)
        grid[..., 0] = np.linspace(-1, 1, self.height)[:, None]
        grid[..., 1] = np.linspace(-1, 1, self.width)
        return grid

    def _for_lua(self) -> dict[str, Any]:
        grid = self._grid(DTYPES[self._type])
        return {"baseGrid": grid, "batchGrid": grid[None].copy()}

    def _compute(self, input: Any, *parameters: Any) -> Any:
        if input.ndim not in (2, 3) or input.shape[-2:] != (2, 3):
            raise misfit(self, "input", input.shape, "([N,] 2, 3)")
        points = ops.fully_connected(input, self._grid(input.dtype).reshape(-1, 3), flatten=False)
        by_point = points.transpose(0, 2, 1) if input.ndim == 3 else points.T
        return by_point.reshape(*input.shape[:-2], self.height, self.width, 2)


def planes_first(images: Array) -> Array:
    return as_batch(images, 4).transpose(0, 3, 1, 2)


def x_first(points: Array) -> Array:
    return as_batch(points, 4)[..., ::-1]


class BilinearSamplerBHWD(PairFormula):
    """Takes `([N,] H, W, C)` images and `([N,] oH, oW, 2)` points. Outside, an image is zero."""

    def _output_shape(self, input: Any) -> Shape:
        images, points = input
        fits = images.ndim == points.ndim and images.shape[:-3] == points.shape[:-3]
        if not fits or images.ndim not in (3, 4) or points.shape[-1] != 2:
            raise self._mismatch(input, "([N,] H, W, C) and ([N,] oH, oW, 2)")
        return *points.shape[:-1], images.shape[-1]

    def _evaluate(self, input: Any, output: Array) -> None:
        backend.SpatialGridSamplerBilinear_updateOutput(
            planes_first(input[0]), x_first(input[1]), planes_first(output), ZERO_OUTSIDE
        )

    def _differentiate(self, input: Any, gradOutput: Array, gradInput: Any) -> None:
        backend.SpatialGridSamplerBilinear_updateGradInput(
            planes_first(input[0]),
            planes_first(gradInput[0]),
            x_first(input[1]),
            x_first(gradInput[1]),
            planes_first(gradOutput),
            ZERO_OUTSIDE,
        )
