"""What other packages may use of autograd: the sweep back over a tape, and foreign gradients."""

from thnn.autograd._custom import Pullback
from thnn.autograd._trace import Gradients, accumulate, propagate

__all__ = ["Gradients", "Pullback", "accumulate", "propagate"]
