"""Recurrent modules around those of the user's choice."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from thnn import nn
from thnn._tree import is_table
from thnn.nn._inner import DTYPES, default, typename
from thnn.rnn._masking import batch_axes, first_array
from thnn.rnn._steps import AbstractRecurrent
from thnn.rnn._wiring import chain, part, side_by_side


class Recursor(AbstractRecurrent):
    """Lets any module, which may hold recurrent ones, go forward many steps and then back."""

    _carried = 0
    module = part(0)

    def __init__(self, module: nn.Module, rho: int | None = None) -> None:
        super().__init__(default(rho, 9999999), module)


class Recurrence(AbstractRecurrent):
    """`output = recurrentModule([input, previous output])`, starting from zeros of `outputSize`.

    That is the size of a sample's output, or a list of them. `nInputDim` is the number of axes of
    a sample's first input.
    """

    module = part(0)

    def __init__(
        self, recurrentModule: nn.Module, outputSize: Any, nInputDim: int, rho: int | None = None
    ) -> None:
        super().__init__(rho, recurrentModule)
        self.outputSize = outputSize if is_table(outputSize) else [outputSize]
        self.nInputDim = self._count("nInputDim", nInputDim, least=0)
        self._zero_output((0,), self.outputSize)  # refuses a bad size now

    def _zero_output(self, batch: tuple[int, ...], size: Any) -> Any:
        if len(size) and not np.isscalar(size[0]):
            return [self._zero_output(batch, each) for each in size]
        return np.zeros((*batch, *(self._count("outputSize", n) for n in size)), DTYPES[self._type])

    def _zero_state(self, input: Any) -> list[Any]:
        first = first_array(self, input)
        return [self._zero_output(first.shape[: batch_axes(self, first)], self.outputSize)]


class Recurrent(AbstractRecurrent):
    """`output = transfer(merge([input(x), feedback(previous output)]))`.

    The first step is `transfer(start(input(x)))`. A size for `start` means an `nn.Add` of it. The
    defaults are a sigmoid and a sum.
    """

    startModule, inputModule, feedbackModule, transferModule, mergeModule = map(part, range(5))
    initialModule = property(lambda self: self._body([]))
    recurrentModule = property(lambda self: self._body([None]))

    def __init__(
        self,
        start: nn.Module | int | Sequence[int],
        input: nn.Module,
        feedback: nn.Module,
        transfer: nn.Module | None = None,
        rho: int | None = None,
        merge: nn.Module | None = None,
    ) -> None:
        first = start if isinstance(start, nn.Module) else nn.Add(start)
        last = default(transfer, nn.Sigmoid()), default(merge, nn.CAddTable())
        super().__init__(default(rho, 99999), first, input, feedback, *last)

    def _body(self, state: list[Any]) -> nn.Module:
        start, input, feedback, transfer, merge = self.modules
        if state:
            return chain(side_by_side(input, feedback), merge, transfer)
        return chain(input, start, transfer)

    def maskZero(self, nInputDim: int | None = None) -> NoReturn:
        raise TypeError(
            f"{typename(self)}: it cannot skip zeros, since its first step is unlike the others; "
            "use Recurrence"
        )

    trimZero = maskZero

    def __repr__(self) -> str:
        names = "start", "input", "feedback", "transfer", "merge"
        lines = (f"({name}): {module}" for name, module in zip(names, self.modules, strict=True))
        return "\n".join([f"{typename(self)} {{", *lines]).replace("\n", "\n  ") + "\n}"
