"""Records the ops that a function applies, and runs their gradients in reverse.

A tape is a flat list, and holds only closures and numbers. So there is no recursion however long
the chain, no cycle to keep arrays alive, and no state that threads could share.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from thnn._typing import Array
from thnn.ops._memory import empty_like, zeros
from thnn.ops._op import Backward, Op, Shape
from thnn.ops._operators import Operators


class Slot(NamedTuple):
    """A traced value's identity on its tape, without its memory."""

    number: int
    shape: Shape
    dtype: np.dtype[Any]


class Step(NamedTuple):
    name: str
    backward: Backward
    inputs: list[Slot | None]
    outputs: list[Slot]
    several: bool


class Tape:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.recording = True
        self._numbers = itertools.count()

    def watch(self, value: Any) -> "Traced":
        array = np.asarray(value)
        return Traced(array, self, Slot(next(self._numbers), array.shape, array.dtype))


def accumulate(gradients: dict[int, Array], slot: Slot, gradient: Any, source: str) -> None:
    """Add to a slot's gradient. Neither term is written to, since other slots may share them."""
    gradient = np.asarray(gradient, slot.dtype)
    if gradient.shape != slot.shape:
        raise ValueError(f"{source} has shape {gradient.shape}, expected {slot.shape}")
    earlier = gradients.get(slot.number)
    gradients[slot.number] = (
        gradient if earlier is None else np.add(earlier, gradient, out=empty_like(earlier))
    )


def propagate(steps: list[Step], gradients: dict[int, Array]) -> None:
    """Turn the gradients of the results into those of the inputs, dropping each once it is used."""
    for step in reversed(steps):
        found = [gradients.pop(slot.number, None) for slot in step.outputs]
        if all(gradient is None for gradient in found):
            continue
        filled = tuple(
            zeros(slot.shape, slot.dtype) if gradient is None else gradient
            for slot, gradient in zip(step.outputs, found, strict=True)
        )
        results = step.backward(filled if step.several else filled[0])
        results = results if isinstance(results, tuple | list) else (results,)
        if len(results) != len(step.inputs):
            count = len(step.inputs)
            raise ValueError(
                f"{step.name}: backward gave {len(results)} gradients for {count} arrays"
            )
        for slot, result in zip(step.inputs, results, strict=True):
            if slot is not None and slot.dtype.kind == "f" and result is not None:
                gradient = result() if callable(result) else result
                accumulate(gradients, slot, gradient, f"{step.name}: a gradient")


class Traced(Operators):
    """What a function that is being differentiated gets in place of an array."""

    __slots__ = ("_slot", "_tape", "_value")

    _precedence = 1

    def __init__(self, value: Array, tape: Tape, slot: Slot) -> None:
        self._value, self._tape, self._slot = value, tape, slot

    def _intercept(self, op: Op, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        # A value that has outlived its differentiation is a constant.
        live = [x if isinstance(x, Traced) and x._tape.recording else None for x in arrays]
        tapes = {x._tape for x in live if x is not None}
        if len(tapes) > 1:
            raise TypeError(f"{op.__name__}: {NESTED}")
        result, backward = op._run([value_of(x) for x in arrays], attributes)
        if backward is None or not tapes:
            return result

        tape, several = tapes.pop(), isinstance(result, tuple)
        outputs = [tape.watch(value) for value in (result if several else (result,))]
        inputs = [None if x is None else x._slot for x in live]
        tape.steps.append(Step(op.__name__, backward, inputs, [y._slot for y in outputs], several))
        return tuple(outputs) if several else outputs[0]

    @property
    def shape(self) -> Shape:
        return self._slot.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._slot.dtype

    @property
    def ndim(self) -> int:
        return self._value.ndim

    @property
    def size(self) -> int:
        return self._value.size

    def __len__(self) -> int:
        return len(self._value)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._value)

    def __float__(self) -> float:
        return float(self.__array__().item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self._tape.recording and self.dtype.kind == "f":
            raise TypeError(
                "converting a traced value would lose its gradient: use thnn.ops instead of NumPy "
                "and math, or get the plain array with ops.block_grad"
            )
        return np.array(self._value, dtype) if copy else np.asarray(self._value, dtype)

    def __repr__(self) -> str:
        return f"Traced({self._value!r})"


NESTED = "got values from two differentiations at once, but derivatives cannot be nested"


def value_of(x: Any) -> Any:
    return x._value if isinstance(x, Traced) else x
