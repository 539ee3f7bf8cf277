"""What the sweep of bad arguments needs to know beyond the recorded cases."""

import numpy as np

from tests.activations import ACTIVATIONS
from tests.routines.harness import ROUTINES
from tests.routines.recorded import CALLS
from tests.support import signed

X, W, DY = signed(1, 2, 4, 7, 6), signed(2, 6, 2, 3, 2), signed(3, 2, 6, 4, 4)
GROUPED = {"input": X, "stride": (2, 1), "padding": (1, 0), "dilation": (1, 2), "groups": 2}
# Whole panels of outputs, so that a packing has one length on every ISA: the weight's, rounded up
# to a multiple of the 17 methods, plus the number of the method.
WIDE = GROUPED | {"weight": signed(2, 384, 2, 3, 2)}
PACKED = {"packed": signed(6, 4628), "bias": signed(4, 384), "residual": signed(3, 2, 384, 4, 4)}
PACKED |= {"negval": 0.5, "min_val": -1.0, "max_val": 2.0}

# Valid calls of the routines that THNN does not have.
EXTENSION_SAMPLES = {
    "gemm": [
        {"a": X[0], "b": signed(4, 4, 6, 3), "output": signed(5, 4, 7, 3), "alpha": 2, "beta": 1}
    ],
    "Convolution_updateOutput": [GROUPED | {"weight": W, "bias": signed(4, 6)}],
    "Convolution_updateGradInput": [GROUPED | {"weight": W, "gradOutput": DY}],
    "Convolution_accGradParameters": [
        GROUPED | {"gradOutput": DY, "gradWeight": W, "gradBias": signed(4, 6), "scale": 2}
    ],
    "ChannelsLastMaxPooling_updateOutput": [
        {"input": X, "kW": 3, "kH": 2, "dW": 2, "dH": 1, "padW": 1, "padH": 0, "ceil_mode": True}
    ],
    "PackedConvolution_pack": [WIDE],
    "PackedConvolution_updateOutput": [WIDE | PACKED],
}
OFFERED = {"input": X, "gradOutput": -X, "inplace": False}
for each in ACTIVATIONS:
    for name in {f"{each.name}_updateOutput", f"{each.name}_updateGradInput"} - CALLS.keys():
        given = OFFERED | each.settings | {"output": each.definition(each.admitted(X))}
        read = [
            argument.name for argument in ROUTINES[name].arguments if argument.ctype != "thnn_out"
        ]
        EXTENSION_SAMPLES[name] = [{key: given[key] for key in read}]

BATCHED_RANKS = {"Temporal": 3, "Spatial": 4, "Volumetric": 5, "unfolded": 4}

# Tensors without a batch axis.
UNBATCHED = {
    *("weight", "bias", "gradWeight", "gradBias", "bias1", "bias2", "connTable", "total_weight"),
    *("running_mean", "running_var", "save_mean", "save_std", "packed"),
}


def empty_batch(name, given):
    """Return the same call on a batch of no samples, or None if it has no batch axis."""
    if given.get("batchMode") is False:
        return None
    if "gradBias" in given and "gradOutput" not in given:  # it applies or clears gradients
        return None
    emptied = given | ({"isizeB": 0} if "isizeB" in given else {})
    ranks = [rank for prefix, rank in BATCHED_RANKS.items() if name.startswith(prefix)]
    single = ranks and "input" in given and given["input"].ndim < ranks[0]
    if "weights" in given and not name.startswith("BCE"):  # one for each class
        given = given | {"weights": None}
    for key, value in given.items():
        if isinstance(value, np.ndarray) and key not in UNBATCHED and value.shape != (1,):
            emptied[key] = (value[None] if single else value)[:0]
    return emptied
