"""Records the ops that a function applies, and runs their gradients in reverse.

A tape is a flat list, and holds only closures and shapes. So there is no recursion however long
the chain, no cycle to keep arrays alive, and no state that threads could share.

Differentiations nest. The innermost takes an op's call, and makes it again on the values within its
own, where the next one sees it. So does that one see the ops of the inner backward pass.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from thnn import ops
from thnn._typing import Array, Shape
from thnn.ops._inner import Backward, Interceptor, Op, Operators, as_stand_ins, cast


class Slot:
    """A traced value's identity on its tape, without its memory."""

    __slots__ = ("dtype", "shape")

    def __init__(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = shape, dtype


Step: TypeAlias = tuple[str, Backward, list[Any], Any]
"""An op's name and backward pass, the slots of its traced inputs or None, and that of its result.

Several results have a list. Anything with an identity, a shape and a dtype can be a slot.
"""

Gradients: TypeAlias = dict[Any, Any]


class Tape:
    levels = itertools.count()

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.level, self.recording = next(self.levels), True


def accumulate(gradients: Gradients, slot: Any, gradient: Any, source: str) -> None:
    """Add to a slot's gradient. Neither term is written to, since other slots may share them."""
    if not isinstance(gradient, Interceptor):
        gradient = np.asarray(gradient, slot.dtype)
    if gradient.shape != slot.shape:
        raise ValueError(f"{source} has shape {gradient.shape}, expected {slot.shape}")
    gradient = cast(gradient, slot.dtype)
    gradients[slot] = ops.add(gradients[slot], gradient) if slot in gradients else gradient


def take_several(gradients: Gradients, slots: list[Any]) -> tuple[Any, ...] | None:
    """Remove and return the gradients of an op's results, unless none of them has one."""
    if gradients.keys().isdisjoint(slots):
        return None
    return tuple(gradients.pop(y) if y in gradients else np.zeros(y.shape, y.dtype) for y in slots)


def propagate(steps: Sequence[Step], gradients: Gradients) -> None:
    """Turn the gradients of the results into those of the inputs, dropping each once it is used."""
    for name, backward, inputs, y in reversed(steps):
        dy = take_several(gradients, y) if isinstance(y, list) else gradients.pop(y, None)
        if dy is None:
            continue
        results = backward(dy)
        for slot, result in zip(inputs, per_input(name, results, len(inputs)), strict=True):
            if slot is not None and slot.dtype.kind == "f" and result is not None:
                gradient = result() if callable(result) else result
                accumulate(gradients, slot, gradient, f"{name}: a gradient")


def per_input(name: str, results: Any, count: int) -> Sequence[Any]:
    gradients: Sequence[Any] = results if isinstance(results, (tuple, list)) else (results,)
    if len(gradients) != count:
        raise ValueError(f"{name}: backward gave {len(gradients)} gradients for {count} arrays")
    return gradients


class Traced(Operators):
    """What a function that is being differentiated gets in place of an array."""

    __slots__ = ("_slot", "_tape", "_value")

    _precedence = 1

    def __init__(self, value: Any, tape: Tape) -> None:
        value = value if isinstance(value, Interceptor) else np.asarray(value)
        self._value: Any = value
        self._tape, self._slot = tape, Slot(value.shape, value.dtype)

    def _intercept(self, op: Op, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        tape = self._tape
        for x in arrays:
            if isinstance(x, Traced) and x._tape.level > tape.level:
                tape = x._tape
        # A value that has outlived its differentiation is a constant.
        if tape.recording and op._expansion:
            return op._expand(arrays, attributes)
        inputs = [x._slot if isinstance(x, Traced) and x._tape is tape else None for x in arrays]
        values = [x._value if slot else x for x, slot in zip(arrays, inputs, strict=True)]
        result = op(*values, **attributes)
        if not (tape.recording and op._gradient):
            return result
        several = isinstance(result, tuple)
        outputs = [Traced(y, tape) for y in (result if several else [result])]
        if not any(y._slot.dtype.kind == "f" for y in outputs):
            return result
        backward = op._gradient(result, *as_stand_ins(values), **op._attributes | attributes)
        if backward is None:
            return result
        slots = [y._slot for y in outputs]
        tape.steps.append((op.__name__, backward, inputs, slots if several else slots[0]))
        return tuple(outputs) if several else outputs[0]

    @property
    def shape(self) -> Shape:
        return self._slot.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._slot.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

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
