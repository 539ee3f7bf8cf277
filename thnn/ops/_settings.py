"""Checks of attributes, for shape rules."""

import functools
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from thnn._typing import Shape
from thnn.ops._op import REMEMBERED_CALLS
from thnn.ops._rules import Integers, integer, integers, one_axis, replace_axis

Plan = TypeVar("Plan")


def remembered(plan: Callable[..., Plan]) -> Callable[..., Plan]:
    """Cache a function of settings. It is for definitions: a shape rule must tell 2.0 from 2."""
    cached = functools.lru_cache(REMEMBERED_CALLS)(plan)

    def call(*settings: Any) -> Plan:
        for value in settings:
            if not isinstance(value, (int, str, tuple)):  # it may change, and yet keep its hash
                return plan(*settings)
        try:
            return cached(*settings)
        except TypeError:  # a tuple of 0-d arrays has no hash
            return plan(*settings)

    return call


def require(holds: bool, name: str, value: Any, expected: str) -> None:
    if not holds:
        raise ValueError(f"{name} is {value!r}, expected {expected}")


def require_shape(name: str, shape: Shape | None, expected: Shape) -> None:
    """Check an array's shape, unless the array is absent."""
    if shape is not None and shape != expected:
        raise ValueError(f"{name} has shape {shape}, expected {expected}")


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, expected one of {', '.join(map(repr, choices))}")


def require_counts(**settings: int) -> None:
    for name, value in settings.items():
        require(integer(name, value) > 0, name, value, "a positive integer")


def with_axis(shape: Shape, axis: int, *lengths: int) -> Shape:
    """Return `shape` with `lengths` in place of an axis, which is dropped if there are none."""
    return replace_axis(shape, one_axis(axis, len(shape)), *lengths)


def per_axis(name: str, value: Integers, rank: int, least: int) -> Shape:
    """Return a setting for each spatial axis. An int serves them all, and `()` means `least`."""
    values = integers(name, value) or (least,) * rank
    if not hasattr(value, "__len__"):
        values *= rank
    if len(values) != rank or min(values) < least:
        raise ValueError(
            f"{name} is {value!r}, expected an integer of at least {least} for each spatial axis "
            f"(there are {rank})"
        )
    return values


def spatial_rank(name: str, shape: Shape) -> int:
    if not 3 <= len(shape) <= 5 or 0 in shape[2:]:
        raise ValueError(
            f"{name} has shape {shape}, expected (N, C) and then 1 to 3 axes that are not empty"
        )
    return len(shape) - 2
