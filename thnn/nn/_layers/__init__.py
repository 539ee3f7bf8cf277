"""Modules that hold no others."""

from thnn.nn._layers._activation import *
from thnn.nn._layers._adaptive_pooling import *
from thnn.nn._layers._arithmetic import *
from thnn.nn._layers._border import *
from thnn.nn._layers._convolution import *
from thnn.nn._layers._convolution_map import *
from thnn.nn._layers._dropout import *
from thnn.nn._layers._filter import *
from thnn.nn._layers._full_convolution import *
from thnn.nn._layers._identity import *
from thnn.nn._layers._indexing import *
from thnn.nn._layers._linear import *
from thnn.nn._layers._lookup import *
from thnn.nn._layers._normalization import *
from thnn.nn._layers._pointwise import *
from thnn.nn._layers._pooling import *
from thnn.nn._layers._product import *
from thnn.nn._layers._prototype import *
from thnn.nn._layers._reduction import *
from thnn.nn._layers._shape import *
from thnn.nn._layers._softmax import *
from thnn.nn._layers._sparse import *
from thnn.nn._layers._table import *
from thnn.nn._layers._table_math import *
from thnn.nn._layers._upsampling import *
from thnn.nn._layers._window import *
