"""Networks as graphs of symbols, whose names come from nested scopes.

Every function of `thnn.ops` takes symbols too. `thnn.graph.compile` turns them into a program.
"""

from thnn import _public
from thnn.layers._layers import (
    batchnorm,
    constant,
    convolution,
    convolution_shared,
    fully_connected,
    fully_connected_shared,
    parameter,
    variable,
)
from thnn.layers._scopes import (
    dump_current_scope,
    get_name_prefixed,
    get_next_name,
    get_next_name_prefixed,
    named,
    run_layer_builder,
    sequential,
    subscope,
    subscope_named,
    subscope_next_name,
    unique,
)
from thnn.layers._symbol import Node, Output, Symbol, Variable

__all__ = [
    "Node",
    "Output",
    "Symbol",
    "Variable",
    "batchnorm",
    "constant",
    "convolution",
    "convolution_shared",
    "dump_current_scope",
    "fully_connected",
    "fully_connected_shared",
    "get_name_prefixed",
    "get_next_name",
    "get_next_name_prefixed",
    "named",
    "parameter",
    "run_layer_builder",
    "sequential",
    "subscope",
    "subscope_named",
    "subscope_next_name",
    "unique",
    "variable",
]

_public.publish(__name__)
