"""What other packages may use of the ops: their type, the inner ones, and rules of settings."""

from thnn.ops._activation import SOFTRELU_THRESHOLD
from thnn.ops._attention import attended
from thnn.ops._convolution import Geometry, convolved, correlated, overhang, spread
from thnn.ops._copying import cast
from thnn.ops._dropout import bernoulli
from thnn.ops._gates import GELU_CUBIC, GELU_GAIN
from thnn.ops._indexing import condition_shape, is_basic
from thnn.ops._linear import flipped
from thnn.ops._normalization import move
from thnn.ops._op import (
    Backward,
    Interceptor,
    LibraryOp,
    Op,
    Wrapper,
    as_operand,
    as_operands,
    as_stand_ins,
    inner,
    refusal,
)
from thnn.ops._operators import Operators
from thnn.ops._padding import Widths, for_all_axes
from thnn.ops._pooling import maxima, means, pooling_windows
from thnn.ops._recurrent import pack_recurrent, recurrence, unrolled
from thnn.ops._reduction import norm
from thnn.ops._routine import fill, outline
from thnn.ops._row_norm import normalized
from thnn.ops._rules import Integers, along, distinct_axes, integers, one_axis, replace_axis
from thnn.ops._settings import per_axis, require, require_counts, spatial_rank
from thnn.ops._shape import permutation, places_of, section_lengths
from thnn.ops._slopes import SLOPES
from thnn.ops._standardizing import standardized, standardized_again, standardized_gradients
from thnn.ops._unpooling import dilated_windows, window_settings
from thnn.ops._views import (
    broadcast,
    channel_sums,
    in_shape,
    part,
    reshaped,
    stretched,
    substituted,
)

__all__ = [
    "GELU_CUBIC",
    "GELU_GAIN",
    "SLOPES",
    "SOFTRELU_THRESHOLD",
    "Backward",
    "Geometry",
    "Integers",
    "Interceptor",
    "LibraryOp",
    "Op",
    "Operators",
    "Widths",
    "Wrapper",
    "along",
    "as_operand",
    "as_operands",
    "as_stand_ins",
    "attended",
    "bernoulli",
    "broadcast",
    "cast",
    "channel_sums",
    "condition_shape",
    "convolved",
    "correlated",
    "dilated_windows",
    "distinct_axes",
    "fill",
    "flipped",
    "for_all_axes",
    "in_shape",
    "inner",
    "integers",
    "is_basic",
    "maxima",
    "means",
    "move",
    "norm",
    "normalized",
    "one_axis",
    "outline",
    "overhang",
    "pack_recurrent",
    "part",
    "per_axis",
    "permutation",
    "places_of",
    "pooling_windows",
    "recurrence",
    "refusal",
    "replace_axis",
    "require",
    "require_counts",
    "reshaped",
    "section_lengths",
    "spatial_rank",
    "spread",
    "standardized",
    "standardized_again",
    "standardized_gradients",
    "stretched",
    "substituted",
    "unrolled",
    "window_settings",
]
