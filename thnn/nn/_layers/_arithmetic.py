"""Arithmetic on each element, with constants or with parameters."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

import thnn
from thnn import backend
from thnn._arrays import zeros
from thnn._sums import summed
from thnn._typing import Array, Shape
from thnn.nn._core._component import default, misfit, quietly, typename
from thnn.nn._core._formula import Formula
from thnn.nn._core._module import draw
from thnn.nn._layers._pointwise import Tanh

__all__ = [
    "Add",
    "AddConstant",
    "CAdd",
    "CMul",
    "Exp",
    "L1Penalty",
    "Log",
    "Mul",
    "MulConstant",
    "Power",
    "SoftSign",
    "TanhShrink",
    "WhiteNoise",
]


class Elementwise(Formula):
    """An output of the input's shape. Unless a subclass says otherwise, the slope is 1."""

    _pairs_by_count = True

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        gradInput[...] = gradOutput


class Exp(Elementwise):
    """`exp(input)`."""

    def _evaluate(self, input: Array, output: Array) -> None:
        np.exp(input, out=output)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        np.exp(input, out=gradInput)
        gradInput *= gradOutput


class Log(Elementwise):
    """The natural logarithm of each element."""

    def _evaluate(self, input: Array, output: Array) -> None:
        np.log(input, out=output)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        np.divide(gradOutput, input, out=gradInput)


