"""What other packages may use of graphs: their form, the two ways to make one, and running one."""

from thnn.graph._binding import Binding, bind
from thnn.graph._form import Graph, Step, Value
from thnn.graph._inference import Planner
from thnn.graph._plan import Plan, owner_of
from thnn.graph._profile import Profile, Timing
from thnn.graph._recorder import NeedsData, Recording, Traced, View, arrays, batch, recorded, slices
from thnn.graph._space import Blocks
from thnn.graph._training import Passes

__all__ = [
    "Binding",
    "Blocks",
    "Graph",
    "NeedsData",
    "Passes",
    "Plan",
    "Planner",
    "Profile",
    "Recording",
    "Step",
    "Timing",
    "Traced",
    "Value",
    "View",
    "arrays",
    "batch",
    "bind",
    "owner_of",
    "recorded",
    "slices",
]
