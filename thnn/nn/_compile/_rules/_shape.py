"""Layers that pass elements on, in another shape, order or dtype."""

from typing import Any

from thnn import ops
from thnn.graph._inner import Traced, View, arrays
from thnn.nn import _containers, _layers
from thnn.nn._compile._registry import lowers
from thnn.nn._compile._walk import Scope
from thnn.nn._core._module import Module
from thnn.nn._layers._window import Windowing


@lowers(
    *(
        _layers.Identity,
        _layers.ZeroGrad,
        _layers.GradientReversal,
        _layers.L1Penalty,
        _layers.Copy,
        _layers.Contiguous,
    ),
    *(_layers.View, _layers.Reshape, _layers.Collapse, _layers.Squeeze, _layers.Unsqueeze),
)
def same_elements(m: Module, x: Any) -> Any:
    return x


@lowers(_layers.Select, _layers.Narrow, _layers.Transpose, _layers.PixelShuffle)
def window(m: Windowing, x: Any) -> Any:
    return m._window(x)


@lowers(_containers.Convert)
def convert(m: _containers.Convert, x: Any) -> Any:
    if m.inputShape != "b*" and x.ndim < len(m.inputShape):
        x = ops.expand_dims(x, axis=m.inputShape.index("b"))
    return m._window(x)


def repeated(x: Traced, axis: int, count: int) -> Any:
    return ops.broadcast_axis(ops.expand_dims(x, axis=axis), axis=axis, size=count)


@lowers(_layers.Replicate)
def replicate(m: _layers.Replicate, x: Traced) -> Traced:
    axis, count = m._new_axis(x.array)[0], m.nfeatures
    return View(x, m.output, lambda whole: repeated(whole, axis, count))


@lowers(_layers.Constant, composite=True)  # its input may hold no array to reach the recording by
def constant(m: _layers.Constant, x: Any, scope: Scope) -> Any:
    output, value = m.updateOutput(arrays(x)), scope.walk.recording.constant(m.value)
    return repeated(value, 0, len(output)) if output.ndim > value.ndim else value


@lowers(_layers.Padding)
def padding(m: _layers.Padding, x: Traced) -> Any:
    (axis, start, _), count = m._layout(x.array), abs(m.pad)

    def padded(part: Traced, before: int, after: int) -> Any:
        widths = [(before, after), *[(0, 0)] * (x.ndim - axis - 1)]
        return ops.pad(part, widths=widths, value=float(m.value))

    if start == 0:
        return padded(x, count, 0)
    if start == x.shape[axis]:
        return padded(x, 0, count)
    front = ops.slice_axis(x, axis=axis, begin=0, end=start)
    back = ops.slice_axis(x, axis=axis, begin=start, end=None)
    return ops.concatenate(padded(front, 0, count), back, dim=axis)
