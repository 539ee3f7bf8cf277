"""Variables, and the ops that bring their own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import thnn
from thnn import ops
from thnn._typing import Array, Shape
from thnn.layers._scopes import checked, get_name_prefixed, get_next_name_prefixed
from thnn.layers._symbol import Initializer, Node, Role, Sizer, Symbol, Variable
from thnn.ops._inner import (
    Integers,
    Op,
    as_operand,
    integers,
    one_axis,
    per_axis,
    require,
    require_counts,
    spatial_rank,
)


def he_uniform(shape: Shape) -> Array:
    """Draw weights with the variance `2 / inputs`, which keeps a signal's scale through a ReLU."""
    bound = math.sqrt(6 / max(math.prod(shape[1:]), 1))
    return thnn.default_generator.uniform(-bound, bound, shape)


def zero(_: Shape) -> float:
    return 0.0


def one(_: Shape) -> float:
    return 1.0


KEPT: dict[str, tuple[Role, Initializer]] = {
    "weight": ("parameter", he_uniform),
    "bias": ("parameter", zero),
    "gamma": ("parameter", one),
    "beta": ("parameter", zero),
    "running_mean": ("state", zero),
    "running_var": ("state", one),
}


class Layer:
    """An op with variables of its own after the data. Making one draws a name for them."""

    def __init__(
        self, op: Op, attributes: dict[str, Any], sizer: Sizer, *variables: str | None
    ) -> None:
        self._op, self._attributes, self._sizer = op, attributes, sizer
        self.name = get_next_name_prefixed()
        self._variables = [v and Variable(f"{self.name}.{v}", *KEPT[v]) for v in variables]

    def node(self, data: Symbol) -> Node:
        return Node._of(self._op, [data, *self._variables], self._attributes, self._sizer)

    def once(self, data: Symbol) -> Any:
        """Apply the layer under the name of its variables."""
        return self.node(data)._results(self.name)

    def again(self, data: Symbol) -> Any:
        """Apply the layer under a new name."""
        return self.node(data)._results(get_next_name_prefixed())


def variable(name: str) -> Symbol:
    """Return an input of the graph. The name is qualified, and nothing is drawn."""
    return Variable(get_name_prefixed(checked("name", name)), "input")


def initial_value(value: ArrayLike) -> Array:
    if value is None:
        raise TypeError("value is None, expected real numbers")
    return np.array(as_operand(value), np.float64)


def parameter(name: str, value: ArrayLike) -> Symbol:
    """Return a trained variable that starts as `value`, for use with any op.

    The name is qualified, and nothing is drawn.
    """
    name, array = get_name_prefixed(checked("name", name)), initial_value(value)
    return Variable(name, "parameter", lambda _: array, array.shape)


def constant(shape: Integers, value: ArrayLike) -> Symbol:
    """Return an untrained variable `P` of this shape, behind a `block_grad` named `P.sg`.

    `value` lists its elements in C order.
    """
    lengths, array = integers("shape", shape), initial_value(value)
    require(min(lengths, default=0) >= 0, "shape", shape, "no negative length")
    if array.size != math.prod(lengths):
        raise ValueError(
            f"value has {array.size} elements, expected {math.prod(lengths)} for shape {lengths}"
        )
    name = get_next_name_prefixed()
    kept = Variable(name, "state", array.reshape, lengths)
    blocked: Symbol = Node._of(ops.block_grad, [kept], {})._results(f"{name}.sg")
    return blocked


def convolution_layer(
    kernel: Integers,
    num_filter: int,
    stride: Integers,
    dilate: Integers,
    pad: Integers,
    num_group: int,
    no_bias: bool,
) -> Layer:
    require_counts(num_filter=num_filter, num_group=num_group)
    require(num_filter % num_group == 0, "num_filter", num_filter, f"a multiple of {num_group}")
    require(min(integers("kernel", kernel), default=0) > 0, "kernel", kernel, "positive sizes")

    def sizer(data: Shape) -> list[Shape]:
        sizes = per_axis("kernel", kernel, spatial_rank("data", data), 1)
        if data[1] % num_group:
            raise ValueError(f"data has {data[1]} channels, expected a multiple of {num_group}")
        return [(num_filter, data[1] // num_group, *sizes), (num_filter,)]

    given = {"stride": stride, "dilate": dilate, "pad": pad}
    attributes = {name: value for name, value in given.items() if integers(name, value)}
    if num_group != 1:
        attributes["num_group"] = num_group
    return Layer(ops.convolution, attributes, sizer, "weight", None if no_bias else "bias")


def convolution(
    data: Symbol,
    *,
    kernel: Integers,
    num_filter: int,
    stride: Integers = (),
    dilate: Integers = (),
    pad: Integers = (),
    num_group: int = 1,
    no_bias: bool = False,
) -> Symbol:
    """`ops.convolution` with the new parameters `weight` and `bias`."""
    layer = convolution_layer(kernel, num_filter, stride, dilate, pad, num_group, no_bias)
    output: Symbol = layer.once(data)
    return output


def convolution_shared(
    *,
    kernel: Integers,
    num_filter: int,
    stride: Integers = (),
    dilate: Integers = (),
    pad: Integers = (),
    num_group: int = 1,
    no_bias: bool = False,
) -> Callable[[Symbol], Symbol]:
    """Return a function of the data, whose every call convolves with the same parameters."""
    return convolution_layer(kernel, num_filter, stride, dilate, pad, num_group, no_bias).again


def fully_connected_layer(num_hidden: int, flatten: bool, no_bias: bool) -> Layer:
    require_counts(num_hidden=num_hidden)

    def sizer(data: Shape) -> list[Shape]:
        return [(num_hidden, math.prod(data[1:] if flatten else data[-1:])), (num_hidden,)]

    attributes = {} if flatten else {"flatten": False}
    return Layer(ops.fully_connected, attributes, sizer, "weight", None if no_bias else "bias")


def fully_connected(
    data: Symbol, *, num_hidden: int, flatten: bool = True, no_bias: bool = False
) -> Symbol:
    """`ops.fully_connected` with the new parameters `weight` and `bias`."""
    output: Symbol = fully_connected_layer(num_hidden, flatten, no_bias).once(data)
    return output


def fully_connected_shared(
    *, num_hidden: int, flatten: bool = True, no_bias: bool = False
) -> Callable[[Symbol], Symbol]:
    """Return a function of the data, whose every call multiplies by the same parameters."""
    return fully_connected_layer(num_hidden, flatten, no_bias).again


def batchnorm(data: Symbol, **attributes: Any) -> Any:
    """`ops.batch_norm` with that op's attributes, and new variables.

    `gamma` and `beta` are parameters. `running_mean` and `running_var` are untrained state.
    """
    for name in attributes.keys() - ops.batch_norm._attributes.keys():
        raise TypeError(f"batchnorm: got an unexpected keyword argument {name!r}")
    axis = ops.batch_norm._settings(attributes)["axis"]

    def sizer(data: Shape) -> list[Shape]:
        return [(data[one_axis(axis, len(data))],)] * 4

    variables = "gamma", "beta", "running_mean", "running_var"
    return Layer(ops.batch_norm, attributes, sizer, *variables).once(data)
