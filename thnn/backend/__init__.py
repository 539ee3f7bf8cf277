"""THNN's routines, as functions that write into their arguments and return None.

Arguments are NumPy arrays of any strides, `thnn.Tensor`s, or other objects with the buffer protocol
or DLPack. An array that receives a result must have the right shape; a Tensor is resized. Every
check is made before anything is written.
"""

from thnn import _public
from thnn.backend import _routines
from thnn.backend._routines import *

__all__ = []
__all__ += _routines.__all__

_public.publish(__name__)
