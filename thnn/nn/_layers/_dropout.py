"""Dropout."""

from typing import Any

import numpy as np

import thnn
from thnn._typing import Array
from thnn.nn._core._component import NOTHING, default, quietly, typename
from thnn.nn._core._module import Module
from thnn.nn._core._stage import Stage

__all__ = ["Dropout", "SpatialDropout", "VolumetricDropout"]


class Dropout(Module):
    """In training, zeroes each element with probability `p` and divides the rest by `1 - p`.

    With `v1` it multiplies by `1 - p` in evaluation instead. With `stochasticInference` it drops
    elements in evaluation too.
    """

    _work = ("noise",)
    p: float = 0.5
    train = True
    v2 = False  # stored modules without this field predate version 2
    inplace = stochastic_inference = False
    noise = NOTHING

    def __init__(
        self,
        p: float | None = 0.5,
        v1: bool | None = False,
        inplace: bool | None = False,
        stochasticInference: bool | None = False,
    ) -> None:
        super().__init__()
        self.setp(default(p, 0.5))
        self.train = True
        self.v2, self.inplace = not v1, bool(inplace)
        self.stochastic_inference = bool(stochasticInference)
        self.noise = np.empty(0)

    def setp(self, p: float) -> None:
        """Change the probability of dropping an element."""
        if not 0 <= self._real("p", p) < 1:
            raise ValueError(f"{typename(self)}: p is {p}, expected at least 0 and less than 1")
        self.p = p

    def updateOutput(self, input: Array) -> Array:
        dtype = self._check("input", input)
        masked = self.p > 0 and bool(self.train or self.stochastic_inference)
        if masked:
            noise = self._renew("noise", input)
            thnn.default_generator._fill_bernoulli(noise, 1 - self.p)
            if self.v2:
                noise *= dtype.type(1) / dtype.type(1 - self.p)
        return self._scale("output", input, masked)

    def updateGradInput(self, input: Array, gradOutput: Array) -> Array | None:
        if self.gradInput is None:
            return None
        masked = self.p > 0 and bool(self.train)
        self._check("gradOutput", gradOutput, self.noise if masked and self.noise.size else None)
        if masked and gradOutput.size != self.noise.size:
            raise ValueError(
                f"{typename(self)}: gradOutput has shape {gradOutput.shape}, "
                f"but the last forward pass in training made a mask of {self.noise.shape}"
            )
        return self._scale("gradInput", gradOutput, masked)

    @quietly
    def _scale(self, name: str, source: Array, masked: bool) -> Array:
        result = source if self.inplace else self._renew(name, source)
        if masked:
            np.multiply(source, self.noise.reshape(source.shape), out=result)
        elif not self.v2:
            np.multiply(source, 1 - self.p, out=result)
        elif not self.inplace:
            result[...] = source
        setattr(self, name, result)
        return result

    def __repr__(self) -> str:
        return f"{typename(self)}({self.p:f})"


class PlaneDropout(Stage):
    """In training, zeroes whole planes with probability `p`. Evaluation multiplies by `1 - p`."""

    _work = ("noise",)
    p: float = 0.5
    train = True
    stochastic_inference = False
    noise = NOTHING

    def __init__(self, p: float | None = 0.5, stochasticInference: bool | None = False) -> None:
        super().__init__()
        self.setp(default(p, 0.5))
        self.train, self.stochastic_inference = True, bool(stochasticInference)
        self.noise = np.empty(0)

    def setp(self, p: float) -> None:
        """Change the probability of dropping a plane."""
        if not 0 <= self._real("p", p) <= 1:
            raise ValueError(f"{typename(self)}: p is {p}, expected from 0 to 1")
        self.p = p

    def _mask_shape(self, input: Array) -> tuple[int, ...]:
        rank = len(self._axes)
        self._check_rank(input, rank + 1)
        return input.shape[:-rank] + (1,) * rank

    def _forward(self, input: Array, output: Any) -> None:
        if self.train or self.stochastic_inference:
            self.noise = np.empty(self._mask_shape(input), input.dtype)
            thnn.default_generator._fill_bernoulli(self.noise, 1 - self.p)
        self._scale(input, output)

    def _backward(self, input: Array, gradOutput: Array, gradInput: Any) -> None:
        self._check_gradient(gradOutput, input.shape)
        self._scale(gradOutput, gradInput)

    @quietly
    def _scale(self, source: Array, result: Any) -> None:
        masked = self.train or self.stochastic_inference
        if masked and self.noise.shape != self._mask_shape(source):
            raise ValueError(
                f"{typename(self)}: gradOutput has shape {source.shape}, "
                f"but the last forward pass in training made a mask of {self.noise.shape}"
            )
        target = np.asarray(result.resize_(source.shape))
        np.multiply(source, self.noise if masked else 1 - self.p, out=target)

    def __repr__(self) -> str:
        return f"{typename(self)}({self.p:f})"


class SpatialDropout(PlaneDropout):
    """Drops planes of `([N,] C, H, W)` images in training, and scales by `1 - p` otherwise."""


class VolumetricDropout(PlaneDropout):
    """Drops planes of `([N,] C, T, H, W)` volumes in training, and scales by `1 - p` otherwise."""

    _axes = "TWH"
