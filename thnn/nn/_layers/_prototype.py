"""Layers that compare their input with learned vectors."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

import thnn
from thnn import backend
from thnn._arrays import product, zeros
from thnn._sums import inner, norms, summed
from thnn._typing import Array, Shape
from thnn.nn._core._component import default, misfit, typename
from thnn.nn._core._formula import Formula, vectors_shape
from thnn.nn._core._module import draw

__all__ = ["Cosine", "Euclidean", "Kmeans", "WeightedEuclidean"]

BLOCK_ELEMENTS = 1 << 16


def differences(rows: Array, columns: Array) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of rows, and each row minus each column as `(rows, length, columns)`.

    Expanding the square would allow a matrix product, but loses the digits of small distances.
    """
    step = max(1, BLOCK_ELEMENTS // columns.size)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        yield block, rows[block, :, None] - columns


def directions(rows: Array) -> tuple[Array, Array]:
    """Return rows of length 1, and the column that they were divided by."""
    lengths = norms(rows) + 1e-12
    return rows / lengths, lengths


class Prototypes(Formula):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.weight, self.gradWeight = zeros(shape), zeros(shape)
        self.reset()

    def reset(self, stdv: float | None = None) -> Self:
        draw(stdv, len(self.weight), self.weight)
        return self


class Cosine(Prototypes):
    """The cosine of the angle between the input and each row of `weight`."""

    _work = ("_weight", "_gradOutput", "_sum", "_inputNorm", "_weightNorm")

    def __init__(self, inputSize: int, outputSize: int) -> None:
        shape = self._count("outputSize", outputSize), self._count("inputSize", inputSize)
        super().__init__(shape)

    def _output_shape(self, input: Array) -> Shape:
        return vectors_shape(self, input, *self.weight.shape[::-1])

    def _evaluate(self, input: Array, output: Array) -> None:
        rows, prototypes = directions(np.atleast_2d(input))[0], directions(self.weight)[0]
        product(rows, prototypes.T, np.atleast_2d(output))

    def _turn(self, rows: Array, others: Array, gradient: Array) -> Array:
        """Return the gradient of `rows`, given that of their cosines with `others`."""
        units, lengths = directions(rows)
        pull = product(gradient, directions(others)[0])
        across: Array = pull - units * inner(units, pull)
        return across / lengths

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        gradInput[...] = self._turn(np.atleast_2d(input), self.weight, np.atleast_2d(gradOutput))

    def _parameter_gradients(self, input: Array, gradOutput: Array) -> list[Array]:
        return [self._turn(self.weight, np.atleast_2d(input), np.atleast_2d(gradOutput).T)]


class Distances(Prototypes):
    """Distances from the columns of `weight`, with the axes stretched by `diagCov` if it exists."""

    _work = (
        *("_input", "_output", "_gradOutput", "_weight", "_diagCov", "_div", "_sum"),
        *("_repeat", "_repeat2", "_repeat3", "_expand", "_expand2", "_expand3", "_expand4"),
    )
    diagCov: Any = None

    def _shape(self, inputSize: int, outputSize: int) -> Shape:
        return self._count("inputSize", inputSize), self._count("outputSize", outputSize)

    def _output_shape(self, input: Array) -> Shape:
        return vectors_shape(self, input, *self.weight.shape)

    def _stretched(self, gaps: Array) -> Array:
        return gaps if self.diagCov is None else gaps * self.diagCov

    def _evaluate(self, input: Array, output: Array) -> None:
        for block, gaps in differences(np.atleast_2d(input), self.weight):
            np.atleast_2d(output)[block] = norms(self._stretched(gaps), axis=1)[:, 0]

    def _pulls(self, input: Array, gradOutput: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Yield what `differences` does, and the gradient of the stretched differences."""
        for block, gaps in differences(np.atleast_2d(input), self.weight):
            stretched = self._stretched(gaps)
            distances = norms(stretched, axis=1)[:, 0]
            distances[distances == 0] = np.inf  # no gradient at the prototype itself
            yield block, gaps, stretched * (np.atleast_2d(gradOutput)[block] / distances)[:, None]

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        for block, _, pulls in self._pulls(input, gradOutput):
            np.atleast_2d(gradInput)[block] = summed(self._stretched(pulls), 2)[..., 0]

    def _parameter_gradients(self, input: Array, gradOutput: Array) -> list[Array]:
        gradients = [np.zeros(parameter.shape) for parameter in self.parameters()[0]]
        for _, gaps, pulls in self._pulls(input, gradOutput):
            gradients[0] -= self._stretched(summed(pulls, 0)[0])
            if self.diagCov is not None:
                gradients[1] += summed(pulls * gaps, 0)[0]
        return [gradient.astype(input.dtype) for gradient in gradients]


class Euclidean(Distances):
    """The distance of the input from each column of `weight`."""

    def __init__(self, inputSize: int, outputSize: int) -> None:
        super().__init__(self._shape(inputSize, outputSize))
        self.fastBackward = True


class WeightedEuclidean(Distances):
    """`output[j] = norm(diagCov[:, j] * (input - weight[:, j]))`, with both arrays learned."""

    gradDiagCov: Any = None

    def __init__(self, inputSize: int, outputSize: int) -> None:
        shape = self._shape(inputSize, outputSize)
        self.diagCov, self.gradDiagCov = zeros(shape), zeros(shape)
        super().__init__(shape)

    def reset(self, stdv: float | None = None) -> Self:
        self.diagCov.fill(1)
        return super().reset(stdv)

    def parameters(self) -> tuple[list[Array], list[Array]]:
        return [self.weight, self.diagCov], [self.gradWeight, self.gradDiagCov]


class Kmeans(Prototypes):
    """Online k-means: gives the number of each row's nearest centre, and sets `loss`.

    Backward ignores gradOutput. A step moves each centre towards the mean of its rows. A `scale`
    given here takes the place of backward's.
    """

    scale: float | None = None
    p = 0.95

    def __init__(self, k: int, dim: int, scale: float | None = None) -> None:
        self.k, self.dim = self._count("k", k), self._count("dim", dim)
        if scale is not None:
            self.scale = self._real("scale", scale)
            if not scale > 0:
                raise ValueError(f"{typename(self)}: scale is {scale}, expected more than 0")
        self.loss, self.clusterSampleCount = 0.0, np.zeros(self.k)
        super().__init__((self.k, self.dim))

    def reset(self, stdv: float | None = None) -> Self:
        bound = default(stdv, 1)
        self.weight[...] = thnn.default_generator.uniform(-bound, bound, self.weight.shape)
        return self

    def _samples(self, input: Array, least: int) -> int:
        (count,) = self._output_shape(self._operand(input))
        if count < least:
            raise misfit(self, "input", input.shape, f"at least {least} rows")
        return count

    def initRandom(self, input: Array) -> None:
        """Draw the centres from the rows of `input`, with replacement."""
        count = self._samples(input, self.k)
        self.weight[...] = input[[thnn.default_generator.random() % count for _ in range(self.k)]]

    def initKmeansPlus(self, input: Array, p: float | None = None) -> None:
        """Draw each centre from the share `1 - p` (0.05) of rows farthest from the earlier ones."""
        count, p = self._samples(input, 1), default(p, self.p)
        if not 0 <= p <= 1:
            raise ValueError(f"{typename(self)}: p is {p}, expected 0 to 1")
        self.p = p
        candidates, nearest = np.arange(count), np.full(count, np.inf)
        for centre in self.weight:
            centre[...] = input[candidates[thnn.default_generator.random() % len(candidates)]]
            nearest = np.minimum(nearest, np.square(input - centre, dtype=float).sum(axis=1))
            candidates = np.argsort(-nearest, kind="stable")[: max(1, math.ceil((1 - p) * count))]

    def _output_shape(self, input: Array) -> Shape:
        if input.shape[1:] != (self.dim,):
            raise misfit(self, "input", input.shape, f"(N, {self.dim})")
        return (len(input),)

    def _squared_distances(self, input: Array) -> Array:
        squares = np.empty((len(input), self.k))
        for block, gaps in differences(input, self.weight.T):
            squares[block] = np.square(gaps, dtype=float).sum(axis=1)
        return squares

    def _evaluate(self, input: Array, output: Array) -> None:
        squares = self._squared_distances(input)
        output[...], self.loss = squares.argmin(axis=1), float(squares.min(axis=1).sum())

    def _fitted(self, input: Array, gradOutput: Array) -> Array:
        self._samples(input, 0)
        return gradOutput

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        gradInput.fill(0)

    def _parameter_gradients(self, input: Array, gradOutput: Array) -> list[Array]:
        nearest = self._squared_distances(input).argmin(axis=1).astype(np.int64)
        self.clusterSampleCount = np.bincount(nearest, minlength=self.k).astype(input.dtype)
        means, offsets = np.zeros(self.weight.shape), self.weight[nearest].astype(float) - input
        backend.LookupTable_accGradParameters(
            nearest, offsets, means, None, None, None, True, -1, 1
        )
        return [means.astype(input.dtype)]

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        super().accGradParameters(input, gradOutput, self.scale or scale)

    def defaultAccUpdateGradParameters(self, input: Array, gradOutput: Array, lr: float) -> None:
        super().defaultAccUpdateGradParameters(input, gradOutput, lr * (self.scale or 1))
