"""Modules made of modules."""

import operator
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Self

from thnn._typing import Array
from thnn.nn._core._component import NOTHING, default, describe, typename
from thnn.nn._core._module import Module

__all__ = ["Container", "Sequential"]


def locate_error(
    error: Exception, container: Module, index: int, module: Module, args: Sequence[Any]
) -> None:
    """Have an error say where it arose. Each container that it passes adds itself to the path."""
    if "_whereabouts" not in vars(error):
        named = zip(("input", "gradOutput"), args, strict=False)
        given = " and ".join(f"{name} {describe(value)}" for name, value in named)
        title = str(module).partition("\n")[0].removesuffix(" {")
        vars(error)["_whereabouts"] = SimpleNamespace(
            layer=f"{title}, given {given}", path="", line=""
        )
    place = vars(error)["_whereabouts"]
    stale, place.path = place.line, f".modules[{index}]{place.path}"
    place.line = f"in {typename(container)}{place.path}: {place.layer}"
    if error.args == (str(error),):
        error.args = (str(error).removesuffix(f"\n{stale}") + f"\n{place.line}",)
    else:  # the arguments are data, such as a key or an errno, and must stay as they are
        notes = [note for note in getattr(error, "__notes__", []) if note != stale]
        error.__notes__ = [*notes, place.line]


class Container(Module):
    """A module that holds others in `modules`, and passes on to them what is asked of it."""

    def __init__(self) -> None:
        super().__init__()
        self.modules: list[Module] = []

    def add(self, module: Module) -> Self:
        """Append a module."""
        self.modules.append(self._admit(module))
        return self

    def get(self, index: int) -> Module:
        """Return a module, counting from 0."""
        return self.modules[self._position(index, len(self.modules))]

    def size(self) -> int:
        """Return the number of modules."""
        return len(self.modules)

    def _admit(self, module: Module) -> Module:
        if not isinstance(module, Module):
            raise TypeError(f"{typename(self)}: cannot hold {module!r}, which is not a module")
        return module

    def _position(self, index: int, count: int) -> int:
        if not 0 <= operator.index(index) < count:
            raise IndexError(
                f"{typename(self)}: index {index} is out of range for {len(self.modules)} modules"
            )
        return index

    def rethrowErrors(self, module: Module, moduleIndex: int, funcName: str, *args: Any) -> Any:
        """Call a method of one of the modules. An error in it will say where it happened."""
        try:
            return getattr(module, funcName)(*args)
        except Exception as error:
            locate_error(error, self, moduleIndex, module, args)
            raise

    def applyToModules(self, func: Callable[[Module], object]) -> None:
        """Call `func` on each of `modules`, but not on those within them."""
        for module in self.modules:
            func(module)

    def parameters(self) -> tuple[list[Array], list[Array]]:
        lists = [module.parameters() for module in self.modules]
        return [w for ws, _ in lists for w in ws], [g for _, gs in lists for g in gs]

    def zeroGradParameters(self) -> None:
        for module in self.modules:
            module.zeroGradParameters()

    def updateParameters(self, learningRate: float) -> None:
        for module in self.modules:
            module.updateParameters(learningRate)

    def training(self) -> None:
        for module in self.modules:
            module.training()
        super().training()

    def evaluate(self) -> None:
        for module in self.modules:
            module.evaluate()
        super().evaluate()

    def reset(self, stdv: float | None = None) -> Self:
        for module in self.modules:
            module.reset(stdv)
        return self

    def share(self, mlp: Module, *names: str) -> Self:
        others = mlp._children()
        if len(others) < len(self.modules):
            raise ValueError(
                f"{typename(self)}.share: {typename(mlp)} has {len(others)} modules, "
                f"expected {len(self.modules)}"
            )
        for module, other in zip(self.modules, others, strict=False):
            module.share(other, *names)
        return self

    def clearState(self) -> Self:
        for module in self.modules:
            module.clearState()
        return super().clearState()


class Sequential(Container):
    """Feeds each module's output to the next."""

    def __len__(self) -> int:
        return len(self.modules)

    def __bool__(self) -> bool:
        return True  # like any other module, even when empty

    def add(self, module: Module) -> Self:
        return self.insert(module)

    def insert(self, module: Module, index: int | None = None) -> Self:
        """Put a module before the one at `index`, or else last."""
        index = self._position(default(index, len(self)), len(self) + 1)
        self.modules.insert(index, self._admit(module))
        return self._adopt_results()

    def remove(self, index: int | None = None) -> Self:
        """Remove the module at `index`, or else the last."""
        del self.modules[self._position(default(index, len(self) - 1), len(self))]
        return self._adopt_results()

    def _adopt_results(self) -> Self:
        self.output = self.modules[-1].output if self.modules else NOTHING
        self.gradInput = self.modules[0].gradInput if self.modules else NOTHING
        return self

    def _last_to_first(self, input: Any) -> Iterator[tuple[int, Module, Any]]:
        """Yield each module after its index and before the input that it had."""
        modules = self.modules
        for index in reversed(range(len(modules))):
            yield index, modules[index], modules[index - 1].output if index else input

    def updateOutput(self, input: Any) -> Any:
        self.output = NOTHING  # lets the last module recycle it
        for index, module in enumerate(self.modules):
            input = self.rethrowErrors(module, index, "updateOutput", input)
        self.output = input
        return input

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        self.gradInput = NOTHING
        for index, module, x in self._last_to_first(input):
            gradOutput = self.rethrowErrors(module, index, "updateGradInput", x, gradOutput)
        self.gradInput = gradOutput
        return gradOutput

    def backward(self, input: Any, gradOutput: Any, scale: float | None = 1) -> Any:
        self.gradInput, scale = NOTHING, default(scale, 1)
        for index, module, x in self._last_to_first(input):
            gradOutput = self.rethrowErrors(module, index, "backward", x, gradOutput, scale)
            module.gradInput = gradOutput
        self.gradInput = gradOutput
        return gradOutput

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        self._accumulate("accGradParameters", input, gradOutput, default(scale, 1))

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        self._accumulate("accUpdateGradParameters", input, gradOutput, lr)

    def _accumulate(self, method: str, input: Any, gradOutput: Any, factor: float) -> None:
        for index, module, x in self._last_to_first(input):
            self.rethrowErrors(module, index, method, x, gradOutput, factor)
            gradOutput = module.gradInput

    def __repr__(self) -> str:
        labels = [f"({number})" for number in range(1, len(self) + 1)]
        lines = [f"[{' -> '.join(['input', *labels, 'output'])}]"]
        lines += [f"{label}: {module}" for label, module in zip(labels, self.modules, strict=True)]
        return "\n".join(["nn.Sequential {", *lines]).replace("\n", "\n  ") + "\n}"
