"""What modules and criterions have in common: results, argument checks, types and copies."""

from __future__ import annotations

import contextlib
import copy
import math
import numbers
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from thnn._memory import KEPT_OF_A_RESULT, recycle
from thnn._tree import mapped_arrays
from thnn._typing import Array, DType, Shape
from thnn.dynamic import Tensor
from thnn.nn._core._absent import GpuMethod
from thnn.nn._core._storage import Shared, copied

T = TypeVar("T")

TYPE_NAMES: dict[DType, str] = {
    np.dtype(np.float32): "torch.FloatTensor",
    np.dtype(np.float64): "torch.DoubleTensor",
}
DTYPES: dict[object, DType] = {name: dtype for dtype, name in TYPE_NAMES.items()}
NOTHING = np.empty(0)

# These may view the caller's whole data set, which must not be copied along with a model.
RESULTS = ("output", "gradInput")


def default(value: T | None, otherwise: T) -> T:
    return otherwise if value is None else value


# A decorator, by which NumPy gives infinities and NaNs as the C routines do, without a warning.
quietly = np.errstate(all="ignore")


def typename(component: object) -> str:
    return f"nn.{type(component).__name__}"


def describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape}"
    if isinstance(value, list):
        return f"[{', '.join(map(describe, value))}]"
    return type(value).__name__


def misfit(component: object, name: str, shape: object, expected: object) -> ValueError:
    return ValueError(f"{typename(component)}: {name} has shape {shape}, expected {expected}")


