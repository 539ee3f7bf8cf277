"""How windows slide along an axis, in convolution and pooling alike."""

from typing import NamedTuple

import numpy as np

from thnn._typing import Array


def reach(taps: int, dilation: int) -> int:
    """Return the length of a window whose taps lie `dilation` apart."""
    return dilation * (taps - 1) + 1


class Windows(NamedTuple):
    """The windows along one axis."""

    size: int
    kernel: int = 1
    stride: int = 1
    pad: int = 0
    ceil: bool = False

    @property
    def number(self) -> int:
        slack = self.size + 2 * self.pad - self.kernel
        return (slack + self.ceil * (self.stride - 1)) // self.stride + 1

    def check(self) -> None:
        last = (self.number - 1) * self.stride - self.pad
        if self.number < 1 or self.pad >= self.kernel or last >= self.size:
            fault = "no window" if self.number < 1 else "a window without any input element"
            raise ValueError(
                f"kernel {self.kernel}, stride {self.stride} and pad {self.pad} leave {fault} on "
                f"an axis of length {self.size}"
            )

    def cells(self, padding: bool) -> Array:
        """Return how many cells of each window lie in the input, or in it and its padding."""
        starts, margin = np.arange(self.number) * self.stride - self.pad, self.pad * padding
        ends = np.minimum(starts + self.kernel, self.size + margin)
        return np.subtract(ends, np.maximum(starts, -margin))

    def trimmed(self) -> "Windows":
        """Round down if the last window would start beyond the input, as Torch does."""
        beyond = (self.number - 1) * self.stride - self.pad >= self.size
        return self._replace(ceil=False) if beyond else self

    def prepadded(self) -> "Windows":
        return self._replace(size=self.size + 2 * self.pad, pad=0)
