"""Python's operators and NumPy's methods, for values that stand for arrays."""

from typing import Any

from numpy.typing import DTypeLike

from thnn import ops
from thnn.ops._op import Interceptor
from thnn.ops._rules import Integers, integers
from thnn.ops._views import reshaped


class Operators(Interceptor):
    __slots__ = ()

    __array_ufunc__ = None  # so that `array + value` comes here too
    __hash__ = object.__hash__

    def __add__(self, other: Any) -> Any:
        return ops.add(self, other)

    def __radd__(self, other: Any) -> Any:
        return ops.add(other, self)

    def __sub__(self, other: Any) -> Any:
        return ops.subtract(self, other)

    def __rsub__(self, other: Any) -> Any:
        return ops.subtract(other, self)

    def __mul__(self, other: Any) -> Any:
        return ops.multiply(self, other)

    def __rmul__(self, other: Any) -> Any:
        return ops.multiply(other, self)

    def __truediv__(self, other: Any) -> Any:
        return ops.divide(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return ops.divide(other, self)

    def __matmul__(self, other: Any) -> Any:
        return ops.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return ops.matmul(other, self)

    def __neg__(self) -> Any:
        return ops.negative(self)

    def __abs__(self) -> Any:
        return ops.abs(self)

    def __pow__(self, exponent: float) -> Any:
        return ops.power(self, exponent=exponent)

    def __eq__(self, other: Any) -> Any:
        return ops.equal(self, other)

    def __ne__(self, other: Any) -> Any:
        return ops.not_equal(self, other)

    def __lt__(self, other: Any) -> Any:
        return ops.less(self, other)

    def __le__(self, other: Any) -> Any:
        return ops.less_equal(self, other)

    def __gt__(self, other: Any) -> Any:
        return ops.greater(self, other)

    def __ge__(self, other: Any) -> Any:
        return ops.greater_equal(self, other)

    def __getitem__(self, key: Any) -> Any:
        return ops.index(self, key=key)

    @property
    def T(self) -> Any:
        return ops.transpose(self)

    def reshape(self, *shape: Any) -> Any:
        lengths = spread_out(shape)
        if 0 in lengths and getattr(self, "size", None) == 0 and min(lengths) == 0:
            return reshaped(self, shape=lengths)
        if min(lengths, default=0) < -1 or 0 in lengths:  # the op would read them as codes
            raise ValueError(f"reshape: shape is {lengths}, expected positive lengths or -1")
        return ops.reshape(self, shape=lengths)

    def transpose(self, *axes: Any) -> Any:
        return ops.transpose(self, axes=() if axes and axes[0] is None else spread_out(axes))

    def sum(self, axis: Integers | None = None, *, keepdims: bool = False) -> Any:
        return ops.sum(self, axis=axis, keepdims=keepdims)

    def mean(self, axis: Integers | None = None, *, keepdims: bool = False) -> Any:
        return ops.mean(self, axis=axis, keepdims=keepdims)

    def max(self, axis: Integers | None = None, *, keepdims: bool = False) -> Any:
        return ops.max(self, axis=axis, keepdims=keepdims)

    def min(self, axis: Integers | None = None, *, keepdims: bool = False) -> Any:
        return ops.min(self, axis=axis, keepdims=keepdims)

    def astype(self, dtype: DTypeLike) -> Any:
        return ops.astype(self, dtype=dtype)


def spread_out(arguments: tuple[Any, ...]) -> tuple[int, ...]:
    """NumPy takes integers as one sequence, or one by one."""
    return integers("the arguments", arguments[0] if len(arguments) == 1 else arguments)
