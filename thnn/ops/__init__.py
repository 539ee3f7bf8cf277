"""Functions of arrays that return new arrays, and that `thnn.autograd` can differentiate.

Arrays are positional, with the data first, and attributes are keywords. Inputs are never written
to, except by `copyto` and `batch_norm`. Shapes or attributes that do not fit raise ValueError.
"""

from thnn import _public
from thnn.ops._activation import *
from thnn.ops._adaptive_pooling import *
from thnn.ops._arithmetic import *
from thnn.ops._attention import *
from thnn.ops._bounds import *
from thnn.ops._convolution import *
from thnn.ops._copying import *
from thnn.ops._dropout import *
from thnn.ops._elementary import *
from thnn.ops._gates import *
from thnn.ops._indexing import *
from thnn.ops._linear import *
from thnn.ops._local_response import *
from thnn.ops._logic import *
from thnn.ops._loss import *
from thnn.ops._normalization import *
from thnn.ops._padding import *
from thnn.ops._pooling import *
from thnn.ops._reduction import *
from thnn.ops._resampling import *
from thnn.ops._row_norm import *
from thnn.ops._shape import *
from thnn.ops._softmax import *
from thnn.ops._transposed_convolution import *
from thnn.ops._unpooling import *

_public.publish(__name__)
_public.formerly("thnn.ops._arithmetic", matmul=matmul)
_public.formerly("thnn.ops._sample_normalization", instance_norm=instance_norm, lrn=lrn)
