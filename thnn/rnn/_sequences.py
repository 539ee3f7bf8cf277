"""Sequences, which are lists of steps or arrays with time first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thnn._tree import is_table, mapped
from thnn.nn._inner import Component, describe, typename


def steps_of(owner: Component, name: str, sequence: Any, length: int | None = None) -> list[Any]:
    if not (is_table(sequence) or (isinstance(sequence, np.ndarray) and sequence.ndim)):
        raise TypeError(
            f"{typename(owner)}: {name} is {describe(sequence)}, "
            "expected a list of steps or an array with time first"
        )
    if not len(sequence) or length not in (None, len(sequence)):
        expected = length or "one or more"
        raise ValueError(
            f"{typename(owner)}: {name} has {len(sequence)} steps, expected {expected}"
        )
    return (
        list(sequence) if is_table(sequence) else [sequence[t, ...] for t in range(len(sequence))]
    )


def gathered(steps: Sequence[Any], like: Any) -> Any:
    """Return steps as the kind of sequence that `like` is. Skipped gradients stay None."""
    if is_table(like):
        return list(steps)
    return mapped(lambda *each: None if each[0] is None else np.stack(each), *steps)
