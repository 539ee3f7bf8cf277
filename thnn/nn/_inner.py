"""What other packages may use of nn: the bases of layers, their stored fields, and lowering."""

from thnn.nn._compile._compiled import uncompiled
from thnn.nn._compile._freeze import Frozen
from thnn.nn._compile._nest import as_array
from thnn.nn._compile._opaque import Irregular
from thnn.nn._compile._registry import lowers, rule_of, trains
from thnn.nn._compile._sources import Source
from thnn.nn._compile._symbols import FixedSymbols, is_symbolic
from thnn.nn._compile._walk import Lowered, Scope, snapshot, trace
from thnn.nn._containers._graph import Step
from thnn.nn._core._component import (
    DTYPES,
    RESULTS,
    TYPE_NAMES,
    Component,
    default,
    describe,
    is_floating,
    misfit,
    rewrite,
    typename,
)
from thnn.nn._core._formula import Formula, PairFormula
from thnn.nn._core._indices import as_indices
from thnn.nn._core._plumbing import Plumbing, Stateless, resized
from thnn.nn._core._storage import copied, locate
from thnn.nn._layers._activation import Overwriting
from thnn.nn._layers._border import SpatialBorder
from thnn.nn._layers._convolution import Convolution
from thnn.nn._layers._pooling import MaxPooling, Window
from thnn.nn._layers._window import Windowing

__all__ = [
    "DTYPES",
    "RESULTS",
    "TYPE_NAMES",
    "Component",
    "Convolution",
    "FixedSymbols",
    "Formula",
    "Frozen",
    "Irregular",
    "Lowered",
    "MaxPooling",
    "Overwriting",
    "PairFormula",
    "Plumbing",
    "Scope",
    "Source",
    "SpatialBorder",
    "Stateless",
    "Step",
    "Window",
    "Windowing",
    "as_array",
    "as_indices",
    "copied",
    "default",
    "describe",
    "is_floating",
    "is_symbolic",
    "locate",
    "lowers",
    "misfit",
    "resized",
    "rewrite",
    "rule_of",
    "snapshot",
    "trace",
    "trains",
    "typename",
    "uncompiled",
]
