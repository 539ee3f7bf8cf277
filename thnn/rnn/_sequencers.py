"""Modules that run a recurrent one through a whole sequence."""

import copy
from typing import Any, Self

from thnn import nn
from thnn.nn._inner import Plumbing, Stateless, default, typename
from thnn.rnn._layers import ReverseTable
from thnn.rnn._recurrent import Recursor
from thnn.rnn._sequences import gathered, steps_of
from thnn.rnn._steps import AbstractRecurrent, Step
from thnn.rnn._wiring import chain, fan, part

MODES = "both", "train", "eval", "neither"


class Remembering(nn.Module):
    """Starts each sequence afresh, or in the modes that `remember` names where the last ended."""

    _remember: str

    def __init__(self) -> None:
        super().__init__()
        self._remember = "neither"

    def remember(self, remember: str | None = "both") -> Self:
        if (mode := default(remember, "both")) not in MODES:
            raise ValueError(f"{typename(self)}: remember is {mode!r}, expected one of {MODES}")
        self._remember = mode
        return self

    def hasMemory(self) -> bool:
        """Say whether the state is carried from call to call in the present mode."""
        return self._remember in ("both", "eval" if self.train is False else "train")

    def training(self) -> None:
        if self.train is False:
            self.forget()
        super().training()

    def evaluate(self) -> None:
        if self.train is not False:
            self.forget()
        super().evaluate()


class AbstractSequencer(Remembering, nn.Container, Plumbing):
    """A container that takes or gives whole sequences."""

    module = part(0)

    def maxBPTTstep(self, rho: int) -> None:
        """Do nothing, since it goes back through the whole sequence."""

    def __repr__(self) -> str:
        return f"{typename(self)} @ {self.modules[0]}"


class Unrolling(AbstractSequencer):
    """Takes a step of its module for each of `_inputs`."""

    _work = ("_steps",)

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.add(module)
        self._steps: list[Step] = []
        self._recurrent()

    def _recurrent(self) -> AbstractRecurrent:
        """Return its module, in a Recursor if it needs one, also after `replace`."""
        if not isinstance(module := self.modules[0], AbstractRecurrent):
            module = self.modules[0] = Recursor(module)
            module.train = self.train
        return module

    def _for_one_step(self) -> Self:
        return copy.copy(self)

    def _inputs(self, input: Any) -> list[Any]:
        raise NotImplementedError

    def _forward(self, input: Any) -> list[Any]:
        inputs, module = self._inputs(input), self._recurrent()
        if not self.hasMemory():
            module.forget()
        for inner in module.listModules():  # or remembered steps would pile up
            if isinstance(inner, AbstractRecurrent):
                inner.rho = len(inputs)
        self._steps = []
        for x in inputs:
            self.rethrowErrors(step := Step(module), 0, "updateOutput", x)
            self._steps.append(step)
        return [step.output for step in self._steps]

    def _backward(self, method: str, input: Any, gradOutput: Any, *factor: float) -> list[Any]:
        if len(inputs := self._inputs(input)) != len(self._steps):
            raise RuntimeError(f"{typename(self)}: call forward on this input first")
        gradients = steps_of(self, "gradOutput", gradOutput, len(inputs))
        calls = reversed([*zip(self._steps, inputs, gradients, strict=True)])
        return [self.rethrowErrors(step, 0, method, *pair, *factor) for step, *pair in calls][::-1]

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        self._backward("accGradParameters", input, gradOutput, default(scale, 1))

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._backward("accUpdateGradParameters", input, gradOutput, lr)


class Sequencer(Unrolling):
    """Applies a module to each step of a list, or of an array with time first."""

    def _inputs(self, input: Any) -> list[Any]:
        return steps_of(self, "input", input)

    def updateOutput(self, input: Any) -> Any:
        self.output = gathered(self._forward(input), input)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        self.gradInput = gathered(self._backward("updateGradInput", input, gradOutput), input)
        return self.gradInput