class Power(Elementwise):
    """`input ** p`."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.pow = self._real("p", p)

    def _evaluate(self, input: Array, output: Array) -> None:
        output[...] = input**self.pow  # unlike np.power, the operator knows squares and roots

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        np.multiply(input ** (self.pow - 1), gradOutput, out=gradInput)
        gradInput *= self.pow


class SoftSign(Elementwise):
    """`input / (1 + abs(input))`."""

    _work = ("temp", "tempgrad")

    def _evaluate(self, input: Array, output: Array) -> None:
        np.divide(input, 1 + np.abs(input), out=output)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        np.divide(gradOutput, (1 + np.abs(input)) ** 2, out=gradInput)


class TanhShrink(Elementwise):
    """`input - tanh(input)`."""

    def __init__(self) -> None:
        super().__init__()
        self.tanh = Tanh()  # Torch7 looks for it in a saved module

    def _evaluate(self, input: Array, output: Array) -> None:
        backend.Tanh_updateOutput(input, output)
        np.subtract(input, output, out=output)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        backend.Tanh_updateOutput(input, gradInput)
        gradInput *= gradInput
        gradInput *= gradOutput


class L1Penalty(Elementwise):
    """Passes its input on, and adds the gradient of `loss = l1weight * sum(abs(input))`.

    `sizeAverage` takes the mean instead. Without `provideOutput`, gradOutput is not read.
    """

    sizeAverage = False
    provideOutput = True

    def __init__(
        self, l1weight: float, sizeAverage: bool | None = False, provideOutput: bool | None = True
    ) -> None:
        super().__init__()
        self.l1weight = self._real("l1weight", l1weight)
        self.sizeAverage = self._flag("sizeAverage", sizeAverage)
        self.provideOutput = self._flag("provideOutput", provideOutput, True)

    def _factor(self, input: Array) -> float:
        return float(self.l1weight / (max(input.size, 1) if self.sizeAverage else 1))

    def updateOutput(self, input: Array) -> Array:
        total = np.empty(1, self._check("input", input))
        backend.L1Cost_updateOutput(input, total)
        self.loss, self.output = self._factor(input) * float(total[0]), input
        return input

    def _fitted(self, input: Array, gradOutput: Array) -> Array:
        return super()._fitted(input, gradOutput if self.provideOutput else input)

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        backend.L1Cost_updateGradInput(input, None, gradInput)
        gradInput *= self._factor(input)
        if self.provideOutput:
            gradInput += gradOutput


class WhiteNoise(Elementwise):
    """Adds Gaussian noise in training, and its mean in evaluation."""

    _work = ("noise",)
    mean: float = 0
    std: float = 0.1

    def __init__(self, mean: float | None = 0, std: float | None = 0.1) -> None:
        super().__init__()
        self.mean = self._real("mean", default(mean, 0))
        self.std = self._real("std", default(std, 0.1))
        self.noise = np.empty(0)

    def _evaluate(self, input: Array, output: Array) -> None:
        if self.train is False:
            np.add(input, self.mean, out=output)
        else:
            noise = self._renew("noise", input)
            noise[...] = thnn.default_generator.normal(self.mean, self.std, input.shape)
            np.add(input, noise, out=output)

    def __repr__(self) -> str:
        return f"{typename(self)} mean: {self.mean:f}, std: {self.std:f}"


class WithConstant(Elementwise):
    """An operation with a constant. If it works in place, backward restores the input."""

    _operation: ClassVar[np.ufunc]
    _inverse: ClassVar[np.ufunc]
    constant_scalar: Any
    inplace = False

    def __init__(self, constant_scalar: Any, ip: bool | None) -> None:
        super().__init__()
        self.constant_scalar, self.inplace = constant_scalar, self._flag("the in-place flag", ip)

    def _overwrites(self) -> bool:
        return self.inplace

    def _evaluate(self, input: Array, output: Array) -> None:
        self._operation(input, self.constant_scalar, out=output)

    @quietly
    def updateOutput(self, input: Array) -> Array:
        if not self._overwrites():
            return super().updateOutput(input)
        self._output_shape(self._operand(input))
        self._evaluate(input, input)
        self.output = input
        return input

    @quietly
    def updateGradInput(self, input: Array, gradOutput: Array) -> Any:
        if self.gradInput is None or not self._overwrites():
            return super().updateGradInput(input, gradOutput)
        gradOutput = self._fitted(input, gradOutput)
        if np.may_share_memory(input, gradOutput):
            gradOutput = gradOutput.copy()
        self._differentiate(input, gradOutput, gradOutput)
        self._inverse(input, self.constant_scalar, out=input)
        self.gradInput = gradOutput
        return gradOutput


class AddConstant(WithConstant):
    """Adds a number, or a vector to each row. With `ip` it works in place."""

    _operation, _inverse = np.add, np.subtract

    def __init__(self, constant_scalar: float | Array, ip: bool | None = False) -> None:
        if not isinstance(constant_scalar, np.ndarray):
            constant_scalar = self._real("constant_scalar", constant_scalar)
        elif constant_scalar.ndim != 1:
            raise misfit(self, "constant_scalar", constant_scalar.shape, "a vector or a number")
        super().__init__(constant_scalar, ip)

    def _output_shape(self, input: Array) -> Shape:
        row = np.shape(self.constant_scalar)
        if row and input.shape[-1:] != row:
            raise misfit(self, "input", input.shape, f"rows of {row[0]}")
        return input.shape


class MulConstant(WithConstant):
    """Multiplies by a number. With `ip` it works in place."""

    _operation, _inverse = np.multiply, np.divide

    def __init__(self, constant_scalar: float, ip: bool | None = False) -> None:
        super().__init__(self._real("constant_scalar", constant_scalar), ip)

    def _overwrites(self) -> bool:
        return self.inplace and self.constant_scalar != 0  # which backward could not undo

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        self._evaluate(gradOutput, gradInput)


class WithParameter(Elementwise):
    """An operation with a parameter that is repeated to cover the input."""

    _operation: ClassVar[np.ufunc]

    def _sizes(self, sizes: Sequence[Any]) -> Shape:
        if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)):
            sizes = sizes[0]
        if not sizes:
            raise TypeError(f"{typename(self)}: expected at least one size")
        return tuple(self._count("a size", size) for size in sizes)

    def _spread(self, input: Array) -> Array:
        """Return the parameter with the axes of `input`, of length 1 where it is repeated."""
        (parameter,), _ = self.parameters()
        sample = (1, *input.shape[1:])
        if parameter.size == 1:
            return parameter.reshape((1,) * input.ndim)
        if parameter.size == input.size:
            return parameter.reshape(input.shape)
        if parameter.ndim == input.ndim and all(
            own in (1, given) for own, given in zip(parameter.shape, input.shape, strict=True)
        ):
            return parameter
        if parameter.size == math.prod(sample):
            return parameter.reshape(sample)
        expected = f"{parameter.shape}, a batch of those, or a shape that it expands to"
        raise misfit(self, "input", input.shape, expected)

    def _gather(self, terms: Array) -> list[Array]:
        """Sum the terms over the places that share an element of the parameter."""
        repeated = [axis for axis, length in enumerate(self._spread(terms).shape) if length == 1]
        return [summed(terms, tuple(repeated))]

    def _evaluate(self, input: Array, output: Array) -> None:
        self._operation(input, self._spread(input), out=output)

    def reset(self, stdv: float | None = None) -> Self:
        (parameter,), _ = self.parameters()
        draw(stdv, parameter.size, parameter)
        return self


class Shift(WithParameter):
    _operation = np.add

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.bias, self.gradBias = zeros(shape), zeros(shape)
        self.reset()

    def _parameter_gradients(self, input: Array, gradOutput: Array) -> list[Array]:
        return self._gather(gradOutput)


class Gain(WithParameter):
    _operation = np.multiply

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.weight, self.gradWeight = zeros(shape), zeros(shape)
        self.reset()

    def _differentiate(self, input: Array, gradOutput: Array, gradInput: Array) -> None:
        self._evaluate(gradOutput, gradInput)

    def _parameter_gradients(self, input: Array, gradOutput: Array) -> list[Array]:
        return self._gather(input * gradOutput)


class Add(Shift):
    """Adds a learned bias of `inputSize`, a length or a shape. With `scalar` it is one number."""

    scalar: bool | None = None

    def __init__(self, inputSize: int | Sequence[int], scalar: bool | None = False) -> None:
        super().__init__((1,) if scalar else self._sizes([inputSize]))
        self.scalar, self._ones = bool(scalar), np.ones(1)

    def reset(self, stdv: float | None = None) -> Self:
        draw(stdv, len(self.bias), self.bias)
        return self


class CAdd(Shift):
    """Adds a learned bias of the given sizes, repeated over a batch or along its axes of 1."""

    def __init__(self, *sizes: int | Sequence[int]) -> None:
        self.size = self._sizes(sizes)
        super().__init__(self.size)


class Mul(Gain):
    """Multiplies by one learned number."""

    def __init__(self) -> None:
        super().__init__((1,))


class CMul(Gain):
    """Multiplies by a weight of the given sizes, repeated over a batch or along its axes of 1."""

    def __init__(self, *sizes: int | Sequence[int]) -> None:
        self.size = self._sizes(sizes)
        super().__init__(self.size)
