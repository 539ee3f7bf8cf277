"""What the command may use of t7."""

from thnn.t7._tensors import load_for_tensors

__all__ = ["load_for_tensors"]