class Repeater(Unrolling):
    """Gives a module the same input for `rho` steps, and lists the outputs."""

    def __init__(self, module: nn.Module, rho: int) -> None:
        super().__init__(module)
        self.maxBPTTstep(rho)

    def maxBPTTstep(self, rho: int) -> None:
        """Set the number of steps."""
        self.rho = self._count("rho", rho)

    def hasMemory(self) -> bool:
        return False

    def _inputs(self, input: Any) -> list[Any]:
        return [input] * self.rho

    def updateOutput(self, input: Any) -> Any:
        self.output = self._forward(input)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        self.gradInput = None
        for term in self._backward("updateGradInput", input, gradOutput):
            self.gradInput = self._add("gradInput", self.gradInput, term)
        return self.gradInput


class Bidirectional(AbstractSequencer):
    """Merges what a forward and a backward module give at each step."""

    def _halves(
        self, forward: nn.Module, backward: nn.Module | None, merge: nn.Module | int | None
    ) -> tuple[nn.Module, nn.Module, nn.Module]:
        self.forwardModule = self._admit(forward)
        if backward is None:
            (backward := forward.clone()).reset()
        self.backwardModule = self._admit(backward)
        if not isinstance(merge, nn.Module):
            merge = nn.JoinTable(0, self._count("merge", default(merge, 1)))
        self.mergeModule = merge
        return forward, backward, merge


class BiSequencer(Bidirectional, nn.Decorator):
    """Runs one module along a list and another against it, and merges their outputs by step.

    `backward` defaults to a new draw of `forward`. `merge` defaults to joining vectors; a number
    joins samples of that many axes along their first.
    """

    def __init__(
        self,
        forward: nn.Module,
        backward: nn.Module | None = None,
        merge: nn.Module | int | None = None,
    ) -> None:
        along, against, merging = map(Sequencer, self._halves(forward, backward, merge))
        both = fan(along, chain(ReverseTable(), against, ReverseTable()))
        nn.Decorator.__init__(self, chain(both, nn.ZipTable(), merging))
        self._remember = "neither"


class Staggering(Stateless):
    """Delays the first of two lists by a step of zeros, and ends the second with one."""

    def _forward(self, input: Any) -> list[Any]:
        along, against = input
        return [
            [self._zeros("first", along[0]), *along],
            [*against, self._zeros("last", against[0])],
        ]

    def _backward(self, input: Any, gradOutput: Any) -> list[Any]:
        return [gradOutput[0][1:], gradOutput[1][:-1]]


class BiSequencerLM(Bidirectional):
    """A BiSequencer whose output at a step has seen all inputs but that step's own.

    `forward` and `backward` are recurrent modules, or modules that take whole lists.
    """

    _work = ("_last",)

    def __init__(
        self,
        forward: nn.Module,
        backward: nn.Module | None = None,
        merge: nn.Module | int | None = None,
    ) -> None:
        super().__init__()
        *halves, merge = self._halves(forward, backward, merge)
        along, against = (Sequencer(m) if isinstance(m, AbstractRecurrent) else m for m in halves)
        self.add(along).add(chain(ReverseTable(), against, ReverseTable()))
        self.add(chain(nn.ZipTable(), Sequencer(merge)))
        self._last: list[nn.Module] = []

    def _whole(self, input: Any) -> nn.Module:
        if (count := len(self._table("input", input))) < 2:
            raise ValueError(f"{typename(self)}: input has {count} steps, expected 2 or more")
        halves = (chain(nn.NarrowTable(i, count - 1), self.modules[i]) for i in range(2))
        return chain(fan(*halves), Staggering(), self.modules[2])

    def _ran(self) -> nn.Module:
        if not self._last:
            raise RuntimeError(f"{typename(self)}: call forward on this input first")
        return self._last[0]

    def updateOutput(self, input: Any) -> Any:
        self._last = [self._whole(input)]
        self.output = self._ran().updateOutput(input)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        self.gradInput = self._ran().updateGradInput(input, gradOutput)
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        self._ran().accGradParameters(input, gradOutput, scale)

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._ran().accUpdateGradParameters(input, gradOutput, lr)
