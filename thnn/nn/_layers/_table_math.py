"""Arithmetic on the arrays of a list. They need equal numbers of elements; none is broadcast."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thnn._arrays import combine
from thnn._memory import SMALL_BYTES
from thnn._sums import summed
from thnn._tree import is_table
from thnn._typing import Array
from thnn.nn._core._component import TYPE_NAMES, default, describe, typename
from thnn.nn._core._plumbing import Stateless, slices

__all__ = [
    "CAddTable",
    "CAddTensorTable",
    "CDivTable",
    "CMaxTable",
    "CMinTable",
    "CMulTable",
    "CSubTable",
    "MixtureTable",
]


def is_small_pair(input: Any, *more: Any) -> bool:
    """Whether it is two floating arrays of one kind, so small that checks would outlast the work.

    Those of a recurrent cell are. Their results need no recycled memory.
    """
    if type(input) is not list or len(input) != 2 or type(a := input[0]) is not np.ndarray:
        return False
    for x in input[1], *more:
        if type(x) is not np.ndarray or x.shape != a.shape or x.dtype != a.dtype:
            return False
    return a.dtype in TYPE_NAMES and a.ndim > 0 and a.nbytes <= SMALL_BYTES


class Combining(Stateless):
    """Folds a list of arrays with a ufunc, into the shape of the first."""

    _ufunc: np.ufunc
    _arity: int | None = None

    def __init__(self) -> None:
        super().__init__()
        self.gradInput = []

    def _operands(self, input: Any) -> list[Array]:
        first = self._arrays("input", input, self._arity)[0]
        self._check("input[0]", first)
        return [self._shaped(f"input[{i}]", x, first.shape) for i, x in enumerate(input)]

    def _fold(self, ufunc: np.ufunc, operands: Sequence[Array], out: Array) -> Array:
        result, *others = operands
        for operand in others:
            result = combine(ufunc, result, operand, out)
        if not others:
            out[...] = result
        return out

    def _differentiate(self, operands: list[Array], gradOutput: Array, out: list[Array]) -> None:
        """Write each operand's gradient to `out`."""
        raise NotImplementedError

    def _forward(self, input: Any) -> Array:
        if is_small_pair(input):
            result: Array = self._ufunc(*input, order="C")
            return result
        operands = self._operands(input)
        output = self._empty("output", operands[0].shape, operands[0].dtype)
        return self._fold(self._ufunc, operands, output)

    def _backward(self, input: Any, gradOutput: Array) -> list[Array]:
        operands = self._operands(input)
        shape, dtype = operands[0].shape, self._check("gradOutput", gradOutput, operands[0])
        gradients = [self._empty(f"gradInput.{i}", shape, dtype) for i in range(len(operands))]
        self._differentiate(operands, self._shaped("gradOutput", gradOutput, shape), gradients)
        return [gradient.reshape(x.shape) for gradient, x in zip(gradients, input, strict=True)]


class CAddTable(Combining):
    """The sum of a list of arrays. With `ip` it overwrites the first."""

    _ufunc = np.add
    inplace: bool | None = None

    def __init__(self, ip: bool | None = False) -> None:
        super().__init__()
        self.inplace = default(ip, False)

    def _forward(self, input: Any) -> Array:
        if not self.inplace:
            return super()._forward(input)
        operands = self._operands(input)
        return self._fold(np.add, operands, operands[0])

    def _backward(self, input: Any, gradOutput: Array) -> list[Array]:
        if not self.inplace and is_small_pair(input, gradOutput):
            return [gradOutput.copy(), gradOutput.copy()]
        if not self.inplace:
            return super()._backward(input, gradOutput)
        return [
            self._shaped("gradOutput", gradOutput, x.shape) for x in self._arrays("input", input)
        ]

    def _differentiate(self, operands: list[Array], gradOutput: Array, out: list[Array]) -> None:
        for gradient in out:
            gradient[...] = gradOutput


class CSubTable(Combining):
    """The first of two arrays less the second."""

    _ufunc, _arity = np.subtract, 2

    def _differentiate(self, operands: list[Array], gradOutput: Array, out: list[Array]) -> None:
        out[0][...] = gradOutput
        np.negative(gradOutput, out=out[1])


class CMulTable(Combining):
    """The product of a list of arrays."""

    _ufunc = np.multiply

    def _backward(self, input: Any, gradOutput: Array) -> list[Array]:
        if is_small_pair(input, gradOutput):
            return [np.multiply(gradOutput, x, order="C") for x in reversed(input)]
        return super()._backward(input, gradOutput)

    def _differentiate(self, operands: list[Array], gradOutput: Array, out: list[Array]) -> None:
        for i, gradient in enumerate(out):
            self._fold(np.multiply, [gradOutput, *operands[:i], *operands[i + 1 :]], gradient)


