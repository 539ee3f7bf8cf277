"""dpnn's Convert, which Torch7 stores as a container."""

import math
from typing import Any

import numpy as np

from thnn._typing import Array, Shape
from thnn.nn._containers._container import Container
from thnn.nn._core._component import parse_type, typename
from thnn.nn._core._plumbing import dtype_of
from thnn.nn._layers._window import Windowing

__all__ = ["Convert"]


class Convert(Windowing, Container):
    """Casts to the module's dtype, and converts between layouts such as "bchw", "bhwc" and "bf".

    Each letter is an axis: "b" the batch, which a single sample may lack, and "f" all the rest.
    """

    inputShape = outputShape = "b*"

    def __init__(self, inputShape: str | None = None, outputShape: str | None = None) -> None:
        super().__init__()
        if outputShape and not inputShape:
            raise ValueError(f"{typename(self)}: outputShape is given without inputShape")
        layouts = inputShape or "b*", outputShape or inputShape or "b*"
        source, target = (layout if "b" in layout else f"b{layout}" for layout in layouts)
        self.inputShape, self.outputShape = source, target
        self.inputBatchDim, self.outputBatchDim = source.index("b"), target.index("b")
        self.nInputDim, self.nOutputDim = (-1 if x == "b*" else len(x) for x in (source, target))
        if sorted(source) == sorted(target):
            self.transposition = True
        elif not (
            (target == "bf" and source not in ("b*", "bt"))
            or (target == "b" and source in ("bt", "tb", "bf", "fb"))
            or (target == "bt" and source == "b")
        ):
            raise ValueError(f"{typename(self)}: cannot convert {source!r} to {target!r}")

    def _window(self, array: Array) -> Array:
        source, target = self.inputShape, self.outputShape
        if source == "b*":
            return array
        if array.ndim == len(source) - 1:
            array = np.expand_dims(array, source.index("b"))
        if array.ndim != len(source):
            raise ValueError(f"{typename(self)}: input of shape {array.shape} is not {source!r}")
        if sorted(source) == sorted(target):
            return array if source == target else array.transpose([*map(source.index, target)])
        array = array.swapaxes(0, source.index("b"))
        if target == "b" and "f" in source and array.shape[1] != 1:
            raise ValueError(f"{typename(self)}: input has {array.shape[1]} features, expected 1")
        return array[:, 0] if target == "b" else array

    def _output_shape(self, input: Shape, window: Shape) -> Shape:
        source, target = self.inputShape, self.outputShape
        if source == "b*":
            return window
        shape = list(window)
        if len(target) == 2 and sorted(source) != sorted(target):
            shape = [window[0], math.prod(window[1:])]
        if len(input) < len(source):
            del shape[target.index("b")]
        return tuple(shape) or (1,)

    def updateOutput(self, input: Array) -> Any:
        dtype = dtype_of(self.output, parse_type(self._type))
        try:
            return super().updateOutput(self._array("input", input).astype(dtype, copy=False))
        except Exception:
            self.output = np.empty(0, dtype)  # as in Torch7, this is the record of the dtype
            raise
