"""Torch7's simplest training loop."""

import itertools
from collections.abc import Callable, Sized
from typing import Any

import thnn
from thnn.nn._core._module import Module
from thnn.nn._criterions._criterion import Criterion

__all__ = ["StochasticGradient"]


class StochasticGradient:
    """Gradient descent on one example at a time. Its settings are attributes."""

    learningRate: float
    learningRateDecay: float
    hookExample: Callable[[Any, Any], object] | None = None
    hookIteration: Callable[[Any, int, float], object] | None = None

    def __init__(self, module: Module, criterion: Criterion) -> None:
        self.module, self.criterion = module, criterion
        self.learningRate, self.learningRateDecay = 0.01, 0
        self.maxIteration = 25
        self.shuffleIndices = self.verbose = True

    def train(self, dataset: Any) -> None:
        """Make `maxIteration` passes over `[input, target]` pairs, or no end of them if it is 0.

        `dataset` is indexed from 0, and has a length or a `size()` method.
        """
        size = len(dataset) if isinstance(dataset, Sized) else dataset.size()
        if size == 0:
            raise ValueError("nn.StochasticGradient: the dataset is empty")
        # Drawn even if unused, to keep the random stream in step with Torch7's.
        shuffled = thnn.default_generator.randperm(size).tolist()
        order = shuffled if self.shuffleIndices else range(size)
        rate = self.learningRate
        print("# StochasticGradient: training")
        for iteration in itertools.count(1):
            error = sum(self._learn(dataset[index], rate) for index in order) / size
            if self.hookIteration is not None:
                self.hookIteration(self, iteration, error)
            if self.verbose:
                print(f"# current error = {error:.14g}")
            if 0 < self.maxIteration <= iteration:
                break
            rate = self.learningRate / (1 + (iteration + 1) * self.learningRateDecay)
        print("# StochasticGradient: you have reached the maximum number of iterations")
        print(f"# training error = {error:.14g}")

    def _learn(self, example: Any, rate: float) -> float:
        input, target = example[0], example[1]
        output = self.module.forward(input)
        loss: float = self.criterion.forward(output, target)
        gradOutput = self.criterion.updateGradInput(output, target)
        self.module.updateGradInput(input, gradOutput)
        self.module.accUpdateGradParameters(input, gradOutput, rate)
        if self.hookExample is not None:
            self.hookExample(self, example)
        return loss
