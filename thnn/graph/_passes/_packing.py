"""Packs the weights of layers, once for all the graphs of a model."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from thnn._typing import Array
from thnn.backend._inner import address, private_Layer_pack
from thnn.dynamic import Tensor
from thnn.graph._form import Graph, Step
from thnn.graph._kernels import as_images, layer, scaled, steps_in_time
from thnn.graph._space import aligned_block
from thnn.ops._inner import Geometry, outline, pack_recurrent


class Memo:
    """Remembers what was made of arrays that never change."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, list[tuple[Array, Any]]] = defaultdict(list)

    def __call__(self, source: Array, settings: Hashable, make: Callable[[], Any]) -> Any:
        """Return what `make` gave for an equal array and equal settings, or else call it."""
        sample = source.flat[:: source.size // 16 + 1].tobytes()
        entries = self._entries[source.shape, source.dtype, sample, settings]
        for known, made in entries:
            same = (address(known), known.strides) == (address(source), source.strides)
            if same or np.array_equal(known, source, equal_nan=True):
                return made
        entries.append((source, make()))
        return entries[-1][1]


def packed(graph: Graph, memo: Memo) -> Graph:
    def replaced(step: Step) -> Step:
        if step.op is layer:
            weight, geometry, scale = (step.settings[x] for x in ("weight", "geometry", "scale"))
            key = geometry, step.settings["transposed"], scale is None or scale.tobytes()
            made = memo(weight, key, lambda: pack_layer(step))
            return replace(step, attributes=step.attributes | made)
        if step.op is steps_in_time:
            (gates, _, _, *states), weight = step.inputs, np.asarray(step.inputs[1])
            packing = memo(weight, None, lambda: settled(pack_recurrent(weight)))
            return replace(
                step, inputs=[gates, outline(weight.shape, weight.dtype), packing, *states]
            )
        return step

    return replace(graph, steps=list(map(replaced, graph.steps)))


def pack_layer(step: Step) -> dict[str, Any]:
    """Return the attributes that stand for the weight. A packing serves inputs of any size."""
    settings, (result,) = step.settings, step.outputs
    geometry: Geometry = settings["geometry"]
    transposed = settings["transposed"]
    weight = scaled(settings["weight"], settings["scale"], geometry, transposed)
    blanks = (np.broadcast_to(weight.dtype.type(0), x.shape) for x in (next(step.reads()), result))
    packing = Tensor(dtype=weight.dtype)
    x, y = (as_images(blank, settings["axis"]) for blank in blanks)
    private_Layer_pack(x, y, packing, weight, *geometry, transposed)
    if np.asarray(packing).size:
        return {
            "weight": outline(weight.shape, weight.dtype),
            "scale": None,
            "packed": settled(np.asarray(packing)),
        }
    depthwise = weight.shape[:2] == (geometry.groups, 1)  # its kernel has the groups in its lanes
    return {
        "weight": np.moveaxis(np.moveaxis(weight, 0, -1).copy(), -1, 0) if depthwise else weight,
        "scale": None,
    }


def settled(packing: Array) -> Array:
    lasting = aligned_block(packing.nbytes).view(packing.dtype)
    lasting[...] = packing
    return lasting
