"""Writes a model as the source of a PyTorch module and its weights. It needs no PyTorch."""

from typing import Any, NamedTuple

from thnn._pytorch._example import likely_input
from thnn._pytorch._sizes import with_free_sizes
from thnn._pytorch._source import shapes_text, source
from thnn._pytorch._tracing import Tracer
from thnn._typing import Array
from thnn.nn import Module

__all__ = ["Conversion", "convert", "likely_input"]


class Conversion(NamedTuple):
    source: str
    weights: dict[str, Array]  # the module's `state_dict`
    takes: str  # the shapes of its inputs, with * for a free length


def convert(model: Module, example: Any) -> Conversion:
    """Return the module for inputs like `example`. A ValueError names all that has no form."""
    draft, inputs = with_free_sizes(Tracer(model), example)
    return Conversion(source(draft, inputs), draft.members.weights, shapes_text(inputs))
