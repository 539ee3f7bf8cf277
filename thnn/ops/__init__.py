"""Functions of arrays that return new arrays, and that `thnn.autograd` can differentiate.

Arrays are positional, with the data first, and attributes are keywords. Inputs are never written
to, except by `copyto` and `batch_norm`. Shapes or attributes that do not fit raise ValueError.
"""

from thnn.ops._activation import tanh
from thnn.ops._arithmetic import (
    add,
    ceil,
    divide,
    exp,
    floor,
    log,
    log2,
    matmul,
    multiply,
    negative,
    power,
    subtract,
)
from thnn.ops._copying import astype, block_grad, copy, copyto, ones_like, zeros_like
from thnn.ops._indexing import index, pick, slice_axis, slicez, take, where
from thnn.ops._logic import (
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
)
from thnn.ops._reduction import argmax, max, mean, min, sum
from thnn.ops._shape import (
    broadcast_axis,
    concatenate,
    expand_dims,
    flatten,
    reshape,
    split,
    squeeze,
    stack,
    transpose,
)

__all__ = [
    "add",
    "argmax",
    "astype",
    "block_grad",
    "broadcast_axis",
    "ceil",
    "concatenate",
    "copy",
    "copyto",
    "divide",
    "equal",
    "exp",
    "expand_dims",
    "flatten",
    "floor",
    "greater",
    "greater_equal",
    "index",
    "less",
    "less_equal",
    "log",
    "log2",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "max",
    "mean",
    "min",
    "multiply",
    "negative",
    "not_equal",
    "ones_like",
    "pick",
    "power",
    "reshape",
    "slice_axis",
    "slicez",
    "split",
    "squeeze",
    "stack",
    "subtract",
    "sum",
    "take",
    "tanh",
    "transpose",
    "where",
    "zeros_like",
]
