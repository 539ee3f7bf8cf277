"""Checks of shapes at the call, for what a type checker cannot see or was never shown."""

import functools
import inspect
import types
import typing
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from thnn.static._dimensions import Bindings, call_bindings
from thnn.static._tensor import Tensor

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
UNIONS = (types.UnionType, typing.Union)


def check_rank(function: str, rank: int, **tensors: Any) -> None:
    for name, tensor in tensors.items():
        if np.ndim(tensor) != rank:
            raise ValueError(f"{function}: {name} has shape {np.shape(tensor)}, expected {rank}-d")


def check_value(value: Any, annotation: Any, bindings: Bindings, subject: str) -> None:
    members = typing.get_args(annotation)
    if len(members) == 2 and type(None) in members and typing.get_origin(annotation) in UNIONS:
        if value is not None:
            check_value(value, members[members[0] is type(None)], bindings, subject)
    elif isinstance(annotation, type) and issubclass(annotation, Tensor):
        if not isinstance(value, Tensor):
            raise TypeError(f"{subject} is {type(value).__name__}, expected {annotation.__name__}")
        annotation._check(value.shape, bindings, subject)


def checked(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Check the arguments and the result that are annotated `Tensor[...]`, at each call.

    The arguments bind the named dimensions. Until the call returns, `Tensor[Batch, 10](array)`
    insists on that batch size and `Tensor[Batch, 10].zeros()` has it.
    """
    signature, title = inspect.signature(function), function.__name__
    # Read at the first call, when the names in quoted annotations exist.
    annotations = functools.cache(lambda: typing.get_type_hints(function))

    @functools.wraps(function)
    def call(*args: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        bindings: Bindings = {}
        for name, given in signature.bind(*args, **keywords).arguments.items():
            kind = signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                given = given.values()
            elif kind is not inspect.Parameter.VAR_POSITIONAL:
                given = [given]
            for value in given:
                check_value(value, annotations().get(name), bindings, f"{title}: {name}")
        token = call_bindings.set(bindings)
        try:
            result = function(*args, **keywords)
        finally:
            call_bindings.reset(token)
        check_value(result, annotations().get("return"), bindings, f"{title}: the result")
        return result

    return call