class CDivTable(Combining):
    """The first of two arrays divided by the second."""

    _ufunc, _arity = np.divide, 2

    def _differentiate(self, operands: list[Array], gradOutput: Array, out: list[Array]) -> None:
        numerator, denominator = operands
        np.divide(gradOutput, denominator, out=out[0])
        np.divide(out[0], denominator, out=out[1])
        out[1] *= numerator
        np.negative(out[1], out=out[1])


class Extreme(Combining):
    """Picks one operand for each element. The first of those tied gets the gradient."""

    _pick: Callable[..., Any]

    def __init__(self, *buffers: str) -> None:
        super().__init__()
        for name in ("mask", "gradMaxVals", *buffers):
            setattr(self, name, np.empty(0))

    def _differentiate(self, operands: list[Array], gradOutput: Array, out: list[Array]) -> None:
        picked = self._pick(operands, axis=0)
        for i, gradient in enumerate(out):
            gradient.fill(0)
            np.copyto(gradient, gradOutput, where=picked == i)


class CMaxTable(Extreme):
    """The elementwise maximum of a list of arrays."""

    _ufunc, _pick = np.maximum, staticmethod(np.argmax)

    def __init__(self) -> None:
        super().__init__("maxIdx", "maxVals")


class CMinTable(Extreme):
    """The elementwise minimum of a list of arrays."""

    _ufunc, _pick = np.minimum, staticmethod(np.argmin)

    def __init__(self) -> None:
        super().__init__("minIdx", "minVals")


class CAddTensorTable(Stateless):
    """Turns `[x, [a, b, ...]]` into `[x + a, x + b, ...]`."""

    def __init__(self) -> None:
        super().__init__()
        self.gradInput = []

    def _forward(self, input: Any) -> list[Array]:
        common, terms = self._table("input", input, 2)
        dtype, sums = self._check("input[0]", common), []
        for i, term in enumerate(self._table("input[1]", terms)):
            self._check(name := f"input[1][{i}]", term, common)
            out = self._empty(f"output.{i}", common.shape, dtype)
            sums.append(np.add(common, self._shaped(name, term, common.shape), out=out))
        return sums

    def _backward(self, input: Any, gradOutput: Any) -> list[Any]:
        common, terms = self._table("input", input, 2)
        total, gradients = self._zeros("gradInput.0", common), []
        for i, gradient in enumerate(self._table("gradOutput", gradOutput, len(terms))):
            gradients.append(self._shaped(f"gradOutput[{i}]", gradient, terms[i].shape))
            total += gradient.reshape(total.shape)
        return [total, self._copy("gradInput.1", gradients)]


class MixtureTable(Stateless):
    """Turns `[gater, experts]` into the experts' sum, weighted by the gater's last axis.

    The experts are a list, or lie along `dim` of one array: by default the axis after the batch.
    """

    dim: int | None = None

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = None if dim is None else self._integer("dim", dim)
        self.size = self.size2 = ()
        self.batchSize, self.backwardSetup, self.gradInput = 0, False, []

    def _unpack(self, input: Any) -> tuple[list[Array], Sequence[Array]]:
        """Return views of the gates and the experts, in shapes that broadcast."""
        gater, experts = self._table("input", input, 2)
        self._check("the gater", gater)
        if not is_table(experts):
            ndim = self._array("the experts", experts).ndim
            experts = slices(experts, self._axis(default(self.dim, gater.ndim - 1), ndim))
        first = self._arrays("experts", experts)[0]
        self._check("the first expert", first, gater)
        batch = first.shape[:1] if gater.ndim > 1 else ()
        if gater.shape != (*batch, len(experts)) or any(x.shape != first.shape for x in experts):
            raise ValueError(
                f"{typename(self)}: input is {describe(list(input))}, "
                f"expected a gater of shape {(*batch, len(experts))} and experts of one shape"
            )
        spread = (..., *[None] * (first.ndim - len(batch)))
        return [gate[spread] for gate in slices(gater, -1)], experts

    def _forward(self, input: Any) -> Array:
        gates, experts = self._unpack(input)
        output: Array = self._zeros("output", experts[0])
        for gate, expert in zip(gates, experts, strict=True):
            output += gate * expert
        return output

    def _backward(self, input: Any, gradOutput: Array) -> Any:
        gates, experts = self._unpack(input)
        gradOutput = self._shaped("gradOutput", gradOutput, experts[0].shape)
        sample_axes = tuple(range(input[0].ndim - 1, gradOutput.ndim))
        gradInput = self._zeros("gradInput", input)
        for gate, expert, gradGate, gradExpert in zip(
            gates, experts, *self._unpack(gradInput), strict=True
        ):
            summed(gradOutput * expert, sample_axes, gradGate)
            np.multiply(gradOutput, gate, out=gradExpert)
        return gradInput
