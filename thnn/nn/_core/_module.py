"""The Module protocol."""

from __future__ import annotations

import builtins
import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

import thnn
from thnn._arrays import add_scaled, clear, zeros
from thnn._typing import Array
from thnn.nn._core._component import Component, rewrite, typename
from thnn.nn._core._node import Node, as_nodes
from thnn.nn._core._storage import flatten

__all__ = ["Module"]

Number: TypeAlias = builtins.float


def draw(stdv: Number | None, fan: int, *arrays: Array | None) -> None:
    """Fill arrays uniformly, with the deviation `stdv` or else within `1 / sqrt(fan)`."""
    bound = 1 / math.sqrt(fan) if stdv is None else stdv * math.sqrt(3)
    for array in arrays:
        if array is not None:
            array[...] = thnn.default_generator.uniform(-bound, bound, array.shape)


class Module(Component):
    """A layer or a network.

    A subclass defines `updateOutput` and `updateGradInput`, which set and return `self.output` and
    `self.gradInput`. If it has a `weight` or a `bias`, it also defines `accGradParameters`, which
    adds to `gradWeight` and `gradBias` in place.
    """

    # A field that Lua would leave nil.
    weight: Any = None
    bias: Any = None
    gradWeight: Any = None
    gradBias: Any = None
    train: bool | None = None
    shared: bool | None = None

    # What `clearState` empties besides the results.
    _work: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.output = np.empty(0)
        self.gradInput = np.empty(0)

    # Passes.

    def forward(self, input: Any) -> Any:
        """Return the output for `input`. Subclasses override `updateOutput` instead."""
        return self.updateOutput(input)

    def backward(self, input: Any, gradOutput: Any, scale: Number | None = 1) -> Any:
        """After `forward(input)`, add to the parameters' gradients and return the input's."""
        self.updateGradInput(input, gradOutput)
        self.accGradParameters(input, gradOutput, 1 if scale is None else scale)
        return self.gradInput

    def backwardUpdate(self, input: Any, gradOutput: Any, lr: Number) -> Any:
        """Like `backward`, but step the parameters at once."""
        self.updateGradInput(input, gradOutput)
        self.accUpdateGradParameters(input, gradOutput, lr)
        return self.gradInput

    def __call__(self, input: Any = None, gradOutput: Any = None) -> Any:
        """Return the output, or with `gradOutput` both the output and the input's gradient.

        Given a graph node, a list of them or nothing, return a node for `gModule` instead.
        """
        if not isinstance(input, np.ndarray) and ((nodes := as_nodes(input)) or input is None):
            if gradOutput is not None:
                raise TypeError(f"{typename(self)}: a node takes several inputs as one list")
            return Node(self, nodes)
        output = self.forward(input)
        return output if gradOutput is None else (output, self.backward(input, gradOutput))

    def __neg__(self) -> Node:
        """Return an input node, as in nngraph's `-nn.Linear(3, 4) - nn.Tanh()`."""
        return Node(self)

    def __rsub__(self, inputs: Node | Sequence[Node]) -> Node:
        """Return the node that applies this module to a node or a list of them."""
        nodes = as_nodes(inputs)
        return Node(self, nodes) if nodes else NotImplemented

    def updateOutput(self, input: Any) -> Any:
        """Set and return `output`."""
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        """Set and return `gradInput`, unless that was set to None to save the work."""
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Any, scale: Number | None = 1) -> None:
        """Add `scale` times the parameters' gradients to those accumulated so far."""

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: Number) -> None:
        """Subtract `lr` times this pass's gradients from the parameters."""
        if self.shared:
            self.sharedAccUpdateGradParameters(input, gradOutput, lr)
        else:
            self.defaultAccUpdateGradParameters(input, gradOutput, lr)

    def defaultAccUpdateGradParameters(self, input: Any, gradOutput: Any, lr: Number) -> None:
        """Accumulate straight into `weight` and `bias`."""
        gradients = self.gradWeight, self.gradBias
        self.gradWeight, self.gradBias = self.weight, self.bias
        try:
            self.accGradParameters(input, gradOutput, -lr)
        finally:
            self.gradWeight, self.gradBias = gradients

    def sharedAccUpdateGradParameters(self, input: Any, gradOutput: Any, lr: Number) -> None:
        """Go by way of the gradient arrays, which are overwritten."""
        self.zeroGradParameters()
        self.accGradParameters(input, gradOutput, 1)
        self.updateParameters(lr)

    # Parameters.

    def parameters(self) -> tuple[list[Array], list[Array]]:
        """Return a list of the parameters and a list of their gradients."""
        pairs = (self.weight, self.gradWeight), (self.bias, self.gradBias)
        return [w for w, _ in pairs if w is not None], [g for w, g in pairs if w is not None]

    def zeroGradParameters(self) -> None:
        """Zero the accumulated gradients."""
        for gradient in self.parameters()[1]:
            if gradient is not None:
                clear(gradient)

    def updateParameters(self, learningRate: Number) -> None:
        """Subtract `learningRate` times the accumulated gradients from the parameters."""
        for weight, gradient in zip(*self.parameters(), strict=True):
            add_scaled(weight, -learningRate, gradient)

    def getParameters(self) -> tuple[Array, Array]:
        """Move all parameters into one vector and all gradients into another, and return both.

        What is shared within the model stays shared and appears once. Arrays taken from the model
        earlier, by this method too, are no longer its own.
        """
        before = self.parameters()
        weights, gradients, views = flatten(*before)
        seen: set[int] = set()

        def move(value: Any) -> Any:
            if isinstance(value, Component):
                rewrite(vars(value), move, seen)
            return views.get(id(value), value)

        move(self)
        return weights, gradients

    def reset(self, stdv: Number | None = None) -> Self:
        """Draw the parameters anew, with the standard deviation `stdv` if it is given."""
        return self

    def share(self, mlp: Module, *names: str) -> Self:
        """Use the named arrays of `mlp`, a module of the same structure, in place of its own."""
        names = tuple(name for name in names if getattr(self, name, None) is not None)
        for name in names:
            if not isinstance(getattr(mlp, name, None), np.ndarray):
                raise ValueError(f"{typename(self)}.share: {typename(mlp)} has no array {name!r}")
        for name in names:
            setattr(self, name, getattr(mlp, name))
            self.shared = mlp.shared = True
        return self

    def clone(self, *names: str) -> Self:
        """Return a deep copy that shares the named arrays, such as "weight", with this module."""
        fields = (getattr(module, name, None) for module in self.listModules() for name in names)
        # Spares copying what is about to be shared. Storages are left out: others may view them.
        uncopied = {id(a): a for a in fields if isinstance(getattr(a, "base", None), np.ndarray)}
        twin = copy.deepcopy(self, uncopied)
        return twin.share(self, *names) if names else twin

    # State.

    def training(self) -> None:
        """Switch to training, which layers such as Dropout start in."""
        self.train = True

    def evaluate(self) -> None:
        """Switch to evaluation."""
        self.train = False

    def clearState(self) -> Self:
        """Let go of results and work space, as before saving a model."""
        for name in ("output", "gradInput", *self._work):
            value = getattr(self, name, None)
            if isinstance(value, np.ndarray):
                setattr(self, name, np.empty(0, value.dtype))
            elif isinstance(value, list):
                setattr(self, name, [])
        self._kept.clear()
        return self

    def forget(self) -> Self:
        """Start a new sequence in the modules of `thnn.rnn` within this one."""
        for child in self._children():
            child.forget()
        return self

    def remember(self, remember: str | None = "both") -> Self:
        """Have the sequencers of `thnn.rnn` keep their state from one `forward` to the next.

        They do so in the modes named: "train", "eval", "both" or "neither".
        """
        for child in self._children():
            child.remember(remember)
        return self

    def maxBPTTstep(self, rho: int) -> None:
        """Set how many steps the recurrent modules of `thnn.rnn` can go back through."""
        for child in self._children():
            child.maxBPTTstep(rho)

    def _bias_note(self) -> str:
        return " without bias" if self.bias is None else ""

    # The tree.

    def _children(self) -> Sequence[Module]:
        return getattr(self, "modules", None) or ()

    def apply(self, callback: Callable[[Module], object]) -> None:
        """Call `callback` on this module, and then on all within it."""
        callback(self)
        for child in self._children():
            child.apply(callback)

    def replace(self, callback: Callable[[Module], Module]) -> Module:
        """Put `callback(module)` in the place of every module, and return this one's stand-in."""
        replacement = callback(self)
        if not isinstance(replacement, Module):
            raise TypeError(f"replace: the callback returned {replacement!r}, expected a module")
        for index, child in enumerate(self._children()):
            vars(self)["modules"][index] = child.replace(callback)
        return replacement

    def listModules(self) -> list[Module]:
        """Return this module and all within it, each container before its contents."""
        return [self, *(module for child in self._children() for module in child.listModules())]

    def findModules(
        self, typename: str, container: Module | None = None
    ) -> tuple[list[Module], list[Module]]:
        """Return the modules of exactly the class named, as "nn.Linear", and their containers."""
        found: list[Module] = []
        containers: list[Module] = []
        if typename.removeprefix("nn.") == type(self).__name__:
            found, containers = [self], [self if container is None else container]
        for child in self._children():
            modules, parents = child.findModules(typename, self)
            found += modules
            containers += parents
        return found, containers


class Affine(Module):
    """A module with a weight and an optional bias for each output, drawn as Torch7 draws them."""

    def __init__(self, shape: tuple[int, ...], bias: bool | tuple[int, ...] = True) -> None:
        """`bias` is its shape, or True for one value per row of the weight."""
        super().__init__()
        self.weight, self.gradWeight = zeros(shape), zeros(shape)
        if bias:
            outputs = bias if isinstance(bias, tuple) else shape[:1]
            self.bias, self.gradBias = zeros(outputs), zeros(outputs)
        self.reset()

    def noBias(self) -> Self:
        """Remove the bias."""
        self.bias = self.gradBias = None
        return self

    def reset(self, stdv: float | None = None) -> Self:
        draw(stdv, self._fan_in(), self.weight, self.bias)
        return self

    def _fan_in(self) -> int:
        return math.prod(self.weight.shape[1:])
