"""Checks of shapes at the call, for what a type checker cannot see or was never shown."""

import functools
import inspect
import types
import typing
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np

from thnn.static._dimensions import Bindings, call_bindings
from thnn.static._tensor import AnyTensor, Tensor

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
Expectation: TypeAlias = tuple[type[AnyTensor], bool]
UNIONS = (types.UnionType, typing.Union)


def check_rank(function: str, rank: int, **tensors: Any) -> None:
    for name, tensor in tensors.items():
        if (tensor.ndim if isinstance(tensor, Tensor) else np.ndim(tensor)) != rank:
            raise ValueError(f"{function}: {name} has shape {np.shape(tensor)}, expected {rank}-d")


def expectation(annotation: Any) -> Expectation | None:
    """Return the tensor type that an annotation asks for, and whether None will do too."""
    members = typing.get_args(annotation)
    optional = (
        len(members) == 2 and type(None) in members and typing.get_origin(annotation) in UNIONS
    )
    kind = next(each for each in members if each is not type(None)) if optional else annotation
    return (kind, optional) if isinstance(kind, type) and issubclass(kind, Tensor) else None


def check_value(value: Any, expected: Expectation, bindings: Bindings, subject: str) -> None:
    kind, optional = expected
    if isinstance(value, Tensor):
        kind._check(value.shape, bindings, subject)
    elif not (optional and value is None):
        raise TypeError(f"{subject} is {type(value).__name__}, expected {kind.__name__}")


def checked(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Check the arguments and the result that are annotated `Tensor[...]`, at each call.

    The arguments bind the named dimensions. Until the call returns, `Tensor[Batch, 10](array)`
    insists on that batch size and `Tensor[Batch, 10].zeros()` has it.
    """
    signature, title = inspect.signature(function), function.__name__

    @functools.cache
    def expectations() -> dict[str, Expectation]:
        """Read the annotations at the first call, when the names in quoted ones exist."""
        hints = typing.get_type_hints(function)
        return {name: found for name, hint in hints.items() if (found := expectation(hint))}

    @functools.lru_cache
    def places(count: int, keywords: tuple[str, ...]) -> list[tuple[int | str, str]]:
        """Return the position or keyword of each argument to check, and its parameter's name."""
        bound = signature.bind(*range(count), **{keyword: keyword for keyword in keywords})
        return [
            (place, name)
            for name, given in bound.arguments.items()
            if name in expectations()
            for place in (given if isinstance(given, tuple | dict) else [given])
        ]

    @functools.wraps(function)
    def call(*args: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        bindings: Bindings = {}
        for place, name in places(len(args), tuple(keywords)):
            value = args[place] if isinstance(place, int) else keywords[place]
            check_value(value, expectations()[name], bindings, f"{title}: {name}")
        token = call_bindings.set(bindings)
        try:
            result = function(*args, **keywords)
        finally:
            call_bindings.reset(token)
        if expected := expectations().get("return"):
            check_value(result, expected, bindings, f"{title}: the result")
        return result

    return call
