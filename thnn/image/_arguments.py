"""Lua's ways to call a function, and what the functions accept."""

import functools
import inspect
import math
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy as np

from thnn._typing import Array
from thnn.dynamic import Tensor

Function: TypeAlias = Callable[..., Array]
Destination: TypeAlias = Array | Tensor | None


def lua_call(function: Function) -> Function:
    """Let `dst` come first, a dict stand for a table of named arguments, and None for a default."""
    signature = inspect.signature(function)
    parameters = signature.parameters
    inputs = 2 if "kernel" in parameters else 1

    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Array:
        if len(args) == 1 and isinstance(args[0], dict):
            bound = signature.bind(**args[0], **named)
        elif "dst" in parameters and len(args) > inputs and np.ndim(args[inputs]) > 1:
            bound = signature.bind(*args[1:], dst=args[0], **named)
        else:
            bound = signature.bind(*args, **named)
        given = {
            name: value
            for name, value in bound.arguments.items()
            if value is not None or parameters[name].default is signature.empty
        }
        return function(**given)

    return call


def deliver(result: Array, dst: Destination, name: str = "dst") -> Array:
    """Return a result, in the caller's array if there is one. Only a Tensor is resized."""
    if dst is None:
        return result
    if not isinstance(dst, np.ndarray | Tensor):
        raise TypeError(f"{name} is a {type(dst).__name__}, expected an array")
    if not np.can_cast(result.dtype, dst.dtype, "same_kind"):
        raise TypeError(f"{name} is {dst.dtype}, expected {result.dtype}")
    out = np.asarray(dst.resize_(result.shape)) if isinstance(dst, Tensor) else dst
    if out.shape != result.shape:
        raise ValueError(f"{name} has shape {out.shape}, expected {result.shape}")
    out[...] = result
    return out


def picture(src: Any, name: str = "src") -> Array:
    array = np.asarray(src)
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(f"{name} has shape {array.shape}, expected (C, H, W) or (H, W), not empty")
    return array


def reals(pixels: Array) -> Array:
    """Return pixels in the type that Torch computes them in."""
    if pixels.dtype not in (np.uint8, np.float32, np.float64):
        raise TypeError(f"the image is {pixels.dtype}, expected float32, float64 or uint8")
    return pixels.astype(np.float32) if pixels.dtype == np.uint8 else pixels


def stored(values: Array, like: Array) -> Array:
    """Return computed values in the type of an image. Bytes are rounded, and saturate."""
    if like.dtype == np.uint8:
        values = (values.astype(np.float32) + 0.5).clip(0, 255)
    return values.astype(like.dtype, order="C", copy=False)


def floating(pixels: Array) -> Array:
    if pixels.dtype not in (np.float32, np.float64):
        raise TypeError(f"the image is {pixels.dtype}, expected float32 or float64")
    return pixels


def whole(name: str, number: Any, least: float = -math.inf) -> int:
    """Drop a fraction, as Torch does with the sizes that a script has computed."""
    require_finite(**{name: number})
    if number < least:
        raise ValueError(f"{name} is {number}, expected at least {least}")
    return int(number)


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, expected one of {', '.join(map(repr, choices))}")


def require_finite(**numbers: Any) -> None:
    for name, number in numbers.items():
        if number is None or isinstance(number, str):
            raise TypeError(f"{name} is {number!r}, expected a number")
        if not math.isfinite(number):
            raise ValueError(f"{name} is {number}, expected a finite number")
