"""Turns calls into a graph, with values that note each op applied to them as a step.

Code that works in place changes what other code holds, directly or through views, whereas a step
never changes a value. So a recorded value stands for an array's memory, and says which value of
the graph is in there now.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from thnn import ops
from thnn._arrays import as_batch
from thnn._memory import allocating
from thnn._tree import mapped
from thnn._typing import Array, Shape
from thnn.backend._inner import Rehearsal
from thnn.graph._form import Graph, Step, Value
from thnn.ops._inner import LibraryOp, Op, Operators, as_operand, substituted

# Those that are fused into a convolution, and that a leading axis of length 1 makes no odds to.
FUSIBLE = ops.add, ops.multiply, ops.relu, ops.leaky_relu, ops.hard_tanh


Outcome = TypeVar("Outcome")


class NeedsData(Exception):
    """Code from outside thnn is to run, and must not get the garbage that a rehearsal leaves."""


def recorded(follow: Callable[[Recording], Outcome]) -> Outcome:
    """Return `follow(a new recording)`.

    Only shapes matter, so the routines are at first just rehearsed. If anything then fails, the
    garbage may be to blame, and `follow` starts again on real values.
    """
    with allocating(np.empty), np.errstate(all="ignore"):  # an example is often all zeros
        with contextlib.suppress(Exception):
            return follow(Recording(rehearsed=True))
        return follow(Recording())


class Recording:
    def __init__(self, *, rehearsed: bool = False) -> None:
        self.graph, self.rehearsed = Graph(), rehearsed
        self.path = "model"  # what new steps are named after
        self.notes: dict[Hashable, Traced] = {}  # for one call to leave a value to a later one
        # Ops take a lone sample as a batch of one. It stays one between them where it can, since
        # a reshape would keep two steps from being fused.
        self.has_lone_samples = False
        self.batches: dict[Value, Traced] = {}
        self.has_gradients = False

    def computing(self) -> contextlib.AbstractContextManager[Any]:
        """Return the context for computing on the arrays of traced values."""
        return Rehearsal() if self.rehearsed else contextlib.nullcontext()

    def input(self, array: Array) -> Traced:
        value = Value(f"input{len(self.graph.inputs)}", array.shape, array.dtype)
        self.graph.inputs.append(value)
        return Traced(self, value, array)

    def fixed(self, array: Array) -> Traced:
        """Return what stands for an array that is read anew by each call, such as a weight."""
        value = Value(self.path, array.shape, array.dtype)
        self.graph.fixed[value] = array
        return Traced(self, value, array)

    def replacing(self, former: Value, contents: Traced) -> Value:
        """Return the value for one who held `former`, now that somebody else has overwritten it.

        The holder cannot know, and so passes its gradient back as if nothing had happened.
        """
        if not self.has_gradients or contents.value is former:
            return contents.value
        step = Step(self.path, substituted, [former, contents.value], {}, [])
        return self._add(step, [contents.array])[0].value

    def step(
        self, op: Op, operands: Sequence[Any], attributes: dict[str, Any], results: Sequence[Array]
    ) -> list[Traced]:
        step = self._draft(op, operands, attributes)
        step.several = True
        return self._add(step, results)

    def _draft(self, op: Op, operands: Sequence[Any], attributes: dict[str, Any]) -> Step:
        inputs = [x.value if isinstance(x, Traced) else as_operand(x) for x in operands]
        return Step(self.path, op, inputs, attributes, [])

    def _add(self, step: Step, results: Sequence[Array]) -> list[Traced]:
        stem = f"{self.path}:{len(self.graph.steps)}"
        step.outputs = [Value(f"{stem}.{i}", y.shape, y.dtype) for i, y in enumerate(results)]
        self.graph.steps.append(step)
        return [Traced(self, *pair) for pair in zip(step.outputs, results, strict=True)]

    def call(self, op: Op, operands: Sequence[Any], attributes: dict[str, Any]) -> Any:
        if self.rehearsed and not isinstance(op, LibraryOp):
            raise NeedsData
        step = self._draft(op, operands, attributes)
        if (self.rehearsed or op._has_effect) and step.follow_rule():
            results = [
                (np.empty if self.rehearsed else np.zeros)(y.shape, y.dtype) for y in step.outputs
            ]
        else:
            with self.computing():
                result = op._run(
                    [x.array if isinstance(x, Traced) else x for x in operands], attributes
                )
            step.several = isinstance(result, tuple)
            results = result if step.several else [result]
        traced = self._add(step, results)
        return tuple(traced) if step.several else traced[0]

    def constant(self, array: Array) -> Traced:
        traced: Traced = self.call(ops.copy, [array], {})
        return traced


class Traced(Operators):
    def __init__(self, recording: Recording, value: Value, array: Array) -> None:
        self.recording, self._value, self.array = recording, value, array
        self.shape: Shape = array.shape
        self.ndim, self.size, self.dtype = array.ndim, array.size, array.dtype

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "the elements of an input are not known while a function is frozen: use thnn.ops, "
            "such as ops.where, instead of NumPy, math and if"
        )

    __array__ = __bool__ = __float__ = __int__ = _refuse

    @property
    def value(self) -> Value:
        return self._value

    def _intercept(self, op: Op, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        if op in FUSIBLE:
            known = self.recording.batches
            batches = [known.get(x.value, x) if isinstance(x, Traced) else x for x in arrays]
            if any(x is not y for x, y in zip(arrays, batches, strict=True)):
                shape = np.broadcast_shapes(*(getattr(x, "shape", ()) for x in arrays))
                return self.recording.call(op, batches, attributes).reshape(*shape)
        return self.recording.call(op, arrays, attributes)

    def overwrite(self, contents: Traced) -> None:
        self._value = self.recording.replacing(self._value, contents)

    def overwritten_by(self, result: Traced) -> Traced:
        """Put a step's result in this memory, and return what the step hands on."""
        if result.value is self.value:
            return self
        self.overwrite(result)
        return Alias(self, result) if self.recording.has_gradients else self

    def detached(self) -> Traced:
        """Return the present contents, out of reach of later writes."""
        return Traced(self.recording, self.value, self.array)

    def settled(self, array: Array) -> Traced:
        """Return these elements as `array`, in which a plain call has put them."""
        result = self.reshape(*array.shape)
        if result.dtype != array.dtype:
            result = ops.astype(result, dtype=array.dtype)
        if np.may_share_memory(array, result.array):
            return result
        return Traced(self.recording, result.value, array)

    # NumPy's methods, for code that picks and orders elements.

    def reshape(self, *lengths: Any) -> Traced:
        array = self.array.reshape(*lengths or [()])
        shape = array.shape
        if shape == self.shape:
            return self
        if 0 in shape[1:]:  # the op would read the 0 as a code
            return self.recording.constant(array)
        view = View(
            self,
            array,
            lambda whole: ops.reshape(whole, shape=(-1, *shape[1:]) if shape else ()),
            lambda whole, contents: contents.reshape(*whole.shape),
        )
        if self.recording.has_lone_samples and self.shape == (1, *shape):
            self.recording.batches[view.value] = self.detached()
        return view

    def ravel(self) -> Traced:
        return self.reshape(self.size)

    def copy(self) -> Any:
        return ops.copy(self)

    def squeeze(self, axis: int) -> Traced:
        return self.reshape(*self.array.squeeze(axis).shape)

    def swapaxes(self, first: int, second: int) -> Any:
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self.transpose(order)


