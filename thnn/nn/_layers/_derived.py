"""Layers that Torch7 does not have. Each is an op, and takes its gradients from that."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from thnn import autograd, ops
from thnn._arrays import as_batch, zeros
from thnn._memory import assign
from thnn._tree import is_table
from thnn._typing import Array, Shape
from thnn.nn._core._component import default, describe, misfit, typename
from thnn.nn._core._formula import Formula

__all__ = ["Attention", "GroupNorm", "LayerNorm", "RMSNorm", "SpatialResizeBilinear"]


class Derived(Formula):
    def _compute(self, input: Any, *parameters: Any) -> Any:
        """Return the output, in ops alone."""
        raise NotImplementedError

    @property
    def _learned(self) -> list[Any]:
        return [each for each in (self.weight, self.bias) if each is not None]

    def _evaluate(self, input: Any, output: Array) -> None:
        assign(output, self._compute(input, *self._learned))

    def _differentiate(self, input: Any, gradOutput: Array, gradInput: Any) -> None:
        pullback = autograd.vjp(lambda x: self._compute(x, *self._learned), input)[1]
        assign(gradInput, *pullback(gradOutput))

    def _parameter_gradients(self, input: Any, gradOutput: Array) -> Sequence[Array]:
        return autograd.vjp(lambda *w: self._compute(input, *w), *self._learned)[1](gradOutput)


class Normalizing(Derived):
    _has_bias = True

    def __init__(self, size: Shape, eps: float | None, affine: bool | None) -> None:
        super().__init__()
        self.size, self.eps = size, self._real("eps", default(eps, 1e-5))
        if default(affine, True):
            self.weight, self.gradWeight = zeros(size), zeros(size)
            if self._has_bias:
                self.bias, self.gradBias = zeros(size), zeros(size)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        """Set the weight to 1 and the bias to 0, whatever `stdv` is."""
        for array, value in zip(self._learned, (1, 0), strict=False):
            array.fill(value)
        return self

    def __repr__(self) -> str:
        return f"{typename(self)}({'x'.join(map(str, self.size))})"


class OverLastAxes(Normalizing):
    def __init__(
        self, size: int | Sequence[int], eps: float | None = 1e-5, affine: bool | None = True
    ) -> None:
        lengths: Any = size if is_table(size) and size else [size]
        super().__init__(tuple(self._count("size", n) for n in lengths), eps, affine)

    @property
    def _axes(self) -> Shape:
        return tuple(range(-len(self.size), 0))

    def _output_shape(self, input: Array) -> Shape:
        if input.shape[-len(self.size) :] != tuple(self.size):
            raise misfit(self, "input", input.shape, f"one that ends in {tuple(self.size)}")
        return input.shape


class LayerNorm(OverLastAxes):
    """`ops.layer_norm` over the last axes, whose lengths are `size`."""

    def _compute(self, input: Any, *parameters: Any) -> Any:
        return ops.layer_norm(input, *parameters, axis=self._axes, eps=self.eps)


class RMSNorm(OverLastAxes):
    """`ops.rms_norm` over the last axes, whose lengths are `size`."""

    _has_bias = False

    def _compute(self, input: Any, *parameters: Any) -> Any:
        return ops.rms_norm(input, *parameters, axis=self._axes, eps=self.eps)


class GroupNorm(Normalizing):
    """`ops.group_norm` of a batch `(N, nChannel, ...)`."""

    def __init__(
        self, nGroup: int, nChannel: int, eps: float | None = 1e-5, affine: bool | None = True
    ) -> None:
        super().__init__((self._count("nChannel", nChannel),), eps, affine)
        self.nGroup = self._count("nGroup", nGroup)
        if nChannel % nGroup:
            raise ValueError(
                f"{typename(self)}: nGroup is {nGroup}, expected a divisor of {nChannel}"
            )

    def _output_shape(self, input: Array) -> Shape:
        if input.shape[1:2] != tuple(self.size):
            raise misfit(self, "input", input.shape, f"(N, {self.size[0]}, ...)")
        return input.shape

    def _compute(self, input: Any, *parameters: Any) -> Any:
        return ops.group_norm(input, *parameters, num_groups=self.nGroup, eps=self.eps)


class SpatialResizeBilinear(Derived):
    """Interpolates `([N,] C, H, W)` images to `oheight` by `owidth`, with half-pixel centres."""

    def __init__(self, owidth: int, oheight: int) -> None:
        super().__init__()
        self.owidth, self.oheight = self._count("owidth", owidth), self._count("oheight", oheight)

    def _output_shape(self, input: Array) -> Shape:
        if input.ndim not in (3, 4):
            raise misfit(self, "input", input.shape, "3-d or 4-d")
        return (*input.shape[:-2], self.oheight, self.owidth)

    def _compute(self, input: Any, *parameters: Any) -> Any:
        size = self.oheight, self.owidth
        y = ops.upsample_linear(as_batch(input, 4), size=size, align_corners=False)
        return y.reshape(self._output_shape(input))


class Attention(Derived):
    """`ops.attention` of `[query, key, value]`, or of those and a mask, whose gradient is zeros."""

    scale: float | None = None

    def __init__(self, scale: float | None = None, causal: bool | None = False) -> None:
        super().__init__()
        if scale is not None:
            self.scale = self._real("scale", scale)
        self.causal, self.gradInput = default(causal, False), []

    def _operand(self, input: Any) -> Array:
        if not is_table(input) or not all(isinstance(x, np.ndarray) for x in input):
            raise TypeError(
                f"{typename(self)}: input is {describe(input)}, expected a list of arrays"
            )
        if len(input) not in (3, 4):
            raise ValueError(f"{typename(self)}: input has {len(input)} items, expected 3 or 4")
        query: Array = input[0]
        for i in range(3):
            self._check(f"input[{i}]", input[i], query if i else None)
        return query

    def _output_shape(self, input: Any) -> Shape:
        shape: Shape = ops.attention._shape([*(x.shape for x in input), None][:4], {})
        return shape

    def _compute(self, input: Any, *parameters: Any) -> Any:
        masks = map(ops.block_grad, input[3:])
        return ops.attention(*input[:3], *masks, scale=self.scale, causal=self.causal)

    def _new_gradInput(self, input: Any) -> Any:
        self.gradInput = []
        return self.gradInput

    def _differentiate(self, input: Any, gradOutput: Array, gradInput: Any) -> None:
        gradInput += autograd.vjp(self._compute, list(input))[1](gradOutput)[0]
