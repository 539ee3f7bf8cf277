"""What other packages may use of the ops: their type, and the rules that read their settings."""

from thnn.ops._activation import SOFTRELU_THRESHOLD
from thnn.ops._convolution import Geometry, overhang
from thnn.ops._indexing import condition_shape, is_basic
from thnn.ops._op import (
    Backward,
    Interceptor,
    LibraryOp,
    Op,
    Result,
    Wrapper,
    as_operand,
    as_operands,
)
from thnn.ops._operators import Operators
from thnn.ops._padding import PADDING_ROUTINES, Widths, for_all_axes
from thnn.ops._pooling import overpadded, pooling_arguments, pooling_windows
from thnn.ops._recurrent import pack_recurrent, recurrence, through_time
from thnn.ops._reduction import norm
from thnn.ops._routine import fill, outline
from thnn.ops._rules import Integers, distinct_axes, integers, one_axis, replace_axis
from thnn.ops._sample_normalization import lrn_gradient, lrn_output, lrn_scale
from thnn.ops._settings import per_axis, require, require_counts, spatial_rank
from thnn.ops._shape import permutation, section_lengths
from thnn.ops._unpooling import dilated_windows, window_settings

__all__ = [
    "PADDING_ROUTINES",
    "SOFTRELU_THRESHOLD",
    "Backward",
    "Geometry",
    "Integers",
    "Interceptor",
    "LibraryOp",
    "Op",
    "Operators",
    "Result",
    "Widths",
    "Wrapper",
    "as_operand",
    "as_operands",
    "condition_shape",
    "dilated_windows",
    "distinct_axes",
    "fill",
    "for_all_axes",
    "integers",
    "is_basic",
    "lrn_gradient",
    "lrn_output",
    "lrn_scale",
    "norm",
    "one_axis",
    "outline",
    "overhang",
    "overpadded",
    "pack_recurrent",
    "per_axis",
    "permutation",
    "pooling_arguments",
    "pooling_windows",
    "recurrence",
    "replace_axis",
    "require",
    "require_counts",
    "section_lengths",
    "spatial_rank",
    "through_time",
    "window_settings",
]
