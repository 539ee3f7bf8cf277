"""Turns a model into a graph that has its gradients too, and that reads its own arrays."""

import copy
from typing import Any

import numpy as np

from thnn import ops
from thnn._tree import leaves, mapped
from thnn._typing import Array
from thnn.autograd._inner import Pullback
from thnn.graph._inner import Recording, Value
from thnn.nn._compile._nest import signature
from thnn.nn._compile._opaque import Irregular, Opaque
from thnn.nn._compile._registry import Rule, rule_for
from thnn.nn._compile._walk import Walk
from thnn.nn._core._component import NOTHING, RESULTS, typename
from thnn.nn._core._module import Module
from thnn.ops._inner import Backward

PARAMETERS = {"weight": "gradWeight", "bias": "gradBias"}
STATISTICS = "running_mean", "running_var"


class Errand:
    """What the present backward pass asks of the layers that run as themselves."""

    scale: float | None = None  # None leaves their parameters out


class Differentiable(Opaque):
    """Its last operand stands for the layer's parameters, so that no backward pass skips it."""

    def __init__(self, layer: Module, errand: Errand) -> None:
        super().__init__(layer, "updateOutput")
        self._errand, self.op._gradient = errand, self._rule

    def forward(self, input: Any) -> Any:
        self._input = input
        return super().forward(input)

    def _rule(self, results: Any, *operands: Any) -> Backward:
        outlines = [np.broadcast_to(x.dtype.type(0), x.shape) for x in operands]
        pullback = Pullback(self.op.__name__, len(operands), self._backward)
        return lambda dys: pullback(*outlines, *dys[: -len(operands)], dys[-1])

    def _backward(self, *arrays: Array) -> list[Array | None]:
        count, scale = len(self._sources), self._errand.scale
        gradOutput = mapped(arrays[count:].__getitem__, self.layouts[1])
        try:
            if scale is None:
                gradInput = self.layer.updateGradInput(self._input, gradOutput)
            else:
                gradInput = self.layer.backward(self._input, gradOutput, scale)
        except Exception as error:
            error.add_note(f"in {self.title}")
            raise
        return [*matched(self._input, gradInput), None]


def matched(input: Any, gradInput: Any) -> list[Array | None]:
    """Return the gradient of each array of `input`, or None where the layer gave none."""
    if isinstance(input, np.ndarray):
        fits = isinstance(gradInput, np.ndarray) and gradInput.size == input.size
        return [gradInput.reshape(input.shape) if fits else None]
    keys = input.keys() if isinstance(input, dict) else range(len(input))
    given = dict(enumerate(gradInput)) if isinstance(gradInput, list | tuple) else gradInput
    given = given if isinstance(given, dict) else {}
    return [each for key in keys for each in matched(input[key], given.get(key))]


def twin_of(model: Module) -> Module:
    """Return a copy to rehearse on, which shares every array that a forward pass only reads."""
    memo = {
        id(array): NOTHING if name in RESULTS else array
        for wanted in (True, False)  # a result may be a parameter too
        for module in model.listModules()
        for name, value in vars(module).items()
        if (name in RESULTS) == wanted and name not in STATISTICS
        for array in leaves(value)
        if isinstance(array, np.ndarray)
    }
    return copy.deepcopy(model, memo)


class TrainingWalk(Walk):
    def __init__(self, model: Module, recording: Recording) -> None:
        super().__init__(twin_of(model), recording)
        recording.has_gradients = True
        pairs = zip(self.model.listModules(), model.listModules(), strict=True)
        self.originals = {id(twin): module for twin, module in pairs}
        self.totals: dict[Value, Array] = {}
        self.errand = Errand()
        self.skips_gradients = False

    def rule_for(self, module: Module) -> Rule | None:
        for name, total in PARAMETERS.items():
            weight, gradient = getattr(module, name), getattr(module, total)
            if weight is not None and signature(weight) != signature(gradient):
                return None
        return rule_for(module, gradients=True)

    def _blocked(self, module: Module, input: Any) -> Any:
        if module.gradInput is not None:
            return input
        self.skips_gradients = True
        return mapped(ops.block_grad, input)

    def follow(self, module: Module, rule: Rule, input: Any) -> Any:
        probe = copy.copy(module)
        for name in *PARAMETERS, *STATISTICS:
            if getattr(module, name, None) is not None:
                setattr(probe, name, self.parameter(module, name))
        return rule.function(probe, self._blocked(module, input))

    def parameter(self, layer: Module, name: str) -> Any:
        original = self.originals.get(id(layer), layer)  # a rule may make layers of its own
        traced = self.recording.fixed(getattr(original, name))
        if name in PARAMETERS:
            self.totals[traced.value] = getattr(original, PARAMETERS[name])
        return traced

    def call(self, module: Module, input: Any) -> Any:
        if module is self.model:
            raise Irregular(f"{typename(module)} has no lowering")
        self.skips_gradients |= module.gradInput is None
        token = self.recording.fixed(np.zeros(()))
        self.totals[token.value] = np.zeros(())
        step = Differentiable(self.originals[id(module)], self.errand)
        output = step.record(self.recording, input, token)
        self.recording.graph.outputs.append(step.last_result)
        return output
