"""What Lua's classes need in order to run, and thnn's do not keep."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from thnn import nn
from thnn._typing import Array, DType
from thnn.t7._fields import Fields
from thnn.t7._placeholders import UnknownObject


@dataclass
class Storage:
    """A vector to be saved as a storage rather than as a tensor."""

    elements: Array


# Lua writes into the results that its constructors made. All others are empty tensors.
TABLE_OF_GRADIENTS = {
    *("CAddTable", "CAddTensorTable", "CDivTable", "CMaxTable", "CMinTable", "CMulTable"),
    *("CSubTable", "FlattenTable", "JoinTable", "JustElement", "MapTable", "MixtureTable"),
    *("NarrowTable", "PairwiseDistance", "ParallelCriterion", "ParallelTable", "SelectTable"),
    *("SparseLinear", "ZipTable", "ZipTableOneToMany"),
}
PAIR_OF_GRADIENTS = {
    *("Bilinear", "CosineDistance", "CosineEmbeddingCriterion", "DotProduct", "Index"),
    *("L1HingeEmbeddingCriterion", "MM", "MV", "MarginRankingCriterion", "ModuleFromCriterion"),
}
TABLE_OF_OUTPUTS = {
    *("ConcatTable", "FlattenTable", "JustTable", "MapTable", "NarrowTable", "ParallelTable"),
    *("ZipTable", "ZipTableOneToMany"),
}

# The axes that Lua cannot count from the end, and the field that may give a sample's rank.
FORWARD_AXES: dict[str, tuple[tuple[str, ...], str | None]] = {
    "Concat": (("dimension",), None),
    "DepthConcat": (("dimension",), None),
    "GatedLinearUnit": (("dim",), None),
    "Index": (("dimension",), None),
    "MixtureTable": (("dim",), None),
    "Padding": (("dim",), "nInputDim"),
    "Parallel": (("inputDimension", "outputDimension"), None),
    "Squeeze": (("dim",), "numInputDims"),
    "Transpose": (("permutations",), "numInputDims"),
    "Unsqueeze": (("pos",), "numInputDims"),
}


def renew_results(fields: Fields, name: str, cls: type, dtype: DType) -> None:
    """Give `output` and `gradInput` the form that they have in a new module."""
    # These two index a result of one element, and never resize it.
    outputs, gradients = int(name == "ModuleFromCriterion"), int(name == "MarginRankingCriterion")
    tensor: Any = 0 if issubclass(cls, nn.Criterion) else np.zeros(outputs, dtype)
    fields["output"] = [] if name in TABLE_OF_OUTPUTS else tensor
    if fields.get("gradInput", ...) is not None:
        pair = [np.zeros(gradients, dtype), np.zeros(gradients, dtype)]
        table: Any = [] if name in TABLE_OF_GRADIENTS else np.empty(0, dtype)
        fields["gradInput"] = pair if name in PAIR_OF_GRADIENTS else table


def add_missing(fields: Fields, name: str, module: Any) -> None:
    if name == "Reshape":
        fields["batchsize"] = Storage(np.array([0, *module.size], np.int64))
    elif name == "Profile":
        fields["timer"] = UnknownObject("torch.Timer")
    elif name == "MultiCriterion":
        fields["weights"] = Storage(np.array(module.weights, np.float64))


def count_forward(fields: Fields, name: str) -> Iterator[str]:
    """Replace negative axes, which count from 0 yet, and yield the fields where that cannot be."""
    keys, rank_key = FORWARD_AXES.get(name, ((), None))
    if name == "GatedLinearUnit" and fields.get("dim") == -1:
        fields["dim"] = None  # which stands for the last
    rank = fields.get(rank_key) if rank_key else None
    for key in keys:
        axes = np.array([] if fields.get(key) is None else fields[key])
        if not (axes < 0).any():
            continue
        count = 0 if rank is None else rank + (name == "Unsqueeze")
        if (axes < -count).any():
            yield key
        else:
            fields[key] = (axes % count).tolist()
