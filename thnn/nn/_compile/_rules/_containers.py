"""Containers, decorators and graphs."""

from typing import Any

from thnn import ops
from thnn._tree import leaves, mapped
from thnn._typing import DType
from thnn.graph._inner import Traced, arrays, slices
from thnn.nn import _containers
from thnn.nn._compile._compiled import Compiled
from thnn.nn._compile._registry import lowers
from thnn.nn._compile._rules._tables import joined
from thnn.nn._compile._walk import Scope
from thnn.nn._core._component import typename


@lowers(_containers.Sequential, _containers.Maxout, _containers.SpatialLPPooling, composite=True)
def sequential(m: _containers.Sequential, x: Any, scope: Scope) -> Any:
    for index in range(len(m.modules)):
        x = scope.child(index, x)
    return x


@lowers(_containers.LayerNormalization, composite=True)
def layer_normalization(m: _containers.LayerNormalization, x: Traced, scope: Scope) -> Any:
    m.updateOutput(arrays(x))  # puts right a setting that Torch7 stored
    return sequential(m, x.reshape(*m._rows(arrays(x)).shape), scope).reshape(*x.shape)


@lowers(_containers.CReLU, composite=True)
def crelu(m: _containers.CReLU, x: Traced, scope: Scope) -> Any:
    rows, shape = m._layout(arrays(x))
    return sequential(m, x.reshape(*rows.shape), scope).reshape(*shape)


def fanned_out(m: _containers.Container, x: Any, scope: Scope) -> list[Any]:
    return [scope.child(index, x) for index in range(len(m.modules))]


lowers(_containers.ConcatTable, composite=True)(fanned_out)


@lowers(_containers.ParallelTable, _containers.MapTable, composite=True)
def side_by_side(
    m: _containers.ParallelTable | _containers.MapTable, x: Any, scope: Scope
) -> list[Any]:
    count = len(m._inputs(arrays(x)))
    items = slices(x, 0) if isinstance(x, Traced) else x
    return [scope.child(index, items[index]) for index in range(count)]


def gathered(
    m: _containers.Concat | _containers.Parallel, outputs: list[Traced], scope: Scope
) -> Traced:
    with scope.walk.recording.computing():
        array = m._gather_outputs(arrays(outputs))
    return joined(outputs, m._axis(m._dimension(), array.ndim)).settled(array)


@lowers(_containers.Concat, composite=True)
def concat(m: _containers.Concat, x: Any, scope: Scope) -> Traced:
    return gathered(m, fanned_out(m, x, scope), scope)


@lowers(_containers.Parallel, composite=True)
def parallel(m: _containers.Parallel, x: Traced, scope: Scope) -> Traced:
    m._inputs(arrays(x))
    items = slices(x, m._axis(m.inputDimension, x.ndim))
    return gathered(m, [scope.child(index, item) for index, item in enumerate(items)], scope)


@lowers(_containers.DepthConcat, composite=True)
def depth_concat(m: _containers.DepthConcat, x: Any, scope: Scope) -> Traced:
    outputs = fanned_out(m, x, scope)
    array = m._gather_outputs(arrays(outputs))
    axis = m._axis(m.dimension, array.ndim)

    def centred(y: Traced) -> Any:
        gaps = [0 if i == axis else array.shape[i] - length for i, length in enumerate(y.shape)]
        return ops.pad(y, widths=[(gap // 2, gap - gap // 2) for gap in gaps]) if any(gaps) else y

    return joined([*map(centred, outputs)], axis).settled(array)


@lowers(_containers.gModule, composite=True)
def graph(m: _containers.gModule, x: Any, scope: Scope) -> Any:
    values = [x]
    for position, (index, selectindex, sources) in enumerate(m._wiring[1:], 1):
        value = values[sources[0]] if len(sources) == 1 else [values[each] for each in sources]
        if index is not None:
            value = scope.child(index, value)
        elif selectindex is not None:
            value = value[selectindex]
        if position in m._splits:
            m._check_split(position, arrays(value))
        values.append(value)
    return values[-1]


# NaN and Profile stay opaque: their checks and reports are what they are for.
@lowers(_containers.Decorator, composite=True)
def decorator(m: _containers.Container, x: Any, scope: Scope) -> Any:
    return scope.child(0, x)


@lowers(Compiled, composite=True)
def compiled(m: Compiled, x: Any, scope: Scope) -> Any:
    return scope.walk.visit(m._model, scope.path, x)


@lowers(_containers.WeightNorm, composite=True)
def weight_norm(m: _containers.WeightNorm, x: Any, scope: Scope) -> Any:
    m.updateWeight()
    return scope.child(0, x)


@lowers(_containers.Bottle, composite=True)
def bottle(m: _containers.Bottle, x: Traced, scope: Scope) -> Any:
    fused = m._batch(arrays(x))
    rows = x.reshape(*m._inner_input(x.array).shape)
    y = scope.child(0, rows)
    m._array("the module's output", arrays(y))
    if not fused:
        return y
    if y.ndim != m.nOutputDim or y.shape[0] != rows.shape[0]:
        raise ValueError(
            f"{typename(m)}: the module's output has shape {y.shape}, "
            f"expected {m.nOutputDim} axes and {rows.shape[0]} rows"
        )
    return y.reshape(*fused, *y.shape[1:])


def cast(nest: Any, like: Any) -> Any:
    dtypes: Any = (array.dtype for array in leaves(like))

    def converted(x: Traced) -> Any:
        dtype: DType = next(dtypes)
        return x if x.dtype == dtype else ops.astype(x, dtype=dtype)

    return mapped(converted, nest)


@lowers(_containers.DontCast, composite=True)
def dont_cast(m: _containers.DontCast, x: Any, scope: Scope) -> Any:
    y = scope.child(0, cast(x, m._inner_input(arrays(x))))
    return cast(y, m._outward(arrays(y), m.output)) if m.castout else y
