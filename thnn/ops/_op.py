"""What an op is, and the one hook through which other kinds of value take over its calls."""

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from thnn._typing import Array, Shape

Backward: TypeAlias = Callable[[Any], Any]
"""Takes the gradient of the result, and returns that of the array, or a tuple with one for each.

Each is an array, None for no gradient, or a function that computes it and is called only if it is
needed. For an op with several results, the argument is a tuple. It computes in ops alone, so that
it serves arrays, values that are differentiated again, and the values of a graph. The caller
converts each gradient to its array's dtype.
"""

GradientRule: TypeAlias = Callable[..., Backward | None]
"""Takes an op's result, its arrays and every attribute. Its result holds only what it needs."""

Function = TypeVar("Function", bound=Callable[..., Any])
CountRule: TypeAlias = Callable[..., int | None]
OnnxForm: TypeAlias = str | Callable[..., Any]

NUMBERS = (bool, int, float)
PLAIN = frozenset({*NUMBERS, str, type(None)})
REMEMBERED_CALLS = 256  # by each op


class Interceptor:
    """A value that stands for an array: a traced value, a shape-typed tensor or a symbol."""

    __slots__ = ()

    _precedence = 0  # among an op's arguments, the highest takes the call

    def _intercept(self, op: "Op", arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
        """Return the result of `op(*arrays, **attributes)`."""
        raise NotImplementedError


class Wrapper(Interceptor):
    """An interceptor that only dresses up another value, which may be a traced one."""

    __slots__ = ()

    def _unwrap(self) -> Any:
        raise NotImplementedError

    def _rewrap(self, value: Any) -> Any:
        """Return a wrapper like this one around a value of the same shape."""
        raise NotImplementedError


def as_operand(value: Any) -> Array | float | None:
    """Return an array, but leave None and Python numbers, which have no dtype to impose."""
    if value is None or type(value) in NUMBERS:
        return cast("float | None", value)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        kind = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
        raise TypeError(f"got {kind}, expected an array of real numbers")
    return array


def as_operands(values: Sequence[Any]) -> list[Any]:
    """Return what a definition gets. Numbers become arrays if no array gives them a dtype."""
    operands = list(map(as_operand, values))
    if np.ndarray in map(type, operands):
        return operands
    return [None if x is None else np.asarray(x) for x in operands]


def as_stand_ins(values: Sequence[Any]) -> list[Any]:
    """Return what a gradient rule or an expansion gets, which is operands and interceptors."""
    return [x if isinstance(x, Interceptor) else as_operand(x) for x in values]


def call_key(shapes: list[Shape | None], attributes: dict[str, Any]) -> Hashable | None:
    """Return what tells one call from another, or None if an attribute might change."""
    kinds: list[type] = []  # since 2.0 equals 2, but is no stride
    for value in attributes.values():
        kinds += map(type, value) if type(value) is tuple else [type(value)]
    return (*shapes, *attributes.items(), *kinds) if PLAIN.issuperset(kinds) else None


class Op:
    """A function of arrays, with its shape rule and its gradient.

    Arrays are positional parameters of the definition, and attributes are keyword-only ones. The
    shape rule gets the arrays' shapes (None for an absent one) and every attribute. It returns the
    result's shape, or a list of them, and raises ValueError for whatever does not fit. Each call
    has passed it, so that a definition need not check again.

    A symbol has no shape yet, so an op that may return a tuple also has a `count` rule. It gets
    every attribute, and returns the tuple's length, or None for a single array.

    `onnx` is the operator that ONNX has for it, or a translation as in `thnn/onnx/_export/`.
    Translations that take more than an expression stand in that package instead.

    On floats in any layout, the definition of a `native` op only takes views, gets memory from
    `empty`, and calls routines. A plan can then repeat those calls without it.

    An op is differentiated by its `_gradient` rule, or else by way of its `_expansion`, which
    computes the same in other ops. With neither, its result is a constant.
    """

    __name__: str
    _gradient: GradientRule | None = None
    _expansion: Callable[..., Any] | None = None
    _add_to: Callable[..., None] | None = None  # adds the result to an array, given first
    _indexed = False  # whether int64 positions are among its arrays or results
    _has_effect = False  # whether it draws random numbers or writes to an array

    def __init__(
        self,
        definition: Callable[..., Any],
        shape: Callable[..., Any] | None,
        count: CountRule | None = None,
        onnx: OnnxForm | None = None,
        native: bool = False,
    ) -> None:
        functools.update_wrapper(self, definition)
        self._definition, self._shape_rule, self._count_rule = definition, shape, count
        self._onnx, self._native = onnx, native
        signature = inspect.signature(definition)
        self.__signature__ = signature.replace(return_annotation=signature.empty)
        parameters = signature.parameters.values()
        self._arrays = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        self._optional = {i for i, p in enumerate(parameters) if p.default is not p.empty}
        self._variadic = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        self._attributes = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}

    def __call__(self, *arrays: Any, **attributes: Any) -> Any:
        complete = self._variadic or len(arrays) == len(self._arrays)
        if not (complete and attributes.keys() <= self._attributes.keys()):
            arrays, attributes = self._bind(arrays, attributes)
        taker = None
        for value in arrays:
            if isinstance(value, Interceptor) and (
                taker is None or value._precedence > taker._precedence
            ):
                taker = value
        if taker is None:
            return self._run(arrays, attributes)
        return taker._intercept(self, arrays, attributes)

    def _bind(
        self, arrays: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Sort out arrays that were given by name or left out. Attributes left out stay so."""
        try:
            bound = self.__signature__.bind(*arrays, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.__name__}: {error}") from None
        attributes = {k: v for k, v in keywords.items() if k not in self._arrays}
        bound.apply_defaults()
        return bound.args, attributes

    def _settings(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Return the attributes, with the defaults of those left out."""
        settings = self._attributes | attributes
        for name, value in settings.items():
            if value is inspect.Parameter.empty:
                raise TypeError(f"{self.__name__}: missing a required argument: {name!r}")
        return settings

    def _shape(self, shapes: Sequence[Shape | None], attributes: dict[str, Any]) -> Any:
        """Return the shape of the result, or None if the op has no rule."""
        settings = self._settings(attributes)
        if self._shape_rule is None:
            return None
        for position, shape in enumerate(shapes):
            if shape is None and (self._variadic or position not in self._optional):
                raise TypeError(f"{self.__name__}: argument {position} is None, expected an array")
        try:
            return self._shape_rule(*shapes, **settings)
        except ValueError as error:
            raise ValueError(f"{self.__name__}: {error}") from None

    def _check(self, shapes: list[Shape | None], attributes: dict[str, Any]) -> None:
        self._shape(shapes, attributes)

    def _run(self, values: Sequence[Any], attributes: dict[str, Any]) -> Any:
        """Compute on plain values. As in the routines, inf and NaN arise without a warning."""
        arrays = self._admit(as_operands, values, attributes)
        with np.errstate(all="ignore"):
            return self._definition(*arrays, **attributes)

    def _admit(
        self, convert: Callable[..., list[Any]], values: Sequence[Any], attributes: dict[str, Any]
    ) -> list[Any]:
        try:
            arrays = convert(values)
        except TypeError as error:
            raise TypeError(f"{self.__name__}: {error}") from None
        self._check([None if a is None else getattr(a, "shape", ()) for a in arrays], attributes)
        return arrays

    def _expand(self, values: Sequence[Any], attributes: dict[str, Any]) -> Any:
        assert self._expansion is not None
        arrays = self._admit(as_stand_ins, values, attributes)
        return self._expansion(*arrays, **self._settings(attributes))

    @property
    def _is_composite(self) -> bool:
        return self._expansion is self._definition

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<op {self.__name__}>"


class LibraryOp(Op):
    """An op whose shape rule depends on its arguments alone, and so need not see a call twice."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._passed: set[Hashable] = set()

    def _check(self, shapes: list[Shape | None], attributes: dict[str, Any]) -> None:
        key = call_key(shapes, attributes)
        if key in self._passed:
            return
        self._shape(shapes, attributes)
        if len(self._passed) >= REMEMBERED_CALLS:
            self._passed.clear()
        if key is not None:
            self._passed.add(key)


class InnerOp(LibraryOp):
    """An op that only other ops call, with arguments that they have checked."""

    def _check(self, shapes: list[Shape | None], attributes: dict[str, Any]) -> None:
        pass

    def _shape(self, shapes: Sequence[Shape | None], attributes: dict[str, Any]) -> Any:
        return self._shape_rule and self._shape_rule(*shapes, **self._attributes | attributes)

    def _run(self, values: Sequence[Any], attributes: dict[str, Any]) -> Any:
        if self._native and all(type(x) is np.ndarray or x is None for x in values):
            return self._definition(*values, **attributes)
        return super()._run(values, attributes)


def op(
    *,
    shape: Callable[..., Any],
    count: CountRule | None = None,
    onnx: OnnxForm | None = None,
    native: bool = False,
    indexed: bool = False,
) -> Callable[[Callable[..., Any]], Op]:
    """Make an op of a definition on arrays."""

    def make(definition: Callable[..., Any]) -> Op:
        made = LibraryOp(definition, shape, count, onnx, native)
        made._indexed = indexed
        return made

    return make


def composite(**rules: Any) -> Callable[[Callable[..., Any]], Op]:
    """Make an op of a definition in other ops, which has their gradients. It takes `op`'s rules."""

    def make(definition: Callable[..., Any]) -> Op:
        made = op(**rules)(definition)
        made._expansion = definition
        return made

    return make


def inner(
    rule: Callable[..., Any] | None = None,
    *,
    native: bool = False,
    indexed: bool = False,
    effect: bool = False,
) -> Callable[[Callable[..., Any]], Op]:
    """Make an `InnerOp`. Its shape is by default its attribute `shape`, or its first array's."""

    def make(definition: Callable[..., Any]) -> Op:
        made = InnerOp(definition, rule or given_shape, None, None, native)
        made._indexed, made._has_effect = indexed, effect
        return made

    return make


def given_shape(first: Shape, *_: Shape | None, **settings: Any) -> Shape:
    shape: Shape = settings.get("shape", first)
    return shape


def setter(field: str) -> Callable[[Op], Callable[[Function], Function]]:
    def of(owner: Op) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            setattr(owner, field, function)
            return function

        return register

    return of


gradient_of, expansion_of, adding = setter("_gradient"), setter("_expansion"), setter("_add_to")


def adjoints(first: Op, second: Op) -> None:
    """Make two ops each other's gradients. They are linear in their first array.

    The other arrays hold positions. Their attributes are the same, but `shape` is the result's.
    """

    def rule(other: Op) -> GradientRule:
        def prepare(y: Any, x: Any, *positions: Any, **settings: Any) -> Backward:
            settings["shape"], nothing = x.shape, [None] * len(positions)
            return lambda dy: (other(dy, *positions, **settings), *nothing)

        return prepare

    first._gradient, second._gradient = rule(second), rule(first)


def refusal(name: str) -> GradientRule:
    """Return the rule of a gradient that cannot be differentiated in its turn."""

    def refuse(_: Any) -> None:
        raise TypeError(
            f"{name}: its gradient cannot be differentiated, as higher derivatives and jvp require"
        )

    return lambda *_, **__: refuse


def same_shape(x: Shape, **_: Any) -> Shape:
    """The shape rule of an elementwise function of one array."""
    return x
