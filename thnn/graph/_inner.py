"""What other packages may use of graphs: their form, the two ways to make one, and running one."""

from thnn.graph._binding import Binding, bind
from thnn.graph._form import Graph, Step, Value
from thnn.graph._inference import prepare
from thnn.graph._recorder import Recording, Traced, View, arrays, batch, slices

__all__ = [
    "Binding",
    "Graph",
    "Recording",
    "Step",
    "Traced",
    "Value",
    "View",
    "arrays",
    "batch",
    "bind",
    "prepare",
    "slices",
]
