"""Ops that rearrange, cut, join and extend tensors."""

from collections.abc import Iterator
from typing import Any

from thnn import ops
from thnn._pytorch._draft import Draft, Tensor, writes
from thnn._pytorch._text import Inexpressible, call
from thnn._typing import Shape
from thnn.ops._inner import along, part, permutation, reshaped, stretched

BORDERS = {"edge": "replicate", "reflect": "reflect", "wrap": "circular"}


def named_reshapes(x: Tensor, shape: Shape) -> Iterator[str]:
    for axis in range(len(shape)):
        if shape == (*x.shape[:axis], 1, *x.shape[axis:]):
            yield f"{x}.unsqueeze({axis})"
    if len(shape) == 2 <= x.ndim and shape[0] == x.shape[0]:
        yield f"{x}.flatten(1)"
    for axis in range(x.ndim):
        if x.shape == (*shape[:axis], 1, *shape[axis:]):
            yield f"{x}.squeeze({axis})"


@writes(ops.reshape, ops.flatten, ops.squeeze, ops.expand_dims, reshaped)
def reshape(draft: Draft, x: Tensor, **_: Any) -> str:
    shape = draft.result.shape
    spellings = list(named_reshapes(x, shape))
    for lengths in [*map(str, shape)], [*map(draft.length, shape)]:
        open_ended = [[*lengths[:i], "-1", *lengths[i + 1 :]] for i in range(len(shape))]
        forms = [lengths or ["()"]] if 0 in shape else [*open_ended, lengths or ["()"]]
        spellings += [call(f"{x}.reshape", *form) for form in forms]
    return draft.choice(spellings)


@writes(ops.transpose)
def transpose(draft: Draft, x: Tensor, *, axes: Shape | None) -> str:
    order = permutation(axes, x.ndim)
    moved = [axis for axis, source in enumerate(order) if axis != source]
    if len(moved) == 2:
        return call(f"{x}.transpose", *moved)
    return call(f"{x}.permute", *order) if moved else str(x)


@writes(ops.broadcast_axis, stretched)
def expand(draft: Draft, x: Tensor, **_: Any) -> str:
    shape = draft.result.shape
    pairs = zip((None,) * (len(shape) - x.ndim) + x.shape, shape, strict=True)
    lengths = (draft.choice(["-1"] * (old == new) + [draft.length(new)]) for old, new in pairs)
    return call(f"{x}.expand", *lengths)


@writes(ops.concatenate)
def concatenate(draft: Draft, *parts: Tensor, dim: int) -> str:
    return f"torch.cat([{', '.join(map(str, parts))}], dim={dim})"


@writes(ops.stack)
def stack(draft: Draft, *parts: Tensor, axis: int) -> str:
    return f"torch.stack([{', '.join(map(str, parts))}], dim={axis})"


@writes(ops.split)
def split(draft: Draft, x: Tensor, *, sections: int, axis: int, squeeze_axis: bool) -> str:
    return f"{x}.unbind({axis})" if squeeze_axis else f"{x}.tensor_split({sections}, dim={axis})"


def subscript(draft: Draft, item: int | slice, length: int) -> str:
    """A position counts from the start or from the end, whichever holds for every length."""
    if isinstance(item, int):
        return draft.choice([str(item % length), str(item % length - length)])
    if item == slice(None):
        return ":"
    start, stop, step = item.indices(length)
    first = draft.choice([str(start or ""), *[str(start - length)] * (start < length)])
    last = draft.choice([str(stop), str(stop - length or "")])
    return f"{first}:{last}{f':{step}' * (step > 1)}"


@writes(ops.index, part)
def index(draft: Draft, x: Tensor, *, key: Any) -> str:
    items = list(key) if isinstance(key, tuple) else [key]
    if any(isinstance(item, tuple | bool) for item in items):
        raise Inexpressible("it indexes with a list or a mask")
    if ... in items:
        used, at = sum(item is not None for item in items) - 1, items.index(...)
        items[at : at + 1] = [slice(None)] * (x.ndim - used)
    lengths, texts, flips = iter(enumerate(x.shape)), [], ""
    for item in items:
        if item is None:
            texts.append("None")
            continue
        axis, length = next(lengths)
        if isinstance(item, slice) and (item.step or 1) < 0:  # which PyTorch lacks
            start, stop, step = item.indices(length)
            whole = (start, stop, step) == (length - 1, -1, -1)
            item = slice(None) if whole else slice(length - 1 - start, length - 1 - stop, -step)
            flips += f".flip({axis})"
        texts.append(subscript(draft, item, length))
    while texts[-1:] == [":"]:
        texts.pop()
    return f"{x}{flips}" + f"[{', '.join(texts)}]" * bool(texts)


@writes(ops.slice_axis)
def slice_axis(draft: Draft, x: Tensor, *, axis: int, begin: int, end: int | None) -> str:
    return index(draft, x, key=along(axis % x.ndim, slice(begin, end)))


@writes(ops.pad)
def pad(draft: Draft, x: Tensor, *, widths: tuple[Shape, ...], mode: str, value: float) -> str:
    sides = tuple(side for pair in reversed(widths) for side in pair)
    if mode == "constant":
        return call("F.pad", x, sides, value=(value, 0))
    if mode not in BORDERS or x.ndim - len(widths) not in (1, 2):
        raise Inexpressible("PyTorch has no such padding")
    return f'F.pad({x}, {sides}, mode="{BORDERS[mode]}")'