def is_floating(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in TYPE_NAMES


def parse_type(name: DTypeLike) -> DType:
    with contextlib.suppress(TypeError):
        dtype = np.dtype(DTYPES.get(name, name))
        if dtype in TYPE_NAMES:
            return dtype
    raise TypeError(f"type is {name!r}, expected float32, float64 or one of {list(DTYPES)}")


def rewrite(value: Any, change: Callable[[Any], Any], seen: set[int]) -> Any:
    """Apply `change` to all that nested lists, tuples and dicts hold, in place where possible."""
    if type(value) is tuple:
        return tuple(rewrite(item, change, seen) for item in value)
    if not isinstance(value, (list, dict)):
        return change(value)
    if id(value) not in seen:
        seen.add(id(value))
        for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
            value[key] = rewrite(item, change, seen)
    return value


def converted(result: Any, dtype: DType) -> Any:
    """Return a result in another dtype, and leave the one that the caller may hold as it is."""
    return mapped_arrays(lambda x: x.astype(dtype, copy=False) if is_floating(x) else x, result)


def portable(value: Any) -> Any:
    """Mark an array, or a list of them, to keep its sharing in a pickle or a deep copy."""
    if type(value) is list and value and all(map(is_floating, value)):
        return [Shared(array) for array in value]
    return Shared(value) if is_floating(value) else value


class Component:
    """The base of Module and Criterion."""

    # Recycled memory has a slot, so that `vars()` holds Torch7's fields and nothing else.
    __slots__ = ("__dict__", "__weakref__", "_kept")
    _kept: defaultdict[str, list[Tensor]]
    _type = "torch.DoubleTensor"
    output: Any
    gradInput: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._kept = defaultdict(list)
        return self

    def __repr__(self) -> str:
        return typename(self)

    # Results. A routine writes to `_blank(name)` and sizes it; `_keep` makes it the attribute.

    def _blank(self, name: str, dtype: DType) -> Tensor:
        setattr(self, name, NOTHING)  # the module's own hold on the last result does not count
        return recycle(self._kept[name], dtype, KEPT_OF_A_RESULT)

    def _keep(self, name: str, result: Tensor) -> Array:
        array = result.__array__()
        setattr(self, name, array)
        return array

    def _renew(self, name: str, like: Array) -> Array:
        """Make the attribute an array of the shape and dtype of `like`, yet to be filled."""
        return self._keep(name, self._blank(name, like.dtype).resize_(like.shape))

    # Checks.

    def _check(self, name: str, value: object, own: Array | None = None) -> DType:
        """Return the dtype of a floating array, which must be that of the module's `own` array."""
        if not isinstance(value, np.ndarray):
            kind = type(value).__name__
            raise TypeError(f"{typename(self)}: {name} is {kind}, expected a NumPy array")
        dtype: DType = value.dtype
        if dtype in TYPE_NAMES if own is None else dtype == own.dtype:
            return dtype
        expected = DTYPES[self._type] if own is None else own.dtype
        advice = f"pass {name}.astype(np.{expected})"
        if dtype in TYPE_NAMES:
            method = "float" if dtype == np.float32 else "double"
            advice += f", or call {method}() on the model and its criterion"
        raise TypeError(f"{typename(self)}: {name} is {dtype}, expected {expected}; {advice}")

    def _count(self, name: str, value: Any, least: int = 1) -> int:
        """Return a whole number, which may come as a float since Lua has no other kind."""
        if not isinstance(value, numbers.Real) or value % 1 != 0:
            raise TypeError(f"{typename(self)}: {name} is {value!r}, expected a whole number")
        count = int(value)  # type: ignore[call-overload]
        if count < least:
            raise ValueError(f"{typename(self)}: {name} is {count}, expected {least} or more")
        return int(count)

    def _integer(self, name: str, value: Any) -> int:
        return self._count(name, value, least=-sys.maxsize)

    def _optional_count(self, name: str, value: Any) -> int | None:
        return None if value is None else self._count(name, value, least=0)

    def _real(self, name: str, value: Any) -> Any:
        """Return a plain number, since one of NumPy's would widen float32 arrays."""
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{typename(self)}: {name} is {value!r}, expected a number")
        return value.item() if isinstance(value, np.generic) else value

    def _flag(self, name: str, value: object, otherwise: bool = False) -> bool:
        if value is not None and not isinstance(value, (bool, np.bool_)):
            raise TypeError(f"{typename(self)}: {name} is {value!r}, expected a bool")
        return otherwise if value is None else bool(value)

    def _array(self, name: str, value: Array) -> Array:
        """Admit an array of any dtype, since indices are routed too."""
        if not isinstance(value, np.ndarray):
            self._check(name, value)
        return value

    def _shaped(self, name: str, value: Array, shape: Shape) -> Array:
        """Give an array the shape. As in Torch7, only the number of elements must agree."""
        if isinstance(value, np.ndarray) and value.shape == shape:
            return value
        if self._array(name, value).size != (count := math.prod(shape)):
            raise misfit(self, name, value.shape, f"{count} elements, as in {shape}")
        return value.reshape(shape)

    # Types.

    @overload
    def type(self, type: None = None) -> str: ...
    @overload
    def type(self, type: DTypeLike, tensorCache: dict[Any, Any] | None = None) -> Self: ...
    @quietly  # loaded buffers can hold anything, since Torch7 did not initialise them
    def type(
        self, type: DTypeLike | None = None, tensorCache: dict[Any, Any] | None = None
    ) -> Self | str:
        """Convert all floating arrays to a dtype or a type such as "torch.FloatTensor".

        Arrays that shared memory still do, also across calls that are given the same dict as
        `tensorCache`. Without an argument, return the name of the present type.
        """
        if type is None:
            return self._type
        dtype, cache = parse_type(type), default(tensorCache, {})
        memo, under_way = cache.setdefault(dtype, ({}, set()))

        def convert(value: Any) -> Any:
            if isinstance(value, Component) and id(value) not in under_way:
                value.type(TYPE_NAMES[dtype], cache)
            elif isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.dtype != dtype:
                return copied(value, dtype, memo)
            return value

        under_way.add(id(self))
        for name, value in list(vars(self).items()):
            new = converted(value, dtype) if name in RESULTS else rewrite(value, convert, set())
            setattr(self, name, new)
        under_way.remove(id(self))
        self._type = TYPE_NAMES[dtype]
        self._kept.clear()
        return self

    def float(self, tensorCache: dict[Any, Any] | None = None) -> Self:
        """Convert to float32."""
        return self.type("torch.FloatTensor", tensorCache)

    def double(self, tensorCache: dict[Any, Any] | None = None) -> Self:
        """Convert to float64."""
        return self.type("torch.DoubleTensor", tensorCache)

    cuda, cudaDouble, cudaHalf, cl = GpuMethod(), GpuMethod(), GpuMethod(), GpuMethod()

    # Copies.

    def clone(self) -> Self:
        """Return a deep copy."""
        return copy.deepcopy(self)

    def __copy__(self) -> Self:
        twin = self.__new__(self.__class__)
        vars(twin).update(vars(self))
        return twin

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Protocols below 2 would make the object without calling __new__.
        return super().__reduce_ex__(max(protocol, 2))

    def __getstate__(self) -> dict[str, Any]:
        return {k: v if k in RESULTS else portable(v) for k, v in vars(self).items()}
