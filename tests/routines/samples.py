"""What the sweep of bad arguments needs to know beyond the recorded cases."""

import numpy as np

# Valid calls of the routines that THNN does not have.
EXTENSION_SAMPLES = {}

# Tensors without a batch axis.
UNBATCHED = {
    *("weight", "bias", "gradWeight", "gradBias", "bias1", "bias2", "connTable", "total_weight"),
    *("running_mean", "running_var", "save_mean", "save_std"),
}


def empty_batch(name, given):
    """Return the same call on a batch of no samples, or None if it has no batch axis."""
    emptied = dict(given)
    if "weights" in given and not name.startswith("BCE"):  # one for each class
        given = given | {"weights": None}
    for key, value in given.items():
        if isinstance(value, np.ndarray) and key not in UNBATCHED and value.shape != (1,):
            emptied[key] = value[:0]
    return emptied
