"""Functions of arrays that return new arrays, and that `thnn.autograd` can differentiate.

Arrays are positional, with the data first, and attributes are keywords. Inputs are never written
to, except by `copyto` and `batch_norm`. Shapes or attributes that do not fit raise ValueError.
"""

from thnn.ops._activation import tanh

__all__ = ["tanh"]
