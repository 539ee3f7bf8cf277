"""Layers that work on the borders of images, or on the differences between neighbours."""

from typing import Any, ClassVar, Literal

import numpy as np

from thnn._typing import Array
from thnn.nn._inner import SpatialBorder, Stateless, Windowing, misfit, resized, typename


class ShaveImage(Windowing):
    """Crops `size` pixels from all four sides of `([N,] C, H, W)` images."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = self._count("size", size, least=0)

    def _window(self, array: Array) -> Array:
        if array.ndim not in (3, 4) or min(array.shape[-2:]) <= 2 * self.size:
            raise misfit(
                self, "input", array.shape, f"images of over {2 * self.size} pixels a side"
            )
        kept = slice(self.size, -self.size or None)
        return array[..., kept, kept]

    def __repr__(self) -> str:
        return f"{typename(self)}({self.size})"


class RepeatingBorder(SpatialBorder):
    """A padding with copies of the image's own rows and columns."""

    _mode: ClassVar[Literal["symmetric", "wrap"]]

    def _sources(self, input: Array) -> tuple[Array, Array]:
        """Return the row of the input for each row of the output, and likewise the columns."""
        self._check_rank(input, 3)
        left, right, top, bottom = self._settings

        def along(size: int, before: int, after: int) -> Array:
            kept = np.arange(max(-before, 0), size - max(-after, 0))
            if not kept.size:
                raise ValueError(f"{self}: input has shape {input.shape}, of which nothing is left")
            return np.pad(kept, (max(before, 0), max(after, 0)), self._mode)

        return along(input.shape[-2], top, bottom), along(input.shape[-1], left, right)

    def _forward(self, input: Array, output: Any) -> None:
        rows, columns = self._sources(input)
        result = np.asarray(output.resize_((*input.shape[:-2], rows.size, columns.size)))
        # The indices are in range, and mode="raise" would go through a buffer.
        input.take(columns, -1).take(rows, -2, result, "clip")

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        rows, columns = self._sources(input)
        self._check_gradient(gradOutput, (*input.shape[:-2], rows.size, columns.size))
        by_row = np.empty(resized(gradOutput.shape, input.ndim - 2, input.shape[-2]), input.dtype)
        gather(gradOutput.swapaxes(-1, -2), by_row.swapaxes(-1, -2), rows)
        gather(by_row, np.asarray(gradInput.resize_(input.shape)), columns)


def gather(copies: Array, totals: Array, sources: Array) -> None:
    """Sum each position of the last axis of `copies` into the one that it is a copy of."""
    totals.fill(0)
    # A run of consecutive sources, such as the whole interior, is one slice.
    starts = [0, *np.flatnonzero(np.diff(sources) != 1) + 1]
    for start, stop in zip(starts, [*starts[1:], sources.size], strict=True):
        totals[..., sources[start] : sources[stop - 1] + 1] += copies[..., start:stop]


class SpatialSymmetricPadding(RepeatingBorder):
    """Pads images with their mirror image, which repeats the edge."""

    _mode = "symmetric"


class SpatialCircularPadding(RepeatingBorder):
    """Pads images with what lies at the opposite edge."""

    _mode = "wrap"


class TotalVariation(Stateless):
    """Returns its input, and adds to the gradient that of a penalty on rough images.

    The penalty is `strength / 2` times the squared differences from the right and lower neighbour,
    for every pixel that has both.
    """

    _work = ("x_diff", "y_diff")

    def __init__(self, strength: float) -> None:
        super().__init__()
        self.strength = self._real("strength", strength)
        self.x_diff, self.y_diff = np.empty(0), np.empty(0)

    def _forward(self, input: Any) -> Any:
        return input

    def _backward(self, input: Array, gradOutput: Array) -> Array:
        self._check("input", input)
        self._check("gradOutput", gradOutput, input)
        if input.ndim not in (3, 4):
            raise misfit(self, "input", input.shape, "([N,] C, H, W)")
        gradInput: Array = self._copy(
            "gradInput", self._shaped("gradOutput", gradOutput, input.shape)
        )
        pixels = np.s_[..., :-1, :-1]
        for neighbours in np.s_[..., :-1, 1:], np.s_[..., 1:, :-1]:
            slope = self.strength * (input[pixels] - input[neighbours])
            gradInput[pixels] += slope
            gradInput[neighbours] -= slope
        return gradInput


class TVLoss(TotalVariation):
    """TotalVariation under its name in texture_nets."""
