"""A built-in sample of MNIST's handwritten digits, for examples and first experiments.

MNIST is the work of Yann LeCun, Corinna Cortes and Christopher J. C. Burges, under CC BY-SA 3.0.
"""

from thnn import _public
from thnn._digits import Digits, load_sample, standardize

__all__ = ["Digits", "load_sample", "standardize"]

_public.publish(__name__)
