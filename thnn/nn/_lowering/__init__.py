"""Turns a model into a graph of ops, by following one forward pass.

Each layer first runs as itself, on real arrays. That gives its own errors, and shows the shape and
dtype of its output and whether it worked in place. Its rule then only has to say in ops which
elements come out.
"""

from typing import Any

from thnn.nn._lowering import (  # noqa: F401 (they fill the table of rules)
    _containers,
    _contrast,
    _convolution,
    _images,
    _pointwise,
    _pooling,
    _shape,
    _tables,
    _vectors,
)
from thnn.nn._lowering._opaque import Irregular, is_opaque
from thnn.nn._lowering._walk import Lowered, snapshot, trace
from thnn.nn._module import Module

__all__ = ["Irregular", "Lowered", "is_opaque", "lower", "snapshot", "trace"]


def lower(model: Module, example: Any) -> Lowered:
    """Return the graph of a copy of `model` in evaluate mode, for inputs like `example`.

    A layer without a rule becomes an opaque step. Irregular, a ValueError, says that not even that
    would be faithful to the model.
    """
    return trace(snapshot(model), example)
