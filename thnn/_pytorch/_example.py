"""Guesses a model's input from its first layers, since a checkpoint does not record it."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from thnn import nn
from thnn._memory import allocating
from thnn._tree import leaves
from thnn._typing import DType
from thnn.backend._inner import Rehearsal
from thnn.nn._inner import snapshot

BATCH = 2
USUAL_SIDES = (224, 256, 227, 299, 128, 112, 96, 64, 48, 32, 28)
LONGEST_SIDE = 320
LARGEST_GUESS = 1 << 24  # elements

Form = tuple[tuple[int | None, ...], bool]
"""The shape of a sample, with None for a side that has to be tried, and whether it is of tokens."""


def forms_for(m: Any) -> list[Form]:
    """Return what a layer can take, if it is one that tells."""
    if isinstance(m, nn.LookupTable | nn.OneHot):
        return [((None,), True), ((), True)]
    if isinstance(m, nn.Linear):
        return [((m.weight.shape[1],), False), ((None, m.weight.shape[1]), False)]
    if isinstance(m, nn.SpatialFullConvolution):  # a generator, whose noise is one pixel
        return [((m.nInputPlane, 1, 1), False), ((m.nInputPlane, None, None), False)]
    if planes := getattr(m, "nInputPlane", None):
        return [((planes, *[None] * (3 if hasattr(m, "kT") else 2)), False)]
    sizes = (getattr(m, name, None) for name in ("inputFrameSize", "input_dim", "inputSize"))
    return [((None, size), False) for size in sizes if isinstance(size, int)]


def first_forms(modules: Sequence[nn.Module]) -> list[Form]:
    layers = (layer for module in modules for layer in module.listModules())
    return next(filter(None, map(forms_for, layers)), [])


def readers(graph: nn.gModule) -> Iterator[list[nn.Module]]:
    """Yield for each input of a graph the modules that it reaches alone, in running order."""
    nodes = graph.forwardnodes
    starts = (node for node in nodes if node.selectindex is not None and node.inputs[0] is nodes[1])
    for start in sorted(starts, key=lambda node: node.selectindex or 0):
        reached = {start: None}
        for node in nodes:
            if len(node.inputs) == 1 and node.inputs[0] in reached:
                reached[node] = None
        yield [node.module for node in reached if node.module is not None]


def forms_by_input(model: nn.Module) -> list[list[Form]]:
    first = model
    while isinstance(first, nn.Sequential) and first.modules:
        first = first.modules[0]
    if isinstance(first, nn.ParallelTable):
        found = [first_forms([branch]) for branch in first.modules]
    elif isinstance(first, nn.gModule) and first.nInputs > 1:
        found = [first_forms(modules) for modules in readers(first)]
    else:
        return [first_forms([model])]
    # An input that tells nothing, such as an LSTM's cell, is often like another.
    others = list(dict.fromkeys(form for forms in found for form in forms if not form[1]))
    return [forms or others for forms in found]


def combinations(model: nn.Module) -> Iterator[tuple[Form, ...]]:
    """Yield a form for each input, the likeliest first."""
    by_input = forms_by_input(model)
    has_tokens = any(of_tokens for forms in by_input for _, of_tokens in forms)
    # A model that was saved as it was trained has a gradient in the shape of its last input.
    if isinstance(last := model.gradInput, np.ndarray) and last.size and not has_tokens:
        yield from (((shape, False),) for shape in (last.shape[1:], last.shape))
    for picks in itertools.product((0, -1), repeat=2) if all(by_input) else ():
        yield tuple(
            forms[picks[forms[0][1]]] for forms in by_input
        )  # one for reals, one for tokens


def guesses(model: nn.Module, dtype: DType) -> Iterator[Any]:
    for forms in filter(None, dict.fromkeys(combinations(model))):
        is_image = any(len(shape) == 3 for shape, _ in forms)
        usual = USUAL_SIDES if is_image else (16, 32)
        sides = dict.fromkeys([*usual, *range(1, LONGEST_SIDE + 1)])
        for side in sides if any(None in shape for shape, _ in forms) else [0]:
            shapes = [(BATCH, *(side if n is None else n for n in shape)) for shape, _ in forms]
            if all(np.prod(shape, dtype=float) <= LARGEST_GUESS for shape in shapes):
                types = (np.int64 if of_tokens else dtype for _, of_tokens in forms)
                arrays = [*map(np.zeros, shapes, types)]
                yield arrays if arrays[1:] else arrays[0]


def gives_batch(model: nn.Module, input: Any) -> bool:
    """Only shapes matter, so the model is just rehearsed, unless a layer cannot be."""
    for manner in Rehearsal, contextlib.nullcontext:
        try:
            with allocating(np.empty), np.errstate(all="ignore"), manner():
                return all(y.shape[:1] == (BATCH,) for y in leaves(model.forward(input)))
        except (ValueError, IndexError, TypeError):  # the model refuses the shape
            break
        except Exception:
            if manner is not Rehearsal:
                raise
    return False


def likely_input(model: nn.Module, dtype: DType) -> Any:
    """Return a batch of zeros for which the model gives a batch of results, or else None."""
    model = snapshot(model)
    return next((guess for guess in guesses(model, dtype) if gives_batch(model, guess)), None)