class View(Traced):
    """Shares memory with `whole`. `derive` reads it from there, and `merge` puts it back."""

    def __init__(
        self,
        whole: Traced,
        array: Array,
        derive: Callable[[Traced], Traced],
        merge: Callable[[Traced, Traced], Traced] | None = None,
        value: Value | None = None,
    ) -> None:
        super().__init__(whole.recording, value or derive(whole).value, array)
        self._whole, self._derive, self._merge, self._source = whole, derive, merge, whole.value

    @property
    def value(self) -> Value:
        if self._whole.value is not self._source:
            self._take(self._derive(self._whole))
        return self._value

    def overwrite(self, contents: Traced) -> None:
        if contents.value is not self.value:
            assert self._merge is not None, "a view without a way back is read-only"
            self._whole.overwrite(self._merge(self._whole, contents))
            self._take(contents)

    def _take(self, contents: Traced) -> None:
        self._value, self._source = (
            self.recording.replacing(self._value, contents),
            self._whole.value,
        )


class Alias(View):
    """The result of a step that worked in place. Unlike the other holders, it has its gradient."""

    def __init__(self, target: Traced, result: Traced) -> None:
        whole = target._whole if isinstance(target, Alias) else target
        super().__init__(whole, target.array, lambda x: x, lambda _, new: new, result.value)


def arrays(nest: Any) -> Any:
    return mapped(lambda x: x.array, nest)


def batch(x: Traced, ndim: int) -> Traced:
    """Make a lone sample a batch of one, which has `ndim` axes."""
    if x.ndim == ndim:
        return x
    x.recording.has_lone_samples = True
    known = x.recording.batches
    return known[x.value] if x.value in known else as_batch(x, ndim)


def slice_at(x: Traced, axis: int, position: int) -> Traced:
    front: Any = (slice(None),) * axis

    def merge(whole: Traced, contents: Traced) -> Any:
        before, after = whole[*front, :position], whole[*front, position + 1 :]
        parts = before, ops.expand_dims(contents, axis=axis), after
        return ops.concatenate(*(part for part in parts if part.shape[axis]), dim=axis)

    return View(x, x.array[*front, position, ...], lambda whole: whole[*front, position], merge)


def slices(x: Traced, axis: int) -> list[Traced]:
    return [slice_at(x, axis, position) for position in range(x.shape[axis])]
