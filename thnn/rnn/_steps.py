"""The one mechanism for steps through time.

A step runs on a light copy of a module, which shares its parameters and keeps its own results.
Neighbouring steps meet in a moment, which holds the state between them and its gradient.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from thnn import nn
from thnn._tree import is_table
from thnn.nn._inner import Component, Plumbing, default, typename, uncompiled
from thnn.rnn._masking import MaskZero, TrimZero
from thnn.rnn._wiring import part


@dataclass(eq=False)
class Moment:
    """What is carried past `count` steps. None, for a part of either list, stands for zeros."""

    count: int
    state: list[Any]
    gradient: list[Any] | None = None


def for_one_step(value: Any, copies: dict[int, Any]) -> Any:
    """Return a module's tree with the same arrays and settings, and room for other results."""
    if type(value) is list:
        return [for_one_step(item, copies) for item in value]
    if isinstance(value, nn.Criterion):
        return value.clone()
    if not isinstance(value, nn.Module):
        return value
    module: Any = uncompiled(value)
    if hasattr(type(module), "_for_one_step"):
        return module._for_one_step()
    if id(module) not in copies:
        twin = copies[id(module)] = nn.Module.clearState(copy.copy(module))
        for name, field in vars(twin).items():
            if isinstance(field, list | Component):
                vars(twin)[name] = for_one_step(field, copies)
    return copies[id(module)]


class Step(Plumbing):
    """One step of a recurrent module, as a plain module. It may run forward once."""

    def __init__(self, owner: AbstractRecurrent) -> None:
        super().__init__()
        self.owner = owner

    def updateOutput(self, input: Any) -> Any:
        owner = self.owner
        self.before = owner._moments[-1]
        self.state = owner._state_before(self.before, input)
        self.body = for_one_step(owner._body(self.state), {})
        self.output, state = owner._parted(self._run("updateOutput", input))
        self.after = Moment(self.before.count + 1, state)
        owner._record(self)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        self.gradResult = gradOutput
        if state := self.after.state:
            later = zip(state, self.owner._gradient_at(self.after), strict=True)
            totals = [self._add("total", self._zeros("total", x), each) for x, each in later]
            totals[0] = self._add("total", totals[0], self._like(state[0], gradOutput))
            self.gradResult = totals if len(totals) > 1 else totals[0]
        self.gradInput = self._run("updateGradInput", input, self.gradResult)
        if self.state:
            self.gradInput, *self.before.gradient = self.gradInput
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        self._accumulate("accGradParameters", input, gradOutput, default(scale, 1))

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._accumulate("accUpdateGradParameters", input, gradOutput, lr)

    def _accumulate(self, method: str, input: Any, gradOutput: Any, factor: float) -> None:
        if self.after.state and "gradResult" not in vars(self):
            raise RuntimeError(f"{typename(self.owner)}: call updateGradInput before {method}")
        self._run(method, input, self.gradResult if self.after.state else gradOutput, factor)

    def _like(self, output: Any, gradOutput: Any) -> Any:
        if not is_table(output):
            self.owner._check("gradOutput", gradOutput, output)
            return self.owner._shaped("gradOutput", gradOutput, output.shape)
        return self.owner._table("gradOutput", gradOutput, len(output))

    def _run(self, method: str, input: Any, *more: Any) -> Any:
        argument = [input, *self.state] if self.state else input
        return self.owner.rethrowErrors(self.body, 0, method, argument, *more)

    def __repr__(self) -> str:
        return repr(self.owner)


