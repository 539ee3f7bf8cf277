"""Finds the axes of the input that may have any length, and one draft that serves them all.

The model is written at several lengths of each axis. The axis is free if the drafts are the same
but for their choices, and each choice has a spelling that is right in all of them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from thnn._pytorch._draft import CHOICE, Draft, Tensor
from thnn._pytorch._tracing import Tracer
from thnn._pytorch._translate import translate
from thnn._tree import leaves, mapped
from thnn._typing import Array, Shape

Axis = tuple[int, int]  # the position of an input, and one of its axes


class Input(NamedTuple):
    tensor: Tensor
    free: set[int]
    assumed: set[int]  # the model takes other lengths here, and the source is wrong for them


def with_free_sizes(tracer: Tracer, example: Any) -> tuple[Draft, list[Input]]:
    """Return a draft without choices, and what it demands of each input."""

    def attempt(example: Any) -> Draft | None:
        try:
            return translate(tracer, example)
        except (ValueError, IndexError, TypeError):  # the model refuses the size
            return None

    draft = translate(tracer, example)
    # View and Reshape drop the axis of a batch of one, and the module should keep it.
    lone = [(i, 0) for i, x in enumerate(draft.inputs) if x.shape[:1] == (1,)]
    if lone and (pair := attempt(doubled := resized(example, lone, 2))):
        same = len(pair.outputs) == len(draft.outputs)
        if same and all(map(is_pair, pair.outputs, draft.outputs)):
            wider = attempt(resized(example, lone, 3))
            if wider and merged(pair, wider):
                example, draft = doubled, pair

    inputs = [Input(x, set(), set()) for x in draft.inputs]
    for axes in groups([x.shape for x in draft.inputs]):
        if any(axis in inputs[i].free for i, axis in axes):
            continue
        n = draft.inputs[axes[0][0]].shape[axes[0][1]]
        general: Draft | None = draft
        taken = set()
        for length in sorted({n + 1, n + 3, 2 * n, 3 * n}):
            if general and (trial := attempt(resized(example, axes, length))):
                general = merged(general, trial)
                if not (axes[0][1] and spills(draft, trial)):
                    taken.add(length)
        draft, is_free = general or draft, taken >= {2 * n, 3 * n}  # pooling rounds a few away
        for i, axis in axes:
            if not general:
                inputs[i].assumed.add(axis)
            elif is_free and axis not in inputs[i].assumed:
                inputs[i].free.add(axis)
    return replace(draft, lines=settled(draft), choices=[]), inputs


def is_pair(pair: Shape, alone: Shape) -> bool:
    return pair[:1] == (2,) and [n for n in pair[1:] if n > 1] == [n for n in alone if n > 1]


def spills(draft: Draft, larger: Draft) -> bool:
    """Whether larger samples became more samples, as a View makes of them."""
    batch = draft.inputs[0].shape[:1]
    return any(a[:1] == batch != b[:1] for a, b in zip(draft.outputs, larger.outputs, strict=False))


def groups(shapes: Sequence[Shape]) -> Iterator[list[Axis]]:
    """Yield axes that may vary together: first those alike in place and length."""
    alike: dict[tuple[int, int], list[Axis]] = {}
    for i, shape in enumerate(shapes):
        for axis, length in enumerate(shape):
            alike.setdefault((axis, length), []).append((i, axis))
    for axes in alike.values():
        yield axes
        if axes[1:]:
            yield from ([axis] for axis in axes)
    # A sequence may have its batch on axis 1, and its first state on axis 0.
    for _, length in alike:
        axes = [(i, shape.index(length)) for i, shape in enumerate(shapes) if length in shape]
        if len({axis for _, axis in axes}) > 1:
            yield axes


def resized(example: Any, axes: Sequence[Axis], length: int) -> Any:
    arrays: list[Array] = list(leaves(example))
    for i, axis in axes:
        arrays[i] = arrays[i].take(np.arange(length), axis, mode="wrap")
    remaining = iter(arrays)
    return mapped(lambda _: next(remaining), example)


def is_same(a: Array, b: Array) -> bool:
    return a.__array_interface__ == b.__array_interface__ or np.array_equal(a, b, equal_nan=True)


def merged(draft: Draft, other: Draft) -> Draft | None:
    """Return the draft with only the spellings that suit the other too, if that leaves any."""
    ours, theirs = draft.members, other.members
    if (draft.lines, ours.lines) != (other.lines, theirs.lines):
        return None
    if not all(map(is_same, ours.weights.values(), theirs.weights.values())):
        return None
    pairs = zip(draft.choices, map(set, other.choices), strict=False)
    common = replace(draft, choices=[[x for x in these if x in those] for these, those in pairs])
    try:
        settled(common)
    except LookupError:
        return None
    return common


def settled(draft: Draft) -> list[str]:
    """Return the lines with each choice made. A LookupError says that one has no spelling left."""

    def chosen(mark: re.Match[str]) -> str:
        for spelling in draft.choices[int(mark[1])]:
            try:
                return re.sub(CHOICE, chosen, spelling)
            except LookupError:
                continue
        raise LookupError

    return [re.sub(CHOICE, chosen, line) for line in draft.lines]
