"""Products and distances of two inputs."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from thnn._arrays import product, zeros
from thnn._sums import inner, norms, summed
from thnn._typing import Array, Shape
from thnn.nn._core._component import default, typename
from thnn.nn._core._formula import PairFormula, untied_signs
from thnn.nn._core._module import draw

__all__ = ["MM", "MV", "Bilinear", "CosineDistance", "DotProduct", "PairwiseDistance"]

Pair = Sequence[Array]


def transposed(matrices: Array, really: bool = True) -> Array:
    return matrices.swapaxes(-1, -2) if really else matrices


class MatrixProduct(PairFormula):
    def _factors(self, pair: Pair) -> tuple[Array, Array]:
        """View the input, or its gradient, as the matrices that are multiplied."""
        raise NotImplementedError

    def _product_shape(self, input: Pair) -> Shape:
        a, b = self._factors(input)
        if a.shape[:-2] != b.shape[:-2] or a.shape[-1] != b.shape[-2]:
            raise self._mismatch(input, "equal batch sizes and equal inner sizes")
        return (*a.shape[:-1], b.shape[-1])

    def _evaluate(self, input: Pair, output: Array) -> None:
        product(*self._factors(input), output.reshape(self._product_shape(input)))

    def _differentiate(self, input: Pair, gradOutput: Array, gradInput: Pair) -> None:
        (a, b), (grad_a, grad_b) = self._factors(input), self._factors(gradInput)
        gradOutput = gradOutput.reshape(self._product_shape(input))
        product(gradOutput, transposed(b), grad_a)
        product(transposed(a), gradOutput, grad_b)


class MM(MatrixProduct):
    """The product of two matrices or two batches of them, either of which may be transposed."""

    transA = transB = False

    def __init__(self, transA: bool | None = False, transB: bool | None = False) -> None:
        super().__init__()
        self.transA, self.transB = self._flag("transA", transA), self._flag("transB", transB)

    def _factors(self, pair: Pair) -> tuple[Array, Array]:
        return transposed(pair[0], self.transA), transposed(pair[1], self.transB)

    def _output_shape(self, input: Pair) -> Shape:
        if (input[0].ndim, input[1].ndim) not in ((2, 2), (3, 3)):
            raise self._mismatch(input, "two matrices or two batches of them")
        return self._product_shape(input)


class MV(MatrixProduct):
    """The product of a matrix, transposed with `trans`, and a vector; or of batches of those."""

    trans = False

    def __init__(self, trans: bool | None = False) -> None:
        super().__init__()
        self.trans = self._flag("trans", trans)

    def _factors(self, pair: Pair) -> tuple[Array, Array]:
        return transposed(pair[0], self.trans), pair[1][..., None]

    def _output_shape(self, input: Pair) -> Shape:
        if (input[0].ndim, input[1].ndim) not in ((2, 1), (3, 2)):
            raise self._mismatch(input, "a matrix and a vector, or batches of those")
        return self._product_shape(input)[:-1]


class Comparison(PairFormula):
    """One number for two vectors, or for each pair of rows of two matrices."""

    def _output_shape(self, input: Pair) -> Shape:
        a, b = input
        if a.ndim not in (1, 2) or a.shape != b.shape:
            raise self._mismatch(input, "two vectors or two matrices of one shape")
        return a.shape[:-1] or (1,)

    def _compare(self, a: Array, b: Array) -> Array:
        raise NotImplementedError

    def _slopes(self, a: Array, b: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def _evaluate(self, input: Pair, output: Array) -> None:
        output[...] = self._compare(*input).ravel()

    def _differentiate(self, input: Pair, gradOutput: Array, gradInput: Pair) -> None:
        column = gradOutput.reshape(*input[0].shape[:-1], 1)
        for slope, gradient in zip(self._slopes(*input), gradInput, strict=True):
            np.multiply(slope, column, out=gradient)


class DotProduct(Comparison):
    """The inner product of two vectors, or of each pair of rows."""

    _work = ("buffer",)

    def _compare(self, a: Array, b: Array) -> Array:
        return inner(a, b)

    def _slopes(self, a: Array, b: Array) -> tuple[Array, Array]:
        return b, a


class CosineDistance(Comparison):
    """The cosine of the angle between two vectors, or between each pair of rows."""

    _work = ("buffer", "w1", "w22", "w", "w32", "ones")

    def _compare(self, a: Array, b: Array) -> Array:
        return inner(a / norms(a, eps=1e-12), b / norms(b, eps=1e-12))

    def _slopes(self, a: Array, b: Array) -> tuple[Array, Array]:
        length_a, length_b = norms(a, eps=1e-12), norms(b, eps=1e-12)
        a, b = a / length_a, b / length_b
        cosine = inner(a, b)
        return (b - cosine * a) / length_a, (a - cosine * b) / length_b


class PairwiseDistance(Comparison):
    """The `p`-norm of the difference of two vectors, or of each pair of rows."""

    _work = ("diff", "outExpand", "grad", "ones")
    norm: float = 2

    def __init__(self, p: float | None = 2) -> None:
        super().__init__()
        self.norm, self.diff = self._real("p", default(p, 2)), np.empty(0)
        if not self.norm > 0:
            raise ValueError(f"{typename(self)}: p is {p}, expected more than 0")

    def _compare(self, a: Array, b: Array) -> Array:
        return norms(a - b, self.norm)

    def _slopes(self, a: Array, b: Array) -> tuple[Array, Array]:
        gap = a - b
        if self.norm == 1:
            slope = untied_signs(gap)
        else:
            slope = np.sign(gap) * (np.abs(gap) / self._compare(a, b)) ** (self.norm - 1)
            slope[gap == 0] = 0
        return slope, -slope


class Bilinear(PairFormula):
    """`output[n, k] = a[n] @ weight[k] @ b[n] + bias[k]`, for the input `[a, b]`."""

    _work = ("buff1", "buff2")

    def __init__(
        self, inputSize1: int, inputSize2: int, outputSize: int, bias: bool | None = True
    ) -> None:
        super().__init__()
        sizes = {"outputSize": outputSize, "inputSize1": inputSize1, "inputSize2": inputSize2}
        shape = [self._count(name, size) for name, size in sizes.items()]
        self.weight, self.gradWeight = zeros(shape), zeros(shape)
        if default(bias, True):
            self.bias, self.gradBias = zeros(shape[0]), zeros(shape[0])
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        draw(stdv, self.weight.shape[1], self.weight, self.bias)
        return self

    def _output_shape(self, input: Pair) -> Shape:
        (a, b), (outputs, first, second) = input, self.weight.shape
        if a.shape[1:] != (first,) or b.shape != (len(a), second):
            raise self._mismatch(input, f"(N, {first}) and (N, {second})")
        return len(a), outputs

    # The layer is linear in the outer product of its inputs.

    def _outer(self, a: Array, b: Array) -> Array:
        outer: Array = a[:, :, None] * b[:, None, :]
        return outer.reshape(len(a), self.weight[0].size)

    def _evaluate(self, input: Pair, output: Array) -> None:
        product(self._outer(*input), self.weight.reshape(len(self.weight), -1).T, output)
        if self.bias is not None:
            output += self.bias

    def _differentiate(self, input: Pair, gradOutput: Array, gradInput: Pair) -> None:
        (a, b), (grad_a, grad_b) = input, gradInput
        grad_outer = product(gradOutput, self.weight.reshape(len(self.weight), -1))
        grad_outer = grad_outer.reshape(len(a), *self.weight.shape[1:])
        product(grad_outer, b[:, :, None], grad_a[:, :, None])
        product(a[:, None, :], grad_outer, grad_b[:, None, :])

    def _parameter_gradients(self, input: Pair, gradOutput: Array) -> list[Array]:
        gradWeight = product(gradOutput.T, self._outer(*input))
        return [gradWeight] if self.bias is None else [gradWeight, summed(gradOutput, 0)]

    def __repr__(self) -> str:
        outputs, first, second = self.weight.shape
        return f"{typename(self)}({first}x{second} -> {outputs}) {self._bias_note()}"
