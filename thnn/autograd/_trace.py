"""Records the ops that a function applies, and runs their gradients in reverse.

A tape is a flat list, and holds only closures and shapes. So there is no recursion however long
the chain, no cycle to keep arrays alive, and no state that threads could share.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from thnn._memory import empty_like, zeros
from thnn._typing import Array, Shape
from thnn.ops._inner import Backward, Op, Operators


class Slot:
    """A traced value's identity on its tape, without its memory."""

    __slots__ = ("dtype", "shape")

    def __init__(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = shape, dtype


Step: TypeAlias = tuple[str, Backward, list[Slot | None], Slot | list[Slot]]
"""An op's name and backward pass, its traced inputs, and its result or results."""

Gradients: TypeAlias = dict[Slot, Array]


class Tape:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.recording = True


def accumulate(gradients: Gradients, slot: Slot, gradient: Any, source: str) -> None:
    """Add to a slot's gradient. Neither term is written to, since other slots may share them."""
    gradient = np.asarray(gradient, slot.dtype)
    if gradient.shape != slot.shape:
        raise ValueError(f"{source} has shape {gradient.shape}, expected {slot.shape}")
    earlier = gradients.get(slot)
    gradients[slot] = (
        gradient if earlier is None else np.add(earlier, gradient, out=empty_like(earlier))
    )


def take_several(gradients: Gradients, slots: list[Slot]) -> tuple[Array, ...] | None:
    """Remove and return the gradients of an op's results, unless none of them has one."""
    if gradients.keys().isdisjoint(slots):
        return None
    return tuple(gradients.pop(y) if y in gradients else zeros(y.shape, y.dtype) for y in slots)


def propagate(steps: list[Step], gradients: Gradients) -> None:
    """Turn the gradients of the results into those of the inputs, dropping each once it is used."""
    for name, backward, inputs, y in reversed(steps):
        dy = gradients.pop(y, None) if isinstance(y, Slot) else take_several(gradients, y)
        if dy is None:
            continue
        results = backward(dy)
        results = results if isinstance(results, (tuple, list)) else (results,)
        if len(results) != len(inputs):
            raise ValueError(
                f"{name}: backward gave {len(results)} gradients for {len(inputs)} arrays"
            )
        for position, slot in enumerate(inputs):
            result = results[position]
            if slot is not None and slot.dtype.kind == "f" and result is not None:
                gradient = result() if callable(result) else result
                accumulate(gradients, slot, gradient, f"{name}: a gradient")


class Traced(Operators):
    """What a function that is being differentiated gets in place of an array."""

    __slots__ = ("_slot", "_tape", "_value")

    _precedence = 1

    def __init__(self, value: Any, tape: Tape) -> None:
        array: Array = np.asarray(value)
        self._value, self._tape, self._slot = array, tape, Slot(array.shape, array.dtype)

    def _intercept(self, op: Op, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        tape, values = None, list(arrays)
        inputs: list[Slot | None] = [None] * len(arrays)
        for position, x in enumerate(arrays):
            if isinstance(x, Traced):
                values[position] = x._value
                if x._tape.recording:  # a value that has outlived its differentiation is a constant
                    if tape is not None and tape is not x._tape:
                        raise TypeError(f"{op.__name__}: {NESTED}")
                    tape, inputs[position] = x._tape, x._slot
        result, backward = op._run(values, attributes)
        if backward is None or tape is None:
            return result

        if isinstance(result, tuple):
            outputs = tuple(Traced(value, tape) for value in result)
            tape.steps.append((op.__name__, backward, inputs, [y._slot for y in outputs]))
            return outputs
        output = Traced(result, tape)
        tape.steps.append((op.__name__, backward, inputs, output._slot))
        return output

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
