"""Padding in batches of sequences, which is marked by samples that are all zeros."""

from typing import Any

import numpy as np

from thnn import nn
from thnn._tree import leaves, mapped_arrays
from thnn._typing import Array
from thnn.nn._inner import Component, as_indices, misfit, typename
from thnn.rnn._wiring import part


def first_array(owner: Component, input: Any) -> Array:
    return owner._array("input", next(leaves(input), None))  # type: ignore[arg-type]


def batch_axes(owner: Any, first: Array) -> int:
    """Return 1 for a batch of the samples that `owner` takes, and 0 for one of them."""
    if (extra := first.ndim - owner.nInputDim) not in (0, 1):
        raise misfit(
            owner, "input", first.shape, f"{owner.nInputDim} axes, or one more for a batch"
        )
    return int(extra)


def present(owner: Component, input: Any) -> Array:
    """Return whether each sample has anything but zeros in its first array."""
    first = first_array(owner, input)
    return np.asarray(first.any(axis=tuple(range(batch_axes(owner, first), first.ndim))))


def rows_of(owner: Component, value: Any, kept: Array) -> Any:
    """Return the samples that are `kept`, of each array."""

    def rows(array: Array) -> Array:
        if array.shape[:1] != kept.shape:
            raise misfit(owner, "an array", array.shape, f"a batch of {len(kept)}")
        return array[kept]

    return mapped_arrays(rows, value)


def among_zeros(value: Any, kept: Array) -> Any:
    """Undo `rows_of`, with zeros for the other samples."""

    def spread(rows: Array) -> Array:
        whole = np.zeros((len(kept), *rows.shape[1:]), rows.dtype)
        whole[kept] = rows
        return whole

    return mapped_arrays(spread, value)


class MaskZero(nn.Decorator):
    """Zeroes the output of each sample whose first input, of `nInputDim` axes, is all zeros."""

    _work = ("_present",)
    module = part(0)

    def __init__(self, module: nn.Module, nInputDim: int, silent: bool | None = False) -> None:
        super().__init__(module)
        self.nInputDim = self._count("nInputDim", nInputDim, least=0)
        self._present = np.empty(0, bool)

    def _masked(self, value: Any) -> Any:
        if not self._present.ndim:
            return value if self._present else mapped_arrays(np.zeros_like, value)
        return among_zeros(rows_of(self, value, self._present), self._present)

    def updateOutput(self, input: Any) -> Any:
        self._present = present(self, input)
        self.output = self._masked(self._inner_output(input))
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        """As in Lua, only this pass is masked, so padding reaches the last layer's parameters."""
        return super().updateGradInput(input, self._masked(gradOutput))


class TrimZero(MaskZero):
    """A MaskZero whose module gets only the other samples."""

    def _trims(self) -> bool:
        """With no sample left the module gets them all, since it alone knows its output's shape."""
        return bool(self._present.ndim and self._present.any())

    def _inner_input(self, input: Any) -> Any:
        return rows_of(self, input, self._present) if self._trims() else input

    def _inner_gradOutput(self, gradOutput: Any) -> Any:
        return self._inner_input(gradOutput) if self._trims() else self._masked(gradOutput)

    def updateOutput(self, input: Any) -> Any:
        self._present = present(self, input)
        output = self._inner_output(input)
        self.output = among_zeros(output, self._present) if self._trims() else self._masked(output)
        return self.output

    def updateGradInput(self, input: Any, gradOutput: Any) -> Any:
        gradInput = super().updateGradInput(input, gradOutput)
        self.gradInput = among_zeros(gradInput, self._present) if self._trims() else gradInput
        return self.gradInput


class LookupTableMaskZero(nn.LookupTable):
    """A LookupTable that gives zeros for the token -1. Token `k` has row `k + 1` of `weight`."""

    def __init__(self, nIndex: int, nOutput: int) -> None:
        super().__init__(self._count("nIndex", nIndex) + 1, nOutput)

    def _shifted(self, input: Array) -> Array:
        tokens, last = as_indices(self, "input", input), len(self.weight) - 2
        if (outside := (tokens < -1) | (tokens > last)).any():
            raise IndexError(
                f"{typename(self)}: input holds {tokens[outside][0]}, "
                f"expected 0 to {last}, or -1 for padding"
            )
        return tokens + 1

    def updateOutput(self, input: Array) -> Array:
        self.weight[0] = 0
        return super().updateOutput(self._shifted(input))

    def accGradParameters(self, input: Array, gradOutput: Array, scale: float | None = 1) -> None:
        super().accGradParameters(self._shifted(input), gradOutput, scale)
