"""The tensor whose shape is part of its type."""

import functools
import types
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, TypeVarTuple, overload

import numpy as np
from numpy.typing import DTypeLike

from thnn import ops
from thnn._typing import Array, Shape
from thnn.dynamic import ArrayBuffer
from thnn.dynamic import Tensor as DynamicTensor
from thnn.ops._inner import Interceptor, Op, Wrapper
from thnn.static._dimensions import (
    Bindings,
    Dimension,
    call_bindings,
    is_run,
    match,
    parse,
    resolve,
    spell,
)

Axes = TypeVarTuple("Axes")
Leading = TypeVarTuple("Leading")
Stack = TypeVar("Stack")
Rows = TypeVar("Rows")
Inner = TypeVar("Inner")
Outer = TypeVar("Outer")


class Tensor(ArrayBuffer, Wrapper, Generic[*Axes]):
    """An array whose shape is fixed by its type.

    `Tensor[2, 3](array)` checks the shape and shares the memory. For type checkers, write
    `Tensor[Literal[2], Literal[3]]`. A `NewType`, a `TypeVar` or a string names a dimension, which
    takes any size, but the same one throughout a shape or a `checked` call.
    """

    __slots__ = ("_value",)

    _precedence = 2  # above traced values, which a tensor may hold
    _written: ClassVar[tuple[Any, ...]]
    _dimensions: ClassVar[tuple[Dimension, ...]] = (...,)
    _value: Any

    __array_ufunc__ = None  # so that `array + tensor` comes here too

    def __class_getitem__(cls, written: Any) -> type:
        written = written if isinstance(written, tuple) else (written,)
        if cls is not Tensor:
            written = types.GenericAlias(Tensor, cls._written)[written].__args__
        return shaped_type(tuple(map(parse, written)), written)

    def __init__(self, data: "Tensor[*Axes] | DynamicTensor | Array | np.generic") -> None:
        value = unwrap(data)
        if isinstance(value, np.generic):
            value = np.asarray(value)
        if not isinstance(value, Interceptor):
            if value is None:
                raise TypeError("Tensor: data is None, expected an array to share")
            value = DynamicTensor(value).__array__()
        self._value = value
        self._check(self.shape, dict(call_bindings.get({})), "Tensor: data")

    @classmethod
    def _check(cls, shape: Shape, bindings: Bindings, subject: str) -> None:
        try:
            match(cls._dimensions, shape, bindings)
        except ValueError as error:
            raise ValueError(f"{subject} of shape {shape} is no {cls.__name__}: {error}") from None

    @classmethod
    def _only_shape(cls, sizes: dict[str, int]) -> Shape:
        """Return the shape of this type, given the sizes of names that no `checked` call binds."""
        for name in sizes.keys() - cls._dimensions:
            raise TypeError(f"{cls.__name__} has no dimension named {name}")
        try:
            return resolve(cls._dimensions, call_bindings.get({}) | sizes)
        except ValueError as error:
            raise ValueError(f"{cls.__name__}: {error}") from None

    @classmethod
    def constant(cls, value: float, dtype: DTypeLike = np.float64, **sizes: int) -> Self:
        """Return a tensor full of one number. Keywords give the sizes of named dimensions."""
        shape = cls._only_shape(sizes)
        return cls._around(DynamicTensor(dtype=dtype).resize_(shape).fill_(value).__array__())

    @classmethod
    def zeros(cls, dtype: DTypeLike = np.float64, **sizes: int) -> Self:
        """Return `constant(0)`."""
        return cls.constant(0, dtype, **sizes)

    @classmethod
    def ones(cls, dtype: DTypeLike = np.float64, **sizes: int) -> Self:
        """Return `constant(1)`."""
        return cls.constant(1, dtype, **sizes)

    @classmethod
    def _around(cls, value: Any) -> Self:
        """Return a tensor around a value that is known to fit."""
        tensor = cls.__new__(cls)
        tensor._value = value
        return tensor

    def _unwrap(self) -> Any:
        return self._value

    def _rewrap(self, value: Any) -> Self:
        return self._around(value)

    def _intercept(self, op: Op, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        result = op(*map(unwrap, arrays), **attributes)
        return tuple(map(wrap, result)) if isinstance(result, tuple) else wrap(result)

    def dynamic(self) -> DynamicTensor:
        """Return a `thnn.Tensor` on the same memory. Resizing it leaves this tensor as it is."""
        return DynamicTensor(self.__array__())

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        shape: Shape = self._value.shape
        return shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the elements."""
        dtype: np.dtype[Any] = self._value.dtype
        return dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._value.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return int(self._value.size)

    def __add__(self, other: "Tensor[*Axes] | float") -> "Tensor[*Axes]":
        return elementwise(ops.add, self, other)

    def __radd__(self, other: float) -> "Tensor[*Axes]":
        return elementwise(ops.add, other, self)

    def __sub__(self, other: "Tensor[*Axes] | float") -> "Tensor[*Axes]":
        return elementwise(ops.subtract, self, other)

    def __rsub__(self, other: float) -> "Tensor[*Axes]":
        return elementwise(ops.subtract, other, self)

    def __mul__(self, other: "Tensor[*Axes] | float") -> "Tensor[*Axes]":
        return elementwise(ops.multiply, self, other)

    def __rmul__(self, other: float) -> "Tensor[*Axes]":
        return elementwise(ops.multiply, other, self)

    def __truediv__(self, other: "Tensor[*Axes] | float") -> "Tensor[*Axes]":
        return elementwise(ops.divide, self, other)

    def __rtruediv__(self, other: float) -> "Tensor[*Axes]":
        return elementwise(ops.divide, other, self)

    def __pow__(self, exponent: float) -> "Tensor[*Axes]":
        return typed(ops.power, self, exponent=exponent)

    def __neg__(self) -> "Tensor[*Axes]":
        return typed(ops.negative, self)

    def __abs__(self) -> "Tensor[*Axes]":
        return typed(ops.abs, self)

    @overload
    def __matmul__(
        self: "Tensor[*Leading, Inner]", other: "Tensor[Inner, Outer]"
    ) -> "Tensor[*Leading, Outer]": ...
    @overload
    def __matmul__(
        self: "Tensor[*Leading, Inner]", other: "Tensor[Inner]"
    ) -> "Tensor[*Leading]": ...
    @overload
    def __matmul__(
        self: "Tensor[Stack, *Leading, Rows, Inner]", other: "Tensor[Stack, *Leading, Inner, Outer]"
    ) -> "Tensor[Stack, *Leading, Rows, Outer]": ...
    def __matmul__(self: "AnyTensor", other: "AnyTensor") -> "AnyTensor":
        return typed(ops.matmul, self, other)

    def __rmatmul__(self, other: Array) -> "AnyTensor":
        return typed(ops.matmul, other, self)

    def __getitem__(self, key: Any) -> "AnyTensor":
        return typed(ops.index, self, key=key)

    def __len__(self) -> int:
        return len(self._value)

    def __iter__(self) -> Iterator["AnyTensor"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._value)

    def __float__(self) -> float:
        value = self._value
        return float(value.item() if isinstance(value, np.ndarray) else value)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        array = np.asarray(self._value)
        converted = dtype is not None and np.dtype(dtype) != array.dtype
        if converted and copy is False:
            raise ValueError(f"a {array.dtype} Tensor cannot become {dtype} without a copy")
        return np.array(array, dtype) if converted or copy else array.view()

    def __dlpack__(self, **options: Any) -> Any:
        return self.__array__().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[Any, int]:
        return self.__array__().__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (np.empty(0),), (None, {"_value": self._value})  # which may have any dtype

    def __repr__(self) -> str:
        return f"{type_name(self.shape)}({self._value!r})"


class ShapedType(type):
    """Makes `isinstance(x, Tensor[2, 3])` look at the shape, however `x` came about."""

    _dimensions: tuple[Dimension, ...]

    def __instancecheck__(cls, instance: Any) -> bool:
        if not isinstance(instance, Tensor):
            return False
        try:
            match(cls._dimensions, instance.shape, dict(call_bindings.get({})))
        except ValueError:
            return False
        return True


def type_name(dimensions: tuple[Dimension, ...]) -> str:
    return f"Tensor[{', '.join(map(spell, dimensions)) or '()'}]"


@functools.lru_cache(maxsize=4096)
def shaped_type(dimensions: tuple[Dimension, ...], written: tuple[Any, ...]) -> type:
    if sum(map(is_run, dimensions)) > 1:
        raise TypeError(f"{type_name(dimensions)} has more than one run of axes")
    members = {"__slots__": (), "_dimensions": dimensions, "_written": written}
    return ShapedType(type_name(dimensions), (Tensor,), members | {"__module__": "thnn.static"})


AnyTensor = Tensor[*tuple[Any, ...]]


def unwrap(value: Any) -> Any:
    return value._value if isinstance(value, Tensor) else value


def wrap(value: Any) -> AnyTensor:
    """Released pickles call this by name."""
    return Tensor._around(value)


def typed(op: Op, *arrays: Any, **attributes: Any) -> AnyTensor:
    """Call an op on what the tensors hold, and return its result as a tensor."""
    return wrap(op(*map(unwrap, arrays), **attributes))


def elementwise(op: Op, a: Any, b: Any) -> AnyTensor:
    """Call an op on equal shapes or a number: broadcasting would hide the errors types are for."""
    shapes = [np.shape(x) for x in (a, b) if isinstance(x, Tensor) or np.ndim(x)]
    if len(set(shapes)) > 1:
        raise ValueError(
            f"{op.__name__}: the shapes are {shapes[0]} and {shapes[1]}, expected them equal"
        )
    return typed(op, a, b)
