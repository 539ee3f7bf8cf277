"""What other packages may use of autograd: the tape, and the sweep back over it."""

from thnn.autograd._trace import Gradients, Slot, Step, accumulate, propagate

__all__ = ["Gradients", "Slot", "Step", "accumulate", "propagate"]
