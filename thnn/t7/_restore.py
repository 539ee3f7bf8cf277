"""From a module's stored fields, of any age, to those that thnn.nn works with."""

import numpy as np

from thnn.nn._component import Component
from thnn.t7._classes import shift


class Restorer:
    """Converts the modules of one file."""

    def restore(self, module: Component, name: str, version: int) -> None:
        fields, short = vars(module), type(module).__name__
        if short == "LookupTable" and not fields.get("paddingValue"):
            fields["paddingValue"] = None
        if short == "IndexLinear":
            fields["offset"] += 1
        shift(fields, short, -1)
        fields.setdefault("output", np.empty(0))
        fields.setdefault("gradInput", np.empty(0))
        if short == "View":
            fields.setdefault("numInputDims", None)
        if short == "WeightNorm" and "weight" not in fields:
            inner = fields["modules"][0]
            for key in "weight", "gradWeight":
                fields[key] = vars(inner)[key] = np.zeros(fields["weightSize"], fields["v"].dtype)
