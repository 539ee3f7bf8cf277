"""Recycling of the memory that results are written to.

Fresh memory costs a page fault every 4 KB, which is more than most layers cost. Yet a result must
never change once returned. So each result has a few tensors of its own, and a call writes to one
that no array views any more.
"""

from typing import Any

import numpy as np

from thnn.dynamic import Tensor

# The last result is often still held, by the caller or the next layer, while the next is made.
KEPT = 2


def recycle(kept: list[Tensor], dtype: np.dtype[Any]) -> Tensor:
    """Return a tensor from `kept` that nothing views, or else a new one that joins them."""
    for tensor in kept:
        if not tensor._is_viewed() and tensor.dtype == dtype:
            return tensor
    kept.append(Tensor(dtype=dtype))
    del kept[:-KEPT]
    return kept[-1]