class AbstractRecurrent(nn.Container, Plumbing):
    """A module that takes one step of a sequence at each `forward`, and carries a state along.

    `backward` goes through the latest steps in reverse, and through at most `rho` of them.
    """

    _carried: ClassVar[int] = 1  # how many parts the state has, of which the output is the first
    _work: tuple[str, ...] = ("_steps",)
    # The state before the first step, and the gradient that reaches it after the latest.
    userPrevOutput: Any = None
    userPrevCell: Any = None
    userNextGradOutput: Any = None
    userNextGradCell: Any = None
    gradPrevOutput: Any = None

    recurrentModule = part(0)
    outputs = property(lambda self: [step.output for step in self._steps])

    def __init__(self, rho: int | None, *modules: nn.Module) -> None:
        super().__init__()
        self.rho = self._count("rho", default(rho, 9999))
        self.modules = [*map(self._admit, modules)]
        self._restart()

    # What a subclass says about one step.

    def _zero_state(self, input: Any) -> list[Any]:
        return []

    def _body(self, state: list[Any]) -> nn.Module:
        """Return what maps `[input, *state]`, or without a state the input, to the next state."""
        return self.modules[0]

    def _parted(self, result: Any) -> tuple[Any, list[Any]]:
        """Return the output and the state in what the body gave."""
        state = list(result) if self._carried > 1 else [result][: self._carried]
        return state[0] if state else result, state

    # The record of steps.

    def _restart(self) -> None:
        self._steps: list[Step] = []
        self._moments = [Moment(0, [])]
        self._undone = self._accumulated = 0

    def _for_one_step(self) -> Step:
        return Step(self)

    def _record(self, step: Step) -> None:
        kept = 1 if self.train is False else self.rho
        self._steps.append(step)
        self._moments.append(step.after)
        del self._steps[:-kept], self._moments[: -kept - 1]
        self._undone = self._accumulated = 0
        self.output, self.gradPrevOutput = step.output, None

    def _state_before(self, moment: Moment, input: Any) -> list[Any]:
        if moment.count:
            return moment.state
        state = moment.state or self._zero_state(input)
        return [*map(default, (self.userPrevOutput, self.userPrevCell), state)]

    def _gradient_at(self, moment: Moment) -> list[Any]:
        gradient = moment.gradient or [None] * self._carried
        if moment is not self._moments[-1]:
            return gradient
        given = default(self.userNextGradOutput, self.gradPrevOutput), self.userNextGradCell
        return [*map(default, given, gradient)]

    def _earlier(self, done: int) -> Step:
        if done >= len(self._steps):
            raise RuntimeError(
                f"{typename(self)}: no step is left to go back through. It keeps those since "
                f"forget(), up to rho ({self.rho}) in training and one in evaluation"
            )
        return self._steps[-1 - done]

    def _moment(self, step: int | None) -> Moment:
        first, last = self._moments[0].count, self.step
        if not first <= (count := self._integer("step", default(step, last))) <= last:
            raise IndexError(f"{typename(self)}: step is {count}, expected {first} to {last}")
        return self._moments[count - first]

    # Passes.

    def updateOutput(self, input: Any) -> Any:
        return Step(self).updateOutput(input)

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        self.gradInput = self._earlier(self._undone).updateGradInput(input, gradOutput)
        self._undone += 1
        return self.gradInput

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        self._earlier(self._accumulated).accGradParameters(input, gradOutput, scale)
        self._accumulated += 1

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._earlier(self._accumulated).accUpdateGradParameters(input, gradOutput, lr)
        self._accumulated += 1

    # State.

    @property
    def step(self) -> int:
        """The number of steps taken since `forget`."""
        return self._moments[-1].count

    def forget(self) -> Self:
        self._restart()
        return super().forget()

    def maxBPTTstep(self, rho: int) -> None:
        self.rho = self._count("rho", rho)
        super().maxBPTTstep(rho)

    def clearState(self) -> Self:
        self._restart()
        return super().clearState()

    def type(self, type: Any = None, tensorCache: dict[Any, Any] | None = None) -> Any:
        if type is not None:
            self._restart()
        return super().type(type, tensorCache)

    def maskZero(self, nInputDim: int) -> Self:
        """Zero the output and the state of each sample whose input is all zeros."""
        self.modules[0] = MaskZero(self.modules[0], nInputDim)
        return self

    def trimZero(self, nInputDim: int) -> Self:
        """Like `maskZero`, but leave those samples out of the work."""
        self.modules[0] = TrimZero(self.modules[0], nInputDim)
        return self

    def getHiddenState(self, step: int | None = None) -> Any:
        """Return the state after so many steps, by default all: an LSTM's `[h, c]`, or the output.

        It is None where nothing has been set or computed.
        """
        return self._shown(self._moment(step).state)

    def setHiddenState(self, step: int | None, hiddenState: Any) -> None:
        """Replace the state after so many steps. `forget` discards it."""
        self._moment(step).state = self._parts("hiddenState", hiddenState)

    def getGradHiddenState(self, step: int | None = None) -> Any:
        """Return the gradient that later steps have given to the state after so many steps."""
        return self._shown(self._moment(step).gradient)

    def setGradHiddenState(self, step: int | None, gradHiddenState: Any) -> None:
        """Give the state after the latest step a gradient from elsewhere, as from a decoder."""
        self._moment(step).gradient = self._parts("gradHiddenState", gradHiddenState)

    def _shown(self, parts: list[Any] | None) -> Any:
        return None if not parts else list(parts) if self._carried > 1 else parts[0]

    def _parts(self, name: str, value: Any) -> list[Any]:
        if not self._carried:
            raise TypeError(f"{typename(self)}: it has no state; set that of a module within it")
        return list(self._table(name, value, self._carried)) if self._carried > 1 else [value]

    def __repr__(self) -> str:
        return f"{typename(self)} @ {self.modules[0]}"
