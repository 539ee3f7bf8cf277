"""Checks of a module's gradients against central differences."""

import io
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

import thnn
from thnn._typing import Array
from thnn.nn._core._component import default, typename
from thnn.nn._core._module import Module

__all__ = ["Jacobian"]


def randomize(array: Array, minval: float | None, maxval: float | None) -> Array:
    array[...] = thnn.default_generator.uniform(
        default(minval, -2), default(maxval, 2), array.shape
    )
    return array


def distance(a: Array, b: Array) -> float:
    return float(np.abs(a - b).max(initial=0))


def columns(module: Module, input: Any, rows: int, column: Callable[[Any, Array], Array]) -> Array:
    """Return the matrix of `column(input, gradOutput)` for every one-hot `gradOutput`."""
    input = deepcopy(input)  # the module may work in place
    output = np.asarray(module.forward(input))
    jacobian = np.empty((rows, output.size))
    for index in range(output.size):
        gradOutput = np.zeros(output.shape, output.dtype)
        gradOutput.flat[index] = 1
        jacobian[:, index] = np.ravel(column(input, gradOutput))
    return jacobian


class Jacobian:
    """A namespace of gradient checks.

    A Jacobian has a row for each element of the input, or of `param` if that is given, and a column
    for each element of the output. The tests return errors, which are near 0 for a sound module.
    """

    @staticmethod
    def forward(
        module: Module, input: Any, param: Array | None = None, perturbation: float | None = 1e-6
    ) -> Array:
        """Return the Jacobian by central differences."""
        varied, step = default(param, input), default(perturbation, 1e-6)

        def output() -> Array:
            return np.array(module.forward(deepcopy(input)), np.float64).ravel()

        jacobian = np.empty((varied.size, output().size))
        for index, centre in enumerate(varied.flatten().tolist()):
            try:
                varied.flat[index] = centre - step
                below = output()
                varied.flat[index] = centre + step
                jacobian[index] = (output() - below) / (2 * step)
            finally:
                varied.flat[index] = centre
        return jacobian

    @staticmethod
    def backward(
        module: Module, input: Any, param: Array | None = None, dparam: Array | None = None
    ) -> Array:
        """Return the Jacobian by backpropagation. `dparam` is where `param`'s gradient gathers."""
        if (param is None) != (dparam is None):
            raise TypeError("nn.Jacobian.backward: give both param and dparam, or neither")

        def gradient(input: Any, gradOutput: Array) -> Array:
            module.zeroGradParameters()
            gradInput: Array = module.updateGradInput(input, gradOutput)
            module.accGradParameters(input, gradOutput, 1)
            return default(dparam, gradInput)

        return columns(module, input, default(param, input).size, gradient)

    @staticmethod
    def forwardUpdate(
        module: Module, input: Any, param: Array, perturbation: float | None = 1e-6
    ) -> Array:
        """Return `param` after a unit step against each output, by central differences."""
        return param.reshape(-1, 1) - Jacobian.forward(module, input, param, perturbation)

    @staticmethod
    def backwardUpdate(module: Module, input: Any, param: Array) -> Array:
        """Return `param` after a unit step against each output, by `accUpdateGradParameters`."""
        originals = [(weight, weight.copy()) for weight in module.parameters()[0]]

        def stepped(input: Any, gradOutput: Array) -> Array:
            try:
                module.updateGradInput(input, gradOutput)
                module.accUpdateGradParameters(input, gradOutput, 1)
                return param.copy()
            finally:
                for weight, original in originals:
                    weight[...] = original

        return columns(module, input, param.size, stepped)

    @staticmethod
    def testJacobian(
        module: Module,
        input: Array,
        minval: float | None = -2,
        maxval: float | None = 2,
        perturbation: float | None = 1e-6,
    ) -> float:
        """Fill `input` at random, and return the largest error of `updateGradInput`."""
        randomize(input, minval, maxval)
        expected = Jacobian.forward(module, input, input, perturbation)
        return distance(expected, Jacobian.backward(module, input))

    @staticmethod
    def testJacobianParameters(
        module: Module,
        input: Array,
        param: Array,
        dparam: Array,
        minval: float | None = -2,
        maxval: float | None = 2,
        perturbation: float | None = 1e-6,
    ) -> float:
        """Fill `input` and `param` at random, and return the largest error in `dparam`."""
        for array in input, param:
            randomize(array, minval, maxval)
        found = Jacobian.backward(module, input, param, dparam)
        return distance(found, Jacobian.forward(module, input, param, perturbation))

    @staticmethod
    def testJacobianUpdateParameters(
        module: Module,
        input: Array,
        param: Array,
        minval: float | None = -2,
        maxval: float | None = 2,
        perturbation: float | None = 1e-6,
    ) -> float:
        """Fill `input` and `param` at random, and return the largest error of a direct update."""
        for array in input, param:
            randomize(array, minval, maxval)
        found = Jacobian.backwardUpdate(module, input, param)
        return distance(found, Jacobian.forwardUpdate(module, input, param, perturbation))

    @staticmethod
    def testAllUpdate(module: Module, input: Any, weight: str, gradWeight: str) -> dict[str, float]:
        """Return the error of each way to update the array named `weight`, alone and shared."""
        rate = float(thnn.default_generator.uniform(0.1, 1))
        reference = module.clone()
        gradOutput = randomize(np.empty_like(reference.forward(deepcopy(input))), 0, 1)
        reference.zeroGradParameters()
        reference.backward(deepcopy(input), gradOutput.copy())
        start, step = getattr(module, weight), rate * getattr(reference, gradWeight)

        def error(count: int, direct: bool) -> float:
            clones = [(module.clone(), deepcopy(input), gradOutput.copy()) for _ in range(count)]
            for clone, _, _ in clones[1:]:
                clone.share(clones[0][0], weight)
            for clone, x, slope in clones:
                clone.forward(x)
                clone.zeroGradParameters()
                clone.updateGradInput(x, slope)
                if not direct:
                    clone.accGradParameters(x, slope, 1)
            for clone, x, slope in clones:
                if direct:
                    clone.accUpdateGradParameters(x, slope, rate)
                else:
                    clone.updateParameters(rate)
            misses = (start - count * step - getattr(clone, weight) for clone, _, _ in clones)
            return float(sum(map(np.linalg.norm, misses)))

        return {
            "accGradParameters": error(1, direct=False),
            "accUpdateGradParameters": error(1, direct=True),
            "accGradParameters [shared]": error(2, direct=False),
            "accUpdateGradParameters [shared]": error(2, direct=True),
        }

    @staticmethod
    def testIO(
        module: Module, input: Array, minval: float | None = -2, maxval: float | None = 2
    ) -> tuple[float, float]:
        """Return how far `output` and `gradInput` move by `clearState` and a trip through .t7."""
        input_copy = input.copy()  # the module may work in place
        output = np.array(module.forward(input_copy))
        gradOutput = randomize(np.empty_like(output), minval, maxval)

        def gradient(module: Module, input: Array) -> Array:
            module.zeroGradParameters()
            gradInput = module.backward(input, gradOutput.copy())
            return np.array(() if gradInput is None else gradInput)

        gradInput = gradient(module, input_copy)
        if module.clearState() is not module:
            raise TypeError(f"{typename(module)}.clearState must return the module itself")
        file = io.BytesIO()
        thnn.t7.save(file, module)
        file.seek(0)
        loaded, input_copy = thnn.t7.load(file), input.copy()
        output_error = distance(output, loaded.forward(input_copy))
        return output_error, distance(gradInput, gradient(loaded, input_copy))
